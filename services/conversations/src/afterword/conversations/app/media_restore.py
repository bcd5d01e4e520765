"""Restores exported media. Existing files are skipped, and so by default are those of deleted conversations."""

from collections import Counter, defaultdict

from afterword.api.common.v1.account_data_service_pb2 import RestoreSectionRequest, RestoreSectionResponse
from afterword.common.accounts.restore import RestoreOutcome, build_restore_response, parse_records_on_thread
from afterword.common.accounts.transaction import Account
from afterword.conversations.app import media
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.export_format import (
    DECODE_ERRORS,
    ImportedChunk,
    ImportedMedia,
    ImportedPhoto,
    ImportedRecording,
    decode_media,
)
from afterword.conversations.app.successors import LineageReader
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.storage import photos
from afterword.conversations.storage.overflow import POINTER_FIELD


async def restore_media(
    dependencies: ConversationDependencies, account: Account, request: RestoreSectionRequest
) -> RestoreSectionResponse:
    files = await parse_records_on_thread(
        request.files, decode_media, lambda index: f"Media file {index} cannot be read", DECODE_ERRORS
    )
    if request.validate_only:
        return RestoreSectionResponse()
    files_by_conversation_id = defaultdict(list)
    for file in files:
        files_by_conversation_id[file.conversation_id].append(file)
    outcomes: Counter[RestoreOutcome] = Counter()
    for conversation_id, conversation_files in files_by_conversation_id.items():
        outcomes += await _restore_files(
            dependencies, account, conversation_id, conversation_files, request.restore_deleted
        )
    return build_restore_response(outcomes, len(files))


async def _restore_files(
    dependencies: ConversationDependencies,
    account: Account,
    conversation_id: str,
    files: list[ImportedMedia],
    restore_deleted: bool,
) -> Counter[RestoreOutcome]:
    """A whole recording keeps the id of the conversation that made it, so it is restored for a replaced id too."""
    successors = await LineageReader(dependencies, account).find_successors(conversation_id)
    is_deleted = not all(successor.is_live for successor in successors)
    is_partial = any(successor.aggregate.workings.omits_deleted_segments for successor in successors)
    if (is_deleted or is_partial) and not restore_deleted:
        return Counter({RestoreOutcome.SKIPPED_DELETED: len(files)})
    live_aggregates = {successor.aggregate.id: successor.aggregate for successor in successors if successor.is_live}
    restored_count = 0
    if aggregate := live_aggregates.get(conversation_id):
        restored_count += await _restore_photos_and_chunks(dependencies, account, aggregate, files)
    for file in files:
        if isinstance(file, ImportedRecording) and live_aggregates:
            restored_count += await dependencies.recordings.add_recording(account, conversation_id, file.wav)
    return Counter({RestoreOutcome.RESTORED: restored_count})


async def _restore_photos_and_chunks(
    dependencies: ConversationDependencies,
    account: Account,
    aggregate: ConversationAggregate,
    files: list[ImportedMedia],
) -> int:
    """Returns the number of files restored."""
    stored_timestamps = {chunk.timestamp for chunk in await dependencies.audio.list_chunks(account, aggregate)}
    restored_count = 0
    try:
        for file in files:
            if isinstance(file, ImportedPhoto):
                restored_count += await _restore_photo(dependencies, account, file)
            elif isinstance(file, ImportedChunk) and file.timestamp not in stored_timestamps:
                chunk = await dependencies.audio.save_chunk(account, aggregate.id, file.timestamp, file.pcm)
                stored_timestamps.add(chunk.timestamp)
                restored_count += 1
    finally:
        if any(isinstance(file, ImportedChunk) for file in files):
            await media.update_audio_files(dependencies, account, aggregate.id)
    return restored_count


async def _restore_photo(dependencies: ConversationDependencies, account: Account, photo: ImportedPhoto) -> bool:
    """Add the metadata or the image if the stored photo lacks it. Returns whether it did."""
    row = await account.get(photos.build_photo_path(account, photo.conversation_id, photo.photo_id))
    stored_fields = row.data if row else {}
    has_image = "base64" in stored_fields or POINTER_FIELD in stored_fields
    is_repeated_metadata = bool(stored_fields) and "base64" not in photo.fields
    if has_image or is_repeated_metadata:
        return False
    await media.save_photo(dependencies, account, photo.conversation_id, photo.photo_id, stored_fields | photo.fields)
    return True

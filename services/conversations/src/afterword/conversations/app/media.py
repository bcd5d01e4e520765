"""Adds photos and audio to a conversation, and manages Omi's whole recordings."""

import uuid
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1.capture_service_pb2 import AddAudioRequest
from afterword.api.conversations.v1.photo_pb2 import Photo
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.blobs import BlobNotFoundError
from afterword.common.codec import storage_codec
from afterword.common.errors import AfterwordError, ConflictError, InvalidArgumentError, MalformedValueError
from afterword.common.store import Document
from afterword.conversations.app.cleanup import delete_orphaned_blobs
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.persistence import stage_document, update_conversation
from afterword.conversations.domain.aggregate import ConversationAggregate, build_not_found_error
from afterword.conversations.domain.chunks import Chunk, group_into_files
from afterword.conversations.storage import conversations, photos
from afterword.conversations.storage.overflow import DocumentDraft, save_draft
from afterword.conversations.storage.schema import PROTECTION_LEVEL_FIELD, build_conversation_path, is_live


async def add_photo(dependencies: ConversationDependencies, owner: Owner, conversation_id: str, photo: Photo) -> str:
    """Returns the photo's id. Raises InvalidArgumentError, NotFoundError or LockedError."""
    account = await dependencies.accounts.open_account(owner)
    photo.id = photo.id or str(uuid.uuid4())
    if not photo.HasField("created_at"):
        photo.created_at.FromDatetime(account.now)
    if not -(2**35) < photo.created_at.seconds < 2**37 or not 0 <= photo.created_at.nanos < 10**9:
        raise InvalidArgumentError("created_at is out of range")
    await dependencies.conversations.require_unlocked(account, conversation_id)
    data = storage_codec.encode(photo) | {PROTECTION_LEVEL_FIELD: None}
    await save_photo(dependencies, account, conversation_id, photo.id, data)
    return photo.id


async def stage_photo(
    dependencies: ConversationDependencies, account: Account, conversation_id: str, photo_id: str, data: Document
) -> DocumentDraft:
    """Encrypts the image, unless it already is."""
    path = photos.build_photo_path(account, conversation_id, photo_id)
    return await stage_document(dependencies, account, path, photos.encrypt_image(data, account.cipher))


async def save_photo(
    dependencies: ConversationDependencies, account: Account, conversation_id: str, photo_id: str, data: Document
) -> None:
    """Replaces any photo with `photo_id`. Raises NotFoundError."""
    draft = await stage_photo(dependencies, account, conversation_id, photo_id, data)

    async def apply_save(tx: AccountTransaction) -> None:
        conversation_row, photo_row = await tx.get_many([build_conversation_path(tx, conversation_id), draft.path])
        if not is_live(conversation_row):
            raise build_not_found_error()
        save_draft(tx, replace(draft, replaced_row=photo_row))
        conversations.mark_media_changed(tx, conversation_id)

    await dependencies.accounts.run_transaction(account.owner, apply_save)


async def add_audio(dependencies: ConversationDependencies, requests: AsyncIterator[AddAudioRequest]) -> int:
    """Returns the number of chunks received. If one is rejected, those before it are kept."""
    request = await anext(requests, None)
    if request is None:
        return 0
    account = await dependencies.accounts.open_account(request.owner)
    aggregate = await dependencies.conversations.require_unlocked(account, request.conversation_id)
    aggregate.require_readable()
    chunks_by_timestamp = {chunk.timestamp: chunk for chunk in await dependencies.audio.list_chunks(account, aggregate)}
    chunk_count = 0
    try:
        while request:
            if request.owner.uid != account.uid or request.conversation_id != aggregate.id:
                raise InvalidArgumentError("Every chunk of a call must be for the same conversation")
            await _add_chunk(dependencies, account, request, chunks_by_timestamp)
            chunk_count += 1
            request = await anext(requests, None)
    finally:
        await update_audio_files(dependencies, account, aggregate.id)
    return chunk_count


async def update_audio_files(dependencies: ConversationDependencies, account: Account, conversation_id: str) -> None:
    """Rebuild `audio_files` if chunks were added. Deletes the chunks if the conversation was deleted meanwhile."""

    def set_audio_files(aggregate: ConversationAggregate) -> None:
        conversation = aggregate.conversation
        known_timestamps = {timestamp for file in conversation.audio_files for timestamp in file.chunk_timestamps}
        if not all(known_timestamps.issuperset(file.chunk_timestamps) for file in files):
            del conversation.audio_files[:]
            conversation.audio_files.extend(files)
            conversation.ClearField("conversation_audio")
            conversation.private_cloud_sync_enabled = True

    async def mark_media_changed(tx: AccountTransaction, _: ConversationAggregate) -> None:
        conversations.mark_media_changed(tx, conversation_id)

    try:
        stored = await dependencies.conversations.require_conversation(account, conversation_id)
        chunks = await dependencies.audio.list_chunks(account, stored.aggregate)
        files = group_into_files(chunks, account.uid, conversation_id)
        await update_conversation(dependencies, account.owner, conversation_id, set_audio_files, mark_media_changed)
    except AfterwordError:
        await delete_orphaned_blobs(dependencies, account, conversation_id)
        raise


async def has_recording(dependencies: ConversationDependencies, owner: Owner, conversation_id: str) -> bool:
    account = await dependencies.accounts.open_account(owner)
    aggregate = await dependencies.conversations.require_unlocked(account, conversation_id)
    return bool(await dependencies.recordings.list_conversation_paths(account, aggregate))


async def delete_recordings(dependencies: ConversationDependencies, owner: Owner) -> int:
    """Delete every whole recording of the account. Returns the count."""
    account = await dependencies.accounts.open_account(owner)
    return await dependencies.recordings.delete_all_recordings(account.uid)


async def _add_chunk(
    dependencies: ConversationDependencies,
    account: Account,
    request: AddAudioRequest,
    chunks_by_timestamp: dict[float, Chunk],
) -> None:
    """Idempotent for equal PCM. Raises ConflictError if different audio has the same timestamp."""
    if len(request.pcm) % 2:
        raise InvalidArgumentError("pcm must hold whole 16-bit samples")
    timestamp = round(request.timestamp, 3)
    existing_chunk = chunks_by_timestamp.get(timestamp)
    if existing_chunk is None:
        chunks_by_timestamp[timestamp] = await dependencies.audio.save_chunk(
            account, request.conversation_id, timestamp, request.pcm
        )
        return
    with suppress(BlobNotFoundError, MalformedValueError):
        if await dependencies.audio.read_pcm(account, request.conversation_id, existing_chunk) == request.pcm:
            return
    raise ConflictError(f"Other audio is already stored at {timestamp:.3f}")

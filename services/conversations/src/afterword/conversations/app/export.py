"""Exports conversations and their media."""

from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import datetime

from afterword.api.common.v1.account_data_service_pb2 import ExportSectionResponse
from afterword.common.accounts.transaction import Account
from afterword.common.blobs import BlobNotFoundError
from afterword.common.clock import EPOCH, parse_time
from afterword.common.errors import MalformedValueError, TooLargeError
from afterword.common.store import Row, build_collection_query
from afterword.conversations.app import export_format
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.domain import export_state
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.chunks import Chunk, deduplicate_chunk_names
from afterword.conversations.storage import conversations, tombstones
from afterword.conversations.storage.legacy.recordings import build_recording_paths
from afterword.conversations.storage.schema import CONVERSATIONS_COLLECTION, is_live

ROW_BATCH_SIZE = 50
MAX_FILE_BYTES = 48 * 2**20


async def export_conversations(
    dependencies: ConversationDependencies, account: Account
) -> AsyncIterator[ExportSectionResponse]:
    """Newest first. One whose transcript cannot be decoded is exported without it, and counted as unreadable."""
    async for aggregate in _iterate_conversations(dependencies, account):
        deleted_indexes = await dependencies.tasks.find_deleted_entries(account.background_owner, aggregate)
        record = export_format.encode_conversation(export_state.remove_entries(aggregate, deleted_indexes))
        yield ExportSectionResponse(records=[record], unreadable=int(not aggregate.is_readable))


async def export_media(
    dependencies: ConversationDependencies, account: Account
) -> AsyncIterator[ExportSectionResponse]:
    """One response for each photo, audio chunk and whole recording."""
    unexported_paths = set(await dependencies.recordings.list_account_paths(account.uid))
    async for aggregate in _iterate_conversations(dependencies, account):
        async for photo in dependencies.photos.iterate_photos(account, aggregate.id):
            if photo:
                yield ExportSectionResponse(files=export_format.encode_photo(aggregate.id, photo))
            else:
                yield ExportSectionResponse(unreadable=1)
        for chunk in deduplicate_chunk_names(await dependencies.audio.list_chunks(account, aggregate)):
            yield await _export_chunk(dependencies, account, aggregate.id, chunk)
        for conversation_id in (aggregate.id, *aggregate.ancestor_ids):
            if paths := unexported_paths.intersection(build_recording_paths(account.uid, [conversation_id])):
                unexported_paths -= paths
                yield await _export_recording(dependencies, account, conversation_id)


async def _iterate_conversations(
    dependencies: ConversationDependencies, account: Account
) -> AsyncIterator[ConversationAggregate]:
    """Each live conversation once, newest first. One that is replaced meanwhile is followed to its successors."""
    query = build_collection_query(account.root, CONVERSATIONS_COLLECTION, fields=("created_at", "deleted"))
    sort_keys = [
        (_parse_created_at(row), row.id) async for page in account.iterate_pages(query) for row in page if is_live(row)
    ]
    stack = [conversation_id for _, conversation_id in sorted(sort_keys)]
    seen_ids = set(stack)
    while stack:
        batch = [stack.pop() for _ in range(min(ROW_BATCH_SIZE, len(stack)))]
        for conversation_id, row in zip(batch, await conversations.get_rows(account, batch), strict=True):
            if stored := await dependencies.conversations.load_row(account, row):
                yield stored.aggregate
            elif tombstone := await tombstones.get_tombstone(account, conversation_id):
                new_ids = [result_id for result_id in tombstone.data.get("result_ids", ()) if result_id not in seen_ids]
                seen_ids.update(new_ids)
                stack += new_ids


def _parse_created_at(row: Row) -> datetime:
    try:
        return parse_time(row.data.get("created_at"))
    except ValueError:
        return EPOCH


async def _export_chunk(
    dependencies: ConversationDependencies, account: Account, conversation_id: str, chunk: Chunk
) -> ExportSectionResponse:
    if chunk.is_playable:
        with suppress(BlobNotFoundError, MalformedValueError):
            pcm = await dependencies.audio.read_pcm(account, conversation_id, chunk)
            if len(pcm) < MAX_FILE_BYTES:
                return ExportSectionResponse(files=[export_format.encode_chunk(conversation_id, chunk.timestamp, pcm)])
    return ExportSectionResponse(unreadable=1)


async def _export_recording(
    dependencies: ConversationDependencies, account: Account, conversation_id: str
) -> ExportSectionResponse:
    with suppress(MalformedValueError, TooLargeError):
        wav = await dependencies.recordings.read_recording(account, conversation_id, MAX_FILE_BYTES)
        if wav is not None:
            return ExportSectionResponse(files=[export_format.encode_recording(conversation_id, wav)])
    return ExportSectionResponse(unreadable=1)

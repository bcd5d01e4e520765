"""Writes the cut audio, photos and provider transcripts of the results, which are invisible until the swap."""

import math
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.media import stage_photo
from afterword.conversations.domain.replacement import ReplacementOutcome
from afterword.conversations.domain.timeline import shift_seconds, to_epoch_seconds
from afterword.conversations.domain.transcript import derive_id
from afterword.conversations.storage import photos
from afterword.conversations.storage.legacy import provider_transcripts
from afterword.conversations.storage.overflow import DocumentDraft, measure_document, save_draft
from afterword.conversations.storage.schema import build_conversation_path

MAX_BATCH_BYTES = 2_000_000
MAX_BATCH_DOCUMENTS = 200
MAX_LISTED_PATHS = 2000
_COPIED_COLLECTIONS = (photos.COLLECTION, *provider_transcripts.COLLECTIONS)


async def list_nested_collections(
    dependencies: ConversationDependencies, account: Account, conversation_id: str
) -> list[str]:
    """The collections that may have documents to copy. One listing usually rules out most of them."""
    paths = await dependencies.documents.list_descendants(
        build_conversation_path(account, conversation_id), MAX_LISTED_PATHS
    )
    is_truncated = len(paths) == MAX_LISTED_PATHS
    listed_collections = {path.split("/")[-2] for path in paths}
    return [collection for collection in _COPIED_COLLECTIONS if is_truncated or collection in listed_collections]


async def stage_attachments(
    dependencies: ConversationDependencies,
    account: Account,
    collections_by_source_id: Mapping[str, list[str]],
    outcome: ReplacementOutcome,
) -> None:
    """The sources are in chronological order. Idempotent: a retry overwrites the same paths."""
    await _save_cut_chunks(dependencies, account, outcome)
    batch: list[DocumentDraft] = []
    batch_bytes = 0
    async for draft in _iterate_drafts(dependencies, account, collections_by_source_id, outcome):
        batch.append(draft)
        batch_bytes += measure_document(draft.data)
        is_full = batch_bytes > MAX_BATCH_BYTES or len(batch) == MAX_BATCH_DOCUMENTS
        if is_full or draft.staged_at:  # A draft with an overflow blob expires, so it is saved at once.
            await dependencies.accounts.run_transaction(account.owner, partial(_apply_drafts, batch))
            batch = []
            batch_bytes = 0
    if batch:
        await dependencies.accounts.run_transaction(account.owner, partial(_apply_drafts, batch))


async def _save_cut_chunks(
    dependencies: ConversationDependencies, account: Account, outcome: ReplacementOutcome
) -> None:
    if not outcome.cut_chunks:
        return
    for result in outcome.results:  # An earlier attempt may have cut at other timestamps.
        await dependencies.audio.delete_all_chunks(account, result.id)
    for chunk in outcome.cut_chunks:
        await dependencies.audio.save_chunk(account, chunk.result_id, chunk.timestamp, chunk.pcm)


async def _apply_drafts(drafts: Sequence[DocumentDraft], tx: AccountTransaction) -> None:
    existing_rows = await tx.get_many([draft.path for draft in drafts])
    for draft, existing_row in zip(drafts, existing_rows, strict=True):
        save_draft(tx, replace(draft, replaced_row=existing_row))


async def _iterate_drafts(
    dependencies: ConversationDependencies,
    account: Account,
    collections_by_source_id: Mapping[str, list[str]],
    outcome: ReplacementOutcome,
) -> AsyncIterator[DocumentDraft]:
    copied_photo_ids: set[str] = set()
    for source_id, collections in collections_by_source_id.items():
        for collection in collections:
            if collection == photos.COLLECTION:
                drafts = _iterate_photo_drafts(dependencies, account, source_id, outcome, copied_photo_ids)
            else:
                drafts = _iterate_provider_drafts(account, source_id, collection, outcome)
            async for draft in drafts:
                yield draft


async def _iterate_photo_drafts(
    dependencies: ConversationDependencies,
    account: Account,
    source_id: str,
    outcome: ReplacementOutcome,
    copied_ids: set[str],
) -> AsyncIterator[DocumentDraft]:
    """Skips and extends `copied_ids`. A photo that cannot be decrypted is copied unchanged."""
    async for row, data in dependencies.photos.iterate_rows(account, source_id):
        photo = photos.decode_metadata(row)
        if photo.id not in copied_ids:
            copied_ids.add(photo.id)
            wall_time = to_epoch_seconds(photo.created_at) if photo.HasField("created_at") else -math.inf
            yield await stage_photo(dependencies, account, outcome.find_result(wall_time).id, photo.id, data)


async def _iterate_provider_drafts(
    account: Account, source_id: str, collection: str, outcome: ReplacementOutcome
) -> AsyncIterator[DocumentDraft]:
    async for page in account.iterate_pages(provider_transcripts.build_segments_query(account, source_id, collection)):
        for row in page:
            times = {name: row.data[name] for name in ("start", "end") if isinstance(row.data.get(name), int | float)}
            result, shift = outcome.map_offset(source_id, times.get("start", 0))
            path = build_conversation_path(account, result.id, collection, derive_id(source_id, row.id))
            yield DocumentDraft(path, row.data | {name: shift_seconds(offset, shift) for name, offset in times.items()})

"""Deletes memories. A delete is allowed while writes are paused."""

import logging
from collections.abc import Iterable, Sequence
from functools import partial

from afterword.api.common.v1.anchor_pb2 import SourceSegment
from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.memory.v1.item_pb2 import (
    DELETION_CAUSE_DELETE_ALL,
    ORIGIN_HISTORICAL,
    ORIGIN_OMI_CANONICAL,
    Deletion,
    Item,
)
from afterword.api.memory.v1.memory_pb2 import Memory
from afterword.common.background.tasks import gather_with_limit
from afterword.common.clock import to_timestamp
from afterword.common.errors import AfterwordError
from afterword.common.store.batching import commit_in_batches, delete_in_transactions
from afterword.memory.app.dependencies import MemoryDependencies
from afterword.memory.app.transactions import run_unit_of_work
from afterword.memory.domain import fact_matcher, lifecycle, lineage, policy
from afterword.memory.storage import memories, scans, suppression
from afterword.memory.storage.errors import CANONICAL_UNAVAILABLE, translate_unavailable
from afterword.memory.storage.unit_of_work import MemoryUnitOfWork

DELETE_BATCH_SIZE = 200
MAX_CONCURRENT_FETCHES = 8
MAX_TRANSCRIPTS = 100
log = logging.getLogger(__name__)


async def delete_memories(dependencies: MemoryDependencies, owner: Owner, memory_ids: Sequence[str]) -> None:
    """Delete all of `memory_ids`, or none. Raises NotFoundError or LockedError for any one of them."""
    with translate_unavailable(CANONICAL_UNAVAILABLE):
        transcripts = await _fetch_unanchored_transcripts(dependencies, owner, memory_ids)

    async def apply_deletion(unit_of_work: MemoryUnitOfWork) -> None:
        items_by_id = await unit_of_work.get_items(memory_ids)
        items = [policy.require_editable(owner, items_by_id.get(memory_id)) for memory_id in memory_ids]
        for conversation_id, segments in transcripts.items():  # Anchoring needs the text, which the delete erases.
            fact_matcher.add_missing_anchors(items, conversation_id, segments)
        lineage.delete_with_duplicates(items, await unit_of_work.get_related_items(items), unit_of_work.now)

    await run_unit_of_work(dependencies, owner, apply_deletion, is_deletion=True)


async def delete_all_memories(dependencies: MemoryDependencies, owner: Owner, *, spare_archive: bool) -> None:
    """Delete every memory, locked and unreadable ones included, in as many transactions as that takes."""
    account = await dependencies.accounts.open_account(owner)
    policy.require_first_party(owner, "delete all memories")

    async def delete_historical_batch(memory_ids: Sequence[str]) -> None:
        apply_deletion = partial(_delete_historical_rows, memory_ids=memory_ids, spare_archive=spare_archive)
        await run_unit_of_work(dependencies, owner, apply_deletion, is_deletion=True)

    async def delete_canonical_batch(memory_ids: Sequence[str]) -> None:
        apply_deletion = partial(_delete_canonical_rows, memory_ids=memory_ids, spare_archive=spare_archive)
        await run_unit_of_work(dependencies, owner, apply_deletion, is_deletion=True)

    # Historical rows are first, so that the second scan finds any row that is materialised concurrently.
    async for memory_ids in scans.iterate_historical_ids(account, DELETE_BATCH_SIZE):
        await commit_in_batches(memory_ids, delete_historical_batch)
    async for memory_ids in scans.iterate_undeleted_canonical_ids(account, DELETE_BATCH_SIZE):
        await commit_in_batches(memory_ids, delete_canonical_batch)
    if not spare_archive:
        with translate_unavailable(CANONICAL_UNAVAILABLE):
            async for paths in scans.iterate_auxiliary_paths(account, DELETE_BATCH_SIZE):
                await delete_in_transactions(partial(dependencies.accounts.run_transaction, owner), paths)


async def delete_unloadable_historical_rows(
    unit_of_work: MemoryUnitOfWork, memory_ids: Sequence[str], deletion: Deletion
) -> None:
    """Request the cleanup of historical rows that are malformed or suppressed, and tombstone the unsuppressed ones."""
    suppressed_ids = await suppression.find_suppressed_ids(unit_of_work.tx, memory_ids)
    for memory_id in memory_ids:
        unit_of_work.request_cleanup(memory_id)
        if memory_id not in suppressed_ids:
            placeholder = unit_of_work.add_item(Item(memory=Memory(id=memory_id), origin=ORIGIN_HISTORICAL))
            lifecycle.tombstone_item(placeholder, deletion)


async def _delete_historical_rows(
    unit_of_work: MemoryUnitOfWork, memory_ids: Sequence[str], spare_archive: bool
) -> None:
    deletion = _build_delete_all_deletion(unit_of_work)
    items = await unit_of_work.get_items(memory_ids)
    _tombstone_items(items.values(), deletion, spare_archive)
    unloadable_ids = [memory_id for memory_id in memory_ids if memory_id not in items]
    await delete_unloadable_historical_rows(unit_of_work, unloadable_ids, deletion)
    for memory_id in items:
        unit_of_work.request_cleanup(memory_id)


async def _delete_canonical_rows(
    unit_of_work: MemoryUnitOfWork, memory_ids: Sequence[str], spare_archive: bool
) -> None:
    deletion = _build_delete_all_deletion(unit_of_work)
    items = await unit_of_work.get_items(memory_ids)
    _tombstone_items(items.values(), deletion, spare_archive)
    for memory_id in memory_ids:
        if memory_id not in items:
            placeholder = unit_of_work.add_item(Item(memory=Memory(id=memory_id), origin=ORIGIN_OMI_CANONICAL))
            lifecycle.tombstone_item(placeholder, deletion)


def _build_delete_all_deletion(unit_of_work: MemoryUnitOfWork) -> Deletion:
    return Deletion(cause=DELETION_CAUSE_DELETE_ALL, deleted_at=to_timestamp(unit_of_work.now))


def _tombstone_items(items: Iterable[Item], deletion: Deletion, spare_archive: bool) -> None:
    for item in items:
        is_spared = spare_archive and lifecycle.is_archived(item) and not item.parent_id
        if not (is_spared or lifecycle.is_deleted(item)):
            lifecycle.tombstone_item(item, deletion)


async def _fetch_unanchored_transcripts(
    dependencies: MemoryDependencies, owner: Owner, memory_ids: Iterable[str]
) -> dict[str, Sequence[SourceSegment]]:
    """Return the segments of each conversation that `memory_ids` cite without an anchor.

    A delete must work while conversations is unavailable. Its tombstone then relies on wording and segment ids.
    """
    account = await dependencies.accounts.open_account(owner)
    items = await memories.get_items(account, memory_ids)
    conversation_ids = dict.fromkeys(
        citation.conversation_id
        for item in items.values()
        for citation in item.citations
        if citation.conversation_id and not citation.word_ids
    )
    transcripts: dict[str, Sequence[SourceSegment]] = {}
    is_available = True

    async def fetch_transcript(conversation_id: str) -> None:
        nonlocal is_available
        if not is_available:
            return
        try:
            segments = await dependencies.conversations.fetch_segments(account.background_owner, conversation_id)
        except AfterwordError as error:
            is_available = False
            log.info("the transcript could not be fetched, so the tombstone has no anchor", exc_info=error)
        else:
            transcripts[conversation_id] = segments

    await gather_with_limit(MAX_CONCURRENT_FETCHES, map(fetch_transcript, list(conversation_ids)[:MAX_TRANSCRIPTS]))
    return transcripts

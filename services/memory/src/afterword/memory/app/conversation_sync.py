"""Keeps memories consistent with the conversations that they cite."""

from collections.abc import Sequence

from afterword.api.conversations.v1.source_service_pb2 import SOURCE_STATE_RETRACTED, Source
from afterword.api.memory.v1.item_pb2 import DELETION_CAUSE_CASCADE, DELETION_CAUSE_OUTDATED, Deletion, Item
from afterword.common.accounts.transaction import Account
from afterword.common.clock import to_timestamp
from afterword.memory.app.deletion import delete_unloadable_historical_rows
from afterword.memory.app.dependencies import MemoryDependencies
from afterword.memory.app.intake import upsert_captured_items
from afterword.memory.app.transactions import run_batched_transactions
from afterword.memory.domain import lineage, source_sync
from afterword.memory.storage import memories
from afterword.memory.storage.legacy import historical_rows
from afterword.memory.storage.unit_of_work import MemoryUnitOfWork
from afterword.sync.conversation_sync import CitationKey, SourceUpdate


async def list_citations(
    dependencies: MemoryDependencies, account: Account, conversation_ids: Sequence[str]
) -> list[CitationKey]:
    """Return every citation of `conversation_ids` in the account's memories and tombstones."""
    historical_ids = await _find_historical_ids(dependencies, account, conversation_ids, scan_evidence=True)
    historical_items = await memories.get_items(account, historical_ids)
    canonical_items = await memories.list_items_citing(account, conversation_ids)
    return [
        (citation.conversation_id, tuple(citation.segment_ids))
        for item in [*canonical_items, *historical_items.values()]
        for citation in item.citations
        if citation.conversation_id in conversation_ids
    ]


async def apply_source_update(dependencies: MemoryDependencies, update: SourceUpdate) -> None:
    """Apply the moves and the lock of `update.source`, and then its extraction or its retraction. Idempotent."""
    source = update.source
    account = await dependencies.accounts.open_account(update.owner)
    is_retracted = source.state == SOURCE_STATE_RETRACTED
    conversation_ids = [source.conversation_id, *source.ancestor_ids]
    # The first extraction of a conversation must not cost a scan of the account's historical rows.
    scan_evidence = is_retracted or bool(source.ancestor_ids)
    historical_ids = await _find_historical_ids(dependencies, account, conversation_ids, scan_evidence=scan_evidence)

    async def apply_update(unit_of_work: MemoryUnitOfWork) -> None:
        items_by_id = await unit_of_work.find_by_source(conversation_ids) | await unit_of_work.get_items(historical_ids)
        items = list(items_by_id.values())
        source_sync.release_tombstones(items, source)
        source_sync.apply_moves_and_lock(items, source, update.moves, unit_of_work.now)
        if is_retracted:
            await _apply_retraction(unit_of_work, source, items)
        elif source.HasField("extraction"):
            await _apply_extraction(unit_of_work, source, items)

    await run_batched_transactions(dependencies, update.run_transaction, apply_update, is_deletion=is_retracted)


async def _apply_retraction(unit_of_work: MemoryUnitOfWork, source: Source, items: Sequence[Item]) -> None:
    now = unit_of_work.now
    deletion = Deletion(cause=DELETION_CAUSE_CASCADE, deleted_at=to_timestamp(now))
    orphans = source_sync.remove_source_citations(items, source, now)
    citing_ids = await historical_rows.find_ids_citing(unit_of_work.tx, [source.conversation_id])
    unloadable_ids = citing_ids - {item.memory.id for item in items}
    await delete_unloadable_historical_rows(unit_of_work, list(unloadable_ids), deletion)
    lineage.delete_items(orphans, await unit_of_work.get_related_items(orphans), deletion, now)


async def _apply_extraction(unit_of_work: MemoryUnitOfWork, source: Source, items: Sequence[Item]) -> None:
    tx = unit_of_work.tx
    drafts = source_sync.build_drafts(tx.uid, tx.cipher, source, tx.now)
    unmatched_drafts = source_sync.apply_extraction(items, source, drafts, tx.now)
    if not source.discarded:
        await upsert_captured_items(unit_of_work, unmatched_drafts)
    orphans = source_sync.remove_outdated_citations(items, source, tx.now)
    deletion = Deletion(cause=DELETION_CAUSE_OUTDATED, deleted_at=to_timestamp(tx.now))
    lineage.delete_items(orphans, await unit_of_work.get_related_items(orphans), deletion, tx.now)


async def _find_historical_ids(
    dependencies: MemoryDependencies, account: Account, conversation_ids: Sequence[str], *, scan_evidence: bool
) -> set[str]:
    """With `scan_evidence`, include the rows that cite one of `conversation_ids` only in their evidence."""
    memory_ids: set[str] = set()
    if scan_evidence:
        evidence_index = await dependencies.evidence_index.get(account)
        memory_ids = evidence_index.find_ids_citing(conversation_ids)
    return memory_ids | await historical_rows.find_ids_citing(account, conversation_ids)

"""Updates Candidates and tasks when their conversation is processed, merged, split, locked or deleted."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass

from afterword.api.conversations.v1.source_service_pb2 import SOURCE_STATE_LIVE, SOURCE_STATE_RETRACTED
from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.candidate_pb2 import Candidate
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.sync.conversation_sync import CitationKey, SourceUpdate
from afterword.tasks.app import retraction, task_writes
from afterword.tasks.app.batches import run_batched_transactions
from afterword.tasks.app.capture.reconciliation import reconcile_extraction
from afterword.tasks.app.dependencies import TaskDependencies
from afterword.tasks.app.planning import conversation_sync as planning_sync
from afterword.tasks.domain import evidence, lineage
from afterword.tasks.domain.candidate import get_linked_task_id, list_all_evidence
from afterword.tasks.storage import action_items, candidates, tombstones
from afterword.tasks.storage.tombstones import DeletionReason


@dataclass(frozen=True)
class _CitingRecords:
    candidates: list[Candidate]
    tasks: list[ActionItem]


async def list_citations(
    dependencies: TaskDependencies, account: Account, conversation_ids: Sequence[str]
) -> list[CitationKey]:
    """Return every citation of `conversation_ids` in Candidates, tasks, tombstones and planning records."""
    citing = await _list_citing_records(dependencies, account, conversation_ids)
    citations = []
    for candidate in citing.candidates:
        citations += evidence.list_citations(list_all_evidence(candidate))
    for task in citing.tasks:
        citations += [*evidence.list_citations(task.provenance), lineage.get_primary_citation(task)]
    for tombstone in await tombstones.list_by_conversations(account, conversation_ids):
        citations.append(tombstone.citation)
    task_citations = [(cited_id, segment_ids) for cited_id, segment_ids in citations if cited_id in conversation_ids]
    return [*task_citations, *await planning_sync.list_citations(dependencies.planning, account, conversation_ids)]


async def apply_source_update(dependencies: TaskDependencies, update: SourceUpdate) -> None:
    """Idempotent, so it can run again for the same revision after an interruption."""
    source = update.source
    await _apply_moves_and_lock(dependencies, update)
    if source.state == SOURCE_STATE_RETRACTED:
        await _retract_conversation(dependencies, update)
    elif source.state == SOURCE_STATE_LIVE and not source.discarded:
        await reconcile_extraction(dependencies, update)
    await planning_sync.apply_update(dependencies.planning, update)


async def _apply_moves_and_lock(dependencies: TaskDependencies, update: SourceUpdate) -> None:
    source = update.source
    conversation_id = source.conversation_id
    is_live = source.state == SOURCE_STATE_LIVE

    async def update_candidate(tx: AccountTransaction, before: Candidate) -> None:
        after = lineage.move_candidate_citations(before, update.moves, conversation_id)
        if is_live:
            after = lineage.apply_lock_to_candidate(after, conversation_id, source.is_locked)
        if after != before:
            candidates.save_candidate(tx, after)

    async def update_task(tx: AccountTransaction, before: ActionItem) -> None:
        after = lineage.move_task_citations(before, update.moves, conversation_id)
        if is_live:
            after = lineage.apply_lock_to_task(after, conversation_id, source.is_locked)
        await task_writes.save_system_change(tx, before, after)

    conversation_ids = {conversation_id, *(ancestor_id for ancestor_id, _ in update.moves)}
    await _update_citing_records(dependencies, update, conversation_ids, update_candidate, update_task)


async def _retract_conversation(dependencies: TaskDependencies, update: SourceUpdate) -> None:
    conversation_id = update.source.conversation_id

    async def detach_candidate(tx: AccountTransaction, candidate: Candidate) -> None:
        await retraction.detach_candidate(tx, candidate, conversation_id, DeletionReason.DELETED)

    async def detach_task(tx: AccountTransaction, task: ActionItem) -> None:
        await retraction.detach_task(tx, task, conversation_id, DeletionReason.DELETED)

    await _update_citing_records(dependencies, update, [conversation_id], detach_candidate, detach_task)


async def _update_citing_records(
    dependencies: TaskDependencies,
    update: SourceUpdate,
    conversation_ids: Collection[str],
    update_candidate: Callable[[AccountTransaction, Candidate], Awaitable[None]],
    update_task: Callable[[AccountTransaction, ActionItem], Awaitable[None]],
) -> None:
    """Call the callbacks on each record that cites `conversation_ids`, reading it again in its transaction."""

    async def update_task_batch(tx: AccountTransaction, task_ids: Sequence[str]) -> None:
        for task in filter(None, await action_items.get_action_items(tx, task_ids)):
            await update_task(tx, task)

    async def update_candidate_batch(tx: AccountTransaction, candidate_ids: Sequence[str]) -> None:
        batch = list(filter(None, await candidates.get_candidates(tx, candidate_ids)))
        for candidate in batch:
            await update_candidate(tx, candidate)
        # A linked task may have been created or transferred since the query, or may be reachable only this way.
        await update_task_batch(tx, list(set(filter(None, map(get_linked_task_id, batch)))))

    account = await dependencies.accounts.open_account(update.owner)
    citing = await _list_citing_records(dependencies, account, conversation_ids)
    result_task_ids = {candidate.result_task_id for candidate in citing.candidates}
    citing_candidate_ids = [candidate.candidate_id for candidate in citing.candidates]
    other_task_ids = [task.id for task in citing.tasks if task.id not in result_task_ids]
    await run_batched_transactions(update.run_transaction, citing_candidate_ids, update_candidate_batch)
    await run_batched_transactions(update.run_transaction, other_task_ids, update_task_batch)


async def _list_citing_records(
    dependencies: TaskDependencies, account: Account, conversation_ids: Collection[str]
) -> _CitingRecords:
    citing_candidates = candidates.list_citing_conversations(
        await dependencies.candidate_cache.get(account), conversation_ids
    )
    tasks = await action_items.list_citing_conversations(account, conversation_ids)
    # Tasks that Omi created from Candidates cite their conversation only in `provenance`, which cannot be queried.
    result_task_ids = {candidate.result_task_id for candidate in citing_candidates if candidate.result_task_id}
    unindexed_ids = result_task_ids - {task.id for task in tasks}
    tasks += filter(None, await action_items.get_action_items(account, list(unindexed_ids)))
    return _CitingRecords(citing_candidates, tasks)

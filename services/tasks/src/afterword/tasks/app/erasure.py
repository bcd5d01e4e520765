"""Removes every copy of a deleted task's text, inside the transaction that deletes the task."""

from collections.abc import Sequence

from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.candidate_pb2 import Candidate, CandidateDeletion
from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.clock import to_timestamp
from afterword.tasks.app import job_kinds
from afterword.tasks.app.planning import task_erasure
from afterword.tasks.domain import erasure as rules
from afterword.tasks.domain import evidence, lineage, staged
from afterword.tasks.domain.candidate import get_task_fields, is_creation, is_erased, is_workstream_proposal
from afterword.tasks.storage import action_items, candidates, tombstones
from afterword.tasks.storage.legacy import staged_rows


async def erase_task_copies(tx: AccountTransaction, tasks: Sequence[ActionItem]) -> set[str]:
    """Return the ids of those `tasks` that have a Candidate, which now acts as their tombstone in capture."""
    tasks_by_id = {task.id: task for task in tasks}
    task_ids = list(tasks_by_id)
    descriptions = {task.id: {task.description} for task in tasks}
    linked_candidates = await candidates.list_linked_to_tasks(tx, task_ids)
    for candidate in linked_candidates:
        task = tasks_by_id.get(candidate.result_task_id) or tasks_by_id[candidate.task_id]
        descriptions[task.id].add(get_task_fields(candidate).description)
        await erase_candidate(tx, candidate, task.description)
    await staged_rows.delete_promoted_rows(tx, task_ids)
    await task_erasure.erase_cards(tx, [*task_ids, *(candidate.candidate_id for candidate in linked_candidates)])
    await task_erasure.delete_task_questions(tx, set(task_ids))
    await task_erasure.erase_workstream_copies(tx, descriptions, {task.id: task.workstream_id for task in tasks})
    return {candidate.result_task_id for candidate in linked_candidates if is_creation(candidate)}


async def erase_rejected_candidates(tx: AccountTransaction, candidate_ids: Sequence[str]) -> None:
    """Erase Candidates that the owner deleted before they became tasks."""
    for candidate in filter(None, await candidates.get_candidates(tx, candidate_ids)):
        await erase_candidate(tx, candidate)
    await task_erasure.erase_cards(tx, candidate_ids)


async def erase_candidate(tx: AccountTransaction, candidate: Candidate, task_description: str = "") -> None:
    """Store `candidate` without text. `task_description` identifies one that has no description of its own."""
    if is_erased(candidate):
        return
    description = get_task_fields(candidate).description or task_description
    terms = sorted(tombstones.digest_terms(tx, description))
    erased = rules.erase_candidate(candidate, CandidateDeletion(deleted_at=to_timestamp(tx.now), terms=terms))
    await candidates.release_identity(tx, candidate)
    candidates.save_candidate(tx, erased)
    if lineage.is_unanchored_deletion(erased):
        _enqueue_anchoring(tx, erased.evidence_refs[0].id)
    await staged_rows.delete_rows(tx, staged.list_row_ids(candidate), tombstones.DeletionReason.DELETED)
    if is_workstream_proposal(candidate):
        await task_erasure.erase_recurrence_signals(tx, description)


def record_tombstone_source(tx: AccountTransaction, task: ActionItem) -> None:
    """Add the conversation, segments and keyed terms of `task` to its tombstone, if it has a conversation."""
    if conversation_id := lineage.get_task_conversation_id(task):
        segment_ids = evidence.find_cited_segment_ids(task.provenance, conversation_id)
        task_path = action_items.build_task_path(tx, task.id)
        tombstones.set_source(tx, task_path, conversation_id, task.description, segment_ids)
        _enqueue_anchoring(tx, conversation_id)


def _enqueue_anchoring(tx: AccountTransaction, conversation_id: str) -> None:
    tx.enqueue_job(job_kinds.ANCHOR_TOMBSTONES, {"conversation_id": conversation_id}, key=conversation_id)

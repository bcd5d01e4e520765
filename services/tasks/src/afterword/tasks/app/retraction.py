"""Removes a conversation from the evidence of Candidates and tasks, and deletes those left without a source."""

from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.candidate_pb2 import Candidate
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.tasks.app import task_writes
from afterword.tasks.app.planning import task_erasure
from afterword.tasks.domain import lineage
from afterword.tasks.domain.candidate import is_accepted, is_creation
from afterword.tasks.storage import action_items, candidates
from afterword.tasks.storage.tombstones import DeletionReason


async def get_created_task(account: Account, candidate: Candidate) -> ActionItem | None:
    """Return the task that accepting `candidate` created, if it still exists."""
    if is_creation(candidate) and is_accepted(candidate) and candidate.result_task_id:
        return await action_items.get_action_item(account, candidate.result_task_id)
    return None


async def retract_candidate(tx: AccountTransaction, candidate: Candidate, reason: DeletionReason) -> None:
    """Delete `candidate`, and erase its text from recommendation cards."""
    await candidates.delete_candidate(tx, candidate, reason)
    await task_erasure.erase_cards(tx, [candidate.candidate_id])


async def detach_candidate(
    tx: AccountTransaction, candidate: Candidate, conversation_id: str, reason: DeletionReason
) -> None:
    """Remove `conversation_id` from `candidate` and its task. Each is deleted if it has no other source."""
    task = await get_created_task(tx, candidate)
    remaining = lineage.remove_conversation_from_candidate(candidate, conversation_id)
    if remaining is not None:
        candidates.save_candidate(tx, remaining)
        if task:
            await detach_task(tx, task, conversation_id, reason, remaining)
        return
    await retract_candidate(tx, candidate, reason)
    if task and task.conversation_id in ("", conversation_id):
        await _retract_or_keep_task(tx, task, conversation_id, reason, creator=candidate)


async def detach_task(
    tx: AccountTransaction,
    task: ActionItem,
    conversation_id: str,
    reason: DeletionReason,
    remaining_candidate: Candidate | None = None,
) -> None:
    """Remove `conversation_id` from `task`. `remaining_candidate` is its Candidate, if that has another source."""
    remaining = lineage.remove_conversation_from_task(task, conversation_id, remaining_candidate)
    if remaining is not None:
        await task_writes.save_system_change(tx, task, remaining)
    else:
        await _retract_or_keep_task(tx, task, conversation_id, reason, creator=None)


async def _retract_or_keep_task(
    tx: AccountTransaction, task: ActionItem, conversation_id: str, reason: DeletionReason, creator: Candidate | None
) -> None:
    """Delete `task`, unless the owner wrote its description or another conversation restated it.

    A restatement produced only a Candidate to update `task`, so deleting `task` would lose that commitment.
    """
    changes = await candidates.list_targeting_task(tx, task.id)
    if lineage.has_owner_text(task, creator, changes):
        await task_writes.save_system_change(tx, task, lineage.unlink_task(task, conversation_id, creator))
        return
    descriptions = [task.description, creator.task_change.description] if creator else [task.description]
    for change in changes:
        is_other_conversation = lineage.get_origin_conversation_id(change) != conversation_id
        if is_other_conversation and lineage.is_restatement(change, descriptions):
            await task_writes.save_system_change(tx, task, lineage.transfer_task(task, conversation_id, change))
            return
    await task_writes.retract_task(tx, task, reason)

"""Finds the existing task that an extracted item updates or restates, and builds the item's proposal."""

from dataclasses import replace

from afterword.api.conversations.v1.extraction_pb2 import ExtractedTask
from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.candidate_pb2 import Candidate
from afterword.tasks.app import proposals
from afterword.tasks.app.capture.context import CaptureContext
from afterword.tasks.domain import capture_policy
from afterword.tasks.domain.capture_policy import Proposal
from afterword.tasks.domain.similarity import find_referenced_task
from afterword.tasks.domain.task import is_in_generation, is_open
from afterword.tasks.storage import action_items


def build_proposal(context: CaptureContext, item: ExtractedTask, target_id: str = "") -> Proposal:
    """Build the pending Candidate for `item`. It proposes a change to `target_id` if given, or else a new task."""
    source = context.extraction.source
    proposal = capture_policy.build_proposal(item, source, target_id, context.extraction.anchors[item.id])
    idempotency_key = f"conversation:{source.conversation_id}:{source.revision}:item:{item.id}"
    pending = proposals.build_pending_candidate(context.tx, proposal.candidate, idempotency_key, context.generation)
    return replace(proposal, candidate=pending)


async def choose_proposal(context: CaptureContext, item: ExtractedTask, own_task: ActionItem | None = None) -> Proposal:
    """Like `build_proposal`, but searches for the target. `own_task`, which `item` created, is not a restatement."""
    if capture_policy.is_owed_by_other(item):
        return build_proposal(context, item)  # Another person's promise never changes one of the owner's tasks.
    if capture_policy.is_task_update(item):
        target = _find_updated_task(context, item)
        return build_proposal(context, item, target.id if target else "")
    creation = build_proposal(context, item)
    if await proposals.find_duplicate_candidate(context.tx, creation.candidate):
        return creation  # Saving it merges it into the duplicate.
    target = await _find_restated_task(context, item, creation.candidate, own_task)
    return build_proposal(context, item, target.id) if target else creation


def _find_updated_task(context: CaptureContext, item: ExtractedTask) -> ActionItem | None:
    eligible_tasks = (
        task for task in context.open_tasks if _is_eligible_target(context, task) and not _is_spoken_after(task, item)
    )
    return find_referenced_task(item.description, eligible_tasks)


async def _find_restated_task(
    context: CaptureContext, item: ExtractedTask, creation: Candidate, own_task: ActionItem | None
) -> ActionItem | None:
    for task in await action_items.list_incomplete_by_description(context.tx, creation.task_change.description):
        # A query does not see this transaction's writes, but a get does.
        is_current = task == await action_items.get_action_item(context.tx, task.id)
        is_other_task = task != own_task
        if is_current and is_other_task and _has_compatible_due_time(task, item) and _is_eligible_target(context, task):
            return task
    return None


def _is_eligible_target(context: CaptureContext, task: ActionItem) -> bool:
    is_lock_compatible = context.extraction.source.is_locked or not task.is_locked
    return is_open(task) and is_in_generation(task, context.generation) and is_lock_compatible


def _is_spoken_after(task: ActionItem, item: ExtractedTask) -> bool:
    """An update cannot refer to a later commitment, in whichever order their conversations are processed."""
    return item.HasField("spoken_at") and task.spoken_at.ToMicroseconds() > item.spoken_at.ToMicroseconds()


def _has_compatible_due_time(task: ActionItem, item: ExtractedTask) -> bool:
    """An undated item restates a task with any due time. A different due time makes it a different task."""
    return not item.HasField("due_at") or (task.HasField("due_at") and task.due_at == item.due_at)

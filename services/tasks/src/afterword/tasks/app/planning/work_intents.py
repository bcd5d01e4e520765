"""Resolves a work intent to a workstream and its task."""

from collections.abc import Sequence

from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.evidence_pb2 import EvidenceRef
from afterword.api.tasks.v1.workstream_pb2 import WorkIntentReceipt
from afterword.api.tasks.v1.workstream_service_pb2 import ResolveWorkIntentRequest
from afterword.common.accounts.idempotency import compute_request_hash, load_receipt
from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.clock import to_timestamp
from afterword.common.codec import storage_codec
from afterword.common.errors import ConflictError, NotFoundError
from afterword.common.hashing import compute_hashed_id
from afterword.tasks.app import task_writes, visibility
from afterword.tasks.app.control import require_generation
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.app.planning.fenced_requests import encode_request_content
from afterword.tasks.domain import evidence, lineage
from afterword.tasks.domain.ids import is_stable_id
from afterword.tasks.domain.messages import replace_fields
from afterword.tasks.domain.planning import workstreams as rules
from afterword.tasks.domain.planning.workstreams import CONFLICT_MESSAGE, NOT_FOUND_MESSAGE
from afterword.tasks.domain.task import apply_task_changes, build_task, is_in_generation
from afterword.tasks.storage import action_items
from afterword.tasks.storage.planning import goals, workstreams


async def resolve_work_intent(
    dependencies: PlanningDependencies, request: ResolveWorkIntentRequest
) -> WorkIntentReceipt:
    """A task gets at most one workstream. A goal gets a new workstream and anchor task for each `request_id`."""

    async def apply_intent(tx: AccountTransaction) -> WorkIntentReceipt:
        generation = await require_generation(tx, request.account_generation, CONFLICT_MESSAGE)
        receipt_id = compute_hashed_id("intent", tx.uid, generation, request.request_id)
        receipt_path = tx.build_path(workstreams.INTENT_RECEIPTS, receipt_id)
        request_hash = compute_request_hash(tx.uid, generation, encode_request_content(request))
        receipt = await load_receipt(tx, receipt_path, request_hash, CONFLICT_MESSAGE)
        if receipt.stored_outcome is not None:
            return storage_codec.decode(WorkIntentReceipt, receipt.stored_outcome)
        new_workstream_id = compute_hashed_id("workstream", tx.uid, generation, receipt_id)
        if request.origin == "task":
            task = await _resolve_task_intent(tx, request, new_workstream_id)
        else:
            task = await _resolve_goal_intent(tx, request, new_workstream_id)
        result = WorkIntentReceipt(
            receipt_id=receipt_id,
            workstream_id=task.workstream_id,
            task_id=task.id,
            goal_id=task.goal_id or None,
            newly_created=task.workstream_id == new_workstream_id,
            created_at=to_timestamp(tx.now),
        )
        receipt.save_outcome(storage_codec.encode(result))
        return result

    return await dependencies.accounts.run_transaction(request.owner, apply_intent)


async def _resolve_task_intent(
    tx: AccountTransaction, request: ResolveWorkIntentRequest, new_workstream_id: str
) -> ActionItem:
    """The task, its goal and its workstream are moved from generation 0 to the current generation."""
    generation = request.account_generation
    task = await action_items.get_action_item(tx, request.task_id)
    if task is None or task.deleted or not visibility.filter_task(tx.owner, task):
        raise NotFoundError(NOT_FOUND_MESSAGE)
    if task.is_locked or not is_in_generation(task, generation):
        raise ConflictError(CONFLICT_MESSAGE)
    if task.goal_id:
        await _migrate_linked_goal(tx, task, generation)
    if not task.workstream_id:
        return await _create_task_workstream(tx, request, task, new_workstream_id)
    await _migrate_linked_workstream(tx, task, generation)
    migrated_task = replace_fields(task, account_generation=generation) if generation else task
    await task_writes.save_system_change(tx, task, migrated_task)
    return task


async def _migrate_linked_goal(tx: AccountTransaction, task: ActionItem, generation: int) -> None:
    """Raises ConflictError if the goal is missing, is in another generation, or has ended and would get new work."""
    goal = await goals.get_goal(tx, task.goal_id)
    if goal is None or goal.account_generation not in (0, generation):
        raise ConflictError(CONFLICT_MESSAGE)
    if not goal.is_active and not task.workstream_id:
        raise ConflictError(CONFLICT_MESSAGE)
    if goal.account_generation != generation:
        goals.save_goal(tx, replace_fields(goal, account_generation=generation))


async def _migrate_linked_workstream(tx: AccountTransaction, task: ActionItem, generation: int) -> None:
    """Raises ConflictError if the workstream is missing, has another goal, or is in another generation."""
    workstream = await workstreams.get_workstream(tx, task.workstream_id)
    if workstream is None or workstream.goal_id != task.goal_id or workstream.account_generation not in (0, generation):
        raise ConflictError(CONFLICT_MESSAGE)
    if workstream.account_generation != generation:
        workstreams.save_workstream(tx, replace_fields(workstream, account_generation=generation))


async def _create_task_workstream(
    tx: AccountTransaction, request: ResolveWorkIntentRequest, task: ActionItem, workstream_id: str
) -> ActionItem:
    """Returns the task, linked to the new workstream."""
    generation = request.account_generation
    title = request.title.strip() or task.description
    objective = request.objective.strip() or task.description
    workstream = rules.build_workstream(workstream_id, title, objective, task.goal_id, generation, tx.now)
    copied_fields = [name for name, text in (("title", title), ("objective", objective)) if text == task.description]
    rules.record_borrowed_fields(workstream, copied_fields, _get_description_sources(task))
    workstream.source_task_id = task.id
    workstreams.append_event(tx, workstream, rules.build_system_event("Opened from a task"))
    linked_task = apply_task_changes(task, tx.now, workstream_id=workstream_id, account_generation=generation)
    return await task_writes.save_owner_change(tx, task, linked_task)


def _get_description_sources(task: ActionItem) -> Sequence[EvidenceRef]:
    """The evidence that `task.description` derives from. Empty if the owner wrote it."""
    if lineage.has_owner_text(task, None, ()):
        return []
    if evidence.list_citations(task.provenance):
        return task.provenance
    return [evidence.build_conversation_ref(task.conversation_id)] if is_stable_id(task.conversation_id) else []


async def _resolve_goal_intent(
    tx: AccountTransaction, request: ResolveWorkIntentRequest, workstream_id: str
) -> ActionItem:
    """Create the workstream, and return its new anchor task."""
    generation = request.account_generation
    goal = await goals.get_goal(tx, request.goal_id)
    if goal is None or not goal.is_active or goal.account_generation != generation:
        raise ConflictError(CONFLICT_MESSAGE)
    workstream = rules.build_workstream(workstream_id, request.title, request.objective, goal.id, generation, tx.now)
    workstreams.append_event(tx, workstream, rules.build_system_event("Opened from a goal"))
    anchor_task = build_task(
        compute_hashed_id("task", tx.uid, generation, workstream_id),
        generation,
        tx.now,
        description=request.anchor_task_description,
        source="explicit_goal_intent",
        goal_id=goal.id,
        workstream_id=workstream_id,
    )
    return await task_writes.save_owner_change(tx, None, anchor_task)

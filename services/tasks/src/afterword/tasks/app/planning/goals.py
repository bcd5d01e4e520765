"""Use cases that change goals."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from datetime import UTC, tzinfo
from functools import partial

from google.protobuf.message import Message

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.tasks.v1 import goal_pb2 as pb
from afterword.api.tasks.v1 import goal_service_pb2 as rpc
from afterword.common.accounts.idempotency import KEY_REUSED_MESSAGE, load_mutation_receipt
from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.clock import to_timestamp
from afterword.common.errors import ConflictError, NotFoundError
from afterword.common.hashing import compute_hashed_id
from afterword.policy.access import can_read_restricted
from afterword.tasks.app import task_writes
from afterword.tasks.app.control import get_generation, require_generation
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.app.planning.fenced_requests import STALE_GENERATION_MESSAGE, encode_request_content
from afterword.tasks.app.planning.goal_queries import GOAL_NOT_FOUND_MESSAGE, find_visible_goal, require_visible_goal
from afterword.tasks.app.planning.task_erasure import delete_goal_prompts
from afterword.tasks.app.planning.task_links import enqueue_question_job
from afterword.tasks.domain.messages import replace_fields
from afterword.tasks.domain.planning import goals as rules
from afterword.tasks.domain.task import apply_task_changes
from afterword.tasks.storage import action_items
from afterword.tasks.storage.planning import goals, workstreams

type _FencedRequest = (
    rpc.FocusGoalRequest | rpc.UnfocusGoalRequest | rpc.ChangeGoalLifecycleRequest | rpc.AppendGoalEventRequest
)
DETACH_ROW_LIMIT = 450
"""A goal with this many linked tasks and workstreams cannot be detached from them in one commit."""
GOAL_ID_DIGITS = 12


async def create_goal(dependencies: PlanningDependencies, request: rpc.CreateGoalRequest) -> pb.Goal:
    """Fenced and idempotent only if the request has a `request_id`."""

    async def apply_creation(tx: AccountTransaction) -> pb.Goal:
        goal = rules.build_goal(request.goal, _generate_goal_id(request), await get_generation(tx), tx.now)
        goal.written_without_grant = not can_read_restricted(tx.owner)
        if not request.request_id:
            return await _save_goal_change(tx, goal, "created")
        generation = await require_generation(tx, request.account_generation, STALE_GENERATION_MESSAGE)
        content = replace_fields(goal, created_at=None, updated_at=None, ended_at=None)
        receipt = await load_mutation_receipt(tx, generation, "goal-create", request.request_id, content)
        return await receipt.run_once(pb.Goal, partial(_save_goal_change, tx, goal, "created"))

    return await dependencies.accounts.run_transaction(request.owner, apply_creation)


async def update_goal(dependencies: PlanningDependencies, request: rpc.UpdateGoalRequest) -> pb.Goal:
    rules.validate_edit(request.goal, request.update_mask.paths, request.null_fields)

    async def apply_edit(tx: AccountTransaction) -> pb.Goal:
        goal = await require_visible_goal(dependencies, tx, request.goal_id)
        rules.apply_edit(goal, request.goal, request.update_mask.paths, tx.now)
        if can_read_restricted(tx.owner):
            goal.written_without_grant = False
        return await _save_goal_change(tx, goal, "updated")

    return await dependencies.accounts.run_transaction(request.owner, apply_edit)


async def abandon_goal(dependencies: PlanningDependencies, owner: Owner, goal_id: str) -> None:
    """Implements DeleteGoal. The goal stays readable and keeps its links, but its Chat-first prompts are deleted."""

    async def apply_abandonment(tx: AccountTransaction) -> None:
        goal = await require_visible_goal(dependencies, tx, goal_id)
        rules.set_status(goal, pb.GOAL_STATUS_ABANDONED, tx.now)
        goal.relationship_disposition = pb.GOAL_RELATIONSHIP_DISPOSITION_RETAIN
        goals.save_goal(tx, goal)
        await delete_goal_prompts(tx, goal_id)

    await dependencies.accounts.run_transaction(owner, apply_abandonment)


async def focus_goal(dependencies: PlanningDependencies, request: rpc.FocusGoalRequest) -> pb.Goal:
    rank = request.focus_rank if request.HasField("focus_rank") else None

    async def apply_focus(tx: AccountTransaction, goal: pb.Goal) -> pb.Goal:
        focused_goals = await goals.list_focused_goals(tx)
        for changed_goal in rules.focus_goal(goal, focused_goals, request.replacement_goal_id, rank, tx.now):
            await _save_goal_change(tx, changed_goal, "focused" if changed_goal is goal else "unfocused")
        return goal

    return await _run_fenced_mutation(dependencies, request, "goal-focus", pb.Goal, apply_focus)


async def unfocus_goal(dependencies: PlanningDependencies, request: rpc.UnfocusGoalRequest) -> pb.Goal:
    async def apply_unfocus(tx: AccountTransaction, goal: pb.Goal) -> pb.Goal:
        if goal.status != pb.GOAL_STATUS_FOCUSED:
            return goal
        rules.set_status(goal, pb.GOAL_STATUS_BACKGROUND, tx.now)
        return await _save_goal_change(tx, goal, "unfocused")

    return await _run_fenced_mutation(dependencies, request, "goal-unfocus", pb.Goal, apply_unfocus)


async def change_goal_lifecycle(dependencies: PlanningDependencies, request: rpc.ChangeGoalLifecycleRequest) -> pb.Goal:
    async def apply_status(tx: AccountTransaction, goal: pb.Goal) -> pb.Goal:
        if request.relationship_disposition == pb.GOAL_RELATIONSHIP_DISPOSITION_DETACH:
            await _detach_links(tx, goal.id)
        rules.set_status(goal, request.status, tx.now)
        goal.relationship_disposition = request.relationship_disposition
        return await _save_goal_change(tx, goal, "paused" if goal.is_active else "ended")

    return await _run_fenced_mutation(dependencies, request, "goal-lifecycle", pb.Goal, apply_status)


async def set_goal_progress(
    dependencies: PlanningDependencies, owner: Owner, goal_id: str, current_value: float
) -> pb.Goal:
    time_zone = await dependencies.clients.get_time_zone(owner)

    async def apply_progress(tx: AccountTransaction) -> pb.Goal:
        goal = await require_visible_goal(dependencies, tx, goal_id)
        await record_progress_event(tx, goal, rules.build_metric_event(goal, current_value), time_zone)
        return goal

    return await dependencies.accounts.run_transaction(owner, apply_progress)


async def append_goal_event(
    dependencies: PlanningDependencies, request: rpc.AppendGoalEventRequest
) -> pb.GoalProgressEvent:
    time_zone = await dependencies.clients.get_time_zone(request.owner) if request.event.HasField("metric") else None

    async def apply_event(tx: AccountTransaction, goal: pb.Goal) -> pb.GoalProgressEvent:
        return await record_progress_event(tx, goal, request.event, time_zone)

    conflict_message = f"progress event {KEY_REUSED_MESSAGE}"
    return await _run_fenced_mutation(
        dependencies, request, "goal-event", pb.GoalProgressEvent, apply_event, conflict_message
    )


async def record_progress_event(
    tx: AccountTransaction, goal: pb.Goal, draft: pb.GoalProgressEvent, time_zone: tzinfo | None
) -> pb.GoalProgressEvent:
    """Append `draft` to the goal's journal. Its metric also sets the history entry for today in `time_zone`, or UTC."""
    event_id = compute_hashed_id("gpe", tx.uid, goal.id, goal.latest_progress_sequence + 1)
    event = rules.append_event(goal, draft, event_id, tx.now)
    goals.save_event(tx, event)
    if event.HasField("metric"):
        local_date = tx.now.astimezone(time_zone or UTC).date().isoformat()
        entry = pb.GoalHistoryEntry(date=local_date, value=event.metric.current, recorded_at=to_timestamp(tx.now))
        goals.save_history_entry(tx, goal.id, entry)
    await _save_goal_change(tx, goal, "progress")
    return event


async def _run_fenced_mutation[M: Message](
    dependencies: PlanningDependencies,
    request: _FencedRequest,
    operation: str,
    result_type: type[M],
    mutate_goal: Callable[[AccountTransaction, pb.Goal], Awaitable[M]],
    conflict_message: str = KEY_REUSED_MESSAGE,
) -> M:
    """Run `mutate_goal` once for each `request_id`. A stale generation or a reused key is reported before a 404."""

    async def apply_once(tx: AccountTransaction) -> M:
        # First, because it may read a cache and `require_generation` may write.
        goal = await find_visible_goal(dependencies, tx, request.goal_id)
        generation = await require_generation(tx, request.account_generation, STALE_GENERATION_MESSAGE)
        content = encode_request_content(request)
        receipt = await load_mutation_receipt(
            tx, generation, f"{operation}:{request.goal_id}", request.request_id, content, conflict_message
        )
        if goal is None:
            raise NotFoundError(GOAL_NOT_FOUND_MESSAGE)
        return await receipt.run_once(result_type, partial(mutate_goal, tx, goal))

    return await dependencies.accounts.run_transaction(request.owner, apply_once)


def _generate_goal_id(request: rpc.CreateGoalRequest) -> str:
    """Deterministic if the request has a `request_id`, and otherwise random."""
    if not request.request_id:
        return f"goal_{secrets.token_hex(GOAL_ID_DIGITS // 2)}"
    hashed_id = compute_hashed_id("goal", request.owner.uid, request.account_generation, request.request_id)
    return hashed_id[: len("goal_") + GOAL_ID_DIGITS]


async def _save_goal_change(tx: AccountTransaction, goal: pb.Goal, change: str) -> pb.Goal:
    goals.save_goal(tx, goal)
    await enqueue_question_job(tx, "goal", goal.id, change)
    return goal


async def _detach_links(tx: AccountTransaction, goal_id: str) -> None:
    tasks, goal_workstreams = await asyncio.gather(
        action_items.list_by_goal(tx, goal_id), workstreams.list_by_goal(tx, goal_id)
    )
    if len(tasks) + len(goal_workstreams) >= DETACH_ROW_LIMIT:
        raise ConflictError("too many relationships to detach atomically")
    for task in tasks:
        await task_writes.save_owner_change(tx, task, apply_task_changes(task, tx.now, goal_id=None))
    for workstream in goal_workstreams:
        workstreams.save_workstream(tx, replace_fields(workstream, goal_id=None, updated_at=tx.now))

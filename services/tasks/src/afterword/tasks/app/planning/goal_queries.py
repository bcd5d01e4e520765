"""Use cases that read goals."""

import asyncio

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.tasks.v1.goal_pb2 import Goal, GoalHistoryEntry, GoalProgressEvent
from afterword.api.tasks.v1.goal_service_pb2 import GetGoalDetailResponse, ListGoalsRequest
from afterword.api.tasks.v1.workstream_pb2 import WORKSTREAM_STATUS_ARCHIVED
from afterword.common.accounts.transaction import Account
from afterword.common.errors import NotFoundError
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.app.planning.goal_visibility import filter_goals
from afterword.tasks.app.planning.task_queries import filter_detail_tasks
from afterword.tasks.app.planning.workstream_visibility import mask_workstream
from afterword.tasks.domain.planning.goals import select_current_goal
from afterword.tasks.storage import action_items
from afterword.tasks.storage.planning import goals, workstreams

GOAL_NOT_FOUND_MESSAGE = "Goal not found"
MAX_DETAIL_ROWS = 100
MAX_PAGE_SIZE = 1000
DEFAULT_EVENT_LIMIT = 100
DEFAULT_HISTORY_DAYS = 30


async def get_current_goal(dependencies: PlanningDependencies, owner: Owner) -> Goal | None:
    account = await dependencies.accounts.open_account(owner)
    active_goals = goals.list_active_oldest_first(await dependencies.goal_cache.get(account))
    return select_current_goal(await filter_goals(dependencies, account, active_goals))


async def list_goals(dependencies: PlanningDependencies, request: ListGoalsRequest) -> list[Goal]:
    """With `include_ended`, returns every goal newest first, and ignores `oldest_first` and `limit`."""
    account = await dependencies.accounts.open_account(request.owner)
    cached_goals = await dependencies.goal_cache.get(account)
    if request.include_ended:
        return await filter_goals(dependencies, account, cached_goals.list_records(goals.ALL))
    if request.oldest_first:
        active_goals = goals.list_active_oldest_first(cached_goals)
    else:
        active_goals = cached_goals.list_records(goals.ACTIVE)
    visible_goals = await filter_goals(dependencies, account, active_goals)
    limit = max(1, min(request.limit, MAX_PAGE_SIZE)) if request.HasField("limit") else None
    return visible_goals[:limit]


async def get_goal(dependencies: PlanningDependencies, owner: Owner, goal_id: str) -> Goal:
    return await require_visible_goal(dependencies, await dependencies.accounts.open_account(owner), goal_id)


async def get_goal_detail(dependencies: PlanningDependencies, owner: Owner, goal_id: str) -> GetGoalDetailResponse:
    account = await dependencies.accounts.open_account(owner)
    goal = await require_visible_goal(dependencies, account, goal_id)
    goal_workstreams, tasks, events = await asyncio.gather(
        workstreams.list_by_goal(account, goal_id),
        action_items.list_by_goal(account, goal_id),
        goals.list_latest_events(account, goal_id, MAX_DETAIL_ROWS),
    )
    unarchived = [workstream for workstream in goal_workstreams if workstream.status != WORKSTREAM_STATUS_ARCHIVED]
    latest_workstreams = sorted(unarchived, key=workstreams.build_sort_key)[:MAX_DETAIL_ROWS]
    masked_workstreams = await asyncio.gather(
        *(mask_workstream(account, workstream) for workstream in latest_workstreams)
    )
    return GetGoalDetailResponse(
        goal=goal, active_threads=masked_workstreams, tasks=filter_detail_tasks(owner, tasks), progress_events=events
    )


async def list_goal_events(
    dependencies: PlanningDependencies, owner: Owner, goal_id: str, limit: int
) -> list[GoalProgressEvent]:
    """Ordered newest first. A `limit` of 0 selects the default."""
    account = await dependencies.accounts.open_account(owner)
    return await goals.list_latest_events(account, goal_id, limit or DEFAULT_EVENT_LIMIT)


async def list_goal_history(
    dependencies: PlanningDependencies, owner: Owner, goal_id: str, day_count: int
) -> list[GoalHistoryEntry]:
    """Ordered newest first. A `day_count` of 0 selects the default."""
    account = await dependencies.accounts.open_account(owner)
    if await goals.get_goal(account, goal_id) is None:  # Omi's old DELETE removed a goal and left its history.
        return []
    return await goals.list_latest_history(account, goal_id, day_count or DEFAULT_HISTORY_DAYS)


async def find_visible_goal(dependencies: PlanningDependencies, account: Account, goal_id: str) -> Goal | None:
    """Returns None if the goal is missing or withheld from the caller."""
    goal = await goals.get_goal(account, goal_id)
    return goal if goal and await filter_goals(dependencies, account, [goal]) else None


async def require_visible_goal(dependencies: PlanningDependencies, account: Account, goal_id: str) -> Goal:
    goal = await find_visible_goal(dependencies, account, goal_id)
    if goal is None:
        raise NotFoundError(GOAL_NOT_FOUND_MESSAGE)
    return goal

"""Goal suggestions, advice and progress extraction. Built-in rules apply when the model gives no usable response."""

import asyncio
import math

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.tasks.v1 import goal_coach_service_pb2 as rpc
from afterword.api.tasks.v1.goal_pb2 import Goal
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.codec import rest_codec
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.app.planning.goals import record_progress_event
from afterword.tasks.app.planning.task_queries import list_open_tasks
from afterword.tasks.clients import prompts
from afterword.tasks.clients.service_clients import suppress_failure
from afterword.tasks.domain.planning import coach as rules
from afterword.tasks.domain.planning.goals import DEFAULT_METRIC_MAX, build_metric_event, select_current_goal
from afterword.tasks.domain.planning.progress import Progress, extract_progress
from afterword.tasks.domain.planning.text import truncate_text
from afterword.tasks.storage.planning import goals

MIN_PROGRESS_TEXT_LENGTH = 5
MAX_PROGRESS_TEXT_LENGTH = 500
MAX_GOALS = 100
MAX_TASKS = 500
MAX_TASKS_IN_PROMPT = 20


async def suggest_goal(dependencies: PlanningDependencies, owner: Owner) -> rpc.SuggestGoalResponse:
    account = await dependencies.accounts.open_account(owner)
    memories = await dependencies.clients.list_recent_memories(owner)
    task_descriptions = [task.description for task in await list_open_tasks(dependencies, account, MAX_TASKS)]
    active_goals = await _list_active_goals(dependencies, account)
    if dependencies.model and memories:
        model_input = {
            "memories": memories,
            "open_tasks": task_descriptions[:MAX_TASKS_IN_PROMPT],
            "goals": [goal.title for goal in active_goals],
        }
        idea = await suppress_failure(
            dependencies.model.request_completion(prompts.GoalIdea, prompts.GOAL_SUGGESTION_PROMPT, model_input)
        )
        if idea and idea.title.strip() and 0 < idea.target < math.inf:
            return _build_suggestion(idea)
    return rules.suggest_goal(memories, task_descriptions, active_goals)


async def get_goal_advice(dependencies: PlanningDependencies, owner: Owner, goal_id: str) -> str:
    """An empty `goal_id` selects the current goal. An unknown goal, or a model failure, gives generic advice."""
    account = await dependencies.accounts.open_account(owner)
    cached_goals = await dependencies.goal_cache.get(account)
    if goal_id:
        goal = cached_goals.get_record(goal_id)
    else:
        goal = select_current_goal(goals.list_active_oldest_first(cached_goals))
    if goal is None:
        return rules.GENERIC_ADVICE if goal_id else rules.NO_GOAL_ADVICE
    tasks = await list_open_tasks(dependencies, account, MAX_TASKS)
    if dependencies.model is None:
        return rules.build_advice(goal, tasks, account.now)
    memories, conversation_overviews = await asyncio.gather(
        dependencies.clients.search_memories(owner, goal.title),
        dependencies.clients.search_conversations(owner, goal.title),
    )
    model_input = {
        "goal": rest_codec.encode(goal),
        "open_tasks": [task.description for task in tasks if task.goal_id == goal.id][:MAX_TASKS_IN_PROMPT],
        "memories": memories,
        "talks": conversation_overviews,
    }
    response = await suppress_failure(
        dependencies.model.request_completion(prompts.GoalAdvice, prompts.GOAL_ADVICE_PROMPT, model_input)
    )
    return truncate_text(response.advice if response else "", 1000) or rules.GENERIC_ADVICE


async def extract_goal_progress(
    dependencies: PlanningDependencies, owner: Owner, text: str
) -> rpc.ExtractGoalProgressResponse:
    """Record the progress that `text` reports on active goals."""
    account = await dependencies.accounts.open_account(owner)
    active_goals = await _list_active_goals(dependencies, account)
    if not active_goals or len(text.strip()) < MIN_PROGRESS_TEXT_LENGTH:
        return rpc.ExtractGoalProgressResponse(reason="No active goal")
    reported_progress = await _find_progress(dependencies, text[:MAX_PROGRESS_TEXT_LENGTH], active_goals)
    time_zone = await dependencies.clients.get_time_zone(owner) if reported_progress else None

    async def apply_progress(tx: AccountTransaction) -> list[rpc.GoalProgressUpdate]:
        updates = []
        for progress in reported_progress:
            goal = await goals.get_goal(tx, progress.goal_id)
            if goal is None or not goal.is_active:
                continue
            previous_value = goal.metric.current
            new_value = previous_value + progress.value if progress.is_increment else progress.value
            if new_value == previous_value or not 0 <= new_value < math.inf:
                continue
            await record_progress_event(tx, goal, build_metric_event(goal, new_value), time_zone)
            update = rpc.GoalProgressUpdate(
                goal_id=goal.id,
                goal_title=goal.title,
                previous_value=previous_value,
                new_value=new_value,
                reasoning=progress.reasoning,
            )
            updates.append(update)
        return updates

    if updates := await dependencies.accounts.run_transaction(owner, apply_progress):
        return rpc.ExtractGoalProgressResponse(updated=True, updates=updates)
    return rpc.ExtractGoalProgressResponse(reason="No relevant progress mentioned or extracted.")


async def _list_active_goals(dependencies: PlanningDependencies, account: Account) -> list[Goal]:
    cached_goals = await dependencies.goal_cache.get(account)
    return cached_goals.list_records(goals.ACTIVE, stop=MAX_GOALS)


def _build_suggestion(idea: prompts.GoalIdea) -> rpc.SuggestGoalResponse:
    return rpc.SuggestGoalResponse(
        suggested_title=truncate_text(idea.title, 500),
        suggested_type=idea.type,
        suggested_target=idea.target,
        suggested_max=max(idea.target, DEFAULT_METRIC_MAX) if idea.type == "scale" else idea.target,
        reasoning=truncate_text(idea.reasoning, 1000),
    )


async def _find_progress(dependencies: PlanningDependencies, text: str, active_goals: list[Goal]) -> list[Progress]:
    """Returns at most one result for each goal."""
    if dependencies.model is None:
        return extract_progress(text, active_goals)
    goal_inputs = [
        {"goal_id": goal.id, "title": goal.title, "metric": rest_codec.encode(goal.metric)} for goal in active_goals
    ]
    model_input = {"text": text, "goals": goal_inputs}
    response = await suppress_failure(
        dependencies.model.request_completion(prompts.GoalProgress, prompts.GOAL_PROGRESS_PROMPT, model_input)
    )
    if response is None:
        return extract_progress(text, active_goals)
    goal_ids = {goal.id for goal in active_goals}
    progress_by_goal: dict[str, Progress] = {}
    for update in response.updates:
        if update.goal_id in goal_ids and 0 <= update.value < math.inf:
            progress = Progress(update.goal_id, update.value, truncate_text(update.reasoning, 500))
            progress_by_goal.setdefault(update.goal_id, progress)
    return list(progress_by_goal.values())

"""Withholds goals that repeat restricted speech from a caller without the restricted grant."""

from collections.abc import Sequence

from afterword.api.tasks.v1.goal_pb2 import GOAL_SOURCE_AI_SUGGESTED, Goal
from afterword.common.accounts.transaction import Account
from afterword.common.rpc.withheld import record_withheld
from afterword.policy.access import can_read_restricted
from afterword.policy.restricted import is_restricted_text
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.domain.disclosure import is_restricted_task
from afterword.tasks.domain.ids import normalize_description
from afterword.tasks.storage import action_items


async def filter_goals(dependencies: PlanningDependencies, account: Account, goals: Sequence[Goal]) -> list[Goal]:
    """Omit restricted goals that were suggested from memories or that quote a restricted task.

    Any other goal is the owner's own text, and is visible on every surface. This may read the task cache, so a
    transaction must call it before its first write.
    """
    if can_read_restricted(account.owner):
        return list(goals)
    readable_goals = [goal for goal in goals if not await _has_restricted_speech(dependencies, account, goal)]
    record_withheld(len(goals) - len(readable_goals))
    return readable_goals


async def _has_restricted_speech(dependencies: PlanningDependencies, account: Account, goal: Goal) -> bool:
    text = "\n".join((goal.title, goal.desired_outcome, goal.why_it_matters, *goal.success_criteria))
    if goal.written_without_grant or not is_restricted_text(text):
        return False
    if goal.source == GOAL_SOURCE_AI_SUGGESTED:
        return True
    cached_tasks = await dependencies.task_cache.get(account)
    lowercase_text = text.lower()
    return any(
        cached_tasks.evaluate_predicate(entry, is_restricted_task)
        for entry in cached_tasks.list_entries(action_items.ALL)
        if normalize_description(entry.record.description) in lowercase_text
    )

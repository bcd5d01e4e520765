"""Built-in goal suggestions and advice, derived from memories, tasks and goals without a language model."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.goal_coach_service_pb2 import SuggestGoalResponse as Suggestion
from afterword.api.tasks.v1.goal_pb2 import Goal
from afterword.common.clock import to_datetime
from afterword.common.ml.search import extract_query_terms
from afterword.tasks.domain.planning.quantities import parse_quantities
from afterword.tasks.domain.planning.text import format_count, truncate_text

NO_GOAL_ADVICE = "Set a goal to get personalized advice!"
GENERIC_ADVICE = "Focus on the next small step toward your goal."
MIN_RELATED_TASKS = 3
STALE_GOAL_DAYS = 7
DUPLICATE_GOAL_OVERLAP = 0.6
RELATED_TASK_OVERLAP = 0.5
MAX_QUOTE_LENGTH = 120
_INTENTION = re.compile(
    r"\b(?:wants?|would like|hopes?|plans?|aims?|intends?|(?:is|am) (?:trying|planning|hoping)|goal is) to (.{3,200}?)"
    r"[.!]?$|\b(?:is|am) ((?:learning|training for|saving for|working toward) .{3,200}?)[.!]?$",
    re.IGNORECASE,
)
_IMPERATIVES = {"learning": "learn", "training": "train", "saving": "save", "working": "work"}
_NEGATION = re.compile(r"\b(?:not|never|no longer)\b|n't\b")


def suggest_goal(memories: Sequence[str], task_descriptions: Sequence[str], goals: Sequence[Goal]) -> Suggestion:
    """Suggest the first intention in `memories` that is not among `goals`, or else the most common task topic."""
    return (
        _suggest_from_memories(memories, goals)
        or _suggest_from_tasks(task_descriptions, goals)
        or _build_suggestion("Learn something new every day", None, "A general goal, until there is more to go on.")
    )


def build_advice(goal: Goal, open_tasks: Sequence[ActionItem], now: datetime) -> str:
    """Describe the remaining amount, the required pace and the next step. `open_tasks` is in due order."""
    metric = goal.metric
    remaining = metric.target - metric.current
    if metric.target > 0 and remaining == 0:
        return "You have reached your target. Mark the goal achieved, or raise the target."
    next_step = _describe_next_step(goal, open_tasks, now)
    if metric.target <= 0 or not 0 < remaining < math.inf:
        return next_step
    status = f"{remaining:.12g} {metric.unit}".strip() + " to go"
    remaining_days = (to_datetime(goal.horizon_at) - now).days if goal.HasField("horizon_at") else 0
    if remaining_days > 0:
        daily_pace = round(remaining / remaining_days, 2)
        status += f" in {format_count(remaining_days, 'day')}, or about {daily_pace:.12g} a day"
    return f"You have {status}. {next_step}"


def _suggest_from_memories(memories: Sequence[str], goals: Sequence[Goal]) -> Suggestion | None:
    for memory in memories:
        intention = _INTENTION.search(memory)
        if not intention or _NEGATION.search(memory):
            continue
        verb, _, complement = (intention[1] or intention[2]).partition(" ")
        title = re.sub(r"\btheir\b", "my", f"{_IMPERATIVES.get(verb, verb).capitalize()} {complement}").strip()
        if any(_compute_overlap(title, goal.title) > DUPLICATE_GOAL_OVERLAP for goal in goals):
            continue
        targets = (quantity.value for quantity in parse_quantities(title) if quantity.units and quantity.value > 1)
        return _build_suggestion(title, next(targets, None), f"From your memories: {memory}")
    return None


def _suggest_from_tasks(task_descriptions: Sequence[str], goals: Sequence[Goal]) -> Suggestion | None:
    goal_terms = {term for goal in goals for term in extract_query_terms(goal.title)}
    task_counts: Counter[str] = Counter()
    for description in task_descriptions:
        new_terms = set(extract_query_terms(description)) - goal_terms
        _, _, after_verb = description.lower().partition(" ")
        words = dict.fromkeys(re.findall(r"\w{4,}", after_verb))
        task_counts.update(word for word in words if new_terms.intersection(extract_query_terms(word)))
    if not task_counts:
        return None
    [(topic, task_count)] = task_counts.most_common(1)
    if task_count < MIN_RELATED_TASKS:
        return None
    return _build_suggestion(f"Finish my {topic} tasks", task_count, f"{task_count} of your open tasks are about it.")


def _build_suggestion(title: str, target: float | None, reasoning: str) -> Suggestion:
    return Suggestion(
        suggested_title=title,
        suggested_type="numeric" if target else "scale",
        suggested_target=target or 10,
        suggested_max=target or 10,
        reasoning=reasoning,
    )


def _describe_next_step(goal: Goal, open_tasks: Sequence[ActionItem], now: datetime) -> str:
    if task := _find_next_task(goal, open_tasks):
        is_overdue = task.HasField("due_at") and to_datetime(task.due_at) < now
        return f"{'Catch up on' if is_overdue else 'Start with'} {_quote_text(task.description)}."
    if goal.success_criteria:
        return f"Add a task that gets you closer to {_quote_text(goal.success_criteria[0])}."
    idle_days = (now - to_datetime(goal.updated_at)).days
    if idle_days >= STALE_GOAL_DAYS:
        return f"Nothing has been recorded for {idle_days} days, so pick one small step and do it today."
    return f"Choose one small step toward {_quote_text(goal.title)} and add it as a task."


def _find_next_task(goal: Goal, open_tasks: Sequence[ActionItem]) -> ActionItem | None:
    """The first task that is linked to `goal`, or else the first unlinked task with a similar description."""
    linked_tasks = (task for task in open_tasks if task.goal_id == goal.id)
    related_tasks = (
        task
        for task in open_tasks
        if not task.goal_id and _compute_overlap(goal.title, task.description) >= RELATED_TASK_OVERLAP
    )
    return next(linked_tasks, None) or next(related_tasks, None)


def _quote_text(text: str) -> str:
    return f'"{truncate_text(text, MAX_QUOTE_LENGTH)}"'


def _compute_overlap(text: str, other_text: str) -> float:
    """The fraction of the non-numeric query terms of `text` that also occur in `other_text`."""
    terms = {term for term in extract_query_terms(text) if not term.isdigit()}
    return len(terms.intersection(extract_query_terms(other_text))) / max(1, len(terms))

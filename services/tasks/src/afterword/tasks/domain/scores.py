"""Task completion rates, by UTC day."""

from collections.abc import Sequence
from datetime import date

from afterword.api.tasks.v1.score_service_pb2 import GetScoresResponse, ScorePeriod
from afterword.common.clock import EPOCH
from afterword.common.errors import InvalidArgumentError
from afterword.tasks.domain.task import TaskSortKey

MICROS_PER_DAY = 86_400 * 10**6
DAYS_PER_WEEK = 7


def parse_score_date(text: str) -> date:
    """Raises InvalidArgumentError."""
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise InvalidArgumentError("Invalid date: expected a real YYYY-MM-DD date") from None


def compute_scores(tasks: Sequence[TaskSortKey], day: date) -> GetScoresResponse:
    epoch_day = (day - EPOCH.date()).days
    week = range(epoch_day - DAYS_PER_WEEK + 1, epoch_day + 1)
    daily = _compute_period(
        [task for task in tasks if not task.is_undated and task.due_micros // MICROS_PER_DAY == epoch_day]
    )
    weekly = _compute_period([task for task in tasks if -task.negated_created_micros // MICROS_PER_DAY in week])
    overall = _compute_period(tasks)
    score_by_tab = {"daily": daily.score if daily.total_tasks else -1, "weekly": weekly.score, "overall": overall.score}
    default_tab = max(score_by_tab, key=lambda tab: score_by_tab[tab])
    return GetScoresResponse(daily=daily, weekly=weekly, overall=overall, default_tab=default_tab, date=day.isoformat())


def _compute_period(tasks: Sequence[TaskSortKey]) -> ScorePeriod:
    completed_count = sum(task.is_completed for task in tasks)
    score = round(100 * completed_count / len(tasks), 1) if tasks else 0
    return ScorePeriod(score=score, completed_tasks=completed_count, total_tasks=len(tasks))

"""Goal rules: creation, edits, status changes, focus and progress. Functions modify the `goal` argument in place."""

from collections.abc import Collection, Sequence
from datetime import datetime

from afterword.api.tasks.v1 import goal_pb2 as pb
from afterword.api.tasks.v1.goal_service_pb2 import GoalFields
from afterword.common.clock import to_timestamp
from afterword.common.codec import get_enum_names
from afterword.common.errors import ConflictError, FailedPreconditionError, FieldViolation, InvalidArgumentError
from afterword.tasks.domain.messages import get_present_fields, replace_fields

MAX_FOCUSED_GOALS = 5
MAX_OUTCOME_LENGTH = 2000
DEFAULT_METRIC_MAX = 10.0
ENDED_STATUSES = (pb.GOAL_STATUS_ACHIEVED, pb.GOAL_STATUS_ABANDONED)
_SOURCES_BY_NAME = {
    "ai": pb.GOAL_SOURCE_AI_SUGGESTED,
    "ai_suggested": pb.GOAL_SOURCE_AI_SUGGESTED,
    "imported": pb.GOAL_SOURCE_IMPORTED,
}
_METRIC_FIELDS_BY_FLAT_FIELD = {
    "current_value": "current",
    "target_value": "target",
    "min_value": "min",
    "max_value": "max",
    "unit": "unit",
}
_REQUIRED_TEXT_FIELDS = ("title", "desired_outcome")
_NON_NULL_FIELDS = (*_REQUIRED_TEXT_FIELDS, "target_value", "current_value")
_DETAIL_FIELDS = frozenset({"why_it_matters", "horizon_at", "success_criteria"})
_EDITABLE_FIELDS = {*_REQUIRED_TEXT_FIELDS, *_DETAIL_FIELDS, *_METRIC_FIELDS_BY_FLAT_FIELD, "metric", "clear_metric"}


def build_goal(fields: GoalFields, goal_id: str, generation: int, now: datetime) -> pb.Goal:
    """Raises InvalidArgumentError if `fields` is not a valid new goal."""
    if fields.status == pb.GOAL_STATUS_FOCUSED:
        raise _build_field_error("status", "create the goal first, then focus it")
    title = _require_text("title", fields.title)
    desired_outcome = fields.desired_outcome.strip() or fields.description.strip() or title
    if len(desired_outcome) > MAX_OUTCOME_LENGTH:
        raise _build_field_error("description", f"description must be at most {MAX_OUTCOME_LENGTH} characters")
    goal = pb.Goal(
        id=goal_id,
        goal_id=goal_id,
        title=title,
        desired_outcome=desired_outcome,
        source=_SOURCES_BY_NAME.get(fields.source, pb.GOAL_SOURCE_USER),
        created_at=to_timestamp(now),
        account_generation=generation,
    )
    _copy_fields(fields, goal, _DETAIL_FIELDS)
    if fields.HasField("metric"):
        goal.metric.CopyFrom(fields.metric)
    elif fields.goal_type or fields.HasField("target_value"):
        goal.metric.type = fields.goal_type or pb.GOAL_TYPE_SCALE
        _merge_flat_fields(fields, goal.metric, _METRIC_FIELDS_BY_FLAT_FIELD)
    set_status(goal, fields.status or pb.GOAL_STATUS_BACKGROUND, now)
    update_flat_fields(goal)
    return goal


def validate_edit(fields: GoalFields, mask_paths: Collection[str], null_fields: Collection[str]) -> None:
    """Raises FailedPreconditionError if `mask_paths` has no editable field, or InvalidArgumentError for a bad value."""
    if _EDITABLE_FIELDS.isdisjoint(mask_paths):
        raise FailedPreconditionError("No updates provided")
    for name in mask_paths:
        if name in _NON_NULL_FIELDS and not fields.HasField(name):  # type: ignore[arg-type]
            raise _build_field_error(name, f"{name} cannot be null")
        if name in _REQUIRED_TEXT_FIELDS:
            _require_text(name, getattr(fields, name))
    if "success_criteria" in null_fields:
        raise _build_field_error("success_criteria", "success_criteria cannot be null")


def apply_edit(goal: pb.Goal, fields: GoalFields, mask_paths: Collection[str], now: datetime) -> None:
    """Copy the fields in `mask_paths` to `goal`. Call `validate_edit` first."""
    for name in _REQUIRED_TEXT_FIELDS:
        if name in mask_paths:
            setattr(goal, name, getattr(fields, name).strip())
    _copy_fields(fields, goal, _DETAIL_FIELDS.intersection(mask_paths))
    if "clear_metric" in mask_paths and fields.clear_metric:
        goal.ClearField("metric")
    elif "metric" in mask_paths:
        _copy_fields(fields, goal, {"metric"})
    elif flat_fields := _METRIC_FIELDS_BY_FLAT_FIELD.keys() & set(mask_paths):
        goal.metric.type = goal.metric.type or pb.GOAL_TYPE_SCALE
        _merge_flat_fields(fields, goal.metric, flat_fields)
    goal.updated_at.FromDatetime(now)
    update_flat_fields(goal)


def set_status(goal: pb.Goal, status: pb.GoalStatus.ValueType, now: datetime) -> None:
    """Set `status` and the fields that depend on it: `is_active`, `ended_at` and `focus_rank`."""
    if status not in ENDED_STATUSES:
        goal.ClearField("ended_at")
    elif goal.status != status or not goal.HasField("ended_at"):
        goal.ended_at.FromDatetime(now)
    goal.status = status
    goal.is_active = status not in ENDED_STATUSES
    goal.ClearField("focus_rank")
    goal.updated_at.FromDatetime(now)


def focus_goal(
    goal: pb.Goal, focused_goals: Sequence[pb.Goal], replacement_id: str, rank: int | None, now: datetime
) -> list[pb.Goal]:
    """Focus `goal` at `rank`, or at the lowest free rank. If the focus set is full, unfocus `replacement_id`.

    Returns the goals that changed, with `goal` last. Raises ConflictError if the goal has ended or no rank is free.
    """
    if not goal.is_active:
        raise ConflictError("ended goals cannot be focused")
    if goal.status == pb.GOAL_STATUS_FOCUSED and rank in (None, goal.focus_rank):
        return []
    other_goals = {other.id: other for other in focused_goals if other.id != goal.id}
    replaced_goals = []
    if len(other_goals) >= MAX_FOCUSED_GOALS:
        if not replacement_id:
            raise ConflictError("focus set is full; replacement_goal_id is required")
        if replacement_id not in other_goals:
            raise ConflictError("replacement_goal_id must name a focused goal")
        replaced_goal = other_goals.pop(replacement_id)
        set_status(replaced_goal, pb.GOAL_STATUS_BACKGROUND, now)
        replaced_goals.append(replaced_goal)
    occupied_ranks = {other.focus_rank for other in other_goals.values() if other.HasField("focus_rank")}
    free_ranks = set(range(MAX_FOCUSED_GOALS)) - occupied_ranks
    if not free_ranks or (rank is not None and rank not in free_ranks):
        raise ConflictError("focus_rank is already occupied")
    set_status(goal, pb.GOAL_STATUS_FOCUSED, now)
    goal.focus_rank = min(free_ranks) if rank is None else rank
    return [*replaced_goals, goal]


def select_current_goal(active_goals: Sequence[pb.Goal]) -> pb.Goal | None:
    """The focused goal with the lowest rank, or else the oldest. `active_goals` is ordered oldest first."""
    if focused_goals := [goal for goal in active_goals if goal.status == pb.GOAL_STATUS_FOCUSED]:
        return min(focused_goals, key=lambda goal: goal.focus_rank)
    return next(iter(active_goals), None)


def build_metric_event(goal: pb.Goal, current_value: float) -> pb.GoalProgressEvent:
    event = pb.GoalProgressEvent(kind=pb.GOAL_PROGRESS_EVENT_KIND_METRIC_UPDATE, summary="Metric updated")
    event.metric.CopyFrom(goal.metric)
    event.metric.type = goal.metric.type or pb.GOAL_TYPE_NUMERIC
    event.metric.current = current_value
    return event


def append_event(goal: pb.Goal, draft: pb.GoalProgressEvent, event_id: str, now: datetime) -> pb.GoalProgressEvent:
    """Return `draft` with the next sequence number. Its metric, if it has one, replaces the goal's."""
    goal.latest_progress_sequence += 1
    event = replace_fields(
        draft, event_id=event_id, goal_id=goal.id, sequence=goal.latest_progress_sequence, created_at=now
    )
    goal.updated_at.FromDatetime(now)
    if event.HasField("metric"):
        goal.metric.CopyFrom(event.metric)
        update_flat_fields(goal)
    return event


def update_flat_fields(goal: pb.Goal) -> None:
    """Copy `goal.metric` to the top-level fields that older clients read."""
    metric = goal.metric
    goal.goal_type = get_enum_names(pb.GoalType.DESCRIPTOR)[metric.type or pb.GOAL_TYPE_SCALE]
    goal.target_value = metric.target
    goal.current_value = metric.current
    goal.min_value = metric.min
    goal.max_value = metric.max if metric.HasField("max") else max(metric.target, DEFAULT_METRIC_MAX)
    goal.ClearField("unit")
    if metric.HasField("unit"):
        goal.unit = metric.unit


def has_inverted_bounds(metric: pb.GoalMetric) -> bool:
    return metric.HasField("min") and metric.HasField("max") and metric.min > metric.max


def _merge_flat_fields(fields: GoalFields, metric: pb.GoalMetric, flat_names: Collection[str]) -> None:
    values = get_present_fields(fields)
    for flat_name in flat_names:
        metric_name = _METRIC_FIELDS_BY_FLAT_FIELD[flat_name]
        metric.ClearField(metric_name)  # type: ignore[arg-type]
        if flat_name in values:
            setattr(metric, metric_name, values[flat_name])
    if has_inverted_bounds(metric):
        raise _build_field_error("min_value", "metric min must not exceed max")


def _copy_fields(fields: GoalFields, goal: pb.Goal, names: Collection[str]) -> None:
    """A name that is unset in `fields` is cleared in `goal`."""
    values = {name: value for name, value in get_present_fields(fields).items() if name in names}
    if "success_criteria" in values:
        values["success_criteria"] = [text.strip() for text in fields.success_criteria if text.strip()]
    for name in names:
        goal.ClearField(name)  # type: ignore[arg-type]
    goal.MergeFrom(pb.Goal(**values))


def _require_text(field_name: str, text: str) -> str:
    if not text.strip():
        raise _build_field_error(field_name, f"{field_name} cannot be blank")
    return text.strip()


def _build_field_error(field_name: str, description: str) -> InvalidArgumentError:
    return InvalidArgumentError.from_violations(FieldViolation(description, (field_name,)))

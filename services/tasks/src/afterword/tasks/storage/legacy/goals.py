"""Decodes a goal row in any layout that Omi has stored, without rewriting the row."""

import math

from afterword.api.tasks.v1 import goal_pb2 as pb
from afterword.common.lenient_decoding import decode_leniently
from afterword.common.store import Document, Row
from afterword.tasks.domain.planning.goals import (
    DEFAULT_METRIC_MAX,
    ENDED_STATUSES,
    has_inverted_bounds,
    update_flat_fields,
)

MAX_UNIT_LENGTH = 64
_GOAL_TYPES_BY_NAME = {"boolean": pb.GOAL_TYPE_BOOLEAN, "numeric": pb.GOAL_TYPE_NUMERIC}


def decode_goal(row: Row) -> pb.Goal:
    """Missing or invalid fields get defaults. The row's update time replaces a missing timestamp."""
    goal = decode_leniently(pb.Goal, row.data)
    goal.id = goal.goal_id = row.id
    goal.desired_outcome = goal.desired_outcome or goal.title
    if not goal.status:
        goal.status = pb.GOAL_STATUS_ABANDONED if row.data.get("is_active") is False else pb.GOAL_STATUS_BACKGROUND
    goal.is_active = goal.status not in ENDED_STATUSES
    goal.ClearField("advice")
    if goal.status != pb.GOAL_STATUS_FOCUSED:
        goal.ClearField("focus_rank")
    _repair_metric(goal, row.data)
    if not goal.HasField("updated_at"):
        goal.updated_at.FromDatetime(row.updated_at)
    if not goal.HasField("created_at"):
        goal.created_at.CopyFrom(goal.updated_at)
        goal.undated = True
    update_flat_fields(goal)
    return goal


def _repair_metric(goal: pb.Goal, document: Document) -> None:
    if not goal.metric.type:
        goal.ClearField("metric")
        if document.get("goal_type") is not None or document.get("target_value") is not None:
            goal.metric.CopyFrom(_decode_flat_metric(document))
    if has_inverted_bounds(goal.metric):
        goal.ClearField("metric")


def _decode_flat_metric(document: Document) -> pb.GoalMetric:
    unit = document.get("unit")
    return pb.GoalMetric(
        type=_GOAL_TYPES_BY_NAME.get(str(document.get("goal_type")), pb.GOAL_TYPE_SCALE),
        current=_parse_number(document, "current_value") or 0,
        target=_parse_number(document, "target_value") or 0,
        min=_parse_number(document, "min_value"),
        max=_parse_number(document, "max_value", fallback=DEFAULT_METRIC_MAX),
        unit=unit[:MAX_UNIT_LENGTH] if isinstance(unit, str) else None,
    )


def _parse_number(document: Document, field_name: str, fallback: float = 0) -> float | None:
    """Returns None if the field is absent or null, and `fallback` if it is not a finite number."""
    if document.get(field_name) is None:
        return None
    try:
        value = float(document[field_name])
    except TypeError, ValueError:
        return fallback
    return value if math.isfinite(value) else fallback

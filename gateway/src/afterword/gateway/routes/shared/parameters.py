"""Parses the inputs that the contract types loosely: unbounded counts, comma-separated lists and date strings."""

import re
from datetime import UTC, datetime, time

from google.protobuf.timestamp_pb2 import Timestamp

from afterword.common.clock import to_timestamp
from afterword.common.errors import FailedPreconditionError
from afterword.gateway.http.context import RequestContext
from afterword.gateway.openapi.operation import MAX_INT32

INVALID_DATE_TEMPLATE = "Invalid {name} format: '{value}'. Expected YYYY-MM-DD."
INVALID_TIME_TEMPLATE = "Invalid {name} format: '{value}'. Expected ISO 8601."
MAX_QUOTED_LENGTH = 100
DATE_LENGTH = len("YYYY-MM-DD")
EARLIEST_TIME = datetime.min.replace(tzinfo=UTC)
LATEST_TIME = datetime.max.replace(tzinfo=UTC)
END_OF_DAY_BY_SUFFIX = {"end_date": time.max.replace(fold=1), "due_at": time(23, 59)}
"""By the suffix of the input's name. `fold=1` includes a last hour that is repeated when daylight saving ends."""
UNESCAPED_PLUS_PATTERN = re.compile(r"(?<=:\d\d)(\.\d+)? (?=\d\d:\d\d$)")
"""The plus sign of an offset arrives as a space when a client does not escape it."""


def clamp_limit(limit: int, max_limit: int) -> int:
    return max(1, min(limit, max_limit))


def clamp_offset(offset: int) -> int:
    return max(0, min(offset, MAX_INT32))


def parse_name_list(value: str | list[str] | None) -> list[str]:
    """The stripped, non-empty names in a list or a comma-separated string."""
    names = value.split(",") if isinstance(value, str) else value or []
    return [name.strip() for name in names if name.strip()]


def parse_time_input(
    context: RequestContext, name: str, error_template: str, *, requires_offset: bool = False
) -> datetime | None:
    """The input `name` in UTC, or None if it is absent or empty. A value without an offset is in `context.zone`.

    A bare date means the start of that day, unless `name` has a suffix in `END_OF_DAY_BY_SUFFIX`.
    Raises FailedPreconditionError with `error_template`, formatted with `name` and `value`, for an invalid value, or
    with `requires_offset` for one that has no offset.
    """
    text = context.get_input(name)
    if not text:
        return None
    iso_text = UNESCAPED_PLUS_PATTERN.sub(r"\1+", text) if "T" in text else text
    error = FailedPreconditionError(error_template.format(name=name, value=text[:MAX_QUOTED_LENGTH]))
    try:
        parsed = datetime.fromisoformat(iso_text)
    except ValueError:
        raise error from None
    if requires_offset and parsed.tzinfo is None:
        raise error
    if len(text) <= DATE_LENGTH:
        time_of_day = next((end for suffix, end in END_OF_DAY_BY_SUFFIX.items() if name.endswith(suffix)), time.min)
        parsed = datetime.combine(parsed, time_of_day)
    aware = parsed.replace(tzinfo=parsed.tzinfo or context.zone)
    return min(max(aware, EARLIEST_TIME), LATEST_TIME).astimezone(UTC)


def parse_timestamp_input(context: RequestContext, name: str, error_template: str) -> Timestamp | None:
    """`parse_time_input`, as the value of a message field."""
    parsed = parse_time_input(context, name, error_template)
    return to_timestamp(parsed) if parsed else None

"""The result object, date inputs and text formatting that every tool shares."""

from collections.abc import Awaitable
from datetime import UTC, datetime, tzinfo
from typing import Any, NamedTuple

from google.protobuf.timestamp_pb2 import Timestamp

from afterword.common.clock import to_datetime, to_timestamp
from afterword.common.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    LockedError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
)
from afterword.gateway.http.context import RequestContext
from afterword.gateway.routes.shared.parameters import parse_time_input
from afterword.gateway.routes.shared.time_zones import fetch_account_zone

INVALID_DATE_TEMPLATE = "Invalid {name} format: '{value}'. Expected ISO 8601, as in 2026-03-02T09:00:00+01:00."
REPORTED_ERRORS = (
    InvalidArgumentError,
    FailedPreconditionError,
    LockedError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
)


class Period(NamedTuple):
    """Inclusive bounds. None is unbounded."""

    start: datetime | None
    end: datetime | None

    @property
    def start_timestamp(self) -> Timestamp | None:
        return to_timestamp(self.start) if self.start else None

    @property
    def end_timestamp(self) -> Timestamp | None:
        return to_timestamp(self.end) if self.end else None

    def format_suffix(self, verb: str = "") -> str:
        """A phrase with a leading space, such as ` due after 2026-03-02`. Empty if there is no bound."""
        prefix = f" {verb}" if verb else ""
        if self.start and self.end:
            return f"{prefix} between {self.start.date()} and {self.end.date()}"
        if self.start:
            return f"{prefix} after {self.start.date()}"
        return f"{prefix} before {self.end.date()}" if self.end else ""


def parse_period(context: RequestContext, prefix: str = "", *, requires_offset: bool = True) -> Period:
    """The inputs `{prefix}start_date` and `{prefix}end_date`. Raises FailedPreconditionError."""
    start, end = (
        parse_time_input(context, prefix + name, INVALID_DATE_TEMPLATE, requires_offset=requires_offset)
        for name in ("start_date", "end_date")
    )
    return Period(start, end)


async def build_tool_result(tool_name: str, text: Awaitable[str]) -> dict[str, Any]:
    try:
        return {"tool_name": tool_name, "result_text": await text, "is_error": False}
    except REPORTED_ERRORS as error:
        return {"tool_name": tool_name, "result_text": f"Error: {error.message}", "is_error": True}


async def fetch_zone_or_utc(context: RequestContext) -> tzinfo:
    try:
        return await fetch_account_zone(context)
    except UnavailableError:
        return UTC


def format_time(timestamp: Timestamp, zone: tzinfo) -> str:
    """In `zone`, or in UTC for a time whose local date would be out of range."""
    try:
        local_time = to_datetime(timestamp).astimezone(zone)
    except OverflowError:
        local_time = to_datetime(timestamp)
    return f"{local_time:%Y-%m-%d %H:%M %Z}"


def join_lines(text: str) -> str:
    """Replace line breaks with spaces, so that one record cannot be read as several."""
    return " ".join(text.splitlines())

"""The input and the output of every reader."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

type DateOrder = Literal["day-first", "month-first"]


class TranscriptParseError(Exception):
    """The file cannot be sent. The message gives the location, the reason and, where there is one, the fix."""

    def __init__(self, reason: str, location: str = "") -> None:
        super().__init__(f"{location}: {reason}" if location else reason)


@dataclass(frozen=True)
class ParseOptions:
    encoding: str | None = None
    date_order: DateOrder | None = None
    """Resolves a date such as 02/03/2026, unless another date in the file proves the order."""
    require_date: bool = True
    """If false, an ambiguous or invalid date is ignored."""
    modified_at: datetime | None = None
    """A date without a year is the latest such date up to this time."""


@dataclass(frozen=True)
class Source:
    """A decoded file."""

    name: str
    text: str
    lines: list[str]
    """Normalized. A reader removes a line by emptying it, so that line numbers stay correct."""
    options: ParseOptions


@dataclass
class Turn:
    location: str
    """Where it is in the file, for messages: `line 12`, `segment 3`."""
    text: str
    speaker: str = ""
    """Empty if the file does not say."""
    start: float | None = None
    end: float | None = None
    is_user: bool | None = None
    person_id: str | None = None


@dataclass
class Transcript:
    turns: list[Turn]
    title: str = ""
    started_at: datetime | None = None
    """Has a zone only if the file gives one."""
    day_only: bool = False
    """The file gives the day but not the hour."""
    hashed_start: datetime | None = None
    """The start that is part of `client_session_id`: that of a `Date:` heading, dated turns or `started_at`.

    No other source of `started_at` may set it, because files that were already sent would get a new id.
    """
    finished_at: datetime | None = None
    has_local_times: bool = False
    """Turn offsets are differences of local times, so they ignore daylight saving changes."""
    is_typed_note: bool = False
    is_appendable: bool = False
    """A chat, of which a later export repeats these turns and adds more."""
    fields: dict[str, Any] = field(default_factory=dict)
    """Request fields that the file itself sets, such as `language`."""
    notes: list[str] = field(default_factory=list)
    """What the person should know about how the file was read."""

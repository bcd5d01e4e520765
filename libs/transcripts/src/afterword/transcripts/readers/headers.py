"""The title, date and other headings that precede the first turn of a text."""

import re
from contextlib import suppress

from afterword.transcripts import timestamps
from afterword.transcripts.model import ParseOptions, Transcript, TranscriptParseError

_DATE_HEADINGS = {"date", "start", "started", "recorded", "when"}
_UNHASHED_DATE_HEADINGS = {"meeting date", "date and time", "date & time", "date/time", "start time", "created"}
_TITLE_HEADINGS = {"title", "subject", "topic", "meeting", "meeting title", "meeting name"}
HEADINGS = _DATE_HEADINGS | _UNHASHED_DATE_HEADINGS | _TITLE_HEADINGS | {"time", "duration", "location", "transcript"}
HEADINGS |= {"attendees", "participants", "meeting participants", "speakers", "present", "language", "source"}
HEADINGS |= {"agenda", "summary", "keywords", "tags", "organizer", "organiser", "meeting id", "end time", "link", "url"}
_MONTH_OR_DAY = re.compile(
    rf"(?i)^\w{{3}}, \d\d?/\d\d? |\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)|{timestamps.DAY}"
)


def apply_headings(transcript: Transcript, headings: dict[str, tuple[str, str]], options: ParseOptions) -> None:
    """`headings` maps a lowercase name to its value and location. Raises TranscriptParseError."""
    transcript.title = next((headings[name][0] for name in headings if name in _TITLE_HEADINGS), transcript.title)
    date_names = [name for name in headings if name in _DATE_HEADINGS] or [
        name for name in headings if name in _UNHASHED_DATE_HEADINGS and _MONTH_OR_DAY.search(headings[name][0])
    ]
    if not date_names:
        return
    text, location = headings[date_names[-1]]
    if (
        "time" in headings
        and not timestamps.has_hour(text)
        and (hour := re.match(timestamps.STAMP, headings["time"][0]))
    ):
        text = f"{text} {hour[0]}"
    transcript.started_at = timestamps.parse_optional_datetime(text, location, options)
    transcript.day_only = not timestamps.has_hour(text)
    if date_names[-1] in _DATE_HEADINGS:
        transcript.hashed_start = transcript.started_at


def apply_date_line(transcript: Transcript, line: str, options: ParseOptions) -> bool:
    """Set the start if `line` is only a date, such as `March 16, 2026, 2:02PM`, and return whether it is."""
    text = re.split(r" [•·|] ", line)[0]  # Otter appends the duration.
    if len(text) > timestamps.MAX_DATE_CHARACTERS or not _MONTH_OR_DAY.search(text):
        return False
    with suppress(TranscriptParseError):
        transcript.started_at = timestamps.parse_datetime(text, "", options)
        transcript.day_only = not timestamps.has_hour(text)
        return True
    return False

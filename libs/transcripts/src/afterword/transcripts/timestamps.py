"""Times and dates as transcripts write them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone

from dateutil import parser

from afterword.transcripts.model import ParseOptions, TranscriptParseError

CLOCK = r"\d{1,3}:\d\d(?::\d\d)?(?:[.,]\d{1,6})?"
DAY = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}"
STAMP = rf"(?:{DAY}(?:T|,? ))?{CLOCK}(?: ?[AaPp]\.?[Mm]\b\.?)?(?:Z|(?<=:\d\d:\d\d)[+-]\d\d:\d\d(?![:\d]))?"
MAX_DATE_CHARACTERS = 80
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d{1,2})[-/.](\d{1,2})[-/.]\d{2,4}")
# An abbreviation that is missing here, such as the ambiguous CST, IST and BST, means the conversation's zone.
_OFFSET_HOURS = {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11}
_OFFSET_HOURS |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
# Two leap years and long months: a field that differs between the two results is missing from the text.
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 2)  # noqa: DTZ001


def parse_seconds(clock: str, location: str) -> float:
    """`1:02:03.5` or `02:03` as seconds, and `2:03 pm` as seconds since midnight."""
    digits, meridiem = re.match(r"([\d:.,]*) ?([ap]?)", clock.lower()).groups()  # type: ignore[union-attr]
    parts = [float(part) for part in digits.replace(",", ".").split(":")]
    if max(parts[1:]) >= 60 or (meridiem and parts[0] > 12):
        raise TranscriptParseError(f"{clock!r} is not a time", location)
    if meridiem:
        parts = [parts[0] % 12 + 12 * (meridiem == "p"), *parts[1:], 0][:3]
    return float(sum(part * 60**power for power, part in enumerate(reversed(parts))))


def has_day(timestamp: str) -> bool:
    return bool(re.match(DAY, timestamp))


def has_hour(text: str) -> bool:
    return bool(re.search(r"\d:\d\d|\d ?[ap]\.?m\b", text, re.IGNORECASE))


def infer_date_order(timestamps: Iterable[str], options: ParseOptions) -> ParseOptions:
    """`options` with the order that the first unambiguous date in `timestamps` proves."""
    for match in filter(None, map(_YEAR_LAST.match, timestamps)):
        if max(int(match[1]), int(match[2])) > 12:
            return replace(options, date_order="day-first" if int(match[1]) > 12 else "month-first")
    return options


def parse_optional_datetime(text: str, location: str, options: ParseOptions) -> datetime | None:
    """None if `text` is invalid and `options.require_date` is false."""
    with suppress(*([] if options.require_date else [TranscriptParseError])):
        return parse_datetime(text, location, options)
    return None


def parse_datetime(text: str, location: str, options: ParseOptions | None = None) -> datetime:
    """A day, perhaps with an hour and an offset. Raises TranscriptParseError if it is invalid or ambiguous."""
    options = options or ParseOptions()
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    is_day_first = False
    if match := _YEAR_LAST.search(text):
        first, second = int(match[1]), int(match[2])
        if first != second and max(first, second) <= 12 and not options.date_order:
            raise TranscriptParseError(
                f"{text[:60]!r} could be day first or month first; give --date-order or --start", location
            )
        is_day_first = options.date_order == "day-first"
    with suppress(ValueError, ArithmeticError):
        if len(text) <= MAX_DATE_CHARACTERS:
            return _parse_complete_date(text, is_day_first, options.modified_at)
    raise TranscriptParseError(
        f"{text[:60]!r} is not a date that can be read; write it like 2026-03-02 14:30, or give --start", location
    )


def _parse_complete_date(text: str, is_day_first: bool, modified_at: datetime | None) -> datetime:
    """Raises ValueError if `text` has no day or month, or has no year and `modified_at` is None."""
    text = re.sub(r"(?:GMT|UTC) ?(?=[-+]\d)", "", text)  # dateutil inverts the sign of `GMT+1`, as POSIX does.
    first, second = (
        parser.parse(text, default=default, dayfirst=is_day_first, tzinfos=_resolve_zone) for default in _DEFAULTS
    )
    if (first.month, first.day) != (second.month, second.day):
        raise ValueError("the day or month is missing")
    if first.year == second.year:
        return first
    if modified_at is None:
        raise ValueError("the year is missing")
    latest = modified_at + timedelta(days=1)  # The file's zone may be ahead of UTC.
    return first.replace(year=latest.year - ((first.month, first.day) > (latest.month, latest.day)))


def _resolve_zone(name: str | None, offset_seconds: int | None) -> timezone | None:
    if offset_seconds is not None:
        return timezone(timedelta(seconds=offset_seconds))
    return timezone(timedelta(hours=_OFFSET_HOURS[name])) if name in _OFFSET_HOURS else None


def convert_epoch_milliseconds(milliseconds: float) -> datetime:
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=milliseconds)

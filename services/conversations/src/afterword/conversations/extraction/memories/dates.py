"""Replaces the relative dates in a memory with absolute ones, so that it stays true when it is read later."""

import re
from dataclasses import dataclass
from datetime import date, timedelta

from dateutil.relativedelta import relativedelta

from afterword.conversations.extraction.parsing import vocabulary as v

DAY_OFFSETS: dict[str, int] = {
    "the day before yesterday": -2,
    "the day after tomorrow": 2,
    "yesterday": -1,
    "last night": -1,
    "today": 0,
    "tonight": 0,
    "this morning": 0,
    "this afternoon": 0,
    "this evening": 0,
    "tomorrow": 1,
}
DIRECTIONS: dict[str, int] = {"last": -1, "this past": -1, "this": 0, "next": 1}
SEASON_END_MONTHS = {"winter": 2, "spring": 5, "summer": 8, "autumn": 11, "fall": 11}
UNIT = "day|week|month|year"
NUMBER = rf"\d{{1,3}}|an?|(?:{'|'.join(v.NUMBERS)})(?:[- ](?:{'|'.join(v.NUMBERS)}))?"
VAGUE_AMOUNT = rf"a few|a couple(?: of)?|several|many|some|(?:{NUMBER}) or (?:{NUMBER})|(?:{NUMBER}) and a half"
PERIOD = "|".join(["weekend", "week", "month", "year", *v.WEEKDAYS, *v.MONTHS, *SEASON_END_MONTHS])
RELATIVE_DATE = re.compile(
    rf"""\b(?:(?P<preposition>since|until|till|from|by|before|after|of|for|in|on)[ ])?(?:
    (?P<day>{"|".join(map(re.escape, DAY_OFFSETS))})(?:[ ](?:morning|afternoon|evening|night))?
    |(?P<direction>this[ ]past|last|this|next)[ ](?P<period>{PERIOD})
    |(?:(?:about|around|almost|nearly|over)[ ])?
        (?:(?P<vague>{VAGUE_AMOUNT.replace(" ", r"\s")})[ ]|(?P<amount>{NUMBER})[ ])?(?P<unit>{UNIT})s?[ ]ago
    )\b(?!'s|[ ]of\b)""",
    re.IGNORECASE | re.VERBOSE,
)
BARE_WEEKDAY = re.compile(rf"\bon ({'|'.join(v.WEEKDAYS)})\b(?! \w)", re.IGNORECASE)
YEAR = re.compile(r"\bin ((?:19|20)\d\d)\b")


@dataclass(frozen=True)
class AbsoluteDate:
    preposition: str
    text: str
    iso_value: str
    """A day, month or year in ISO 8601 form; empty if the speaker was vague."""


def resolve_dates(content: str, today: date, is_past: bool) -> tuple[str, str]:
    """Return `content` with absolute dates, and the ISO value of its first date or year, or "".

    `is_past` makes "on Sunday" the last Sunday. Otherwise that is left alone, since it may be a habit.
    """
    if is_past:
        content = BARE_WEEKDAY.sub(r"last \1", content)
    iso_values = []

    def replace_date(match: re.Match[str]) -> str:
        if content[: match.start()].endswith(("the ", "their ", "every ")) and not match["preposition"]:
            return match[0]  # "Their last year at school" is not relative to today.
        resolved = _resolve_match(match, today)
        iso_values.append(resolved.iso_value)
        spoken_preposition = match["preposition"] if match["preposition"] not in ("in", "on") else None
        return f"{spoken_preposition or resolved.preposition} {resolved.text}".lstrip()

    resolved_content = RELATIVE_DATE.sub(replace_date, content)
    return resolved_content, next(iter(iso_values or YEAR.findall(content)), "")


def _resolve_match(match: re.Match[str], today: date) -> AbsoluteDate:
    if match["day"]:
        return _format_date(today + timedelta(days=DAY_OFFSETS[match["day"].lower()]), "day")
    if match["direction"]:
        return _resolve_period(match["period"].lower(), DIRECTIONS[match["direction"].lower()], today)
    unit = match["unit"].lower()
    if not match["amount"]:
        reference = _format_date(today, "day" if unit in ("day", "week") else "month")
        return AbsoluteDate(
            "",
            f"{match[0].removesuffix(' ago').removeprefix(match['preposition'] or '').strip()} before {reference.text}",
            "",
        )
    amount = parse_number(match["amount"]) or 1
    return _format_date(_shift_date(today, unit, -amount), "month" if unit == "week" and amount > 1 else unit)


def parse_number(text: str) -> int | None:
    """Return the value of "3", "three" or "twenty-three", or None."""
    if text.isdecimal():
        return int(text) if len(text) <= 9 else None
    parts = re.split("[- ]", text.lower())
    return sum(v.NUMBERS[part] for part in parts) if all(part in v.NUMBERS for part in parts) else None


def _shift_date(day: date, unit: str, amount: int) -> date:
    if unit in ("day", "week"):
        return day + timedelta(days=amount * (7 if unit == "week" else 1))
    return day + relativedelta(months=max(amount * (12 if unit == "year" else 1), 12 * (1 - day.year)))


def _resolve_period(period: str, direction: int, today: date) -> AbsoluteDate:
    if period in ("week", "month", "year"):
        return _format_date(_shift_date(today, period, direction), period)
    if period == "weekend" or period in v.WEEKDAYS:
        weekday = v.WEEKDAYS.index("saturday" if period == "weekend" else period)
        days_back = (today.weekday() - weekday - 1) % 7 + 1
        offset = -days_back if direction < 0 else weekday - today.weekday() + 7 * direction
        day = _format_date(today + timedelta(days=offset), "day")
        return AbsoluteDate("on", f"the weekend of {day.text}", day.iso_value) if period == "weekend" else day
    month = SEASON_END_MONTHS.get(period) or v.MONTHS.index(period) + 1
    year = today.year - (direction < 0 and month >= today.month) + (direction > 0 and month <= today.month)
    if period in SEASON_END_MONTHS:
        return AbsoluteDate("in", f"the {period} of {year}", str(year))
    return _format_date(date(year, month, 1), "month")


def _format_date(day: date, precision: str) -> AbsoluteDate:
    if precision == "week":
        monday = _format_date(day - timedelta(days=day.weekday()), "day")
        return AbsoluteDate("in", f"the week of {monday.text}", monday.iso_value)
    month = f"{v.MONTHS[day.month - 1].title()} {day.year}"
    if precision == "day":
        return AbsoluteDate("on", f"{day.day} {month}", day.isoformat())
    if precision == "month":
        return AbsoluteDate("in", month, day.isoformat()[:7])
    return AbsoluteDate("in", str(day.year), str(day.year))

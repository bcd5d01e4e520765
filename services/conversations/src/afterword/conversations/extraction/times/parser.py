"""Finds the ways that English names a time to come: "by Friday", "at half past two", "in three weeks"."""

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import time
from zoneinfo import ZoneInfo

from afterword.conversations.extraction.parsing import lexicon
from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.tokenizer import tokenize_sentences
from afterword.conversations.extraction.parsing.words import Word, get_lowercase_at
from afterword.conversations.extraction.times.expression import TimeExpression

ORDINALS = {
    word: value
    for value, word in enumerate(
        "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth "  # noqa: SIM905
        "fifteenth sixteenth seventeenth eighteenth nineteenth twentieth".split(),
        start=1,
    )
} | {"thirtieth": 30}
PARTS_OF_DAY = {"morning": 9, "lunchtime": 12, "lunch": 12, "afternoon": 15, "evening": 19, "night": 20, "tonight": 20}
PERIOD_ABBREVIATIONS = {"eod": "day", "cob": "day", "cop": "day", "eow": "week", "eom": "month"}
ZONES = {
    **dict.fromkeys(("utc", "gmt"), "UTC"),
    **dict.fromkeys(("eastern", "est", "edt", "et"), "America/New_York"),
    **dict.fromkeys(("pacific", "pst", "pdt", "pt"), "America/Los_Angeles"),
    **dict.fromkeys(("cet", "cest"), "Europe/Brussels"),
}
MONTH = rf"(?P<month>{'|'.join(v.MONTHS)}|jan|feb|apr|aug|sept?|oct|nov|dec)"
WEEKDAY_ABBREVIATIONS = "mon|tues?|weds?|thur?s?|fri"
WEEKDAY = rf"(?P<weekday>{'|'.join(v.WEEKDAYS)}|{WEEKDAY_ABBREVIATIONS})"
DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)"
AFTER_DAY = "at|by|and|or|so|then|for|if|please|instead|is|would|will|works|suits|okay"
"""Before any other word an ordinal is a modifier: "the third floor"."""
YEAR = r"(?: (?P<year>20\d\d))?"
HOUR = r"(?P<hour>[01]?\d|2[0-3])"
MINUTE = r"(?:(?:[:. ]| oh )(?P<minute>[0-5]\d))"
HALF = r" ?(?P<half>[ap])\.? ?m\.?"
COUNT = r"(?P<count>\d{1,3}|an?|(?:a )?couple(?: of)?|(?:a )?few|half an)"
UNIT = r"(?P<unit>minute|min|hour|day|week|fortnight|month|year)s?"
TEMPORAL = re.compile(
    "|".join(
        [
            *(MONTH, UNIT, WEEKDAY_ABBREVIATIONS, *PARTS_OF_DAY, *ZONES, *PERIOD_ABBREVIATIONS),
            r"\d.*|\w*day|\w*night|weekend|tomorrow|noon|end|close|start|beginning|latest|couple|few|mid-?\w*",
        ]
    )
)
INTRODUCERS = v.build_word_set("on by at before until till around about for this due early later sometime in no than")
AMBIGUOUS_PARTICLES = v.build_word_set("in on around")
"""Before another preposition these belong to the verb: "hand the keys in on Monday"."""
DEADLINES = v.build_word_set("at by before until till around to for")
NOT_BEFORE_DEADLINES = v.ARTICLES | v.POSSESSIVES | v.build_word_set("last every from about since of")
"""After one of these a time describes something: "the Monday meeting", "the notes from Friday"."""
MAX_PHRASE_WORDS = 8

type FieldSetter = Callable[[TimeExpression, dict[str, str]], None]


def _set_date(when: TimeExpression, groups: dict[str, str]) -> None:
    if month := groups.get("month"):
        when.month = int(month) if month.isdigit() else [name[:3] for name in v.MONTHS].index(month[:3]) + 1
    when.day = int(groups["day"]) if "day" in groups else None
    when.year = int(groups["year"]) if "year" in groups else None


def _set_weekday(when: TimeExpression, groups: dict[str, str]) -> None:
    when.weekday = [name[:3] for name in v.WEEKDAYS].index(groups.get("weekday", "saturday")[:3])
    if "week" in groups:
        when.days_ahead = 7
    elif which := groups.get("which", "this" if "weekday" not in groups else ""):
        when.weeks_ahead = int(which == "next")


def _set_period(when: TimeExpression, groups: dict[str, str]) -> None:
    ahead = 2 if "after" in groups else int(groups.get("which") == "next")
    unit = PERIOD_ABBREVIATIONS.get(groups["unit"], groups["unit"])
    if unit in ("day", "business", "play"):
        when.days_ahead = when.days_ahead or 0
    elif unit == "week":
        when.weeks_ahead = ahead
        when.weekday = 0 if "start" in groups else 2 if "middle" in groups else when.weekday
    elif unit == "month":
        when.months_ahead = ahead
        when.day = 1 if "start" in groups else 15 if "middle" in groups else when.day or 31
    elif not ahead:
        when.month = 12
    else:
        when.months_ahead = 12


def _set_offset(when: TimeExpression, groups: dict[str, str]) -> None:
    counts = {"a": 1, "an": 1, "couple": 2, "couple of": 2, "few": 3, "half an": 0.5}
    count = (counts.get(groups["count"].removeprefix("a ")) or int(groups["count"])) + (0.5 if "more" in groups else 0)
    unit = groups["unit"]
    if unit in ("minute", "min", "hour"):
        when.minutes_ahead = int(count * (60 if unit == "hour" else 1))
    elif unit in ("month", "year"):
        when.months_ahead = int(count * (12 if unit == "year" else 1))
    else:
        when.days_ahead = int(count * {"day": 1, "week": 7, "fortnight": 14}[unit])


def _set_near_day(when: TimeExpression, groups: dict[str, str]) -> None:
    when.days_ahead = 2 if "after" in groups else int("tomorrow" in groups) + 7 * ("week" in groups)


def _set_part_of_day(when: TimeExpression, groups: dict[str, str]) -> None:
    when.part_of_day = time(PARTS_OF_DAY[groups.get("part", "morning")])
    if "this" in groups or groups.get("part") == "tonight":
        when.days_ahead = when.days_ahead or 0


def _set_clock(when: TimeExpression, groups: dict[str, str]) -> None:
    if named := groups.get("named"):
        when.clock = time(23, 59) if named == "midnight" else time(12)
        return
    hour, minute = int(groups["hour"]), int(groups.get("minute", 0))
    when.either_half = "half" not in groups and 1 <= hour <= 12 and not groups["hour"].startswith("0")
    if "half" in groups:
        hour = hour % 12 + 12 * (groups["half"] == "p")
    if fraction := groups.get("fraction"):
        minute = {"half": 30, "quarter": 15}.get(fraction) or int(fraction)
        if groups.get("side") == "to":
            hour, minute = (hour - 1) % 24, 60 - minute
    when.clock = time(hour, minute)


def _set_zone(when: TimeExpression, groups: dict[str, str]) -> None:
    when.zone = ZoneInfo(ZONES[groups["zone"]])


GRAMMAR: list[tuple[re.Pattern[str], FieldSetter]] = [
    (re.compile(rf"(?:{pattern})(?= |$)"), set_fields)
    for pattern, set_fields in (
        (r"(?P<year>20\d\d)-(?P<month>\d\d)-(?P<day>\d\d)", _set_date),
        (rf"(?:the )?{DAY}? (?:of )?{MONTH}{YEAR}", _set_date),
        (rf"{MONTH} (?:the )?{DAY}?{YEAR}", _set_date),
        (rf"(?:in|by|(?:the )?end of) {MONTH}(?! (?:the )?\d\d?(?:\D|$)){YEAR}", _set_date),
        (rf"the {DAY}(?: of the month| of(?= this| next)|(?= (?:{AFTER_DAY})\b|$))", _set_date),
        (rf"(?P<week>a week (?:from|on) )?(?:(?P<which>this|next) )?(?:coming )?{WEEKDAY}", _set_weekday),
        (r"(?:(?:over |at |on )?the|(?P<which>this|next)) weekend", _set_weekday),
        (r"(?:the )?(?P<unit>week|month) (?P<after>after) next", _set_period),
        (
            r"(?:the )?(?:end|close) of (?:the |(?P<which>this|next) )?(?P<unit>day|business|play|week|month|year)",
            _set_period,
        ),
        (r"(?P<which>this|next) (?P<unit>week|month|year)", _set_period),
        (rf"(?P<unit>{'|'.join(PERIOD_ABBREVIATIONS)})", _set_period),
        (r"(?:the )?(?P<unit>week|month|year)[ -]end", _set_period),
        (
            r"(?:the )?(?:(?P<start>start of|beginning of)|(?P<middle>middle of|mid)) "
            r"(?:the|(?P<which>this|next)) (?P<unit>week|month)",
            _set_period,
        ),
        (
            rf"(?:in|within|over(?= the)) (?:about |the next )?{COUNT} {UNIT}(?P<more> and a half)?(?: time)?",
            _set_offset,
        ),
        (rf"{COUNT} {UNIT} from (?:now|today)", _set_offset),
        (r"(?P<week>a week (?:from )?)?(?:today|(?P<after>(?:the )?day after )?(?P<tomorrow>tomorrow))", _set_near_day),
        (
            r"(?:(?P<this>this)|in the|at|after|by|before) (?P<part>morning|afternoon|evening|night|lunchtime|lunch)",
            _set_part_of_day,
        ),
        (r"(?P<part>tonight)|1th thing", _set_part_of_day),
        (r"(?P<named>noon|midday|midnight)", _set_clock),
        (rf"(?:a )?(?P<fraction>half|quarter|5|10|20|25) (?P<side>past|after|to) {HOUR}(?:{HALF})?", _set_clock),
        (rf"{HOUR}{MINUTE}?{HALF}", _set_clock),
        (rf"{HOUR}(?::(?P<minute>[0-5]\d)| o'clock)", _set_clock),
    )
]
CONTINUATIONS: list[tuple[re.Pattern[str], FieldSetter]] = [
    (re.compile(r"(?P<part>morning|afternoon|evening|night|lunchtime)(?= |$)"), _set_part_of_day),
    (re.compile(rf"(?P<zone>{'|'.join(ZONES)})(?: time)?(?= |$)"), _set_zone),
    (re.compile(rf"(?:the )?{DAY}(?= |$)(?! thing)"), _set_date),
    (re.compile(r"at the (?:very )?latest(?= |$)"), lambda when, groups: None),
]
"""These are times only straight after another: "Friday morning"."""
BARE_CLOCK = re.compile(rf"(?:(?P<fraction>half) )?{HOUR}{MINUTE}?(?= |$)")


@dataclass(frozen=True)
class TimedWords:
    when: TimeExpression | None
    others: list[Word]
    """The words without the time."""


def split_time(words: Sequence[Word]) -> TimedWords:
    """Take the deadline out of some words. A time after "for" is part of the matter, so it stays in them too."""
    deadline, occasion, others = TimeExpression(), TimeExpression(), list[Word]()
    index, target, after_time = 0, deadline, False
    while index < len(words):
        introduced = _count_introducers(words, index)
        if "for" in (word.low for word in words[index : index + introduced]):
            target = occasion
        elif not after_time or get_lowercase_at(words, index) in ("by", "before"):
            target = deadline
        length = _parse_phrase(words, index, target, after_time)
        after_time = bool(length)
        if not length or target is occasion:
            others += words[index : index + (length or 1)]
        index += length or 1
    return TimedWords(next((when for when in (deadline, occasion) if when != TimeExpression()), None), others)


def when_of(text: str) -> TimeExpression | None:
    return split_time([word for sentence in tokenize_sentences([(0, f"by {text}")]) for word in sentence.words]).when


def length_at(words: Sequence[Word], index: int) -> int:
    """How many words from `index` name a time, past and habitual ones included."""
    end = index
    if get_lowercase_at(words, end) == "yesterday":
        return 1
    if get_lowercase_at(words, end) in ("every", "last", "most", "these") or get_lowercase_at(words, end + 1).endswith(
        "days"
    ):
        return 2 if end + 2 <= len(words) else 0
    while length := _parse_phrase(words, end, TimeExpression(), end > index):
        end += length
    return end - index


def _count_introducers(words: Sequence[Word], index: int) -> int:
    count = 0
    while count < 4 and get_lowercase_at(words, index + count) in INTRODUCERS:
        count += 1
    return count


def _parse_phrase(words: Sequence[Word], index: int, when: TimeExpression, after_time: bool) -> int:
    """Read one phrase at `index` into `when`, and give its length in words; 0 if there is none."""
    if get_lowercase_at(words, index - 1) in NOT_BEFORE_DEADLINES and not after_time:
        return 0
    is_particle = get_lowercase_at(words, index) in AMBIGUOUS_PARTICLES and get_lowercase_at(words, index + 1) in (
        "in",
        "on",
        "by",
        "at",
        "before",
    )
    for skipped in range(0 if is_particle else _count_introducers(words, index) + 1):
        start = index + skipped
        if not any(_is_temporal(word.low) for word in words[start : start + 4]):
            continue
        tokens = _convert_numbers(words[start : start + MAX_PHRASE_WORDS])
        text = " ".join(token for token, _ in tokens)
        rules = [*GRAMMAR, *(CONTINUATIONS if after_time else ())]
        if get_lowercase_at(words, start - 1) in DEADLINES - {"for", "to"}:
            rules.append((BARE_CLOCK, _set_clock))
        for pattern, set_fields in rules:
            if match := pattern.match(text):
                end = start + sum(width for _, width in tokens[: match[0].count(" ") + 1])
                counts_something = pattern is BARE_CLOCK and end < len(words) and _is_counted(words, end)
                if (
                    get_lowercase_at(words, end) == "'s"
                    or counts_something
                    or (get_lowercase_at(words, start - 1) == "about" and skipped == 1)
                ):
                    return 0
                set_fields(when, {name: value for name, value in match.groupdict().items() if value})
                return end - index
    return 0


@functools.lru_cache(lexicon.WORD_CACHE_SIZE)
def _is_temporal(word: str) -> bool:
    """Every phrase has one such word among its first four, so most text need not be matched against the grammar."""
    return bool(TEMPORAL.fullmatch(word)) or word.rpartition("-")[2] in v.NUMBERS | ORDINALS


def _is_counted(words: Sequence[Word], index: int) -> bool:
    word = words[index]
    return (
        word.is_content
        and not word.pause
        and word.low not in ZONES
        and not _parse_phrase(words, index, TimeExpression(), True)
    )


def _convert_numbers(words: Sequence[Word]) -> list[tuple[str, int]]:
    """Each token with numbers as digits, and how many words it stands for."""
    tokens: list[tuple[str, int]] = []
    for word in words:
        tens, _, last = word.low.rpartition("-")
        value, width = v.NUMBERS.get(last) or ORDINALS.get(last), 1
        if value is None or (tens and tens not in v.NUMBERS):
            tokens.append((word.low, 1))
            continue
        value += v.NUMBERS.get(tens, 0)
        if value < 10 and tokens and tokens[-1][0] in ("20", "30", "40", "50"):
            value, width = value + int(tokens.pop()[0]), 2
        tokens.append((f"{value}th" if last in ORDINALS else str(value), width))
    return tokens


def time_words(words: Sequence[Word]) -> list[Word]:
    """The words that name the deadline."""
    others = split_time(words).others
    return [word for word in words if word not in others]

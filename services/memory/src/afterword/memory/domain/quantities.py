"""Parses the counts, rates and times in the text of a fact, so that "twice a week" equals "2 times per week"."""

import re
from dataclasses import dataclass

NUMBER_WORDS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"),
    *("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_NUMBER_PATTERN = re.compile(
    rf"\b(?:({'|'.join(_TENS)})(?:[- ]({'|'.join(NUMBER_WORDS[1:10])}))?|({'|'.join(NUMBER_WORDS)}))\b"
)
_DAY_PART = "morning|afternoon|evening|night"
_PERIOD = "day|week|fortnight|month|year"
_MONTH = "january|february|march|april|may|june|july|august|september|october|november|december"
_REWRITES = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\bonce\b(?= (?:a|per|every)\b)", "1 times"),
        (r"\btwice\b", "2 times"),
        (r"\bdaily\b", "every day"),
        (r"\b(week|fortnight|month|year)ly\b", r"every \1"),
        (r"\b7 days (?:a|per) week\b", "every day"),
    )
)
_RATE_PATTERN = re.compile(
    rf"\b(?:(\d+) (?:times|days|nights|mornings|evenings) )?(?:a|per|every|each|most) (other |\d+ )?({_PERIOD})s?\b"
)
_SCHEDULE_PATTERN = re.compile(
    rf"\b(?:every |each |most )?((?:mon|tues|wednes|thurs|fri|satur|sun|week)day|weekend|{_DAY_PART})s?\b"
)
_CLOCK_PATTERN = re.compile(
    r"\b(?:at|around|by) (?:about |around )?((?:half past )?\d{1,2}(?:[:. ]\d\d)?|noon|midnight)\b"
    r"(?: ?[ap]m\b| o'clock)?"
)
_DATE_PATTERN = re.compile(rf"\b(?:(?:\d\d? )?(?:{_MONTH}) (?:\d\d?, )?|(?:in|since) )((?:19|20)\d\d)\b")
_IDENTIFIER_PATTERN = re.compile(r"\b(?:(?:the|an?|number|route|line) )+(\d+)\b|\b(\d+)(?=\W*$| (?:too|now|to|as)\b)")
NUMERAL_PATTERN = re.compile(r"\b\d+(?:[.,]\d+)*")


@dataclass(frozen=True)
class Quantities:
    counts: frozenset[str]
    """Amounts: "3" in "three children"."""
    rates: frozenset[str]
    clock_times: frozenset[str]
    schedule: frozenset[str]
    """Weekdays and parts of the day."""
    identifiers: frozenset[str]
    """Numbers that name something: "14" in "the 14 bus"."""
    year: int | None
    """The year of the event, if the text dates it."""

    @property
    def exclusive_parts(self) -> tuple[frozenset[str], ...]:
        """The kinds of quantity of which a fact has one value at a time."""
        return self.counts, self.rates, self.clock_times

    @property
    def parts(self) -> tuple[frozenset[str], ...]:
        return *self.exclusive_parts, self.schedule, self.identifiers


def normalize_numbers(text: str) -> str:
    """Return `text` in lower case, with number words below 100 as digits."""
    return _NUMBER_PATTERN.sub(_format_number, text.casefold())


def parse_quantities(text: str) -> tuple[Quantities, str]:
    """Return the quantities of `text`, and `text` in lower case without them."""
    text = normalize_numbers(text)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    matches = []
    for pattern in (
        _DATE_PATTERN,
        _RATE_PATTERN,
        _CLOCK_PATTERN,
        _SCHEDULE_PATTERN,
        _IDENTIFIER_PATTERN,
        NUMERAL_PATTERN,
    ):
        matches.append(pattern.findall(text))
        text = pattern.sub(" ", text)
    years, rates, clock_times, schedule, identifiers, counts = matches
    quantities = Quantities(
        counts=frozenset(counts),
        rates=frozenset(f"{times or 1}/{interval}{period}" for times, interval, period in rates),
        clock_times=frozenset(re.sub(r"[:. ]00$", "", clock_time) for clock_time in clock_times),
        schedule=frozenset(schedule),
        identifiers=frozenset(map("".join, identifiers)),
        year=max(map(int, years), default=None),
    )
    return quantities, text


def _format_number(match: re.Match[str]) -> str:
    tens, units, small_number = match.groups()
    if small_number:
        return str(NUMBER_WORDS.index(small_number))
    return str(10 * (_TENS.index(tens) + 2) + (NUMBER_WORDS.index(units) if units else 0))

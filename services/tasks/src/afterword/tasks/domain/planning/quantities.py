"""Parses the quantities in an English sentence, each with its unit."""

import re
from dataclasses import dataclass

from afterword.common.ml.search import extract_terms

_BELOW_TWENTY = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBER_WORDS = {
    **{word: value for value, word in enumerate(_BELOW_TWENTY.split())},
    **{word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)},
}
_SCALES = {"hundred": 100, "k": 1e3, "thousand": 1e3, "million": 1e6}
_SYMBOL_NAMES = {"$": "dollar", "€": "euro", "£": "pound", "%": "percent"}
_CANONICAL_UNITS = {
    **dict.fromkeys(extract_terms("kilometer kilometre kms"), "km"),
    **dict.fromkeys(extract_terms("kilo kilogram kgs"), "kg"),
    **dict.fromkeys(extract_terms("lb lbs gbp"), "pound"),
    **dict.fromkeys(extract_terms("usd bucks"), "dollar"),
    **dict.fromkeys(extract_terms("min mins"), "minut"),
    **dict.fromkeys(extract_terms("hr hrs"), "hour"),
    "eur": "euro",
    "mi": "mile",
}
# The stemmer does not handle irregular verbs.
_IRREGULAR_VERB_STEMS = {
    "ran": "run",
    "wrote": "write",
    "written": "write",
    "swam": "swim",
    "swum": "swim",
    "lost": "lose",
    "sold": "sell",
    "made": "make",
    "paid": "pay",
    "drank": "drink",
    "drunk": "drink",
    "slept": "sleep",
    "rode": "ride",
    "ridden": "ride",
    "spent": "spend",
    "built": "build",
    "won": "win",
    "ate": "eat",
    "taught": "teach",
    "learnt": "learn",
    "met": "meet",
    "sent": "send",
    "bought": "buy",
    "took": "take",
    "taken": "take",
    "weigh": "weight",
}
_FUNCTION_WORDS = frozenset(
    "a already altogether and as at because before but by done each every for from in last now of on out over per "  # noqa: SIM905
    "since so then this to today tonight total toward towards until with yesterday".split()
)
_QUANTITY = re.compile(
    rf"""(?P<preposition>(?:\bout\ of|\bof|\bsince|\bin|\bon|/)\ ?)?(?P<symbol>[$€£])?(?<![\w:.,-])
    (?:(?P<digits>\d{{1,3}}(?:,\d{{3}})+(?:\.\d+)?|\d{{1,15}}(?:\.\d+)?)
        (?![\d:]|[.,]\d|\ ?[ap]\.?m\b|st\b|nd\b|rd\b|th\b)
      |(?P<words>(?:(?:{_TENS.replace(" ", "|")})[ -])?(?:{"|".join(_NUMBER_WORDS)}))\b)
    (?:\ ?(?P<scale>{"|".join(_SCALES)})\b)?(?P<percent>\ ?%)?
    (?=\ ?(?:(?:more|extra|new|further)\ )?(?P<noun>[^\W\d]+)?(?:\ (?P<next_word>[^\W\d]+))?)""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Quantity:
    value: float
    units: frozenset[str]
    """The terms of the unit or counted noun. Empty for a bare number."""


def extract_concepts(text: str) -> list[str]:
    """Return the terms of `text` without digits, with units and irregular verbs normalized."""
    without_digits = re.sub(r"\d", " ", text)
    normalized = re.sub(r"[$€£%]", lambda symbol: f" {_SYMBOL_NAMES[symbol[0]]} ", without_digits)
    return [_IRREGULAR_VERB_STEMS.get(term) or _CANONICAL_UNITS.get(term, term) for term in extract_terms(normalized)]


def parse_quantities(sentence: str) -> list[Quantity]:
    """Ignores clock times, ordinals, dates, durations ("in 20 minutes") and the denominator of "3 of 10"."""
    return [
        Quantity(_parse_value(match), _parse_units(match))
        for match in _QUANTITY.finditer(sentence.lower())
        if not match["preposition"]
    ]


def _parse_value(match: re.Match[str]) -> float:
    scale = _SCALES.get(match["scale"], 1)
    if match["digits"]:
        return float(match["digits"].replace(",", "")) * scale
    return sum(_NUMBER_WORDS[word] for word in re.split("[ -]", match["words"])) * scale


def _parse_units(match: re.Match[str]) -> frozenset[str]:
    unit = match["symbol"] or match["percent"] or match["noun"] or ""
    if unit in _FUNCTION_WORDS or unit in ("more", "extra"):
        return frozenset()
    next_word = match["next_word"]
    is_compound_noun = unit == match["noun"] and next_word and next_word not in _FUNCTION_WORDS
    return frozenset(extract_concepts(f"{unit} {next_word}" if is_compound_noun else unit))

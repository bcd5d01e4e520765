"""Normalises a memory to a claim, which is equal for different wordings and for every extractor's assertions.

Quantities and details are read from the content, since Omi and the first extractor left them out of assertions.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from afterword.api.memory.v1.item_pb2 import Argument, Assertion, Item
from afterword.common.ml.search import extract_query_terms
from afterword.memory.domain import assertions, attributes
from afterword.memory.domain.quantities import NUMERAL_PATTERN, Quantities, normalize_numbers, parse_quantities

MAX_CONTENT_LENGTH = 600
MIN_ROOT_LENGTH = 3
_WORD_PATTERN = re.compile(r"\w+")
_AGENT_SUFFIX_PATTERN = re.compile(rf"(?<=\w{{{MIN_ROOT_LENGTH}}})(?:ist|er|or|[eoiy])$")
_ADDITION_PATTERN = re.compile(r"\b(?:also|too|as well|another|second|extra|\d+ more)\b")
_ACQUISITION_PATTERN = re.compile(r"\b(?:bought|adopted|acquired|received|(?<!has )(?<!have )(?<!'ve )got)\b")
_DURATION_PATTERN = re.compile(
    r"\b(?:temporarily|until|for (?:the|a|a few|\d+) (?:day|week|weekend|summer|winter)s?|for (?:the|a) month)\b"
)
_SHORT_PERIOD_PATTERN = re.compile(r"\b(?:today|tonight|during|(?:this|in the) (?:week|weekend|month|summer|winter))\b")
_PAST_PERIOD_PATTERN = re.compile(
    r"\b(?:when (?:i|we|they|user) (?:was|were)|as an? (?:student|child|kid|teenager|baby)|years ago|back in the"
    r"|in (?:my|their) (?:teens|\w+ties)|(?:after|before) (?:school|college|university))\b"
)
_NUMBERED_NOUN_PATTERN = re.compile(
    r"\b(?!about|around|over|nearly|almost|only|the)[a-z]{3,} #?(\d+)\b(?! times| days)"
)
_ADVERBIAL_VALUE_PATTERN = re.compile(r"^(?:moment|present|living)$|\b(?:now|nowadays|these days|anymore)$")
"""What is left of "at the moment", "for a living" or "now" when an extractor takes it for part of the value."""
_TENURE_PATTERN = re.compile(r"\b(rent|own)s? (?:my|our|their) (?:own )?(?:home|house|flat|apartment|place)\b")
_ABANDONED_VALUE_PATTERN = re.compile(r"\b(?:switched|changed) from (.+?) to\b|\binstead of (.+)")
_COMMUTE_PATTERN = re.compile(r"\bto (?:work|the office)\b|\bcommutes?\b")


@dataclass(frozen=True)
class Claim:
    subject: str
    attribute: str
    terms: frozenset[str]
    """The value, as stems. For a status it is the status alone."""
    activity_roots: frozenset[str]
    """Equal for "plays the cello" and "is a cellist". Empty unless `attribute` is an activity or an occupation."""
    abandoned_roots: frozenset[str]
    """The `activity_roots` of what this activity took the place of: "drinks tea instead of coffee"."""
    value: Argument
    quantities: Quantities
    details: frozenset[str]
    """The roots of the content's other words: "rex" in "has a dog named Rex"."""
    is_negated: bool
    is_change: bool
    is_addition: bool
    """It is presented as one more of its kind: "I take the 41 bus too"."""
    is_present: bool
    """False for a past event, a plan and a temporary arrangement."""


def build_claim(item: Item) -> Claim:
    """`item` must have an assertion."""
    assertion = item.assertion
    value = _get_value(assertion)
    content = _get_asserted_text(item)
    quantities, remaining_text = parse_quantities(content)
    attribute, terms = _classify_assertion(assertion, content)
    activity_words = _list_activity_words(assertion.predicate, value.value, attribute)
    asserted_words = _list_words(f"{assertion.subject} {assertion.predicate} {value.value}")
    is_addition = assertions.has_slot(assertion, assertions.ADDITIVE_SLOT) or _ADDITION_PATTERN.search(content)
    is_acquisition = attribute == attributes.POSSESSION and _ACQUISITION_PATTERN.search(content)
    return Claim(
        subject=assertion.subject.casefold(),
        attribute=attribute,
        terms=terms,
        activity_roots=_extract_roots(activity_words),
        abandoned_roots=_extract_abandoned_roots(assertion, content),
        value=value,
        quantities=_keep_asserted_counts(quantities, assertion),
        details=_extract_roots(_list_words(remaining_text)) - _extract_roots(asserted_words) - _NEUTRAL_ROOTS,
        is_negated=assertion.negated,
        is_change=assertion.changed,
        is_addition=bool(is_addition or is_acquisition),
        is_present=_is_about_present(assertion, content),
    )


def extract_value_terms(text: str) -> frozenset[str]:
    """Return the stems of `text`, with synonyms and number words normalised."""
    return frozenset(extract_query_terms(" ".join(_list_words(normalize_numbers(text)))))


def _get_value(assertion: Assertion) -> Argument:
    argument = assertions.get_value(assertion)
    return Argument(value=_ADVERBIAL_VALUE_PATTERN.sub("", argument.value).strip(), entity_type=argument.entity_type)


def _get_asserted_text(item: Item) -> str:
    """The content of a partial assertion has other statements too, so only the arguments are read."""
    arguments = " ".join(argument.value for argument in reversed(item.assertion.arguments))
    text = arguments if item.assertion.partial else item.memory.content
    return normalize_numbers(text[:MAX_CONTENT_LENGTH])


def _is_about_present(assertion: Assertion, content: str) -> bool:
    """A short period dates a change ("joined this week"), but limits a state ("is working there this week")."""
    if assertion.negated and assertion.changed:
        return True
    period_pattern = _PAST_PERIOD_PATTERN if assertion.changed else _SHORT_PERIOD_PATTERN
    is_limited = _DURATION_PATTERN.search(content) or period_pattern.search(content)
    return not (is_limited or assertions.has_slot(assertion, assertions.TENSE_SLOT))


def _classify_assertion(assertion: Assertion, content: str) -> tuple[str, frozenset[str]]:
    """Return the attribute and the terms of its value."""
    predicate = attributes.ATTRIBUTE_BY_PREDICATE.get(assertion.predicate, assertion.predicate)
    value = _get_value(assertion).value
    words = _list_words(f"{predicate} {value}")
    if status := _find_status(words):
        return status
    if tenure := _TENURE_PATTERN.search(content):
        return attributes.HOUSING_TENURE, frozenset({"tenant" if tenure[1] == "rent" else "homeowner"})
    modes = {attributes.TRANSPORT_MODES[word] for word in words if word in attributes.TRANSPORT_MODES}
    if modes and _COMMUTE_PATTERN.search(content):
        return attributes.COMMUTE, frozenset(modes)
    if attributes.is_single_valued(predicate) or predicate in (attributes.PREFERENCE, attributes.AVERSION):
        return predicate, extract_value_terms(value)
    value_words = _list_value_words(value)
    if words[:1] == ["be"] and not attributes.PREFERENCE_NOUNS.isdisjoint(words):
        preferred_words = set(value_words) - attributes.PREFERENCE_NOUNS - attributes.LIGHT_WORDS
        return attributes.PREFERENCE, extract_value_terms(" ".join(preferred_words))
    is_condition = not set(attributes.CONDITION_ADJECTIVES.values()).isdisjoint(words)
    attribute = (
        attributes.POSSESSION if predicate == attributes.POSSESSION and not is_condition else attributes.ACTIVITY
    )
    return attribute, extract_value_terms(" ".join(value_words))


def _find_status(words: list[str]) -> tuple[str, frozenset[str]] | None:
    """Return the attribute and the status if `words` state only that: "is vegan", "got engaged", "retired"."""
    terms = extract_value_terms(" ".join(word for word in words if word not in attributes.STATUS_VERBS))
    if entry := _STATUS_BY_TERMS.get(terms):
        return entry[0], frozenset({entry[1]})
    return None


def _list_activity_words(predicate: str, value: str, attribute: str) -> list[str]:
    if attribute not in (attributes.ACTIVITY, attributes.OCCUPATION):
        return []
    verb = attributes.ATTRIBUTE_BY_PREDICATE.get(predicate, predicate) if attribute == attributes.ACTIVITY else ""
    words = [*_list_words(verb), *_list_value_words(value)]
    return [word for word in words if word not in attributes.LIGHT_WORDS] or words


def _extract_abandoned_roots(assertion: Assertion, content: str) -> frozenset[str]:
    match = _ABANDONED_VALUE_PATTERN.search(content)
    if not match:
        return frozenset()
    return _extract_roots(_list_activity_words(assertion.predicate, match[1] or match[2], attributes.ACTIVITY))


def _list_value_words(value: str) -> list[str]:
    """Omit the quantities, except a number that follows its noun: "room 17" is another value than "room 18"."""
    return [*_list_words(parse_quantities(value)[1]), *_NUMBERED_NOUN_PATTERN.findall(normalize_numbers(value))]


def _keep_asserted_counts(quantities: Quantities, assertion: Assertion) -> Quantities:
    """A number counts the value only if it is an argument's. Any other, as in "on shelf 17 upstairs", identifies."""
    arguments = normalize_numbers(" ; ".join(argument.value for argument in assertion.arguments))
    counts = quantities.counts.intersection(NUMERAL_PATTERN.findall(arguments))
    return replace(quantities, counts=counts, identifiers=quantities.identifiers | (quantities.counts - counts))


def _list_words(text: str) -> list[str]:
    words = _WORD_PATTERN.findall(text.casefold().replace("_", " "))
    return [attributes.NOUN_SYNONYMS.get(word, word) for word in words]


def _extract_roots(words: Iterable[str]) -> frozenset[str]:
    """Remove agent suffixes from the stems, so that "drummer" and "drums" both give "drum"."""
    # The owner's subject keeps `extract_query_terms` from falling back to function words.
    stems = extract_query_terms(" ".join([assertions.OWNER_SUBJECT, *words]))[1:]
    return frozenset(re.sub(r"(\w)\1$", r"\1", _AGENT_SUFFIX_PATTERN.sub("", stem)) for stem in stems)


_STATUS_BY_TERMS = {
    extract_value_terms(status): (attribute, status)
    for attribute, statuses in attributes.STATUSES_BY_ATTRIBUTE.items()
    for status in statuses
}
_NEUTRAL_ROOTS = _extract_roots(attributes.NEUTRAL_WORDS)

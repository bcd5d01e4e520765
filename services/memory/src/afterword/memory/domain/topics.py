"""Chooses the keys by which a memory is indexed, and by which those that it may repeat or contradict are found."""

from afterword.api.memory.v1.item_pb2 import Item
from afterword.common.ml.search import extract_query_terms
from afterword.memory.domain import assertions, attributes
from afterword.memory.domain.claims import Claim, build_claim
from afterword.memory.domain.quantities import NUMBER_WORDS

type Topic = tuple[str, str, str]
"""Subject, attribute and value. The value is empty for an attribute that has one value at a time."""
MAX_ENUMERATED_COUNT = 6
_RELATED_ATTRIBUTES = {
    attributes.ACTIVITY: (attributes.OCCUPATION,),
    attributes.EMPLOYER: (attributes.EMPLOYMENT_STATUS,),
    attributes.OCCUPATION: (attributes.EMPLOYMENT_STATUS,),
    attributes.EMPLOYMENT_STATUS: (attributes.EMPLOYER, attributes.OCCUPATION),
    attributes.RELATIONSHIP_STATUS: ("married_to",),
    "married_to": (attributes.RELATIONSHIP_STATUS,),
}


def compute_topic(claim: Claim) -> Topic:
    if attributes.is_single_valued(claim.attribute):
        return claim.subject, claim.attribute, ""
    if claim.attribute == attributes.ACTIVITY:
        return _compute_activity_topic(claim, claim.activity_roots)
    attribute = attributes.PREFERENCE if claim.attribute == attributes.AVERSION else claim.attribute
    return claim.subject, attribute, " ".join(sorted(claim.terms))


def list_related_topics(item: Item) -> list[Topic]:
    """Return the topic of `item` first, and then every other topic that a comparable memory may be stored under."""
    claim = build_claim(item)
    related_attributes = _RELATED_ATTRIBUTES.get(claim.attribute, ())
    topics = [compute_topic(claim), *((claim.subject, attribute, "") for attribute in related_attributes)]
    for roots in filter(None, (claim.activity_roots, claim.abandoned_roots)):
        topics.append(_compute_activity_topic(claim, roots))
    for predicate, value in _list_literal_variants(item, claim):
        topics.append((claim.subject, predicate, " ".join(sorted(extract_query_terms(value)))))
    return list(dict.fromkeys(topics))


def build_conflict_query(item: Item) -> str:
    """Return search terms that are likely to occur in a memory that `item` could supersede, or "" if there is none."""
    if not item.assertion.predicate:
        return ""
    claim = build_claim(item)
    if attributes.is_single_valued(claim.attribute):
        subject = "" if claim.subject == assertions.OWNER_SUBJECT else claim.subject
        statuses = " ".join(attributes.STATUSES_BY_ATTRIBUTE.get(claim.attribute, ()))
        name = statuses or claim.attribute.replace("_", " ")
        return f"{subject} {name} {attributes.SEARCH_SYNONYMS.get(claim.attribute, '')}"
    if claim.abandoned_roots:
        return item.assertion.predicate.replace("_", " ")
    if claim.is_negated or claim.attribute == attributes.AVERSION or any(claim.quantities.parts):
        return " ".join(_list_spellings(claim.value.value)) or item.assertion.predicate.replace("_", " ")
    return ""


def _compute_activity_topic(claim: Claim, roots: frozenset[str]) -> Topic:
    return claim.subject, attributes.ACTIVITY, " ".join(sorted(roots))


def _list_literal_variants(item: Item, claim: Claim) -> list[tuple[str, str]]:
    """Rows written before claims were normalised are indexed by their literal predicate and value: "two children"."""
    if statuses := attributes.STATUSES_BY_ATTRIBUTE.get(claim.attribute):
        return [("be", status) for status in statuses]
    if claim.attribute in attributes.SINGLE_VALUED:
        return []
    predicate = attributes.PREFERENCE if claim.attribute == attributes.AVERSION else item.assertion.predicate
    values = _list_spellings(claim.value.value)
    if claim.quantities.counts:
        counts = range(1, MAX_ENUMERATED_COUNT + 1)
        numbers = [number for count in counts for number in (str(count), NUMBER_WORDS[count])]
        values += [f"{number} {value}" for value in values for number in numbers]
    return [(predicate, value) for value in values]


def _list_spellings(value: str) -> list[str]:
    synonyms = [word for word, noun in attributes.NOUN_SYNONYMS.items() if noun == value.casefold()]
    return [value, *synonyms]

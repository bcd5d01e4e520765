"""Builds and reads assertions: the subject, predicate and arguments that an extractor gives a fact."""

from afterword.api.conversations.v1.extraction_pb2 import ExtractedFact
from afterword.api.memory.v1.item_pb2 import Argument, Assertion
from afterword.common.ml.search import extract_query_terms

OWNER_SUBJECT = "user"
ADDITIVE_SLOT = "also"
"""The slot of an argument that only marks the fact as an addition: "I also work at Northwind"."""
TENSE_SLOT = "tense"
"""`past` or `future`. A fact about the present has no such argument."""
QUANTITY_SLOTS = frozenset({"count", "frequency", "time"})
MODIFIER_SLOTS = QUANTITY_SLOTS | {ADDITIVE_SLOT, TENSE_SLOT}
"""The slots whose arguments are not entities."""
MAX_PREDICATE_LENGTH = 64
MAX_ARGUMENTS = 16
_LEGACY_PREDICATES = {
    "resides_in": "live_in",
    "lives_in": "live_in",
    "works_at": "work_at",
    "works_as": "work_as",
    "likes": "like",
    "dislikes": "dislike",
}


def build_assertion(fact: ExtractedFact) -> Assertion | None:
    """None if `fact` has no subject or no predicate."""
    if not (fact.subject and fact.predicate):
        return None
    arguments = [
        Argument(slot=argument.slot, value=argument.value, entity_type=argument.entity_type)
        for argument in fact.arguments
    ]
    return Assertion(
        subject=fact.subject, predicate=fact.predicate, arguments=arguments, negated=fact.negated, changed=fact.changed
    )


def is_complete(assertion: Assertion) -> bool:
    """Whether `assertion` can be admitted to Long-term and added to the graph."""
    return (
        bool(assertion.subject)
        and 0 < len(assertion.predicate) <= MAX_PREDICATE_LENGTH
        and 0 < len(assertion.arguments) <= MAX_ARGUMENTS
        and all(argument.value.strip() for argument in assertion.arguments)
    )


def list_entities(assertion: Assertion) -> list[Argument]:
    return [argument for argument in assertion.arguments if argument.slot not in MODIFIER_SLOTS]


def get_value(assertion: Assertion) -> Argument:
    """Return the first entity, or an empty argument if there is none."""
    return next(iter(list_entities(assertion)), Argument())


def has_slot(assertion: Assertion, slot: str) -> bool:
    return any(argument.slot == slot for argument in assertion.arguments)


def extract_qualifier_terms(assertion: Assertion) -> set[str]:
    """Return the terms of the entities after the first."""
    return {term for argument in list_entities(assertion)[1:] for term in extract_query_terms(argument.value)}


def compute_identity(assertion: Assertion) -> tuple[str, ...]:
    """Return the literal terms of `assertion`. Tombstones store a hash of the result, so its format must not change."""
    value = " ".join(sorted(extract_query_terms(assertion.arguments[0].value))) if assertion.arguments else ""
    qualifiers = (argument for argument in assertion.arguments[1:] if argument.slot != ADDITIVE_SLOT)
    qualifier_terms = sorted({term for argument in qualifiers for term in extract_query_terms(argument.value)})
    predicate = _LEGACY_PREDICATES.get(assertion.predicate, assertion.predicate)
    return assertion.subject.casefold(), predicate, str(assertion.negated), value, *qualifier_terms

"""When one memory restates or supersedes another, for assertions in each form that the store can hold."""

import pytest

from afterword.api.memory.v1.item_pb2 import Assertion, Item
from afterword.memory.domain import comparison, topics
from afterword.memory.domain.claims import build_claim
from afterword.memory.domain.quantities import parse_quantities
from services.memory.tests.factories import BASE_TIME


def build_item(predicate, value, content="", subject="user", entity_type="", slots=None, **flags):
    arguments = [{"slot": "object", "value": value, "entity_type": entity_type}] if value else []
    arguments += [{"slot": slot, "value": text} for slot, text in (slots or {}).items()]
    assertion = Assertion(subject=subject, predicate=predicate, arguments=arguments, **flags)
    content = content or f"{subject} {predicate.replace('_', ' ')} {value}"
    return Item(memory={"content": content}, assertion=assertion, asserted_at=BASE_TIME)


def build_home(value, content="", entity_type="place", **fields):
    return build_item("live_in", value, content, entity_type=entity_type, **fields)


GHENT = build_home("Ghent")
COFFEE = build_item("drink", "coffee")
FRIEND_IN_PARIS = build_home("Paris", subject="friend")
THREE_CHILDREN = build_item("have", "child", "User has three children.", slots={"count": "3"})
TWO_CHILDREN_WITHOUT_SLOT = build_item("have", "two children", "User has two children.")
ENGAGED = build_item("be", "engaged")
SUPERSEDING_CASES = {
    "another town": (build_home("Turin"), GHENT),
    "a predicate of Omi's": (build_home("Turin"), build_item("resides_in", "Ghent")),
    "a move to a country": (build_home("Italy", changed=True), GHENT),
    "a recent move": (build_home("Turin", "User moved to Turin in December 2025.", changed=True), GHENT),
    "a move this week": (build_home("Turin", "User moved to Turin this week.", changed=True), GHENT),
    "a negation": (build_item("drink", "coffee", negated=True), COFFEE),
    "a dislike": (build_item("dislike", "olives"), build_item("like", "olives")),
    "a friend's move": (build_home("Rome", subject="friend", changed=True), FRIEND_IN_PARIS),
    "a count that was stored in the value": (THREE_CHILDREN, TWO_CHILDREN_WITHOUT_SLOT),
    "a rate that was stored in the content only": (
        build_item("run", "", "User runs daily.", slots={"frequency": "daily"}),
        build_item("run", "", "User runs twice a week."),
    ),
    "a status": (ENGAGED, build_item("be", "single")),
    "a status that ends a marriage": (build_item("be", "divorced"), build_item("married_to", "Ines")),
}
COMPATIBLE_CASES = {
    "the same value": (GHENT, GHENT),
    "a country and a town": (build_home("Belgium"), GHENT),
    "a common noun and a town": (build_home("a flat"), GHENT),
    "a value that is not a place": (build_home("Osprey", entity_type="organization", changed=True), GHENT),
    "a value of unknown type": (build_home("Excel", entity_type=""), GHENT),
    "a past event": (build_home("Turin", slots={"tense": "past"}, changed=True), GHENT),
    "a move long ago": (build_home("Turin", "User moved to Turin in 2011.", changed=True), GHENT),
    "a temporary arrangement": (build_home("Turin", "User is living in Turin for the summer."), GHENT),
    "another subject": (build_home("Turin", subject="sister"), GHENT),
    "an ambiguous subject": (build_home("Rome", subject="friend"), FRIEND_IN_PARIS),
    "a multi-valued predicate": (build_item("drink", "tea"), COFFEE),
    "a qualified negation": (build_item("drink", "coffee", "Does not drink coffee after five", negated=True), COFFEE),
    "an addition": (build_home("Turin", slots={"also": "also"}), GHENT),
    "a partial assertion": (build_home("Turin"), build_home("Ghent", partial=True)),
    "a count of something else": (THREE_CHILDREN, build_item("have", "two cats")),
    "a count with another scope": (
        build_item("have", "three cousins", "User has three cousins in Rome."),
        build_item("have", "two cousins", "User has two cousins in Oslo."),
    ),
    "a number that is not the value's": (
        build_item("keep", "book", "User keeps a book on shelf 18 upstairs."),
        build_item("keep", "book", "User keeps a book on shelf 17 upstairs."),
    ),
    "a status that a spouse implies": (build_item("be", "married"), build_item("married_to", "Ines")),
}
DOG_NAMED_REX = build_item("have", "dog", "User has a dog named Rex.")


@pytest.mark.parametrize(("newer", "older"), SUPERSEDING_CASES.values(), ids=SUPERSEDING_CASES)
def test_a_contradiction_supersedes_and_is_found_by_topic_and_by_keyword(newer, older):
    assert comparison.can_supersede(newer, older)
    assert not comparison.is_restatement(newer, older)
    assert topics.compute_topic(build_claim(older)) in topics.list_related_topics(newer)
    assert topics.build_conflict_query(newer)


@pytest.mark.parametrize(("newer", "older"), COMPATIBLE_CASES.values(), ids=COMPATIBLE_CASES)
def test_a_compatible_fact_does_not_supersede(newer, older):
    assert not comparison.can_supersede(newer, older)


@pytest.mark.parametrize(
    ("newer", "stored_topic"),
    [
        (THREE_CHILDREN, ("user", "have", "children two")),
        (ENGAGED, ("user", "be", "singl")),
        (build_item("play", "cello"), ("user", "play", "cello")),
        (build_item("dislike", "olives"), ("user", "like", "oliv")),
        (GHENT, ("user", "live_in", "")),
    ],
)
def test_rows_that_were_indexed_by_their_literal_words_are_still_looked_up(newer, stored_topic):
    assert stored_topic in topics.list_related_topics(newer)


def test_numbered_values_have_separate_topics():
    assert topics.compute_topic(build_claim(build_item("use", "room 17"))) not in topics.list_related_topics(
        build_item("use", "room 18")
    )


def test_a_restatement_may_omit_a_detail_but_not_add_one():
    assert comparison.is_restatement(build_item("have", "dog"), DOG_NAMED_REX)
    assert not comparison.is_restatement(DOG_NAMED_REX, build_item("have", "dog"))
    assert not comparison.is_restatement(build_item("have", "dog", "User has a dog named Max."), DOG_NAMED_REX)


@pytest.mark.parametrize(
    ("first", "second", "is_equal"),
    [
        ("twice a week", "2 times per week", True),
        ("daily", "seven days a week", True),
        ("twenty-one hens", "21 hens", True),
        ("at six", "at 6:00", True),
        ("every week", "every other week", False),
        ("the 14 bus", "14 buses", False),
        ("on Mondays", "on Tuesdays", False),
    ],
)
def test_quantities_are_compared_by_value(first, second, is_equal):
    assert (parse_quantities(first)[0] == parse_quantities(second)[0]) == is_equal

"""Building items, and merging repeats into them."""

from datetime import timedelta

import pytest

from afterword.memory.domain import citations, classification, intake, lifecycle, policy
from services.memory.tests.factories import BASE_TIME, build_captured_item, build_fact, build_submitted_item

NOW = BASE_TIME + timedelta(days=1)


@pytest.mark.parametrize(
    "fact_fields",
    [
        {"content": " "},
        {"content": "x " * intake.MAX_FACT_BYTES},
        {"sensitivity_labels": ["credential"]},
        {"quote": "My password is marzipan42"},
    ],
)
def test_a_blank_oversized_or_secret_fact_is_not_storable(fact_fields):
    assert intake.is_storable_fact(build_fact("f1", "tea"))
    assert not intake.is_storable_fact(build_fact("f1", "tea", **fact_fields))


def test_a_submission_is_normalized():
    memory = build_submitted_item(" Keeps bees ", category="hobbies", visibility="unknown").memory
    assert (memory.content, memory.category, memory.visibility) == ("Keeps bees", "system", "private")


def test_the_inferred_category_depends_on_the_subject():
    assert [classification.infer_category(text) for text in ("I row", "Owls hunt")] == ["system", "interesting"]


def test_the_same_assertion_in_other_words_is_the_same_fact():
    item = build_captured_item("tea")
    assert intake.is_same_fact(item, build_captured_item("tea", content="User loves tea"))
    assert not intake.is_same_fact(item, build_captured_item("coffee"))


def test_merging_evidence_is_idempotent_and_keeps_the_highest_confidence():
    item = build_captured_item("tea", confidence=0.5)
    duplicate = build_captured_item("tea", day=1, conversation_id="c2", confidence=0.75)
    for _ in range(2):
        intake.merge_evidence(item, duplicate, NOW)
    assert citations.get_source_ids(item) == {"c1", "c2"}
    assert [entry.action for entry in item.ledger] == ["captured", "corroborated"]
    assert item.confidence == 0.75


@pytest.mark.parametrize("is_archived_by_owner", [False, True])
def test_new_evidence_unarchives_an_item_unless_the_owner_archived_it(is_archived_by_owner):
    item = build_captured_item("tea")
    lifecycle.archive_item(item, "archived", BASE_TIME)
    item.touched = is_archived_by_owner
    intake.merge_evidence(item, build_captured_item("tea", conversation_id="c2"), NOW)
    assert lifecycle.is_archived(item) == is_archived_by_owner


def test_a_resubmission_lists_a_rejected_item_again_without_its_labels():
    item = build_captured_item("tea", sensitivity_labels=["health"])
    item.memory.user_review = False
    intake.apply_resubmission(item, build_submitted_item(item.memory.content, day=1), NOW)
    assert policy.is_searchable(item)
    assert not policy.is_restricted(item)

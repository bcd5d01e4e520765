"""The client view of a review, and its decisions."""

import pytest

from afterword.common.errors import FailedPreconditionError
from afterword.memory.domain import edits, lifecycle, reviews
from afterword.memory.domain.reviews import ReviewDecision
from services.memory.tests.factories import BASE_TIME, CIPHER, build_captured_item


def test_a_review_stores_no_text_and_shows_its_memory_until_that_is_edited():
    item = build_captured_item("Turin", "live_in", content="User likes marzipan")
    lifecycle.archive_item(item, "sent_to_review", BASE_TIME)
    review = reviews.build_review(item, ["Ghent"], CIPHER, BASE_TIME)
    assert "marzipan" not in repr(review)
    view = reviews.build_client_view(review, {"Turin": item}, set(), CIPHER)
    assert (view["status"], view["candidate"]["content"]) == ("pending", "User likes marzipan")
    edits.edit_content(item, "Edited", BASE_TIME)
    view = reviews.build_client_view(review, {"Turin": item}, set(), CIPHER)
    assert (view["status"], view["candidate"]) == ("tombstoned", {"id": "Turin"})


def test_an_omi_review_is_redacted_once_a_cited_memory_is_deleted():
    review = {"fact_id": "a", "conflict_with": ["b"], "candidate": {"content": "marzipan"}, "reason": "marzipan"}
    assert reviews.build_client_view(review, {}, set(), CIPHER) == review
    assert "marzipan" not in repr(reviews.build_client_view(review, {}, {"b"}, CIPHER))


@pytest.mark.parametrize(
    ("stored_veracity", "current_veracity", "expected"),
    [(0.75, None, "accept"), (0.74, None, "drop"), (float("nan"), None, "drop"), (0.9, 0, "drop")],
)
def test_a_timeout_is_resolved_by_veracity(stored_veracity, current_veracity, expected):
    assert reviews.resolve_decision(ReviewDecision.TIMEOUT, {"veracity": stored_veracity}, current_veracity) == expected


@pytest.mark.parametrize(
    "correction",
    [
        {"memory_text": " User live in Oslo "},
        {"arg_changes": {"object": "Oslo"}},
        {"arg_changes": {"object": {"to": "Oslo"}}},
    ],
)
def test_a_correction_replaces_the_content_or_an_argument(correction):
    item = build_captured_item("Turin", "live_in")
    reviews.correct_item(item, correction, BASE_TIME)
    assert item.memory.content == "User live in Oslo"


def test_an_empty_correction_and_an_unknown_decision_are_rejected():
    with pytest.raises(FailedPreconditionError):
        reviews.correct_item(build_captured_item("tea"), {"arg_changes": {}}, BASE_TIME)
    with pytest.raises(FailedPreconditionError):
        reviews.parse_decision("unknown")

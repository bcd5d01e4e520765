"""Matching of extracted items to the records of earlier extractions."""

from afterword.api.conversations.v1.source_service_pb2 import Source
from afterword.tasks.domain.capture_matching import PreviousItem, Signature, match_items
from afterword.tasks.domain.capture_policy import build_capture
from afterword.tasks.domain.extraction import Extraction
from afterword.tasks.domain.messages import replace_fields
from afterword.tasks.domain.similarity import extract_terms
from services.tasks.tests.fake_source_service import build_extracted_task


def build_signature(description, item_id="", word_ids=(), **fields):
    return Signature(
        terms=extract_terms(description),
        item_ids=frozenset([item_id] if item_id else []),
        segment_ids=frozenset(["s1"]),
        positions=frozenset(("s1", word_id) for word_id in word_ids),
        **fields,
    )


def match_indexes(items, previous):
    matches = match_items(items, [PreviousItem(signature, index) for index, signature in enumerate(previous)])
    return [match.subject if match else None for match in matches]


def test_item_id_takes_precedence_over_terms():
    previous = [build_signature("Send the lease"), build_signature("Call the bank", "i1")]
    assert match_indexes([build_signature("Send the lease", "i1")], previous) == [1]


def test_position_takes_precedence_over_a_reused_item_id():
    items = [build_signature("Water the ferns", "i1", [7, 8]), build_signature("Mail papers", "i2", [1, 2])]
    assert match_indexes(items, [build_signature("Post the lease", "i1", [1, 2])]) == [None, 0]


def test_matching_by_terms_is_one_to_one_and_prefers_the_higher_score():
    items = [build_signature("Send the lease to Ines"), build_signature("Send the lease")]
    assert match_indexes(items, [build_signature("Send the lease")]) == [None, 0]


def test_task_update_does_not_match_a_creation():
    update = build_signature("Send the lease", is_task_update=True)
    assert match_indexes([update], [build_signature("Send the lease")]) == [None]


def test_dismissal_matches_every_item_within_its_positions():
    items = [build_signature("Buy milk", word_ids=[1, 2]), build_signature("Buy eggs", word_ids=[1, 3])]
    dismissal = build_signature("Buy milk and eggs", word_ids=[1, 2, 3], is_dismissed=True)
    assert match_indexes(items, [dismissal]) == [0, 0]


def test_unanchored_dismissal_matches_an_unmatched_item_of_its_segment():
    dismissal = build_signature("Ring the bank", is_dismissed=True)
    assert match_indexes([build_signature("Phone the manager")], [dismissal]) == [0]


def test_capture_becomes_outdated_stale_or_corrected_as_its_source_changes():
    item = build_extracted_task("Send the lease", "s1")
    source = Source(conversation_id="c1", revision=1)
    capture = build_capture(item, source)
    assert Extraction(source, {item.id: item}, {}).is_current(capture)

    reprocessed = Extraction(replace_fields(source, revision=2), {item.id: item}, {})
    assert not reprocessed.is_current(capture)
    assert not reprocessed.is_stale(capture)
    assert not reprocessed.is_corrected(capture)

    corrected = Extraction(replace_fields(source, revision=3, segment_edit_counts={"s1": 1}), {}, {})
    assert corrected.is_stale(capture)
    assert corrected.is_corrected(capture)

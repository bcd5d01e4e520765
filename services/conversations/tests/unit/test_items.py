"""Applying extractor results and the owner's edits."""

from types import SimpleNamespace

import pytest

from afterword.api.conversations.v1.editing_service_pb2 import AssignSegmentsRequest
from afterword.api.conversations.v1.extraction_pb2 import Extraction
from afterword.api.conversations.v1.workings_pb2 import PENDING_READING_ITEMS
from afterword.common.errors import InvalidArgumentError
from afterword.conversations.domain import edits, export_state, processing
from afterword.conversations.domain.text_removal import diff_correction
from services.conversations.tests.unit.builders import NOW, build_aggregate


def apply_tasks(aggregate, *descriptions, extractor="builtin", is_model_configured=False):
    tasks = [{"description": description, "source_segment_ids": ["s0"]} for description in descriptions]
    extraction = Extraction(extractor=extractor, tasks=tasks)
    result = SimpleNamespace(
        title=extractor, overview="", emoji="", category="work", extraction=extraction, decisions=(), model_failed=False
    )
    processing.mark_processing_pending(aggregate)
    processing.apply_result(aggregate, result, NOW, is_model_configured=is_model_configured)
    return aggregate.conversation.structured.action_items


def correct_text(aggregate, text):
    edits.set_segment_text(aggregate, 0, text, diff_correction(aggregate, 0, text))


@pytest.mark.parametrize(
    ("description", "keeps_id"), [("send the REPORT!", True), ("Send the report today", True), ("Call Bo", False)]
)
def test_equal_or_reworded_task_keeps_its_id(description, keeps_id):
    aggregate = build_aggregate("Text")
    original_id = apply_tasks(aggregate, "Send the report")[0].item_id
    (entry,) = apply_tasks(aggregate, description)
    assert (entry.item_id == original_id) is keeps_id


def test_owner_edits_survive_reprocessing():
    aggregate = build_aggregate("Text")
    apply_tasks(aggregate, "Call Bo", "Buy milk", "Pay rent")
    edits.set_items_completed(aggregate, [0], [True], NOW)
    edits.rename_item(aggregate, "Buy milk", "Buy oat milk", NOW)
    edits.remove_items(aggregate, "Pay rent")
    entries = apply_tasks(aggregate, "Call Bo", "Buy milk", "Pay rent")
    assert [(entry.description, entry.completed) for entry in entries] == [("Call Bo", True), ("Buy oat milk", False)]


def test_builtin_fallback_does_not_replace_model_output():
    aggregate = build_aggregate("Text")
    apply_tasks(aggregate, "Call Bo", extractor="model")
    entries = apply_tasks(aggregate, "Buy milk", is_model_configured=True)
    assert [entry.description for entry in entries] == ["Call Bo"]
    assert aggregate.conversation.structured.title == "model"
    assert not aggregate.workings.pending_reading


@pytest.mark.parametrize(("descriptions", "expected_ids"), [((), ["c"]), (("Call Bo",), [])])
def test_only_a_non_empty_builtin_result_supersedes_historical_items(descriptions, expected_ids):
    aggregate = build_aggregate("Text")
    apply_tasks(aggregate, *descriptions)
    assert aggregate.unextracted_ids == expected_ids


def test_correction_invalidates_the_extraction_and_any_result_in_progress():
    aggregate = build_aggregate("Call Bo")
    apply_tasks(aggregate, "Call Bo")
    previous = aggregate.copy()
    correct_text(aggregate, "Call Ana")
    assert aggregate.stale_segment_ids == {"s0"}
    assert aggregate.workings.pending_reading == PENDING_READING_ITEMS
    assert not processing.has_same_input(aggregate, previous)


def test_correction_respells_or_removes_derived_text():
    aggregate = build_aggregate("We met Katrin in Ghent", structured={"overview": "Katrin came. It rained."})
    correct_text(aggregate, "We met Catherine in Ghent")
    assert aggregate.conversation.structured.overview == "Catherine came. It rained."
    correct_text(aggregate, "Nothing")
    assert aggregate.conversation.structured.overview == "It rained."


def test_correction_keeps_an_overview_that_the_owner_wrote():
    aggregate = build_aggregate("We met Katrin")
    edits.set_summary(aggregate, None, "Katrin came.")
    correct_text(aggregate, "Nothing")
    assert aggregate.conversation.structured.overview == "Katrin came."


@pytest.mark.parametrize(("value", "is_user"), [("true", True), ("False", False), ("0", False), ("null", False)])
def test_is_user_assignment_parses_its_value(value, is_user):
    aggregate = build_aggregate("Text")
    edits.assign_speaker(aggregate, AssignSegmentsRequest(segment_idx=0, assign_type="is_user", value=value))
    assert aggregate.segments[0].is_user is is_user
    assert aggregate.workings.segment_edits["s0"].is_not_owner is not is_user


def test_indexes_and_values_must_have_equal_lengths():
    with pytest.raises(InvalidArgumentError):
        edits.set_items_completed(build_aggregate(), [0, 1], [True], NOW)


def test_exported_state_has_item_ids_but_no_item_text():
    original = build_aggregate("Text")
    item_id = apply_tasks(original, "Call Bo")[0].item_id
    state = export_state.encode_state(original)
    restored = build_aggregate("Text")
    export_state.apply_state(restored, state)
    assert "Call Bo" not in str(state)
    assert apply_tasks(restored, "Phone him")[0].item_id == item_id

"""The effect of moving, locking and deleting a conversation on the Candidates and tasks that cite it."""

import math

import pytest

from afterword.api.common.v1.anchor_pb2 import Anchor
from afterword.api.conversations.v1.source_service_pb2 import CitationMove
from afterword.tasks.domain import lineage
from afterword.tasks.domain.candidate import build_action_item
from afterword.tasks.domain.evidence import build_conversation_ref
from afterword.tasks.domain.messages import replace_fields
from services.tasks.tests.factories import BASE_TIME, build_candidate_message, build_task_message

MOVE = CitationMove(old={"conversation_id": "c1", "segment_ids": ["s1"]}, segment_ids=["s9"])


def build_captured_task(candidate):
    return build_action_item(candidate, "ana", BASE_TIME, "")


@pytest.mark.parametrize("span", [(2, 1), (-1, 1), (0, math.inf), (math.nan, 1)])
def test_invalid_span_is_omitted_from_evidence(span):
    assert build_conversation_ref("c1", span=span) == build_conversation_ref("c1")


def test_task_moves_only_with_its_cited_segments():
    task = build_captured_task(build_candidate_message())
    moved = lineage.move_task_citations(task, {("c1", ("s1",)): MOVE}, "c2")
    assert moved.conversation_id == "c2"
    assert list(moved.provenance) == [build_conversation_ref("c2", ["s9"])]
    assert lineage.move_task_citations(task, {("c1", ("s2",)): MOVE}, "c2") == task


def test_anchor_takes_the_new_segment_id_or_is_dropped():
    assert lineage.move_anchor(Anchor(segment_id="s1", word_ids=[3]), MOVE) == Anchor(segment_id="s9", word_ids=[3])
    assert lineage.move_anchor(Anchor(segment_id="s2"), MOVE) is None


def test_manual_task_does_not_inherit_the_conversation_lock():
    assert lineage.apply_lock_to_task(build_captured_task(build_candidate_message()), "c1", True).is_locked
    assert not lineage.apply_lock_to_task(build_task_message(conversation_id="c1"), "c1", True).is_locked


def test_candidate_and_task_without_another_conversation_are_removed():
    candidate = build_candidate_message()
    assert lineage.remove_conversation_from_candidate(candidate, "c1") is None
    assert lineage.remove_conversation_from_task(build_captured_task(candidate), "c1") is None


def test_candidate_and_task_take_the_remaining_conversation_and_its_lock_state():
    refs = [build_conversation_ref("c1"), build_conversation_ref("c2")]
    candidate = build_candidate_message(evidence_refs=refs, is_locked=True)
    remaining = lineage.remove_conversation_from_candidate(candidate, "c1")
    task = lineage.remove_conversation_from_task(build_captured_task(candidate), "c1", remaining)
    assert task.conversation_id == "c2"
    assert not task.is_locked


def test_unrecorded_rewrite_is_detected_by_comparison_with_the_candidate():
    candidate = build_candidate_message()
    task = build_captured_task(candidate)
    assert not lineage.has_owner_text(task, candidate, [])
    assert lineage.has_owner_text(replace_fields(task, description="Paperwork"), candidate, [])

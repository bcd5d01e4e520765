"""Validation, identity, resolution, suggestion and erasure of Candidates."""

import pytest

from afterword.api.tasks.v1 import candidate_pb2 as pb
from afterword.api.tasks.v1.action_item_pb2 import TASK_OWNER_UNKNOWN, TASK_STATUS_COMPLETED
from afterword.common.errors import ConflictError, InvalidArgumentError
from afterword.tasks.domain import candidate as rules
from afterword.tasks.domain.erasure import ERASED_TEXT, erase_candidate, erase_quotes
from afterword.tasks.domain.suggestions import select_suggestions
from services.tasks.tests.factories import build_candidate_message, build_task_message, build_time

NOW = build_time(1)
COMPLETION = {"proposed_action": pb.CANDIDATE_ACTION_COMPLETE, "task_id": "t1"}


def select_ids(*candidates, suppressed_id="", now=NOW):
    suggestions = select_suggestions(candidates, lambda candidate: candidate.candidate_id == suppressed_id, now)
    return [candidate.candidate_id for candidate in suggestions]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"task_change": None}, "needs task_change"),
        ({"task_id": "t1"}, "takes task_id"),
        ({"task_change": {"description": ""}}, "needs a description"),
        (COMPLETION | {"task_change": {}}, "at least one field"),
        (COMPLETION, "must match proposed_action"),
    ],
)
def test_invalid_proposal_is_rejected(fields, message):
    with pytest.raises(InvalidArgumentError, match=message):
        rules.build_proposal(build_candidate_message(**fields))


def test_proposal_drops_server_fields_and_defaults_the_owner():
    proposal = rules.build_proposal(build_candidate_message(is_locked=True, task_change={"description": "Pay rent"}))
    assert not proposal.is_locked
    assert not proposal.candidate_id
    assert proposal.task_change.owner == TASK_OWNER_UNKNOWN


def test_identity_ignores_case_and_screen_marker_but_not_links():
    identity = rules.compute_identity(build_candidate_message())
    assert rules.compute_identity(build_candidate_message("[screen] send the LEASE")) == identity
    assert rules.compute_identity(build_candidate_message(goal_id="g1")) != identity


def test_merge_takes_the_higher_confidence_and_releases_a_hold():
    held = build_candidate_message(capture_confidence=0.5, held_reason="below_floor")
    merged = rules.merge_duplicate(held, build_candidate_message(conversation_id="c2"))
    assert merged.capture_confidence == 0.9
    assert merged.held_reason == ""
    assert [ref.id for ref in merged.evidence_refs] == ["c1", "c2"]


def test_merging_a_held_proposal_does_not_raise_confidence():
    existing = build_candidate_message(capture_confidence=0.5)
    assert rules.merge_duplicate(existing, build_candidate_message(held_reason="not_concrete")) == existing


def test_resolved_candidate_allows_only_the_same_resolution():
    accepted = rules.mark_accepted(build_candidate_message(), "t1", None, NOW)
    rules.require_resolvable_as(accepted, pb.CANDIDATE_STATUS_ACCEPTED)
    with pytest.raises(ConflictError, match="already accepted"):
        rules.require_resolvable_as(accepted, pb.CANDIDATE_STATUS_REJECTED)


def test_created_task_has_a_deterministic_id_and_inherits_conversation_and_lock():
    candidate = build_candidate_message(is_locked=True)
    task = rules.build_action_item(candidate, "ana", NOW, "")
    assert task.id == rules.build_action_item(candidate, "ana", build_time(2), "").id
    assert task.conversation_id == "c1"
    assert task.is_locked


def test_proposed_completion_completes_the_task_and_adds_evidence():
    completion = build_candidate_message(**COMPLETION, task_change={"status": TASK_STATUS_COMPLETED})
    task = rules.apply_proposed_change(build_task_message(), completion, NOW)
    assert task.completed
    assert task.provenance == completion.evidence_refs


def test_suggestions_keep_the_newest_candidate_of_an_identity():
    newer = build_candidate_message(candidate_id="newer", created_at=NOW)
    assert select_ids(newer, build_candidate_message()) == ["newer"]


def test_suggestions_omit_an_identity_that_is_suppressed_decided_or_expired():
    pending = build_candidate_message()
    duplicate = build_candidate_message(candidate_id="duplicate")
    assert select_ids(pending, duplicate, suppressed_id="duplicate") == []
    assert select_ids(pending, rules.mark_resolved(duplicate, pb.CANDIDATE_STATUS_REJECTED, NOW)) == []
    assert select_ids(pending, now=build_time(15)) == []


def test_erased_candidate_keeps_its_evidence_and_cannot_claim_an_identity():
    candidate = build_candidate_message()
    erased = erase_candidate(candidate, pb.CandidateDeletion(deleted_at=NOW))
    assert erased.task_change.description == ERASED_TEXT
    assert erased.evidence_refs == candidate.evidence_refs
    assert not rules.can_claim_identity(erased)


@pytest.mark.parametrize(
    ("text", "description", "expected"),
    [
        ("Next: PAY RENT.", "Pay rent.", f"Next: {ERASED_TEXT}."),
        ("Pay rental fees", "Pay rent", "Pay rental fees"),
        (ERASED_TEXT, "task", ERASED_TEXT),
        ("明日報告書を送る予定", "報告書を送る", f"明日{ERASED_TEXT}予定"),
    ],
)
def test_only_whole_word_quotes_are_erased(text, description, expected):
    assert erase_quotes(text, [description]) == expected

"""The capture policy, and the similarity measures that select its target."""

import pytest

from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.tasks.domain.capture_policy import Outcome, Signals, select_rule
from afterword.tasks.domain.similarity import compute_similarity, extract_terms, find_referenced_task
from services.tasks.tests.fake_source_service import build_extracted_task

LOW_CONFIDENCE = {"capture_confidence": 0.79}


@pytest.mark.parametrize(
    ("fields", "target_id", "outcome", "reason"),
    [
        ({"candidate_action": "complete", "public_broadcast": True}, "t", Outcome.PROPOSE_COMPLETION, "already_done"),
        ({"candidate_action": "update"}, "t", Outcome.PROPOSE_UPDATE, "known_task"),
        ({"capture_kind": "explicit_command"}, "t", Outcome.PROPOSE_UPDATE, "known_task"),
        ({"candidate_action": "complete"}, "", Outcome.HOLD, "no_target"),
        ({"capture_kind": "explicit_command", "public_broadcast": True}, "", Outcome.HOLD, "public_broadcast"),
        ({"public_broadcast": True, "direct_mention": True}, "", Outcome.ACCEPT, "clear_commitment"),
        (
            {"capture_kind": "explicit_command", "capture_owner": "other"} | LOW_CONFIDENCE,
            "",
            Outcome.ACCEPT,
            "explicit_command",
        ),
        ({"concrete_deliverable": False}, "", Outcome.HOLD, "not_concrete"),
        ({"capture_confidence": 0.8, "ownership_confidence": 0.8}, "", Outcome.ACCEPT, "clear_commitment"),
        ({"ownership_confidence": 0.79}, "", Outcome.HOLD, "low_confidence"),
        ({"capture_kind": ""}, "", Outcome.SUGGEST, "request"),
        ({"capture_kind": "inferred_next_step"}, "", Outcome.SUGGEST, "request"),
        ({"capture_kind": "direct_request"} | LOW_CONFIDENCE, "", Outcome.HOLD, "below_floor"),
        ({"capture_owner": "other"}, "", Outcome.HOLD, "other_owner"),
        ({"capture_owner": "unknown", "capture_kind": "inferred_next_step"}, "", Outcome.SUGGEST, "unattributed"),
        ({"capture_owner": "unknown"}, "", Outcome.HOLD, "below_floor"),
    ],
)
def test_first_matching_rule_determines_the_outcome(fields, target_id, outcome, reason):
    rule = select_rule(Signals(build_extracted_task("Send the lease", **fields), target_id))
    assert rule.outcome == outcome
    assert rule.name == reason


@pytest.mark.parametrize(
    ("update", "expected"),
    [
        ("Send the lease", "Send the lease to Ines"),
        ("The dentist", "Book the dentist"),
        ("The dentist appointment", "Book the dentist"),
        ("Call the bank about the loan", "Call the bank"),
        ("Pay the dentist", None),
        ("Call Marco", None),
        ("Send the invoice to Ines", None),
        ("Water the plants", None),
        ("報告書を送る", "金曜に報告書を送る"),
    ],
)
def test_task_update_is_matched_to_the_referenced_task(update, expected):
    descriptions = ["Send the lease to Ines", "Book the dentist", "Call the bank", "Call Ines", "金曜に報告書を送る"]
    task = find_referenced_task(update, [ActionItem(description=description) for description in descriptions])
    assert (task and task.description) == expected


def test_replaced_term_is_similar_only_within_the_same_segment():
    lease = extract_terms("Send Ines the lease")
    contract = extract_terms("Send Ines the contract")
    assert compute_similarity(lease, contract, shares_segment=True)
    assert not compute_similarity(lease, contract)
    assert compute_similarity(extract_terms("Send the lease"), lease)
    assert not compute_similarity(extract_terms("Send"), lease)

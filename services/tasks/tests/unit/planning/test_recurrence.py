import pytest

from afterword.api.tasks.v1.evidence_pb2 import EVIDENCE_KIND_CONVERSATION, EVIDENCE_KIND_EXTERNAL, EvidenceRef
from afterword.api.tasks.v1.recurrence_pb2 import RecurringMatter
from afterword.tasks.domain.planning.recurrence import build_workstream_candidate, is_above_threshold


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [({}, True), ({"unresolved": False}, False), ({"distinct_day_count": 1}, False), ({"confidence": 0.69}, False)],
)
def test_signal_must_be_unresolved_repeated_and_confident(overrides, expected):
    fields = {"occurrence_count": 2, "distinct_day_count": 2, "unresolved": True, "confidence": 0.7}

    assert is_above_threshold(RecurringMatter(**fields | overrides)) == expected


def test_candidate_lists_conversation_refs_first_and_caps_confidence():
    refs = [EvidenceRef(kind=EVIDENCE_KIND_EXTERNAL, id="mail"), EvidenceRef(kind=EVIDENCE_KIND_CONVERSATION, id="c1")]

    candidate = build_workstream_candidate(RecurringMatter(evidence_refs=refs, confidence=1.5))

    assert [ref.id for ref in candidate.evidence_refs] == ["c1", "mail"]
    assert (candidate.capture_confidence, candidate.ownership_confidence) == (1, 0.5)

import pytest

from afterword.api.tasks.v1 import recommendation_pb2 as pb
from afterword.api.tasks.v1 import snapshot_pb2
from afterword.api.tasks.v1.action_item_pb2 import TASK_OWNER_USER, TASK_STATUS_ACTIVE, ActionItem
from afterword.api.tasks.v1.evidence_pb2 import EvidenceRef
from afterword.tasks.domain.planning.subject_builder import MAX_EVIDENCE_BYTES, SubjectBuilder
from services.tasks.tests.factories import BASE_TIME


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"source": "manual", "owner": TASK_OWNER_USER, "account_generation": 0}, True),
        ({}, True),
        ({"capture_confidence": 0.9}, False),
        ({"capture_confidence": 0.9, "provenance": [EvidenceRef(id="c1")]}, True),
        ({"capture_confidence": 0.7, "provenance": [EvidenceRef(id="c1")]}, False),
    ],
)
def test_task_needs_confidence_and_evidence_unless_manual_or_historical(fields, expected):
    subject = SubjectBuilder(BASE_TIME).build_task_subject(
        ActionItem(id="t", description="Pay", status=TASK_STATUS_ACTIVE, **fields)
    )

    assert subject.eligibility.passes_recommendation_gates is expected


@pytest.mark.parametrize(("device_id", "expected_ids"), [("mac", ["shared", "local"]), ("phone", ["shared"])])
def test_device_local_evidence_is_visible_only_on_its_device(device_id, expected_ids):
    task = ActionItem(provenance=[EvidenceRef(id="shared"), EvidenceRef(id="local", device_id="mac")])
    builder = SubjectBuilder(BASE_TIME, context=snapshot_pb2.ContextSnapshot(device_id=device_id))

    assert [ref.id for ref in builder.build_task_subject(task).evidence_refs] == expected_ids


def test_evidence_is_truncated_to_the_byte_limit():
    refs = [EvidenceRef(id=f"c{index}", transcript_segment_ids=["s" * 100] * 200) for index in range(20)]

    subject = SubjectBuilder(BASE_TIME).build_task_subject(ActionItem(provenance=refs))

    assert 0 < sum(ref.ByteSize() for ref in subject.evidence_refs) <= MAX_EVIDENCE_BYTES


def test_open_loop_feedback_targets_its_subject_or_else_its_workstream():
    loops = [
        snapshot_pb2.OpenLoop(loop_id="l1", subject_id="a1", kind=snapshot_pb2.OPEN_LOOP_KIND_APPROVAL),
        snapshot_pb2.OpenLoop(loop_id="l2", subject_id="other"),
    ]
    snapshot = snapshot_pb2.OpenLoopSnapshot(workstream_id="w1", open_loop_snapshot=loops)

    subjects = SubjectBuilder(BASE_TIME).build_open_loop_subjects(snapshot)

    assert [subject.feedback_subject for subject in subjects] == [
        (pb.FEEDBACK_SUBJECT_KIND_ARTIFACT, "a1"),
        (pb.FEEDBACK_SUBJECT_KIND_WORKSTREAM, "w1"),
    ]

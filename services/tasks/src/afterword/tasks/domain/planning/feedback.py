"""Feedback rules: how long an action suppresses a card, which Candidates it affects, and which outcomes are valid."""

from datetime import datetime, timedelta

from afterword.api.tasks.v1 import candidate_pb2, recommendation_pb2
from afterword.api.tasks.v1 import feedback_pb2 as pb
from afterword.api.tasks.v1.action_item_pb2 import TASK_STATUS_COMPLETED
from afterword.api.tasks.v1.evidence_pb2 import EVIDENCE_KIND_EXTERNAL, EVIDENCE_SCOPE_CANONICAL, EvidenceRef
from afterword.common.clock import to_datetime

LATER_DURATION = timedelta(hours=24)
DISMISSAL_DURATION = timedelta(days=30)
SUBJECT_KINDS_BY_OUTCOME = {
    pb.OUTCOME_CODE_TASK_COMPLETED: recommendation_pb2.FEEDBACK_SUBJECT_KIND_TASK,
    pb.OUTCOME_CODE_ARTIFACT_APPROVED: recommendation_pb2.FEEDBACK_SUBJECT_KIND_ARTIFACT,
    pb.OUTCOME_CODE_ARTIFACT_DELIVERED: recommendation_pb2.FEEDBACK_SUBJECT_KIND_ARTIFACT,
    pb.OUTCOME_CODE_DECISION_RESOLVED: recommendation_pb2.FEEDBACK_SUBJECT_KIND_DECISION,
    pb.OUTCOME_CODE_AGENT_OUTPUT_APPLIED: recommendation_pb2.FEEDBACK_SUBJECT_KIND_WORKSTREAM,
    pb.OUTCOME_CODE_WORKSTREAM_ADVANCED: recommendation_pb2.FEEDBACK_SUBJECT_KIND_WORKSTREAM,
}
REJECTION_REASONS = {pb.FEEDBACK_REASON_ALREADY_HANDLED: "already_handled", pb.FEEDBACK_REASON_NOT_MINE: "not_mine"}
"""The dismissal reasons that also reject a pending Candidate, each with the Candidate's `resolution_reason`."""


def compute_suppression_end(feedback: pb.Feedback, now: datetime) -> datetime | None:
    """Returns None if `feedback.action` does not suppress the card."""
    if feedback.action == pb.FEEDBACK_ACTION_LATER:
        return to_datetime(feedback.later_until) if feedback.HasField("later_until") else now + LATER_DURATION
    return now + DISMISSAL_DURATION if feedback.action == pb.FEEDBACK_ACTION_DISMISS else None


def build_completion_candidate(task_id: str, feedback_id: str) -> candidate_pb2.Candidate:
    """The proposal to complete a task that was dismissed as already handled."""
    return candidate_pb2.Candidate(
        subject_kind=candidate_pb2.CANDIDATE_SUBJECT_KIND_TASK,
        proposed_action=candidate_pb2.CANDIDATE_ACTION_COMPLETE,
        task_id=task_id,
        task_change=candidate_pb2.TaskChange(status=TASK_STATUS_COMPLETED),
        capture_confidence=1,
        ownership_confidence=1,
        evidence_refs=[EvidenceRef(kind=EVIDENCE_KIND_EXTERNAL, id=feedback_id, scope=EVIDENCE_SCOPE_CANONICAL)],
        source_surface="feedback",
    )

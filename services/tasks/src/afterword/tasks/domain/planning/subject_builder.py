"""Converts tasks, Candidates, workstreams, artifacts and open loops to recommendation subjects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import accumulate

from afterword.api.tasks.v1 import evidence_pb2, snapshot_pb2, workstream_pb2
from afterword.api.tasks.v1 import recommendation_pb2 as pb
from afterword.api.tasks.v1.action_item_pb2 import TASK_OWNER_USER, ActionItem
from afterword.api.tasks.v1.candidate_pb2 import Candidate
from afterword.api.tasks.v1.evidence_pb2 import EvidenceRef
from afterword.api.tasks.v1.goal_pb2 import GOAL_STATUS_FOCUSED, Goal
from afterword.api.tasks.v1.snapshot_pb2 import ContextSnapshot, OpenLoop, OpenLoopSnapshot
from afterword.api.tasks.v1.workstream_pb2 import Artifact, Workstream, WorkstreamEvent
from afterword.common.clock import to_datetime
from afterword.common.hashing import compute_hashed_id
from afterword.tasks.domain.candidate import CANDIDATE_TTL, get_task_fields, is_pending
from afterword.tasks.domain.evidence import merge_evidence
from afterword.tasks.domain.messages import replace_fields
from afterword.tasks.domain.planning.subjects import (
    ARTIFACT,
    CANDIDATE,
    DECISION,
    DUE_WINDOW_DAYS,
    OPEN_LOOP,
    TASK,
    WORKSTREAM,
    FeedbackSubject,
    Subject,
    SubjectKind,
    build_candidate_dedupe_key,
)
from afterword.tasks.domain.planning.workstreams import MAX_EVIDENCE_REFS
from afterword.tasks.domain.task import is_open

MAX_SIGNALS = 4
MAX_SEGMENTS_PER_REF = 50
MAX_EVIDENCE_BYTES = 10_000
"""The limit for one subject, so that an evaluation with 20 decision records fits in one document."""
_FEEDBACK_KINDS_BY_LOOP_KIND = {
    snapshot_pb2.OPEN_LOOP_KIND_TASK: pb.FEEDBACK_SUBJECT_KIND_TASK,
    snapshot_pb2.OPEN_LOOP_KIND_ARTIFACT: pb.FEEDBACK_SUBJECT_KIND_ARTIFACT,
    snapshot_pb2.OPEN_LOOP_KIND_APPROVAL: pb.FEEDBACK_SUBJECT_KIND_ARTIFACT,
    snapshot_pb2.OPEN_LOOP_KIND_DECISION: pb.FEEDBACK_SUBJECT_KIND_DECISION,
}
_BLOCKED_LOOP_STATUSES = (snapshot_pb2.OPEN_LOOP_STATUS_BLOCKED, snapshot_pb2.OPEN_LOOP_STATUS_AWAITING_USER)


@dataclass(frozen=True)
class SubjectBuilder:
    """Builds subjects as of `now`, for the device that reported `context`. The mappings are keyed by id."""

    now: datetime
    goals: Mapping[str, Goal] = field(default_factory=dict)
    workstreams: Mapping[str, Workstream] = field(default_factory=dict)
    context: ContextSnapshot | None = None

    @cached_property
    def signals_by_subject(self) -> dict[tuple[SubjectKind, str], list[pb.ContextSignal.ValueType]]:
        """The signals that `context` reports, keyed by subject kind and id."""
        signal_sets: dict[tuple[SubjectKind, str], set[pb.ContextSignal.ValueType]] = {}
        for match in self.context.matches if self.context else ():
            signal_sets.setdefault((match.subject_kind, match.subject_id), set()).update(match.signals)
        return {key: sorted(signals)[:MAX_SIGNALS] for key, signals in signal_sets.items()}

    def build_task_subject(self, task: ActionItem) -> Subject:
        is_manual = task.source == "manual" and task.owner == TASK_OWNER_USER
        # A row written before confidences were stored is a task that the owner has already accepted.
        is_historical = not task.HasField("capture_confidence") and (
            task.source == "legacy" or not task.HasField("account_generation")
        )
        is_confirmed = is_manual or is_historical
        evidence_refs = self._select_evidence(task.provenance)
        if not evidence_refs and is_confirmed:
            evidence_refs = [_build_canonical_ref(evidence_pb2.EVIDENCE_KIND_EXTERNAL, task.id)]
        due_at = to_datetime(task.due_at) if task.HasField("due_at") else None
        return Subject(
            kind=TASK,
            id=task.id,
            headline=task.description,
            feedback_subject=FeedbackSubject(pb.FEEDBACK_SUBJECT_KIND_TASK, task.id),
            dedupe_key=compute_hashed_id("recommendation", "task", task.id, task.description, str(due_at)),
            evidence_refs=evidence_refs,
            now=self.now,
            active_at=to_datetime(task.created_at if is_manual else task.updated_at),
            is_open=is_open(task),
            has_next_action=bool(task.description.strip()),
            confidence=1 if is_confirmed else min(1, max(0, task.capture_confidence)),
            due_at=due_at,
            signals=self._get_signals(TASK, task.id),
            has_focused_goal=self._is_goal_focused(task.goal_id),
            is_manual=is_manual,
            label=self._get_label(task.workstream_id, task.goal_id),
            task_id=task.id,
            workstream_id=task.workstream_id,
            borrowed_from=self._get_title_sources(task.workstream_id),
            conversation_id=task.conversation_id,
        )

    def build_candidate_subject(self, candidate: Candidate) -> Subject:
        created_at = to_datetime(candidate.created_at)
        proposed_task = get_task_fields(candidate)
        return Subject(
            kind=CANDIDATE,
            id=candidate.candidate_id,
            headline=candidate.workstream_proposal.title or proposed_task.description,
            feedback_subject=FeedbackSubject(pb.FEEDBACK_SUBJECT_KIND_CANDIDATE, candidate.candidate_id),
            dedupe_key=build_candidate_dedupe_key(candidate.candidate_id),
            evidence_refs=self._select_evidence(candidate.evidence_refs),
            now=self.now,
            active_at=created_at,
            is_open=is_pending(candidate) and not candidate.held_reason,
            expires_at=created_at + CANDIDATE_TTL,
            confidence=min(candidate.capture_confidence, candidate.ownership_confidence),
            due_at=to_datetime(proposed_task.due_at) if proposed_task.HasField("due_at") else None,
            signals=self._get_signals(CANDIDATE, candidate.candidate_id),
            has_focused_goal=self._is_goal_focused(candidate.goal_id),
            label=self._get_label(candidate.workstream_id, candidate.goal_id),
            workstream_id=candidate.workstream_id,
            borrowed_from=self._get_title_sources(candidate.workstream_id),
        )

    def build_workstream_subject(self, workstream: Workstream, events: Sequence[WorkstreamEvent]) -> Subject:
        """`events` is ordered newest first, so the evidence limits drop the oldest refs."""
        workstream_id = workstream.workstream_id
        review_at = to_datetime(workstream.next_review_at) if workstream.HasField("next_review_at") else None
        is_review_due = review_at is not None and (review_at - self.now).days <= DUE_WINDOW_DAYS
        signals = self._get_signals(WORKSTREAM, workstream_id)
        evidence_refs = []
        for event in events:
            evidence_refs.append(_build_canonical_ref(evidence_pb2.EVIDENCE_KIND_WORKSTREAM_EVENT, event.event_id))
            evidence_refs.extend(event.evidence_refs)
        return Subject(
            kind=WORKSTREAM,
            id=workstream_id,
            headline=workstream.title,
            feedback_subject=FeedbackSubject(pb.FEEDBACK_SUBJECT_KIND_WORKSTREAM, workstream_id),
            dedupe_key=compute_hashed_id(
                "recommendation", "workstream", workstream_id, workstream.title, str(review_at)
            ),
            evidence_refs=self._select_evidence(evidence_refs),
            now=self.now,
            active_at=to_datetime(workstream.updated_at),
            is_open=workstream.status == workstream_pb2.WORKSTREAM_STATUS_OPEN,
            has_next_action=bool(signals) or is_review_due,
            due_at=review_at,
            signals=signals,
            has_focused_goal=self._is_goal_focused(workstream.goal_id),
            label=self._get_goal_title(workstream.goal_id) or workstream.title,
            workstream_id=workstream_id,
            borrowed_from=self._get_title_sources(workstream_id),
        )

    def build_artifact_subject(self, artifact: Artifact) -> Subject:
        is_awaiting_review = artifact.status == workstream_pb2.ARTIFACT_STATUS_AWAITING_REVIEW
        workstream = self._get_workstream(artifact.workstream_id)
        return Subject(
            kind=ARTIFACT,
            id=artifact.artifact_id,
            headline=f"Review {artifact.kind}",
            feedback_subject=FeedbackSubject(pb.FEEDBACK_SUBJECT_KIND_ARTIFACT, artifact.artifact_id),
            dedupe_key=compute_hashed_id("recommendation", "artifact", artifact.artifact_id),
            evidence_refs=self._select_evidence(artifact.evidence_refs),
            now=self.now,
            active_at=to_datetime(artifact.created_at),
            is_open=is_awaiting_review,
            has_next_action=is_awaiting_review,
            signals=self._get_signals(ARTIFACT, artifact.artifact_id),
            has_focused_goal=self._is_goal_focused(workstream.goal_id),
            label=workstream.title,
            workstream_id=artifact.workstream_id,
            borrowed_from=self._get_title_sources(artifact.workstream_id),
        )

    def build_open_loop_subjects(self, snapshot: OpenLoopSnapshot) -> list[Subject]:
        return [self._build_open_loop_subject(snapshot, loop) for loop in snapshot.open_loop_snapshot]

    def _build_open_loop_subject(self, snapshot: OpenLoopSnapshot, loop: OpenLoop) -> Subject:
        workstream = self._get_workstream(snapshot.workstream_id)
        is_decision = loop.kind == snapshot_pb2.OPEN_LOOP_KIND_DECISION
        is_actionable = loop.status != snapshot_pb2.OPEN_LOOP_STATUS_AWAITING_EXTERNAL
        subject_kind = DECISION if is_decision else OPEN_LOOP
        subject_id = loop.subject_id if is_decision else loop.loop_id
        device_ref = EvidenceRef(
            kind=evidence_pb2.EVIDENCE_KIND_EXTERNAL,
            id=loop.loop_id,
            scope=evidence_pb2.EVIDENCE_SCOPE_DEVICE_LOCAL,
            device_id=snapshot.device_id,
        )
        return Subject(
            kind=subject_kind,
            id=subject_id,
            headline=_get_loop_headline(loop),
            feedback_subject=_get_loop_feedback_subject(loop, snapshot.workstream_id),
            dedupe_key=compute_hashed_id("recommendation", "loop", subject_id, str(loop.status), loop.next_action_code),
            evidence_refs=[device_ref],
            now=self.now,
            active_at=to_datetime(loop.updated_at),
            is_open=is_actionable and workstream.status == workstream_pb2.WORKSTREAM_STATUS_OPEN,
            expires_at=to_datetime(snapshot.expires_at),
            has_next_action=is_actionable,
            is_blocked=loop.status in _BLOCKED_LOOP_STATUSES,
            signals=self._get_signals(subject_kind, subject_id),
            has_focused_goal=self._is_goal_focused(workstream.goal_id),
            label=workstream.title,
            task_id=loop.subject_id if loop.kind == snapshot_pb2.OPEN_LOOP_KIND_TASK else "",
            workstream_id=snapshot.workstream_id,
            borrowed_from=self._get_title_sources(snapshot.workstream_id),
        )

    def _get_signals(self, subject_kind: SubjectKind, subject_id: str) -> list[pb.ContextSignal.ValueType]:
        return self.signals_by_subject.get((subject_kind, subject_id), [])

    def _select_evidence(self, refs: Sequence[EvidenceRef]) -> list[EvidenceRef]:
        """Deduplicate `refs` and apply the size limits. A device-local ref needs a `context` from the same device."""
        device_id = self.context.device_id if self.context else ""
        visible_refs = merge_evidence(ref for ref in refs if ref.device_id in ("", device_id))[:MAX_EVIDENCE_REFS]
        truncated_refs = [_truncate_segments(ref) for ref in visible_refs]
        cumulative_sizes = accumulate(ref.ByteSize() for ref in truncated_refs)
        return [ref for ref, size in zip(truncated_refs, cumulative_sizes, strict=True) if size <= MAX_EVIDENCE_BYTES]

    def _get_workstream(self, workstream_id: str) -> Workstream:
        """Returns an empty message for an unknown id."""
        return self.workstreams.get(workstream_id) or Workstream()

    def _get_title_sources(self, workstream_id: str) -> list[EvidenceRef]:
        workstream = self._get_workstream(workstream_id)
        return self._select_evidence(workstream.borrowed_from) if "title" in workstream.borrowed_fields else []

    def _is_goal_focused(self, goal_id: str) -> bool:
        return goal_id in self.goals and self.goals[goal_id].status == GOAL_STATUS_FOCUSED

    def _get_goal_title(self, goal_id: str) -> str:
        return self.goals[goal_id].title if goal_id in self.goals else ""

    def _get_label(self, workstream_id: str, goal_id: str) -> str:
        return self._get_workstream(workstream_id).title or self._get_goal_title(goal_id)


def _get_loop_headline(loop: OpenLoop) -> str:
    if loop.kind == snapshot_pb2.OPEN_LOOP_KIND_DECISION:
        return "Decision needed"
    return "Omi needs your input" if loop.status in _BLOCKED_LOOP_STATUSES else "Continue agent work"


def _get_loop_feedback_subject(loop: OpenLoop, workstream_id: str) -> FeedbackSubject:
    if loop.kind in _FEEDBACK_KINDS_BY_LOOP_KIND:
        return FeedbackSubject(_FEEDBACK_KINDS_BY_LOOP_KIND[loop.kind], loop.subject_id)
    return FeedbackSubject(pb.FEEDBACK_SUBJECT_KIND_WORKSTREAM, workstream_id)


def _truncate_segments(ref: EvidenceRef) -> EvidenceRef:
    if len(ref.transcript_segment_ids) <= MAX_SEGMENTS_PER_REF:
        return ref
    return replace_fields(ref, transcript_segment_ids=ref.transcript_segment_ids[:MAX_SEGMENTS_PER_REF])


def _build_canonical_ref(evidence_kind: evidence_pb2.EvidenceKind.ValueType, evidence_id: str) -> EvidenceRef:
    return EvidenceRef(kind=evidence_kind, id=evidence_id, scope=evidence_pb2.EVIDENCE_SCOPE_CANONICAL)

"""A subject is anything that can be recommended, with the facts that decide its eligibility and rank."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from afterword.api.tasks.v1 import recommendation_pb2 as pb
from afterword.api.tasks.v1.evidence_pb2 import EvidenceRef
from afterword.common.hashing import compute_hashed_id
from afterword.tasks.domain.candidate import CONFIDENCE_FLOOR

DAY = timedelta(days=1)
RECENT_ACTIVITY_WINDOW = 7 * DAY
DUE_WINDOW_DAYS = 7
URGENT_BEFORE_DUE = timedelta(hours=1)
URGENT_AFTER_DUE = DAY

type SubjectKind = pb.RecommendationSubjectKind.ValueType
TASK = pb.RECOMMENDATION_SUBJECT_KIND_TASK
CANDIDATE = pb.RECOMMENDATION_SUBJECT_KIND_CANDIDATE
WORKSTREAM = pb.RECOMMENDATION_SUBJECT_KIND_WORKSTREAM
ARTIFACT = pb.RECOMMENDATION_SUBJECT_KIND_ARTIFACT
DECISION = pb.RECOMMENDATION_SUBJECT_KIND_DECISION
OPEN_LOOP = pb.RECOMMENDATION_SUBJECT_KIND_AGENT_OPEN_LOOP


def build_candidate_dedupe_key(candidate_id: str) -> str:
    """Suggested and What Matters Now share this key, so feedback on either surface hides the Candidate on both."""
    return compute_hashed_id("candidate", candidate_id)


class FeedbackSubject(NamedTuple):
    """The entity that feedback on a card is recorded against. For an open loop, it is not the loop itself."""

    kind: pb.FeedbackSubjectKind.ValueType
    id: str


@dataclass(frozen=True, kw_only=True)
class Subject:
    kind: SubjectKind
    id: str
    headline: str
    feedback_subject: FeedbackSubject
    dedupe_key: str
    evidence_refs: Sequence[EvidenceRef]
    now: datetime
    active_at: datetime | None
    """The time of the last material activity."""
    is_open: bool = True
    expires_at: datetime | None = None
    has_next_action: bool = True
    confidence: float = 1
    due_at: datetime | None = None
    is_blocked: bool = False
    signals: Sequence[pb.ContextSignal.ValueType] = ()
    has_focused_goal: bool = False
    is_manual: bool = False
    label: str = ""
    task_id: str = ""
    workstream_id: str = ""
    conversation_id: str = ""
    borrowed_from: Sequence[EvidenceRef] = ()
    """The conversations that its workstream's title was copied from."""

    @cached_property
    def days_to_due(self) -> int | None:
        """Whole days until `due_at`. At most -1 as soon as the subject is overdue."""
        if self.due_at is None:
            return None
        days = int((self.due_at - self.now) / DAY)
        return min(days, -1) if self.due_at < self.now else days

    @property
    def is_urgent(self) -> bool:
        """Whether it justifies a nudge: it blocks work, or `now` is close to `due_at`."""
        if self.is_blocked:
            return True
        return self.due_at is not None and -URGENT_AFTER_DUE < self.due_at - self.now <= URGENT_BEFORE_DUE

    @cached_property
    def facts(self) -> pb.SubjectFacts:
        return pb.SubjectFacts(
            days_to_due=self.days_to_due,
            someone_blocked=self.is_blocked,
            has_concrete_next_action=self.has_next_action,
            focused_goal_linked=self.has_focused_goal,
            context_match_signals=self.signals,
            capture_confidence=self.confidence,
        )

    @cached_property
    def eligibility(self) -> pb.Eligibility:
        is_unexpired = self.expires_at is None or self.now < self.expires_at
        is_actionable = self.confidence >= CONFIDENCE_FLOOR and self.has_next_action and bool(self.evidence_refs)
        return pb.Eligibility(
            open=self.is_open,
            unexpired=is_unexpired,
            passes_recommendation_gates=self.is_open and is_unexpired and is_actionable,
            recent_material_activity=self.active_at is not None and self.now - self.active_at < RECENT_ACTIVITY_WINDOW,
            inside_due_window=self.days_to_due is not None and -1 <= self.days_to_due <= DUE_WINDOW_DAYS,
        )

    @property
    def stable_duration(self) -> timedelta:
        """A duration from `now` in which the clock alone cannot change `facts`, `eligibility` or `is_urgent`."""
        durations = [DAY]
        if self.active_at:
            durations.append(self.active_at - self.now + RECENT_ACTIVITY_WINDOW)
        if self.expires_at:
            durations.append(self.expires_at - self.now)
        if self.due_at:
            time_to_due = self.due_at - self.now
            durations += [time_to_due % DAY, time_to_due - URGENT_BEFORE_DUE]
        return min(duration for duration in durations if duration >= timedelta())

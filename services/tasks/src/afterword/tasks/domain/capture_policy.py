"""Decides the outcome of each item extracted from a conversation. No item is dropped: the fallback is to hold it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto

from afterword.api.common.v1.anchor_pb2 import Anchor
from afterword.api.conversations.v1.extraction_pb2 import ExtractedTask
from afterword.api.conversations.v1.source_service_pb2 import Source
from afterword.api.tasks.v1 import action_item_pb2 as items
from afterword.api.tasks.v1 import candidate_pb2 as pb
from afterword.common.hashing import compute_hashed_id
from afterword.tasks.domain import evidence
from afterword.tasks.domain.candidate import CONFIDENCE_FLOOR, MAX_DESCRIPTION_LENGTH, NO_TARGET
from afterword.tasks.domain.ids import normalize_description

SOURCE_SURFACE = "conversation"
DEFAULT_CONFIDENCE = 0.5
_TASK_OWNERS = {"user": items.TASK_OWNER_USER, "other": items.TASK_OWNER_OTHER}


class Outcome(Enum):
    PROPOSE_COMPLETION = auto()
    PROPOSE_UPDATE = auto()
    ACCEPT = auto()
    SUGGEST = auto()
    HOLD = auto()
    """Pending, but never suggested."""


_ACTION_BY_OUTCOME = {
    Outcome.PROPOSE_COMPLETION: pb.CANDIDATE_ACTION_COMPLETE,
    Outcome.PROPOSE_UPDATE: pb.CANDIDATE_ACTION_UPDATE,
}


@dataclass(frozen=True)
class Signals:
    """The inputs of the policy."""

    item: ExtractedTask
    target_id: str = ""
    """The id of the open task that `item` updates or restates."""
    is_corrected: bool = False
    """Whether the owner has corrected one of the segments of `item`."""

    @property
    def capture_kind(self) -> str:
        return self.item.capture_kind or "direct_request"

    @property
    def has_target(self) -> bool:
        return bool(self.target_id)

    @property
    def is_target_completed(self) -> bool:
        return self.has_target and self.item.candidate_action == "complete"

    @property
    def is_unaddressed_broadcast(self) -> bool:
        return self.item.public_broadcast and not self.item.direct_mention

    @property
    def is_own_commitment(self) -> bool:
        return self.capture_kind == "clear_commitment" and self.item.capture_owner == "user"

    @property
    def is_vague_commitment(self) -> bool:
        return self.is_own_commitment and not self.item.concrete_deliverable

    @property
    def is_request(self) -> bool:
        return self.capture_kind in ("direct_request", "inferred_next_step")

    @property
    def is_confident_deliverable(self) -> bool:
        is_confident = min(self.item.capture_confidence, self.item.ownership_confidence) >= CONFIDENCE_FLOOR
        return self.item.concrete_deliverable and is_confident

    @property
    def is_above_floor(self) -> bool:
        return self.item.capture_owner == "user" and self.is_confident_deliverable

    @property
    def is_unattributed_step(self) -> bool:
        """Whether it is a promise from a recording that identifies no speaker, and the owner has not disowned it."""
        is_unattributed = self.item.capture_owner == "unknown" and self.capture_kind == "inferred_next_step"
        return is_unattributed and not self.is_corrected and self.is_confident_deliverable


@dataclass(frozen=True)
class Rule:
    name: str
    """Stored as `held_reason` if `outcome` is HOLD."""
    outcome: Outcome
    is_match: Callable[[Signals], bool]


RULES = (
    Rule("other_owner", Outcome.HOLD, lambda signals: is_owed_by_other(signals.item)),
    Rule("already_done", Outcome.PROPOSE_COMPLETION, lambda signals: signals.is_target_completed),
    Rule("known_task", Outcome.PROPOSE_UPDATE, lambda signals: signals.has_target),
    Rule(NO_TARGET, Outcome.HOLD, lambda signals: is_task_update(signals.item)),
    Rule("public_broadcast", Outcome.HOLD, lambda signals: signals.is_unaddressed_broadcast),
    Rule("explicit_command", Outcome.ACCEPT, lambda signals: signals.capture_kind == "explicit_command"),
    Rule("not_concrete", Outcome.HOLD, lambda signals: signals.is_vague_commitment),
    Rule("clear_commitment", Outcome.ACCEPT, lambda signals: signals.is_own_commitment and signals.is_above_floor),
    Rule("low_confidence", Outcome.HOLD, lambda signals: signals.is_own_commitment),
    Rule("request", Outcome.SUGGEST, lambda signals: signals.is_request and signals.is_above_floor),
    Rule("unattributed", Outcome.SUGGEST, lambda signals: signals.is_unattributed_step),
    Rule("below_floor", Outcome.HOLD, lambda signals: True),
)
"""In priority order."""


@dataclass(frozen=True)
class Proposal:
    candidate: pb.Candidate
    is_auto_accepted: bool
    """Whether `candidate` is accepted without the owner's review."""


def is_task_update(item: ExtractedTask) -> bool:
    """Whether `item` reports that an existing task was completed or changed."""
    return item.candidate_action in ("complete", "update")


def is_owed_by_other(item: ExtractedTask) -> bool:
    """Whether `item` is another person's to do. A command is the owner's own request for a task, whoever does it."""
    return item.capture_owner == "other" and item.capture_kind != "explicit_command"


def select_rule(signals: Signals) -> Rule:
    return next(rule for rule in RULES if rule.is_match(signals))


def compute_fingerprint(item: ExtractedTask) -> str:
    """Hash the content of `item`, excluding its id and position."""
    action = item.candidate_action if is_task_update(item) else ""
    description = normalize_description(item.description)
    return compute_hashed_id("said", description, item.capture_owner, action, item.due_at.seconds)


def count_segment_edits(source: Source, segment_ids: Iterable[str]) -> int:
    return sum(source.segment_edit_counts.get(segment_id, 0) for segment_id in segment_ids)


def build_capture(item: ExtractedTask, source: Source, anchor: Anchor | None = None) -> pb.Capture:
    span = (item.start_seconds, item.end_seconds) if item.source_segment_ids else None
    return pb.Capture(
        item_id=item.id,
        fingerprint=compute_fingerprint(item),
        revision=source.revision,
        evidence=evidence.build_conversation_ref(source.conversation_id, item.source_segment_ids, span),
        is_locked=source.is_locked,
        spoken_at=item.spoken_at if item.HasField("spoken_at") else None,
        anchor=anchor,
        segment_edit_count=count_segment_edits(source, item.source_segment_ids),
    )


def build_proposal(item: ExtractedTask, source: Source, target_id: str = "", anchor: Anchor | None = None) -> Proposal:
    """Apply the policy to `item`. `target_id` is the id of the open task that it updates or restates, if any."""
    rule = select_rule(Signals(item, target_id, count_segment_edits(source, item.source_segment_ids) > 0))
    capture = build_capture(item, source, anchor)
    candidate = pb.Candidate(
        subject_kind=pb.CANDIDATE_SUBJECT_KIND_TASK,
        proposed_action=_ACTION_BY_OUTCOME.get(rule.outcome, pb.CANDIDATE_ACTION_CREATE),
        task_id=target_id or None,
        task_change=_build_task_change(item, rule.outcome),
        capture_confidence=_normalize_confidence(item.capture_confidence),
        ownership_confidence=_normalize_confidence(item.ownership_confidence),
        evidence_refs=[capture.evidence],
        source_surface=SOURCE_SURFACE,
        held_reason=rule.name if rule.outcome is Outcome.HOLD else "",
        is_locked=source.is_locked,
        untouched=True,
        captures=[capture],
        sensitivity_labels=item.sensitivity_labels,
        quote="" if rule.outcome is Outcome.ACCEPT else item.quote,
    )
    return Proposal(candidate, is_auto_accepted=rule.outcome is Outcome.ACCEPT)


def _build_task_change(item: ExtractedTask, outcome: Outcome) -> pb.TaskChange:
    if outcome is Outcome.PROPOSE_COMPLETION:
        return pb.TaskChange(status=items.TASK_STATUS_COMPLETED)
    change = pb.TaskChange(description=item.description.strip()[:MAX_DESCRIPTION_LENGTH])
    if item.HasField("due_at"):
        change.MergeFrom(pb.TaskChange(due_at=item.due_at, due_confidence=1))
    if outcome is not Outcome.PROPOSE_UPDATE:
        change.owner = _TASK_OWNERS.get(item.capture_owner, items.TASK_OWNER_UNKNOWN)
    elif is_task_update(item) and item.HasField("due_at"):  # "Move the dentist to Friday" does not rename the task.
        change.ClearField("description")
    return change


def _normalize_confidence(confidence: float) -> float:
    return min(confidence, 1) if confidence > 0 else DEFAULT_CONFIDENCE

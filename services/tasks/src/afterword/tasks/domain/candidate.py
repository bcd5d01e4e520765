"""Validation, identity and state transitions of Candidates."""

from datetime import datetime, timedelta
from typing import Any

from afterword.api.tasks.v1 import action_item_pb2 as items
from afterword.api.tasks.v1 import candidate_pb2 as pb
from afterword.api.tasks.v1.candidate_pb2 import Candidate
from afterword.api.tasks.v1.evidence_pb2 import EvidenceRef
from afterword.common.clock import to_datetime
from afterword.common.codec import get_enum_names, rest_codec
from afterword.common.errors import ConflictError, FieldViolation, InvalidArgumentError, LockedError
from afterword.common.hashing import compute_hashed_id, encode_canonical_json
from afterword.tasks.domain import evidence
from afterword.tasks.domain.disclosure import add_labels, get_candidate_labels
from afterword.tasks.domain.ids import normalize_description
from afterword.tasks.domain.messages import get_present_fields, replace_fields
from afterword.tasks.domain.task import LOCKED_MESSAGE, apply_task_changes, build_task

CONFIDENCE_FLOOR = 0.8
CANDIDATE_TTL = timedelta(days=14)
"""How long a pending Candidate is suggested, and merges duplicate proposals."""
MAX_EVIDENCE_REFS = 20
MAX_DESCRIPTION_LENGTH = 4096
NO_TARGET = "no_target"
"""The `held_reason` of a task update that matches no open task."""
IDENTITY_VERSION = "task-create.v1"
STATUS_NAMES = get_enum_names(pb.CandidateStatus.DESCRIPTOR)
_OWNER_NAMES = get_enum_names(items.TaskOwner.DESCRIPTOR)
_PROPOSAL_FIELDS = (
    "subject_kind",
    "proposed_action",
    "task_id",
    "task_change",
    "workstream_proposal",
    "capture_confidence",
    "ownership_confidence",
    "goal_id",
    "workstream_id",
    "evidence_refs",
    "source_surface",
)
_TASK_STATUS_BY_ACTION = {
    pb.CANDIDATE_ACTION_COMPLETE: items.TASK_STATUS_COMPLETED,
    pb.CANDIDATE_ACTION_CANCEL: items.TASK_STATUS_CANCELLED,
    pb.CANDIDATE_ACTION_SUPERSEDE: items.TASK_STATUS_SUPERSEDED,
}


def is_pending(candidate: Candidate) -> bool:
    return candidate.status == pb.CANDIDATE_STATUS_PENDING


def is_accepted(candidate: Candidate) -> bool:
    return candidate.status == pb.CANDIDATE_STATUS_ACCEPTED


def is_rejected(candidate: Candidate) -> bool:
    return candidate.status == pb.CANDIDATE_STATUS_REJECTED


def is_erased(candidate: Candidate) -> bool:
    """Whether its text was removed because the owner deleted its task."""
    return candidate.HasField("deletion")


def is_creation(candidate: Candidate) -> bool:
    return candidate.proposed_action == pb.CANDIDATE_ACTION_CREATE


def is_workstream_proposal(candidate: Candidate) -> bool:
    return candidate.subject_kind == pb.CANDIDATE_SUBJECT_KIND_WORKSTREAM


def is_task_creation(candidate: Candidate) -> bool:
    return is_creation(candidate) and not is_workstream_proposal(candidate)


def can_claim_identity(candidate: Candidate) -> bool:
    """Whether duplicate proposals merge into it. An update held with `NO_TARGET` does not propose a new task."""
    return is_task_creation(candidate) and candidate.held_reason != NO_TARGET and not is_erased(candidate)


def is_fresh(candidate: Candidate, now: datetime) -> bool:
    return now - to_datetime(candidate.created_at) <= CANDIDATE_TTL


def is_confident(candidate: Candidate) -> bool:
    return min(candidate.capture_confidence, candidate.ownership_confidence) >= CONFIDENCE_FLOOR


def is_suggestible(candidate: Candidate) -> bool:
    """Whether it is eligible for the Suggested list and for recommendations."""
    is_withheld = candidate.held_reason or candidate.is_locked
    return is_pending(candidate) and is_creation(candidate) and is_confident(candidate) and not is_withheld


def require_unlocked_candidate(candidate: Candidate) -> Candidate:
    """Return `candidate`. Raises LockedError if it is locked."""
    if candidate.is_locked:
        raise LockedError(LOCKED_MESSAGE)
    return candidate


def get_task_fields(candidate: Candidate) -> pb.TaskChange:
    """Return the proposed task fields, which for a workstream are those of its anchor task."""
    return candidate.workstream_proposal.anchor_task if is_workstream_proposal(candidate) else candidate.task_change


def get_linked_task_id(candidate: Candidate) -> str:
    """Return the id of the task that it resulted in or targets, or an empty string."""
    return candidate.result_task_id or candidate.task_id


def list_all_evidence(candidate: Candidate) -> list[EvidenceRef]:
    """Include the evidence of each capture, which `evidence_refs` omits beyond `MAX_EVIDENCE_REFS`."""
    return [*candidate.evidence_refs, *(capture.evidence for capture in candidate.captures)]


def find_validation_error(candidate: Candidate) -> str | None:
    """Return why the fields are not a valid proposal, or None if they are."""
    is_workstream = is_workstream_proposal(candidate)
    has_matching_payload = (
        candidate.HasField("workstream_proposal") == is_workstream
        and candidate.HasField("task_change") != is_workstream
    )
    if not has_matching_payload:
        return "a task needs task_change and a workstream needs workstream_proposal, and neither takes the other"
    is_change = not is_creation(candidate)
    if candidate.HasField("task_id") != is_change or (is_workstream and is_change):
        return "only a change to a task takes task_id, and it needs one"
    return _find_change_error(candidate) if is_change else _find_creation_error(get_task_fields(candidate))


def _find_creation_error(fields: pb.TaskChange) -> str | None:
    if not fields.description or fields.status or fields.superseded_by:
        return "a new task needs a description, and takes no status or superseded_by"
    return None


def _find_change_error(candidate: Candidate) -> str | None:
    change = candidate.task_change
    if not change.ListFields():
        return "task_change needs at least one field"
    if change.status != _TASK_STATUS_BY_ACTION.get(candidate.proposed_action, change.status):
        return "task_change.status must match proposed_action"
    if candidate.proposed_action == pb.CANDIDATE_ACTION_SUPERSEDE and not change.superseded_by:
        return "supersede needs task_change.superseded_by"
    return None


def fill_defaults(candidate: Candidate) -> None:
    """Set the default task owner, in place."""
    if is_creation(candidate) and not get_task_fields(candidate).owner:
        get_task_fields(candidate).owner = items.TASK_OWNER_UNKNOWN


def build_proposal(requested: Candidate) -> Candidate:
    """Copy the fields of `requested` that a caller may set, and add defaults. Raises InvalidArgumentError."""
    fields = {name: value for name, value in get_present_fields(requested).items() if name in _PROPOSAL_FIELDS}
    proposal = Candidate(**fields)
    if error_message := find_validation_error(proposal):
        raise InvalidArgumentError.from_violations(FieldViolation(error_message))
    fill_defaults(proposal)
    return proposal


def serialize_proposal(candidate: Candidate) -> str:
    """Return the JSON that Omi hashed: every key of the proposal's variant, with null for an unset value."""
    document = rest_codec.encode(candidate)
    absent_names = {name for name in ("task_id", "task_change", "workstream_proposal") if document[name] is None}
    if not is_creation(candidate):
        document["task_change"] = {"status": None, "superseded_by": None} | document["task_change"]
    return encode_canonical_json({name: document[name] for name in _PROPOSAL_FIELDS if name not in absent_names})


def compute_candidate_id(uid: str, generation: int, idempotency_key: str) -> str:
    return compute_hashed_id("cand", uid, generation, idempotency_key)


def compute_alias_id(uid: str, generation: int, idempotency_key: str) -> str:
    """Return the hash that is stored as a Candidate's `idempotency_key`, and is the id of its alias row."""
    return compute_hashed_id("idem", uid, generation, idempotency_key)


def compute_identity(candidate: Candidate) -> str:
    """Return a hash that is equal for proposals to create the same task or workstream."""
    task_identity = compute_task_identity(get_task_fields(candidate), candidate)
    if not is_workstream_proposal(candidate):
        return task_identity
    title = normalize_description(candidate.workstream_proposal.title)
    objective = normalize_description(candidate.workstream_proposal.objective)
    return compute_hashed_id("workstream", title, objective, task_identity)


def compute_task_identity(task: pb.TaskChange | items.ActionItem, links: Candidate | items.ActionItem) -> str:
    """Hash the identifying fields of `task` with the goal and workstream ids of `links`."""
    fields = {
        "description": normalize_description(task.description),
        "owner": _OWNER_NAMES[task.owner],
        "due_at": to_datetime(task.due_at) if task.HasField("due_at") else "",
        "recurrence_rule": task.recurrence_rule,
        "recurrence_parent_id": task.recurrence_parent_id,
        "goal_id": links.goal_id,
        "workstream_id": links.workstream_id,
    }
    return compute_hashed_id("semantic", IDENTITY_VERSION, encode_canonical_json(fields))


def merge_duplicate(existing: Candidate, proposal: Candidate) -> Candidate:
    """Merge `proposal` into `existing`, which has the same identity. A held proposal raises no confidence."""
    contributors = (existing,) if proposal.held_reason else (existing, proposal)
    return replace_fields(
        existing,
        capture_confidence=max(candidate.capture_confidence for candidate in contributors),
        ownership_confidence=max(candidate.ownership_confidence for candidate in contributors),
        evidence_refs=evidence.merge_evidence(existing.evidence_refs, proposal.evidence_refs)[:MAX_EVIDENCE_REFS],
        captures=[*existing.captures, *proposal.captures],
        held_reason=existing.held_reason if proposal.held_reason else "",
        untouched=existing.untouched and proposal.untouched,
        sensitivity_labels=sorted({*existing.sensitivity_labels, *proposal.sensitivity_labels}),
    )


def require_resolvable_as(candidate: Candidate, status: int) -> None:
    """Raises ConflictError if `candidate` is already resolved with a status other than `status`."""
    if not is_pending(candidate) and candidate.status != status:
        raise ConflictError(f"Candidate already {STATUS_NAMES[candidate.status]}")


def mark_resolved(candidate: Candidate, status: int, now: datetime, reason: str = "", **fields: Any) -> Candidate:
    """Return a copy resolved with `status` and with `fields` replaced. `reason` defaults to the status name."""
    reason = reason or STATUS_NAMES[status]
    return replace_fields(
        candidate, status=status, resolution_reason=reason, resolved_at=now, held_reason="", quote="", **fields
    )


def mark_accepted(candidate: Candidate, task_id: str, workstream_id: str | None, now: datetime) -> Candidate:
    """`workstream_id` is that of the workstream that the acceptance created, if any."""
    return mark_resolved(
        candidate, pb.CANDIDATE_STATUS_ACCEPTED, now, result_task_id=task_id, result_workstream_id=workstream_id
    )


def build_resolution(candidate: Candidate, *, newly_resolved: bool) -> pb.CandidateResolution:
    status_name = STATUS_NAMES[candidate.status]
    return pb.CandidateResolution(
        candidate_id=candidate.candidate_id,
        status=candidate.status,
        receipt_id=compute_hashed_id("receipt", candidate.candidate_id, candidate.account_generation, status_name),
        task_id=candidate.result_task_id or None,
        workstream_id=candidate.result_workstream_id or None,
        newly_resolved=newly_resolved,
        resolved_at=candidate.resolved_at,
    )


def build_action_item(candidate: Candidate, uid: str, now: datetime, workstream_id: str) -> items.ActionItem:
    """Build the task that accepting a creation produces. Its id is derived from the Candidate's."""
    generation = candidate.account_generation
    conversation_ids = filter(None, map(evidence.get_conversation_id, candidate.evidence_refs))
    return build_task(
        compute_hashed_id("task", uid, generation, candidate.candidate_id),
        generation,
        now,
        **get_present_fields(get_task_fields(candidate)),
        goal_id=candidate.goal_id or None,
        workstream_id=workstream_id or None,
        source=candidate.source_surface,
        provenance=candidate.evidence_refs,
        conversation_id=next(conversation_ids, None),
        is_locked=candidate.is_locked,
        capture_confidence=candidate.capture_confidence,
        ownership_confidence=candidate.ownership_confidence,
        candidate_id=candidate.candidate_id,
        idempotency_key=candidate.idempotency_key,
        spoken_at=candidate.captures[0].spoken_at if candidate.captures else None,
        untouched=candidate.untouched,
        description_edited=candidate.description_edited,
        sensitivity_labels=candidate.sensitivity_labels,
    )


def apply_proposed_change(task: items.ActionItem, candidate: Candidate, now: datetime) -> items.ActionItem:
    """Return `task` with the change, links and evidence of `candidate` applied."""
    description = candidate.task_change.description
    if description and normalize_description(description) != normalize_description(task.description):
        task = add_labels(task, get_candidate_labels(candidate))
        task = replace_fields(task, description_edited=not candidate.captures)
    links = {"goal_id": candidate.goal_id, "workstream_id": candidate.workstream_id}
    return apply_task_changes(
        task,
        now,
        **get_present_fields(candidate.task_change),
        **{name: link_id for name, link_id in links.items() if link_id},
        provenance=evidence.merge_evidence(task.provenance, candidate.evidence_refs),
        account_generation=candidate.account_generation,
    )

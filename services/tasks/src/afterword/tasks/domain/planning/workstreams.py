"""Workstream rules: creation, edits, text copied from tasks, the journal, artifact versions and checkpoints."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from google.protobuf.message import Message

from afterword.api.tasks.v1 import workstream_pb2 as pb
from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.evidence_pb2 import EVIDENCE_KIND_ARTIFACT, EVIDENCE_SCOPE_CANONICAL, EvidenceRef
from afterword.api.tasks.v1.workstream_service_pb2 import UpdateWorkstreamRequest
from afterword.common.clock import to_timestamp
from afterword.common.codec import get_enum_names, rest_codec
from afterword.common.errors import ConflictError, FieldViolation, InvalidArgumentError
from afterword.tasks.domain.evidence import get_conversation_id, merge_evidence
from afterword.tasks.domain.messages import get_present_fields, replace_fields
from afterword.tasks.domain.planning.text import truncate_text

MAX_EVIDENCE_REFS = 50
MAX_TITLE_LENGTH = 256
MAX_OBJECTIVE_LENGTH = 2048
CONFLICT_MESSAGE = "Workflow operation conflicts with current state"
NOT_FOUND_MESSAGE = "Workflow resource not found"
LOCKED_TEXT = "Locked task"
_NEXT_ARTIFACT_STATUSES = {
    pb.ARTIFACT_STATUS_DRAFT: pb.ARTIFACT_STATUS_AWAITING_REVIEW,
    pb.ARTIFACT_STATUS_AWAITING_REVIEW: pb.ARTIFACT_STATUS_APPROVED,
    pb.ARTIFACT_STATUS_APPROVED: pb.ARTIFACT_STATUS_DELIVERED,
}
_TEXT_FIELDS = ("title", "objective", "current_state_summary")
_SERVER_SET_FIELDS = ("artifact_id", "checkpoint_id", "workstream_id", "status", "created_at", "updated_at")


def build_workstream(
    workstream_id: str, title: str, objective: str, goal_id: str, generation: int, now: datetime
) -> pb.Workstream:
    return pb.Workstream(
        workstream_id=workstream_id,
        goal_id=goal_id or None,
        title=truncate_text(title, MAX_TITLE_LENGTH) or "Untitled",
        objective=truncate_text(objective, MAX_OBJECTIVE_LENGTH) or "Untitled",
        status=pb.WORKSTREAM_STATUS_OPEN,
        created_at=to_timestamp(now),
        updated_at=to_timestamp(now),
        account_generation=generation,
    )


def validate_edit(request: UpdateWorkstreamRequest) -> None:
    """Raises InvalidArgumentError for an empty mask, an unknown field, or a null other than `next_review_at`."""
    mask_paths = set(request.update_mask.paths)
    if not mask_paths:
        raise InvalidArgumentError.from_violations(FieldViolation("at least one workstream field is required"))
    null_fields = mask_paths - get_present_fields(request.change).keys() - {"next_review_at"}
    unknown_fields = mask_paths - set(request.change.DESCRIPTOR.fields_by_name)
    violations = [FieldViolation(f"{name} cannot be null") for name in sorted(null_fields)]
    violations += [FieldViolation(f"{name} cannot be changed") for name in sorted(unknown_fields)]
    if violations:
        raise InvalidArgumentError.from_violations(*violations)


def apply_edit(workstream: pb.Workstream, request: UpdateWorkstreamRequest, now: datetime) -> pb.Workstream:
    """Return an edited copy. A field whose text changes is removed from `borrowed_fields`."""
    values = get_present_fields(request.change)
    changes = {name: values.get(name) for name in request.update_mask.paths}
    borrowed_fields = [
        name for name in workstream.borrowed_fields if changes.get(name) in (None, getattr(workstream, name, None))
    ]
    return replace_fields(workstream, **changes, borrowed_fields=borrowed_fields, updated_at=now)


def record_borrowed_fields(workstream: pb.Workstream, field_names: Sequence[str], refs: Iterable[EvidenceRef]) -> None:
    """Record that `field_names` hold copied text, which derives from the conversations among `refs`, if any."""
    if field_names:
        workstream.borrowed_fields.extend(field_names)
        workstream.borrowed_from.extend(
            merge_evidence(ref for ref in refs if get_conversation_id(ref))[:MAX_EVIDENCE_REFS]
        )


def mask_locked_text(workstream: pb.Workstream, tasks: Iterable[ActionItem]) -> pb.Workstream:
    """Return the workstream with `LOCKED_TEXT` in each field whose text came from a locked task among `tasks`."""
    return replace_borrowed_text(workstream, (task for task in tasks if task.is_locked), LOCKED_TEXT)


def replace_borrowed_text(workstream: pb.Workstream, tasks: Iterable[ActionItem], replacement: str) -> pb.Workstream:
    """Return the workstream with `replacement` in each field whose text came from one of `tasks`."""
    source_conversation_ids = {ref.id for ref in workstream.borrowed_from}
    field_names: set[str] = set()
    for task in tasks:
        field_names |= find_copied_fields(workstream, task.description)
        if task.conversation_id in source_conversation_ids:
            field_names |= set(_TEXT_FIELDS).intersection(workstream.borrowed_fields)
    return replace_fields(workstream, **dict.fromkeys(field_names, replacement)) if field_names else workstream


def find_copied_fields(workstream: pb.Workstream, description: str) -> set[str]:
    """The text fields that equal `description`, in full or truncated."""
    if not description.strip():
        return set()
    copies = (
        description.strip(),
        truncate_text(description, MAX_TITLE_LENGTH),
        truncate_text(description, MAX_OBJECTIVE_LENGTH),
    )
    return {name for name in _TEXT_FIELDS if getattr(workstream, name).strip() in copies}


def build_system_event(summary: str, refs: Iterable[EvidenceRef] = ()) -> pb.WorkstreamEvent:
    evidence_refs = list(refs)[:MAX_EVIDENCE_REFS]
    return pb.WorkstreamEvent(kind=pb.WORKSTREAM_EVENT_KIND_SYSTEM, summary=summary, evidence_refs=evidence_refs)


def build_artifact_version_event(artifact: pb.Artifact) -> pb.WorkstreamEvent:
    return _build_artifact_event(artifact, pb.WORKSTREAM_EVENT_KIND_ARTIFACT_VERSION, "was added")


def build_artifact_status_event(artifact: pb.Artifact) -> pb.WorkstreamEvent:
    status_name = get_enum_names(pb.ArtifactStatus.DESCRIPTOR)[artifact.status].replace("_", " ")
    return _build_artifact_event(artifact, pb.WORKSTREAM_EVENT_KIND_SYSTEM, f"is {status_name}")


def append_event(
    workstream: pb.Workstream, draft: pb.WorkstreamEvent, event_id: str, now: datetime
) -> pb.WorkstreamEvent:
    """Advance `workstream` in place, and return `draft` as an event with the next sequence number."""
    workstream.latest_event_sequence += 1
    workstream.last_meaningful_progress_at.FromDatetime(now)
    workstream.updated_at.FromDatetime(now)
    return pb.WorkstreamEvent(
        event_id=event_id,
        workstream_id=workstream.workstream_id,
        sequence=workstream.latest_event_sequence,
        kind=draft.kind,
        summary=draft.summary,
        evidence_refs=draft.evidence_refs,
        sensitivity=draft.sensitivity or pb.WORKSTREAM_SENSITIVITY_NORMAL,
        created_at=to_timestamp(now),
    )


def require_same_content(requested: Message, stored: Message) -> None:
    """Raises ConflictError if two artifacts, or two checkpoints, differ in a field that the caller sets."""
    ignored_fields = dict.fromkeys(_SERVER_SET_FIELDS)
    if rest_codec.encode(requested) | ignored_fields != rest_codec.encode(stored) | ignored_fields:
        raise ConflictError(CONFLICT_MESSAGE)


def validate_artifact_version(artifact: pb.Artifact, latest: pb.Artifact | None) -> None:
    """Raises ConflictError unless `artifact` is version 1, or directly supersedes `latest` and cites an event."""
    if latest is None:
        is_valid = artifact.version == 1 and not artifact.supersedes_artifact_id
    else:
        is_valid = (
            artifact.version == latest.version + 1
            and artifact.supersedes_artifact_id == latest.artifact_id
            and bool(artifact.evidence_event_ids)
        )
    if not is_valid:
        raise ConflictError(CONFLICT_MESSAGE)


def advance_artifact(artifact: pb.Artifact, status: pb.ArtifactStatus.ValueType) -> None:
    """Raises ConflictError unless `status` directly follows the artifact's current status."""
    if _NEXT_ARTIFACT_STATUSES.get(artifact.status) != status:
        raise ConflictError(CONFLICT_MESSAGE)
    artifact.status = status


def resolve_checkpoint(
    requested: pb.Checkpoint, stored: pb.Checkpoint | None, workstream: pb.Workstream
) -> pb.Checkpoint:
    """Return `requested` if it advances the checkpoint, or `stored` if `requested` repeats it.

    Raises ConflictError if `requested` is ahead of the journal, or differs from `stored` without advancing it.
    """
    if requested.last_event_sequence > workstream.latest_event_sequence:
        raise ConflictError(CONFLICT_MESSAGE)
    if stored is None or requested.last_event_sequence > stored.last_event_sequence:
        return requested
    require_same_content(requested, stored)
    return stored


def _build_artifact_event(
    artifact: pb.Artifact, event_kind: pb.WorkstreamEventKind.ValueType, change_description: str
) -> pb.WorkstreamEvent:
    ref = EvidenceRef(
        kind=EVIDENCE_KIND_ARTIFACT,
        id=artifact.artifact_id,
        version=str(artifact.version),
        scope=EVIDENCE_SCOPE_CANONICAL,
    )
    summary = f"Version {artifact.version} of {artifact.logical_key} {change_description}"
    return pb.WorkstreamEvent(kind=event_kind, summary=summary, evidence_refs=[ref])

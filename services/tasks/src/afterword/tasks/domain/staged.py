"""Conversions between Candidates and staged tasks, the representation that older desktop builds use."""

import hashlib
from datetime import datetime
from typing import Any

from afterword.api.tasks.v1 import action_item_pb2 as items
from afterword.api.tasks.v1 import candidate_pb2 as pb
from afterword.api.tasks.v1.evidence_pb2 import EVIDENCE_KIND_EXTERNAL, EVIDENCE_SCOPE_CANONICAL, EvidenceRef
from afterword.api.tasks.v1.staged_task_service_pb2 import CreateStagedTaskRequest, StagedTask
from afterword.common.clock import parse_time
from afterword.common.codec import get_enum_names
from afterword.common.errors import InvalidArgumentError
from afterword.common.hashing import encode_canonical_json
from afterword.tasks.domain.candidate import MAX_DESCRIPTION_LENGTH, is_pending, is_task_creation
from afterword.tasks.domain.ids import is_stable_id
from afterword.tasks.domain.messages import get_present_fields, replace_fields

SOURCE_SURFACE = "legacy_staged"
EVIDENCE_PREFIX = "legacy-staged-"
STAGED_CONFIDENCE = 0.5
"""Below `CONFIDENCE_FLOOR`, so a staged task is never suggested."""
_PRIORITY_NAMES = get_enum_names(items.TaskPriority.DESCRIPTOR)
_PRIORITIES_BY_NAME = {name: items.TaskPriority.ValueType(number) for number, name in _PRIORITY_NAMES.items()}
_DETAIL_FIELDS = tuple(pb.StagedDetails.DESCRIPTOR.fields_by_name)


def list_row_ids(candidate: pb.Candidate) -> list[str]:
    """Return the ids of the staged rows that `candidate` represents, and therefore hides from lists."""
    if not is_task_creation(candidate):
        return []
    external_ids = (ref.id for ref in candidate.evidence_refs if ref.kind == EVIDENCE_KIND_EXTERNAL)
    return [ref_id.removeprefix(EVIDENCE_PREFIX) for ref_id in external_ids if ref_id.startswith(EVIDENCE_PREFIX)]


def build_row_id(hex_digest: str) -> str:
    return f"compat-{hex_digest[:24]}"


def build_idempotency_key(row_id: str) -> str:
    return f"legacy-staged:{row_id}"


def is_staged(candidate: pb.Candidate) -> bool:
    return is_task_creation(candidate) and (candidate.source_surface == SOURCE_SURFACE or bool(list_row_ids(candidate)))


def build_staged_task(request: CreateStagedTaskRequest) -> StagedTask:
    """Build the row that Omi would have written. Its id is a hash of the content. Raises InvalidArgumentError."""
    fields = get_present_fields(request)
    try:
        due_at = parse_time(request.due_at) if "due_at" in fields else None
    except ValueError:
        raise InvalidArgumentError("due_at must be an ISO 8601 time") from None
    content = {
        "description": request.description.strip(),
        "due_at": datetime.fromisoformat(request.due_at) if due_at else None,  # Hashed with its original offset.
        "priority": fields.get("priority"),
        "source": fields.get("source"),
    }
    row_id = build_row_id(hashlib.sha256(encode_canonical_json(content).encode()).hexdigest())
    details = {name: fields.get(name) for name in _DETAIL_FIELDS}
    return replace_fields(StagedTask(id=row_id, description=request.description), due_at=due_at, **details)


def build_proposal(row: StagedTask) -> pb.Candidate:
    """Raises InvalidArgumentError if the description or id of `row` is not valid in a Candidate."""
    description = row.description.strip()
    evidence_id = EVIDENCE_PREFIX + row.id
    if not 0 < len(description) <= MAX_DESCRIPTION_LENGTH or not is_stable_id(evidence_id):
        raise InvalidArgumentError("Staged task cannot be represented canonically")
    fields = get_present_fields(row)
    return pb.Candidate(
        subject_kind=pb.CANDIDATE_SUBJECT_KIND_TASK,
        proposed_action=pb.CANDIDATE_ACTION_CREATE,
        task_change=pb.TaskChange(
            description=description,
            owner=items.TASK_OWNER_UNKNOWN,
            due_at=fields.get("due_at"),
            priority=_PRIORITIES_BY_NAME.get(row.priority, items.TASK_PRIORITY_UNSPECIFIED),
        ),
        capture_confidence=STAGED_CONFIDENCE,
        ownership_confidence=STAGED_CONFIDENCE,
        evidence_refs=[EvidenceRef(kind=EVIDENCE_KIND_EXTERNAL, id=evidence_id, scope=EVIDENCE_SCOPE_CANONICAL)],
        source_surface=SOURCE_SURFACE,
        staged=pb.StagedDetails(**{name: fields.get(name) for name in _DETAIL_FIELDS}),
    )


def to_staged_task(candidate: pb.Candidate) -> StagedTask:
    change = candidate.task_change
    defaults: dict[str, Any] = {"source": candidate.source_surface, "priority": _PRIORITY_NAMES.get(change.priority)}
    return StagedTask(
        id=candidate.candidate_id,
        description=change.description,
        completed=not is_pending(candidate),
        created_at=candidate.created_at,
        updated_at=candidate.created_at if is_pending(candidate) else candidate.resolved_at,
        due_at=change.due_at if change.HasField("due_at") else None,
        **defaults | get_present_fields(candidate.staged),
    )


def build_staged_sort_key(task: StagedTask) -> tuple[bool, int, int, str]:
    """Sort by ascending score with unscored tasks last, then newest first."""
    return not task.HasField("relevance_score"), task.relevance_score, -task.created_at.ToMicroseconds(), task.id

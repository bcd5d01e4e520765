"""Creation, modification, locking and sort order of tasks."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from google.protobuf.message import Message

from afterword.api.tasks.v1.action_item_pb2 import (
    TASK_OWNER_USER,
    TASK_STATUS_ACTIVE,
    TASK_STATUS_CANCELLED,
    TASK_STATUS_COMPLETED,
    TASK_STATUS_SUPERSEDED,
    ActionItem,
    ActionItemFields,
)
from afterword.common.clock import to_datetime
from afterword.common.errors import FieldViolation, InvalidArgumentError, LockedError, NotFoundError
from afterword.tasks.domain.ids import normalize_description
from afterword.tasks.domain.messages import get_present_fields, replace_fields

MANUAL_SOURCE = "manual"
LEGACY_SOURCE = "legacy"
LOCKED_MESSAGE = "A paid plan is required to access this action item."
LOCKED_PREVIEW_CHARACTERS = 70
_CREATE_ONLY_FIELDS = {"conversation_id", "is_locked"}
_UPDATE_ONLY_FIELDS = {"superseded_by", "clear_due_at"}
_UPDATABLE_FIELDS = set(ActionItemFields.DESCRIPTOR.fields_by_name) - _CREATE_ONLY_FIELDS
_CLEARABLE_FIELDS = {
    "due_at",
    "due_confidence",
    "priority",
    "goal_id",
    "workstream_id",
    "recurrence_rule",
    "recurrence_parent_id",
    "superseded_by",
    "provenance",
    "export_date",
    "export_platform",
    "apple_reminder_id",
}


class Reminder(NamedTuple):
    description: str
    due_at: datetime


class TaskSortKey(NamedTuple):
    """Sorts incomplete tasks first, then by due time with undated tasks last, then newest first."""

    is_completed: bool
    is_undated: bool
    due_micros: int
    negated_created_micros: int
    task_id: str


def build_task(task_id: str, generation: int, now: datetime, /, **fields: Any) -> ActionItem:
    """Build a task that is active, manual and owned by the user, unless `fields` override that."""
    defaults = ActionItem(
        id=task_id,
        task_id=task_id,
        status=TASK_STATUS_ACTIVE,
        owner=TASK_OWNER_USER,
        source=MANUAL_SOURCE,
        account_generation=generation,
    )
    return apply_task_changes(defaults, now, created_at=now, **fields)


def apply_task_changes(task: ActionItem, now: datetime, /, **fields: Any) -> ActionItem:
    """Return `task` with `fields` replaced, keeping `status`, `completed` and the timestamps consistent.

    A value of None clears the field.
    """
    if "completed" in fields:
        fields.setdefault("status", TASK_STATUS_COMPLETED if fields["completed"] else TASK_STATUS_ACTIVE)
    if "status" in fields:
        fields["completed"] = fields["status"] == TASK_STATUS_COMPLETED
        fields["completed_at"] = now if fields["completed"] else None
    if fields.get("exported"):
        fields["sync_requested"] = False
    return replace_fields(task, **fields, updated_at=now)


def apply_owner_edit(task: ActionItem, now: datetime, /, **fields: Any) -> ActionItem:
    """Like `apply_task_changes`, but also sets `description_edited` if the description changes."""
    description = fields.get("description", task.description)
    is_rewritten = normalize_description(description) != normalize_description(task.description)
    return apply_task_changes(task, now, **fields, description_edited=task.description_edited or is_rewritten)


def get_create_fields(requested: ActionItemFields) -> dict[str, Any]:
    """Return the fields that a create request writes. Raises InvalidArgumentError if it has no description."""
    if not requested.description:
        raise InvalidArgumentError.from_violations(FieldViolation("Field required", ("description",), "missing"))
    return {name: value for name, value in get_present_fields(requested).items() if name not in _UPDATE_ONLY_FIELDS}


def get_update_fields(requested: ActionItemFields, mask_paths: Iterable[str]) -> dict[str, Any]:
    """Return the fields that an update writes. Raises InvalidArgumentError if it names no updatable field.

    A field that is in `mask_paths` but unset in `requested` is cleared if it is optional, and otherwise ignored.
    """
    values = get_present_fields(requested)
    names = {*mask_paths, *values} & _UPDATABLE_FIELDS
    if not names:
        raise InvalidArgumentError("At least one field must be provided")
    fields = {name: values.get(name) for name in names if name in values or name in _CLEARABLE_FIELDS}
    if fields.pop("clear_due_at", False):
        fields["due_at"] = None
    return fields


def get_batch_entry_fields(entry: Message) -> dict[str, Any]:
    """Return the fields that one entry of a batch update writes. An empty description is ignored."""
    fields = get_present_fields(entry)
    fields.pop("id", None)
    if fields.get("description") == "":
        del fields["description"]
    return fields


def is_open(task: ActionItem) -> bool:
    return task.status == TASK_STATUS_ACTIVE and not task.deleted


def is_retired(task: ActionItem) -> bool:
    """Whether Omi's re-extraction, rather than the owner, soft-deleted `task`."""
    return task.deleted and task.status in (TASK_STATUS_CANCELLED, TASK_STATUS_SUPERSEDED)


def is_in_generation(task: ActionItem, generation: int) -> bool:
    """A task with generation 0 predates generations, and belongs to all of them."""
    return task.account_generation in (0, generation)


def is_duplicate_task(new_task: ActionItem, existing: ActionItem) -> bool:
    """Whether `existing`, which has the same description, can be returned instead of creating `new_task`."""
    has_same_due_time = (
        new_task.HasField("due_at") == existing.HasField("due_at") and new_task.due_at == existing.due_at
    )
    is_lock_compatible = new_task.is_locked or not existing.is_locked
    is_same_generation = is_in_generation(existing, new_task.account_generation)
    return has_same_due_time and is_lock_compatible and is_same_generation and is_open(existing)


def get_reminder(task: ActionItem | None) -> Reminder | None:
    """Return the reminder that the owner's devices should have scheduled for `task`, if any."""
    if task is None or not is_open(task) or task.is_locked or not task.HasField("due_at"):
        return None
    return Reminder(task.description, to_datetime(task.due_at))


def require_unlocked_task(task: ActionItem | None) -> ActionItem:
    """Return `task`. Raises NotFoundError if it is None, and LockedError if it is locked."""
    if task is None:
        raise NotFoundError("Action item not found")
    if task.is_locked:
        raise LockedError(LOCKED_MESSAGE)
    return task


def truncate_if_locked(task: ActionItem) -> ActionItem:
    """Return `task` as lists show it: a locked description is truncated to `LOCKED_PREVIEW_CHARACTERS`."""
    if task.is_locked and len(task.description) > LOCKED_PREVIEW_CHARACTERS:
        return replace_fields(task, description=f"{task.description[:LOCKED_PREVIEW_CHARACTERS]}...")
    return task


def build_task_sort_key(task: ActionItem) -> TaskSortKey:
    return TaskSortKey(
        is_completed=task.completed,
        is_undated=not task.HasField("due_at"),
        due_micros=task.due_at.ToMicroseconds(),
        negated_created_micros=-task.created_at.ToMicroseconds(),
        task_id=task.id,
    )

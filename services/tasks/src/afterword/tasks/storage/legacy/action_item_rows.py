"""Reads every shape of `action_items` row that Omi's releases wrote. An invalid value is read as absent."""

from afterword.api.tasks.v1 import action_item_pb2 as pb
from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.common.lenient_decoding import decode_leniently
from afterword.common.store import Document
from afterword.tasks.domain.ids import is_stable_id
from afterword.tasks.domain.task import LEGACY_SOURCE
from afterword.tasks.storage.validation import has_violations

_ID_FIELDS = ("goal_id", "workstream_id", "recurrence_parent_id", "superseded_by")


def decode_document(task_id: str, document: Document) -> ActionItem:
    priority = document.get("priority")
    if isinstance(priority, str):
        document = document | {"priority": priority.strip().lower()}
    task = decode_leniently(ActionItem, document)
    task.id = task_id
    task.task_id = task_id
    task.owner = task.owner or pb.TASK_OWNER_UNKNOWN
    task.source = task.source or LEGACY_SOURCE
    task.is_locked = bool(document.get("is_locked"))
    task.deleted = bool(document.get("deleted"))
    _reconcile_status(task, document)
    _clear_invalid_values(task, document)
    return task


def _reconcile_status(task: ActionItem, document: Document) -> None:
    """Older releases update only `completed`, so it takes precedence over a conflicting `status`."""
    if not isinstance(document.get("completed"), bool):
        task.completed = task.status == pb.TASK_STATUS_COMPLETED
    if task.completed:
        task.status = pb.TASK_STATUS_COMPLETED
    elif task.status in (pb.TASK_STATUS_UNSPECIFIED, pb.TASK_STATUS_COMPLETED):
        task.status = pb.TASK_STATUS_ACTIVE


def _clear_invalid_values(task: ActionItem, document: Document) -> None:
    """Clear the values that released clients cannot decode."""
    for name in _ID_FIELDS:
        if name in document and not is_stable_id(getattr(task, name)):
            task.ClearField(name)  # type: ignore[arg-type]
    if not 0 <= task.due_confidence <= 1:
        task.ClearField("due_confidence")
    for index in reversed(range(len(task.provenance))):
        if has_violations(task.provenance[index]):
            del task.provenance[index]

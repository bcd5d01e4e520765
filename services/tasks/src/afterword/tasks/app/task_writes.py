"""Every write of a task. Its event, its reminder and its planning jobs commit in the same transaction."""

from collections.abc import Sequence

from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.task_events_pb2 import TaskChanged
from afterword.common.accounts.transaction import AccountTransaction
from afterword.tasks.app import erasure, job_kinds, reminders
from afterword.tasks.app.planning import task_erasure, task_links
from afterword.tasks.domain.disclosure import add_labels, get_task_labels
from afterword.tasks.domain.messages import replace_fields
from afterword.tasks.storage import action_items, tombstones
from afterword.tasks.storage.tombstones import DeletionReason


async def save_owner_change(tx: AccountTransaction, before: ActionItem | None, after: ActionItem) -> ActionItem:
    """Create or update a task on behalf of its owner, and return it.

    An update keeps the sensitivity labels and clears `untouched`, so that no extraction replaces the task.
    """
    if before is not None:
        after = replace_fields(add_labels(after, get_task_labels(before)), untouched=False)
    await save_system_change(tx, before, after)
    return after


async def save_system_change(tx: AccountTransaction, before: ActionItem | None, after: ActionItem) -> None:
    """Write `after` as given, for a change that the owner did not request. No effect if it equals `before`."""
    if after != before:
        action_items.save_action_item(tx, before, after)
        await _publish_change(tx, after.id, before, after)


async def delete_tasks(tx: AccountTransaction, tasks: Sequence[ActionItem]) -> None:
    """Delete `tasks` on behalf of their owner. Each one's Candidate, or else its tombstone, prevents its recapture."""
    if not tasks:
        return
    ids_with_candidate = await erasure.erase_task_copies(tx, tasks)
    for task in tasks:
        tombstones.delete_with_tombstone(tx, action_items.build_task_path(tx, task.id))
        if task.id not in ids_with_candidate:
            erasure.record_tombstone_source(tx, task)
        await _publish_change(tx, task.id, task, None)
    _enqueue_vector_deletion(tx, [task.id for task in tasks])


async def retract_task(tx: AccountTransaction, task: ActionItem, reason: DeletionReason) -> None:
    """Delete a task whose source no longer supports it. Candidates from other conversations keep their text."""
    tombstones.delete_with_tombstone(tx, action_items.build_task_path(tx, task.id), reason)
    await task_erasure.erase_cards(tx, [task.id])
    await task_erasure.delete_captured_task_questions(tx, task.id, task.conversation_id)
    if task.workstream_id:
        await task_erasure.erase_workstream_copies(tx, {task.id: [task.description]}, {task.id: task.workstream_id})
    await _publish_change(tx, task.id, task, None)
    _enqueue_vector_deletion(tx, [task.id])


async def _publish_change(
    tx: AccountTransaction, task_id: str, before: ActionItem | None, after: ActionItem | None
) -> None:
    change = _classify_change(before, after)
    if change == "completed" and after and after.shared_from.sender_uid:
        tx.enqueue_job(job_kinds.NOTIFY_SHARER, {"task_id": task_id}, key=task_id)
    tx.publish(TaskChanged(task_id=task_id, change=change))
    reminders.publish_reminder_change(tx, task_id, before, after)
    await task_links.enqueue_task_change_jobs(tx, before, after)


def _classify_change(before: ActionItem | None, after: ActionItem | None) -> str:
    """Return the value of `TaskChanged.change`."""
    if before is None:
        return "created"
    if after is None:
        return "deleted"
    return "completed" if after.completed and not before.completed else "updated"


def _enqueue_vector_deletion(tx: AccountTransaction, task_ids: Sequence[str]) -> None:
    """A job deletes the vectors, so that a Pinecone outage does not delay deleting the tasks."""
    tx.enqueue_job(job_kinds.DELETE_TASK_VECTORS, {"task_ids": list(task_ids)}, key=" ".join(task_ids))

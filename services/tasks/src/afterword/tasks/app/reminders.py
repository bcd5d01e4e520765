"""The silent pushes that synchronize a device's scheduled reminders with the tasks."""

from afterword.api.common.v1.event_pb2 import PushRequested
from afterword.api.common.v1.push_source_service_pb2 import Push
from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.tasks.domain.task import get_reminder
from afterword.tasks.storage import action_items

REMINDER_SET = "action_item_reminder"
REMINDER_CHANGED = "action_item_update"
REMINDER_CANCELLED = "action_item_delete"
PUSH_KINDS = (REMINDER_SET, REMINDER_CHANGED, REMINDER_CANCELLED)
MAX_DESCRIPTION_BYTES = 2000
"""A push is limited to 4 KB in total."""


def publish_reminder_change(
    tx: AccountTransaction, task_id: str, before: ActionItem | None, after: ActionItem | None
) -> None:
    """Request a push if the reminder of `after` differs from that of `before`."""
    reminder = get_reminder(after)
    if reminder == get_reminder(before):
        return
    if reminder is None:
        kind = REMINDER_CANCELLED
    elif before is None:
        kind = REMINDER_SET
    else:
        kind = REMINDER_CHANGED
    tx.publish(PushRequested(publisher="tasks", kind=kind, subject_id=task_id))


async def get_reminder_push(account: Account, kind: str, task_id: str) -> Push:
    """Build the push from the task's current state, whatever `kind` was requested, so a late push is not stale."""
    data = {"type": REMINDER_CANCELLED, "action_item_id": task_id}
    if reminder := get_reminder(await action_items.get_action_item(account, task_id)):
        data |= {
            "type": REMINDER_SET if kind == REMINDER_SET else REMINDER_CHANGED,
            "description": reminder.description.encode()[:MAX_DESCRIPTION_BYTES].decode(errors="ignore"),
            "due_at": reminder.due_at.isoformat(),
        }
    return Push(data=data, collapse_key=f"action_item:{task_id}")

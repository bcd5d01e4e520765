"""Which tasks a device copies to Apple Reminders."""

from datetime import datetime, timedelta

from afterword.api.privacy.v1.preferences_service_pb2 import Preferences
from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.common.clock import to_datetime
from afterword.tasks.domain.task import is_open

APPLE_REMINDERS = "apple_reminders"
UNDATED_CHOICE_LOOKBACK = timedelta(days=7)
"""Omi's backend stores no time with the choice of a task app, so tasks up to this age count as new."""


def find_export_start(preferences: Preferences, now: datetime) -> datetime | None:
    """The creation time from which tasks are exported, or None unless the owner chose Apple Reminders."""
    if preferences.default_task_app != APPLE_REMINDERS:
        return None
    if preferences.HasField("default_task_app_chosen_at"):
        return to_datetime(preferences.default_task_app_chosen_at)
    return now - UNDATED_CHOICE_LOOKBACK


def is_exportable(task: ActionItem, export_start: datetime) -> bool:
    is_new = to_datetime(task.created_at) >= export_start
    return is_new and is_open(task) and not (task.exported or task.apple_reminder_id or task.is_locked)

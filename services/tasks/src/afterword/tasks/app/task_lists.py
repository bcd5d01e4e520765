"""Use cases that list tasks from the cache. Filters apply before pagination, so only the last page is short."""

import heapq
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, SURFACE_DEVELOPER_KEY, Owner
from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.action_item_service_pb2 import ListActionItemsRequest
from afterword.common.errors import FailedPreconditionError
from afterword.tasks.app import visibility
from afterword.tasks.app.dependencies import TaskDependencies
from afterword.tasks.app.pagination import Page, build_page
from afterword.tasks.domain.disclosure import can_read_task, is_restricted_task
from afterword.tasks.domain.reminder_export import find_export_start, is_exportable
from afterword.tasks.domain.task import truncate_if_locked
from afterword.tasks.storage import action_items
from afterword.tasks.storage.collection_cache import CacheEntry, CollectionCache

type _Entries = Iterable[CacheEntry[ActionItem]]
type _TimeField = Literal["start_date", "end_date", "due_start_date", "due_end_date"]

DEFAULT_PAGE_SIZE = 50
MAX_PENDING_EXPORT_ITEMS = 50
MAX_SYNCED_ITEMS = 100
_UNBOUNDED_MICROS = 2**63


@dataclass(frozen=True)
class SyncLists:
    """The tasks that a device synchronizes with Apple Reminders."""

    pending_export: list[ActionItem]
    synced: list[ActionItem]


class _TimeRange(NamedTuple):
    """Both bounds are inclusive."""

    start_micros: int
    end_micros: int


async def list_action_items(
    dependencies: TaskDependencies, owner: Owner, request: ListActionItemsRequest
) -> Page[ActionItem]:
    """Raises FailedPreconditionError if a date range in `request` ends before it starts."""
    cached_tasks = await _get_cached_tasks(dependencies, owner)
    entries = _filter_by_request(cached_tasks.list_entries(_select_group(request)), request)
    if not _includes_locked(owner, request):
        entries = (entry for entry in entries if not entry.record.is_locked)
    entries = visibility.filter_entries(owner, cached_tasks, entries, is_restricted_task)
    page = build_page(entries, request.offset, request.limit or DEFAULT_PAGE_SIZE)
    return Page([truncate_if_locked(entry.record) for entry in page.items], page.has_more)


async def list_action_item_ids(dependencies: TaskDependencies, owner: Owner) -> list[str]:
    """Includes the ids of malformed and soft-deleted rows."""
    cached_tasks = await _get_cached_tasks(dependencies, owner)

    def is_visible(task_id: str) -> bool:
        task = cached_tasks.get_record(task_id)
        return task is None or can_read_task(owner, task)

    return list(filter(is_visible, cached_tasks.ids))


async def list_pending_sync(dependencies: TaskDependencies, owner: Owner) -> SyncLists:
    """Pending are the tasks that Omi marked `sync_requested`, and the new ones of an owner who chose Apple Reminders.

    The latter are selected on read, so that creating a task does not depend on the privacy service.
    """
    export_start = find_export_start(await dependencies.preferences.get_preferences(owner), dependencies.clock())
    cached_tasks = await _get_cached_tasks(dependencies, owner)
    pending_export = cached_tasks.list_records(action_items.PENDING_EXPORT)
    if export_start:
        incomplete = cached_tasks.list_records(action_items.INCOMPLETE)
        pending_export += [task for task in incomplete if not task.sync_requested and is_exportable(task, export_start)]
    pending_export = visibility.filter_tasks(owner, pending_export)
    synced = visibility.filter_tasks(owner, cached_tasks.list_records(action_items.SYNCED))
    return SyncLists(
        pending_export=pending_export[:MAX_PENDING_EXPORT_ITEMS],
        synced=heapq.nlargest(MAX_SYNCED_ITEMS, synced, key=lambda task: task.updated_at.ToMicroseconds()),
    )


async def _get_cached_tasks(dependencies: TaskDependencies, owner: Owner) -> CollectionCache[ActionItem]:
    return await dependencies.task_cache.get(await dependencies.accounts.open_account(owner))


def _includes_locked(owner: Owner, request: ListActionItemsRequest) -> bool:
    if request.HasField("include_locked"):
        return request.include_locked and owner.surface != SURFACE_DEVELOPER_KEY
    return owner.surface == SURFACE_APP


def _select_group(request: ListActionItemsRequest) -> Hashable:
    """Return the most selective cache group for `request`."""
    if request.conversation_id:
        return action_items.build_conversation_group(request.conversation_id)
    if request.HasField("completed"):
        return action_items.COMPLETED if request.completed else action_items.INCOMPLETE
    return action_items.ALL


def _filter_by_request(entries: _Entries, request: ListActionItemsRequest) -> _Entries:
    """Apply the filters that `_select_group` does not. A due range overrides a creation range.

    The filters read each entry's `TaskSortKey`, which is much faster than reading its message.
    """
    created_range = _parse_range(request, "start_date", "end_date")
    due_range = _parse_range(request, "due_start_date", "due_end_date")
    if request.conversation_id and request.HasField("completed"):
        entries = (entry for entry in entries if entry.sort_key.is_completed == request.completed)
    if due_range:
        return _filter_by_due_time(entries, *due_range)
    if created_range:
        return _filter_by_creation_time(entries, *created_range)
    return entries


def _filter_by_due_time(entries: _Entries, start_micros: int, end_micros: int) -> _Entries:
    return (
        entry
        for entry in entries
        if not entry.sort_key.is_undated and start_micros <= entry.sort_key.due_micros <= end_micros
    )


def _filter_by_creation_time(entries: _Entries, start_micros: int, end_micros: int) -> _Entries:
    return (entry for entry in entries if start_micros <= -entry.sort_key.negated_created_micros <= end_micros)


def _parse_range(request: ListActionItemsRequest, start_field: _TimeField, end_field: _TimeField) -> _TimeRange | None:
    """Return None if neither field is set."""
    has_start = request.HasField(start_field)
    has_end = request.HasField(end_field)
    if not has_start and not has_end:
        return None
    start_micros = getattr(request, start_field).ToMicroseconds() if has_start else -_UNBOUNDED_MICROS
    end_micros = getattr(request, end_field).ToMicroseconds() if has_end else _UNBOUNDED_MICROS
    if start_micros > end_micros:
        raise FailedPreconditionError(f"{start_field} must be earlier than or equal to {end_field}")
    return _TimeRange(start_micros, end_micros)

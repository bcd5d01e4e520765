"""Lists memories, and reads one memory, its history or its recurrence signal."""

from collections import Counter
from dataclasses import dataclass
from itertools import islice

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.memory.v1.item_pb2 import ORIGIN_HISTORICAL, Citation, Item
from afterword.api.memory.v1.memory_pb2 import Memory
from afterword.api.memory.v1.memory_service_pb2 import GetMemoryHistoryResponse, ListMemoriesRequest
from afterword.api.memory.v1.recurrence_service_pb2 import RecurrenceSignal
from afterword.common.accounts.transaction import Account
from afterword.common.errors import FailedPreconditionError, MalformedValueError, NotFoundError, TooLargeError
from afterword.common.rpc.withheld import record_withheld
from afterword.memory.app.cached_views import read_list_cache
from afterword.memory.app.dependencies import MemoryDependencies
from afterword.memory.domain import lineage, policy, recurrence
from afterword.memory.domain.cursors import Cursor, decode_cursor, encode_cursor
from afterword.memory.domain.list_entries import ListEntry, ListPosition, parse_sort
from afterword.memory.domain.list_filters import RestrictedFilter, build_list_filter
from afterword.memory.storage import counters, memories
from afterword.memory.storage.list_cache import MemoryListCache

MAX_PAGE_SIZE = 5000


@dataclass(frozen=True)
class MemoryPage:
    memories: list[Memory]
    next_cursor: str
    """Empty unless the page is full and in the default order."""


async def list_memories(dependencies: MemoryDependencies, owner: Owner, request: ListMemoriesRequest) -> MemoryPage:
    """Raises FailedPreconditionError for an invalid sort, filter or cursor, and TooLargeError beyond the window."""
    limit = min(max(request.limit, 1), MAX_PAGE_SIZE)
    offset = max(request.offset, 0)
    sort_key = parse_sort(request.sort)
    request_filter = build_list_filter(request)
    if request.cursor and (offset or sort_key):
        raise FailedPreconditionError("cursor cannot be combined with offset or sort")
    if request.window and offset + limit > request.window:
        raise TooLargeError("Memory pagination window exceeded")
    account = await dependencies.accounts.open_account(owner)
    after = _parse_cursor(account, request.cursor) if request.cursor else None

    async def read_page(cache: MemoryListCache, account: Account) -> tuple[list[ListEntry], int]:
        entry_filter = RestrictedFilter(owner, request_filter, offset)
        if sort_key:
            sorted_entries = await cache.list_sorted_entries(account, sort_key)
            entries = list(islice(filter(entry_filter, sorted_entries), offset + limit))
        else:
            entries = await cache.list_entries(account, entry_filter, offset + limit, after)
        return entries[offset:], entry_filter.withheld_count

    entries, withheld_count = await read_list_cache(dependencies, account, read_page)
    record_withheld(withheld_count)
    items = [entry.to_item() for entry in entries]
    _record_served(items)
    next_cursor = ""
    if len(entries) == limit and not sort_key:
        next_cursor = encode_cursor(account.cipher, _build_cursor_scope(account), Cursor(entries[-1].position))
    return MemoryPage(list(map(policy.to_client_memory, items)), next_cursor)


async def get_memory(dependencies: MemoryDependencies, owner: Owner, memory_id: str) -> Memory:
    """A locked memory is returned as a preview. Raises NotFoundError if it is not visible to `owner`."""
    account = await dependencies.accounts.open_account(owner)
    item = policy.require_visible(owner, await memories.get_item(account, memory_id))
    return policy.to_client_memory(item)


async def get_history(dependencies: MemoryDependencies, owner: Owner, memory_id: str) -> GetMemoryHistoryResponse:
    """Raises NotFoundError if `owner` may not read the history, and LockedError if the memory is locked."""
    account = await dependencies.accounts.open_account(owner)
    item = await memories.get_item(account, memory_id)
    if item is None or not policy.can_read_history(owner, item):
        raise NotFoundError(policy.MEMORY_NOT_FOUND)
    policy.require_unlocked(item)
    related = await memories.get_related_items(account, [item])
    predecessors = [
        descendant
        for descendant in lineage.list_descendants(item.memory.id, related)
        if descendant.memory.superseded_by and policy.can_read_history(owner, descendant)
    ]
    predecessors.sort(key=lambda predecessor: -predecessor.asserted_at.ToMicroseconds())
    successor = related.get(item.parent_id) if item.memory.superseded_by else None
    if successor and not policy.can_read_history(owner, successor):
        successor = None
    return GetMemoryHistoryResponse(
        memory=item.memory,
        status=item.status,
        evidence=[
            _redact_citation(citation)
            for citation in item.citations
            if citation.evidence_id or citation.conversation_id
        ],
        entries=item.ledger,
        admission=item.admission if item.admission.basis else None,
        replaced=map(policy.to_client_memory, predecessors),
        replaced_by=policy.to_client_memory(successor) if successor else None,
    )


async def get_recurrence_signal(
    dependencies: MemoryDependencies, owner: Owner, signal_id: str
) -> RecurrenceSignal | None:
    """`signal_id` is the id of the memory from which the signal is derived on each read."""
    account = await dependencies.accounts.open_account(owner)
    item = await memories.get_item(account, signal_id)
    return recurrence.build_signal(item) if item and policy.can_access(owner, item) else None


def _record_served(items: list[Item]) -> None:
    origin_counts = Counter("historical" if item.origin == ORIGIN_HISTORICAL else "canonical" for item in items)
    for origin, count in origin_counts.items():
        counters.served.add(count, {"origin": origin})


def _redact_citation(citation: Citation) -> Citation:
    """Return a copy without the marks, and without the quote if its conversation is locked."""
    redacted = Citation()
    redacted.CopyFrom(citation)
    redacted.ClearField("marks")
    if redacted.is_locked:
        redacted.quote = ""
    return redacted


def _parse_cursor(account: Account, token: str) -> ListPosition:
    try:
        return decode_cursor(account.cipher, _build_cursor_scope(account), token).position
    except MalformedValueError:
        counters.cursor_failures.add(1, {"view": "list"})
        raise FailedPreconditionError("Invalid memory cursor") from None


def _build_cursor_scope(account: Account) -> str:
    return f"list {account.generation}"

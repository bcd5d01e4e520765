"""An account's current memories in list order, merged from the historical and canonical rows and loaded on demand."""

import asyncio
import math
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any

from afterword.api.memory.v1.item_pb2 import ORIGIN_OMI_CANONICAL, Item
from afterword.common.accounts.cache import Changes
from afterword.common.accounts.transaction import Account
from afterword.common.clock import EPOCH
from afterword.common.store import Index, Row
from afterword.memory.domain import lifecycle, lineage, policy
from afterword.memory.domain.list_entries import ListEntry, ListPosition, SortKey
from afterword.memory.domain.list_filters import EntryFilter
from afterword.memory.storage import item_rows, layout, memories, scans, suppression
from afterword.memory.storage.errors import CANONICAL_UNAVAILABLE, HISTORICAL_UNAVAILABLE, translate_unavailable
from afterword.memory.storage.suppression import ALL_SUPPRESSORS, CANONICAL_SUPPRESSOR, Suppressor

MAX_FETCH_SIZE = 1000
_MIN_POSITION = ListPosition(-(2**63), "")
_MAX_POSITION = ListPosition(2**63, "")
_BASE_BYTES = 2000


@dataclass
class _RowStream:
    """The progress of one query in list order."""

    index: Index
    unavailable_message: str
    cursor: tuple[Any, ...] | None = None
    loaded_until: ListPosition = _MIN_POSITION
    """Every row up to and including this position has been loaded."""

    @property
    def is_historical(self) -> bool:
        return self.index.collection == layout.HISTORICAL

    @property
    def is_exhausted(self) -> bool:
        return self.loaded_until == _MAX_POSITION

    async def fetch_rows(self, account: Account, limit: int) -> list[Row]:
        with translate_unavailable(self.unavailable_message):
            return await account.query(self.index.build_query(account.root, after=self.cursor, limit=limit))

    def advance_cursor(self, rows: list[Row], limit: int) -> None:
        if len(rows) < limit:
            self.loaded_until = _MAX_POSITION
            return
        last_row = rows[-1]
        self.cursor = self.index.build_cursor(last_row)
        updated_at = last_row.data.get("updated_at")
        # Timestamps stored as strings precede native ones, and not in time order, so they give no bound.
        if isinstance(updated_at, datetime):
            self.loaded_until = ListPosition(-((updated_at - EPOCH) // lifecycle.TIMESTAMP_RESOLUTION), last_row.id)


class MemoryListCache:
    """Invariant: the entries are complete up to the smallest `loaded_until` of the streams.

    Entries after that position may be present too, but are not listed until every stream has passed them.
    """

    def __init__(self, suppressors: Sequence[Suppressor]) -> None:
        # Held while rows are loaded, so that a row read before a delete is not inserted after the delete is applied.
        self._lock = asyncio.Lock()
        self.fetch_count = 0
        """Increases whenever a stream is read, which tells a caller that a result was not served from the cache."""
        self._reset_state(suppressors)

    @classmethod
    async def load(cls, account: Account) -> MemoryListCache:
        return cls(await suppression.list_nonempty_suppressors(account))

    async def apply_changes(self, account: Account, changes: Changes) -> None:
        changed_ids = memories.get_changed_ids(changes)
        if not changed_ids:
            return
        async with self._lock:
            if len(changed_ids) > MAX_FETCH_SIZE:  # Reloading a page is cheaper than reading every changed row.
                self._reset_state(ALL_SUPPRESSORS)
                return
            self._suppressors = ALL_SUPPRESSORS
            items = await memories.get_items(account, changed_ids)
            linked_items = [item for item in items.values() if item.parent_id or item.origin == ORIGIN_OMI_CANONICAL]
            await self._upsert_items(account, items.values(), linked_items)
            for memory_id in changed_ids - items.keys():
                self._remove_entry(memory_id)

    def estimate_size(self) -> int:
        return self._size_bytes

    async def list_entries(
        self,
        account: Account,
        entry_filter: EntryFilter,
        limit: int | None = None,
        after: ListPosition | None = None,
        *,
        canonical_only: bool = False,
    ) -> list[ListEntry]:
        """Return the first `limit` entries after `after` that pass `entry_filter`, or fewer if there are no more.

        With `canonical_only`, no historical row is read, so `entry_filter` must reject those already cached.
        """
        async with self._lock:
            streams = [stream for stream in self._streams if not (canonical_only and stream.is_historical)]
            results: list[ListEntry] = []
            scanned_until = after or _MIN_POSITION
            fetched_row_count = 0
            while True:
                complete_until = min((stream.loaded_until for stream in streams), default=_MAX_POSITION)
                matches = filter(entry_filter, self._iterate_entries(scanned_until, complete_until))
                results += islice(matches, None if limit is None else limit - len(results))
                if len(results) == limit or complete_until == _MAX_POSITION:
                    return results
                scanned_until = max(scanned_until, complete_until)
                fetch_size = _compute_fetch_size(streams, limit, len(results), fetched_row_count)
                lagging_stream = min(streams, key=lambda stream: stream.loaded_until)
                fetched_row_count += await self._load_rows(account, lagging_stream, fetch_size)

    async def list_sorted_entries(self, account: Account, sort_key: SortKey) -> list[ListEntry]:
        """Return every entry, ordered by `sort_key`. The first call reads the whole account."""
        if sort_key not in self._entries_by_sort_key:
            entries = await self.list_entries(account, lambda _: True)
            self._entries_by_sort_key[sort_key] = sorted(entries, key=sort_key)
        return self._entries_by_sort_key[sort_key]

    def _reset_state(self, suppressors: Sequence[Suppressor]) -> None:
        self._suppressors = suppressors
        # Of two streams at the same position, the first is read first.
        self._streams: list[_RowStream] = []
        if CANONICAL_SUPPRESSOR in suppressors:  # Otherwise every canonical row arrives through `apply_changes`.
            self._streams.append(_RowStream(layout.ITEMS_IN_LIST_ORDER, CANONICAL_UNAVAILABLE))
        self._streams.append(_RowStream(layout.HISTORICAL_IN_LIST_ORDER, HISTORICAL_UNAVAILABLE))
        self._entries: dict[str, ListEntry] = {}
        self._positions: list[ListPosition] = []
        self._entries_by_sort_key: dict[SortKey, list[ListEntry]] = {}
        self._size_bytes = _BASE_BYTES

    def _iterate_entries(self, after: ListPosition, until: ListPosition) -> Iterator[ListEntry]:
        start_index = bisect_right(self._positions, after)
        stop_index = bisect_right(self._positions, until)
        return (self._entries[position.memory_id] for position in islice(self._positions, start_index, stop_index))

    async def _load_rows(self, account: Account, stream: _RowStream, limit: int) -> int:
        """Cache the next `limit` rows of `stream`. Return the number of rows that were read."""
        rows = await stream.fetch_rows(account, limit)
        if stream.is_historical:
            page = await scans.build_historical_page(account, rows, self._suppressors)
            await self._upsert_items(account, page.items, linked_items=[])
        else:
            items = list(filter(policy.is_current, await item_rows.decode_rows(account, rows)))
            await self._upsert_items(account, items, linked_items=list(filter(lineage.can_be_shadowed, items)))
        stream.advance_cursor(rows, limit)
        self.fetch_count += 1
        return len(rows)

    async def _upsert_items(self, account: Account, items: Iterable[Item], linked_items: list[Item]) -> None:
        """Replace the entries of `items`, and of the lineages of `linked_items`, of which one member each is listed."""
        related = await memories.get_lineages(account, linked_items)
        shadowed_ids = lineage.find_shadowed_ids(related)
        for item in [*items, *related.values()]:
            memory_id = item.memory.id
            self._remove_entry(memory_id)
            if policy.is_current(item) and memory_id not in shadowed_ids:
                self._insert_entry(ListEntry.from_item(item))

    def _insert_entry(self, entry: ListEntry) -> None:
        self._entries[entry.position.memory_id] = entry
        insort(self._positions, entry.position)
        for sort_key, entries in self._entries_by_sort_key.items():
            insort(entries, entry, key=sort_key)
        self._size_bytes += entry.estimate_size()

    def _remove_entry(self, memory_id: str) -> None:
        entry = self._entries.pop(memory_id, None)
        if entry is None:
            return
        del self._positions[bisect_left(self._positions, entry.position)]
        for sort_key, entries in self._entries_by_sort_key.items():
            del entries[bisect_left(entries, sort_key(entry), key=sort_key)]
        self._size_bytes -= entry.estimate_size()


def _compute_fetch_size(
    streams: Sequence[_RowStream], limit: int | None, result_count: int, fetched_row_count: int
) -> int:
    if limit is None:
        return MAX_FETCH_SIZE
    fetch_size = limit - result_count
    if sum(not stream.is_exhausted for stream in streams) > 1:
        # Either stream may hold all the remaining results, so this wastes at most a third of a page.
        fetch_size = min(fetch_size, math.ceil(limit / 3))
    # When most rows are hidden or filtered out, the size grows geometrically.
    excess_row_count = fetched_row_count - limit
    return min(MAX_FETCH_SIZE, max(fetch_size, excess_row_count))

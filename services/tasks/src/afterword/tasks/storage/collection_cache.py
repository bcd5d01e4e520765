"""One collection of an account, cached in memory as sorted groups.

Omi's rows lack the fields that an index would need to sort them, so the first load scans the collection. After that
only changed rows are read.
"""

from bisect import bisect_left, insort
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from google.protobuf.message import Message

from afterword.common.accounts.cache import Changes
from afterword.common.accounts.transaction import Account
from afterword.common.background.scheduling import iterate_cooperatively
from afterword.common.store import Row, build_collection_query

type SortKey = Any
"""The tuple that a layout's `build_sort_key` returns. It ends with the record's id, and so is unique."""

SCAN_PAGE_SIZE = 2000
BYTES_PER_RECORD = 1200
"""The memory overhead of one cached record, in addition to its serialized size."""


class CacheEntry[M](NamedTuple):
    sort_key: SortKey
    record: M

    @property
    def record_id(self) -> str:
        return str(self.sort_key[-1])


@dataclass(frozen=True)
class CollectionLayout[M: Message]:
    """How the rows of `collection` are decoded, sorted and grouped."""

    collection: str
    decode_row: Callable[[Row], M | None]
    """Returns None for a malformed row."""
    build_sort_key: Callable[[M], SortKey]
    list_groups: Callable[[M], Iterable[Hashable]]
    """Returns the keys of the groups that contain a record."""


class CollectionCache[M: Message]:
    """A `CachedView` of one collection. Any request may update it, so copy its entries before the next await."""

    def __init__(self, layout: CollectionLayout[M]) -> None:
        self._layout = layout
        self._entries: dict[str, CacheEntry[M] | None] = {}
        self._groups: dict[Hashable, list[CacheEntry[M]]] = {}
        self._predicate_results: dict[Callable[[M], bool], dict[str, bool]] = {}
        self._size_bytes = BYTES_PER_RECORD

    @classmethod
    async def load(cls, layout: CollectionLayout[M], account: Account) -> CollectionCache[M]:
        cache = cls(layout)
        query = build_collection_query(account.root, layout.collection)
        async for page in account.iterate_pages(query, SCAN_PAGE_SIZE):
            async for row in iterate_cooperatively(page):
                cache._add_row(row)
        return cache

    async def apply_changes(self, account: Account, changes: Changes) -> None:
        changed_ids = list(changes.get(self._layout.collection, ()))
        if not changed_ids:
            return
        collection_path = account.build_path(self._layout.collection)
        rows = await account.get_many([f"{collection_path}/{row_id}" for row_id in changed_ids])
        for row_id, row in zip(changed_ids, rows, strict=True):
            self._remove_row(row_id)
            if row:
                self._add_row(row)

    def estimate_size(self) -> int:
        return self._size_bytes

    @property
    def ids(self) -> Iterable[str]:
        """The id of every row, including malformed rows."""
        return self._entries.keys()

    def get_record(self, record_id: str) -> M | None:
        entry = self._entries.get(record_id)
        return entry.record if entry else None

    def list_all_records(self) -> list[M]:
        """Return every decodable record, including those that are in no group, in no particular order."""
        return [entry.record for entry in self._entries.values() if entry]

    def list_entries(self, group: Hashable) -> list[CacheEntry[M]]:
        """Return the cache's own sorted list for `group`, which the caller must not modify."""
        return self._groups.get(group, [])

    def list_records(self, group: Hashable, start: int = 0, stop: int | None = None) -> list[M]:
        return [entry.record for entry in self.list_entries(group)[start:stop]]

    def evaluate_predicate(self, entry: CacheEntry[M], predicate: Callable[[M], bool]) -> bool:
        """Evaluate an expensive module-level `predicate`, memoized for each version of a record."""
        results = self._predicate_results.setdefault(predicate, {})
        record_id = entry.record_id
        if record_id not in results:
            results[record_id] = predicate(entry.record)
        return results[record_id]

    def _add_row(self, row: Row) -> None:
        record = self._layout.decode_row(row)
        if record is None:
            self._entries[row.id] = None
            return
        entry = CacheEntry(self._layout.build_sort_key(record), record)
        self._entries[row.id] = entry
        for group in set(self._layout.list_groups(record)):
            insort(self._groups.setdefault(group, []), entry)
        self._size_bytes += BYTES_PER_RECORD + record.ByteSize()

    def _remove_row(self, row_id: str) -> None:
        entry = self._entries.pop(row_id, None)
        if entry is None:
            return
        for results in self._predicate_results.values():
            results.pop(row_id, None)
        for group in set(self._layout.list_groups(entry.record)):
            members = self._groups[group]
            del members[bisect_left(members, (entry.sort_key,))]
            if not members:
                del self._groups[group]
        self._size_bytes -= BYTES_PER_RECORD + entry.record.ByteSize()

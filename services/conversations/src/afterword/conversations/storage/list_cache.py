"""A replica's cached list of an account's conversations, newest first, loaded only as far as requests have needed.

Firestore sorts times stored as strings separately from native timestamps, so there are two scans. Each has a watermark:
it has loaded every row above it. Changes are applied by id, whether or not a scan has reached them.
"""

import asyncio
import math
from bisect import bisect_left, bisect_right, insort
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import batched
from typing import Any, NamedTuple

from cachetools import LRUCache

from afterword.api.conversations.v1.conversation_pb2 import ConversationStatus
from afterword.common.accounts.cache import Changes
from afterword.common.accounts.transaction import Account
from afterword.common.clock import parse_time
from afterword.common.codec import get_enum_names
from afterword.common.store import Index, Row
from afterword.conversations.domain.list_filter import CATEGORIES, ListEntry, ListFilter
from afterword.conversations.domain.timeline import seconds_to_datetime
from afterword.conversations.storage import watches
from afterword.conversations.storage.conversations import get_rows
from afterword.conversations.storage.schema import CONVERSATIONS_COLLECTION, SOURCE_NAMES, TRANSCRIPT_FIELD, is_live

type ListBody = Row | bytes
"""A conversation's full row, or its JSON once that has been rendered."""

NEWEST_FIRST_INDEX = Index(CONVERSATIONS_COLLECTION, order=("-created_at",))
MAX_SCAN_BATCH_SIZE = 1000
FIRST_STRING_BATCH_SIZE = 16
CHANGE_BATCH_SIZE = 100
EXTRA_ROW_COUNT = 4
"""Added to each batch, in case some rows do not match the filter."""
MAX_BOUNDED_SCANS = 16
MAX_BODY_BYTES = 32 * 2**20
ENTRY_BYTES = 700
ROW_OVERHEAD_BYTES = 4000
PLAINTEXT_SEGMENT_BYTES = 600
STRING_TIME_MARGIN_SECONDS = 2 * 86400
"""A time stored as a string sorts by its local date, which is within this margin of the instant."""
_ENTRY_FIELDS = (
    *("status", "source", "structured", "folder_id", "discarded", "starred", "is_locked", "deleted"),
    *("started_at", "finished_at", "client_device_id"),
)
_STATUS_NAMES = tuple(get_enum_names(ConversationStatus.DESCRIPTOR).values())
_MIN_DATETIME = datetime.min.replace(tzinfo=UTC)


class _SortKey(NamedTuple):
    created_at: float
    id: str = ""


_INITIAL_WATERMARK = _SortKey(math.inf)


@dataclass
class _Scan:
    low: datetime | str
    high: datetime | None = None
    cursor: tuple[Any, ...] | None = None
    watermark: _SortKey = _INITIAL_WATERMARK


class ConversationListCache:
    def __init__(self) -> None:
        self._entries: dict[str, ListEntry | None] = {}
        """None for a row that is known not to be listed."""
        self._sorted_entries: list[ListEntry] = []
        self._string_scan = _Scan(low="")
        self._timestamp_scan = _Scan(low=_MIN_DATETIME)
        self._bounded_scans: LRUCache[float, _Scan] = LRUCache(MAX_BOUNDED_SCANS)
        self._bodies: dict[str, ListBody] = {}
        self._body_bytes = 0
        self.read_count = 0
        """The number of rounds of store reads that requests have caused."""
        self.removal_count = 0
        """A removed row may have been replaced by a commit after the cached head, whose result is not cached yet."""
        self.verified_removal_count = 0
        """The last `removal_count` at which the cached head was found to be current."""

    @classmethod
    async def load(cls, _: Account) -> ConversationListCache:
        return cls()

    async def apply_changes(self, account: Account, changes: Changes) -> None:
        """A watch has its conversation's id, and is written when Omi's backend has changed that row."""
        changed_ids = {*changes.get(CONVERSATIONS_COLLECTION, ()), *changes.get(watches.COLLECTION, ())}
        for conversation_ids in batched(sorted(changed_ids), CHANGE_BATCH_SIZE):
            rows = await self._fetch_rows(account, conversation_ids)
            self.removal_count += sum(not is_live(row) for row in rows)

    def estimate_size(self) -> int:
        return ENTRY_BYTES * (1 + len(self._entries)) + self._body_bytes

    async def list_entries(
        self, account: Account, list_filter: ListFilter, limit: float = math.inf, page_size: int = 0
    ) -> list[ListEntry]:
        """The newest `limit` matches. The caller needs the bodies of the last `page_size`, which may be prefetched."""
        batch_size = 0
        while True:
            scans = [self._string_scan, self._select_timestamp_scan(list_filter.max_created_at)]
            watermark = max(scan.watermark for scan in scans)
            entries = self._filter_entries(list_filter, watermark, limit)
            is_exhausted = watermark.created_at == -math.inf or watermark.created_at < list_filter.min_created_at
            if len(entries) >= limit or is_exhausted:
                return entries
            batch_size = int(min(MAX_SCAN_BATCH_SIZE, max(limit - len(entries) + EXTRA_ROW_COUNT, 2 * batch_size)))
            include_bodies = batch_size <= 2 * page_size + EXTRA_ROW_COUNT
            self.read_count += 1
            lagging_scans = (scan for scan in scans if scan.watermark == watermark)
            await asyncio.gather(
                *(self._advance_scan(account, scan, batch_size, include_bodies) for scan in lagging_scans)
            )

    async def get_bodies(self, account: Account, entries: list[ListEntry]) -> list[ListBody]:
        """Omits an entry whose row no longer exists."""
        bodies = {entry.id: self._bodies[entry.id] for entry in entries if entry.id in self._bodies}
        if missing_ids := [entry.id for entry in entries if entry.id not in bodies]:
            self.read_count += 1
            bodies |= {row.id: row for row in await self._fetch_rows(account, missing_ids) if row}
        return [bodies[entry.id] for entry in entries if entry.id in bodies]

    def put_body(self, row: Row, body: ListBody) -> None:
        """Does nothing unless `row` has the cached entry's version."""
        entry = self._entries.get(row.id)
        if entry is None or entry.version != row.version:
            return
        if self._body_bytes > MAX_BODY_BYTES:
            self._bodies = {}
            self._body_bytes = 0
        self._body_bytes += _estimate_body_size(body) - _estimate_body_size(self._bodies.get(row.id))
        self._bodies[row.id] = body

    def refresh_entry(self, row: Row) -> ListEntry | None:
        """If `row` is newer than its cached entry, replace that entry and return the old one."""
        entry = self._entries.get(row.id)
        if entry is None or entry.version >= row.version:
            return None
        self._set_entry(row.id, row)
        return entry

    def _select_timestamp_scan(self, max_created_at: float) -> _Scan:
        """A filter with an end date gets a scan that starts there, unless the main scan has already passed it."""
        if self._timestamp_scan.watermark.created_at <= max_created_at:
            return self._timestamp_scan
        scan = _Scan(low=_MIN_DATETIME, high=seconds_to_datetime(max_created_at + 0.001))
        return self._bounded_scans.setdefault(max_created_at, scan)

    def _filter_entries(self, list_filter: ListFilter, watermark: _SortKey, limit: float) -> list[ListEntry]:
        min_key: tuple[float, str] = max(watermark, _SortKey(list_filter.min_created_at))
        start_index = bisect_left(self._sorted_entries, min_key, key=lambda entry: (entry.created_at, entry.id))
        end_index = bisect_right(self._sorted_entries, list_filter.max_created_at, key=lambda entry: entry.created_at)
        entries: list[ListEntry] = []
        for index in reversed(range(start_index, end_index)):
            if len(entries) >= limit:
                break
            if list_filter.is_match(self._sorted_entries[index]):
                entries.append(self._sorted_entries[index])
        return entries

    async def _advance_scan(self, account: Account, scan: _Scan, batch_size: int, include_bodies: bool) -> None:
        cursor = scan.cursor
        if scan is self._string_scan and not cursor:  # Most accounts have few such rows, and they are the oldest.
            batch_size = FIRST_STRING_BATCH_SIZE
        fields = None if include_bodies else _ENTRY_FIELDS
        query = NEWEST_FIRST_INDEX.build_query(
            account.root, low=scan.low, high=scan.high, after=cursor, limit=batch_size, fields=fields
        )
        rows = await account.query(query)
        for row in rows:
            if row.id not in self._entries:  # `apply_changes` keeps a known entry current.
                self._set_entry(row.id, row)
            if include_bodies and row.id not in self._bodies:
                self.put_body(row, row)
        if scan.cursor != cursor:  # A concurrent request has already advanced the scan.
            return
        if len(rows) < batch_size:
            scan.watermark = _SortKey(-math.inf)
            return
        scan.cursor = NEWEST_FIRST_INDEX.build_cursor(rows[-1])
        created_at, last_id = scan.cursor
        if isinstance(created_at, str):
            local_date = _parse_seconds(created_at[:10], default=math.inf)
            scan.watermark = min(scan.watermark, _SortKey(local_date + STRING_TIME_MARGIN_SECONDS))
        else:
            scan.watermark = _SortKey(created_at.timestamp(), last_id)

    async def _fetch_rows(self, account: Account, conversation_ids: Sequence[str]) -> list[Row | None]:
        """Read and cache these rows, without overwriting a newer entry that a concurrent request has cached."""
        previous_entries = [self._entries.get(conversation_id) for conversation_id in conversation_ids]
        rows = await get_rows(account, conversation_ids)
        for conversation_id, previous_entry, row in zip(conversation_ids, previous_entries, rows, strict=True):
            entry = self._entries.get(conversation_id)
            is_row_newer = entry is not None and (row is None or row.version > entry.version)
            if entry is previous_entry or is_row_newer:
                self._set_entry(conversation_id, row)
            if row:
                self.put_body(row, row)
        return rows

    def _set_entry(self, conversation_id: str, row: Row | None) -> None:
        if previous_entry := self._entries.get(conversation_id):
            del self._sorted_entries[bisect_left(self._sorted_entries, previous_entry)]
        self._body_bytes -= _estimate_body_size(self._bodies.pop(conversation_id, None))
        entry = _decode_entry(row) if row and is_live(row) else None
        self._entries[conversation_id] = entry
        if entry:
            insort(self._sorted_entries, entry)


def _decode_entry(row: Row) -> ListEntry | None:
    """None for a row without a valid `created_at`, which cannot be sorted."""
    data = row.data
    created_at = _parse_seconds(data.get("created_at"), default=math.inf)
    if created_at == math.inf:
        return None
    summary = data.get("structured")
    category = summary.get("category") if isinstance(summary, dict) else None
    source = data.get("source") or "omi"
    started_at = _parse_seconds(data.get("started_at"), default=created_at)
    return ListEntry(
        created_at=created_at,
        id=row.id,
        version=row.version,
        status=data["status"] if data.get("status") in _STATUS_NAMES else "completed",
        source=source if source in SOURCE_NAMES else "unknown",
        category=category if isinstance(category, str) and category in CATEGORIES else "other",
        folder_id=str(data.get("folder_id") or ""),
        is_discarded=data.get("discarded") is True,
        is_starred=data.get("starred") is True,
        is_locked=bool(data.get("is_locked")),
        started_at=started_at,
        finished_at=_parse_seconds(data.get("finished_at"), default=started_at),
        device_id=str(data.get("client_device_id") or ""),
    )


def _parse_seconds(value: object, default: float) -> float:
    try:
        return parse_time(value).timestamp()
    except ValueError:
        return default


def _estimate_body_size(body: ListBody | None) -> int:
    if not isinstance(body, Row):
        return len(body or b"")
    transcript = body.data.get(TRANSCRIPT_FIELD)
    if isinstance(transcript, list):
        return ROW_OVERHEAD_BYTES + PLAINTEXT_SEGMENT_BYTES * len(transcript)
    return ROW_OVERHEAD_BYTES + (len(transcript) if isinstance(transcript, str | bytes) else 0)

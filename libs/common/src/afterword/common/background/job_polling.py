"""Finds every due job, however long the backlog ahead of it, without rereading that backlog on each poll."""

from collections.abc import AsyncIterator
from datetime import datetime, timedelta

from afterword.common.clock import EPOCH
from afterword.common.store import DocumentStore, Index, Row

POLL_PAGE_SIZE = 200
SCAN_OVERLAP = timedelta(seconds=5)
"""Allows for a job whose commit, or whose writer's clock, lags behind its `due_at`."""
FULL_SCAN_INTERVAL = timedelta(minutes=1)


class DueJobScanner:
    """The caller must track each yielded job until it has run, since a later scan may not yield it again."""

    def __init__(self, due_index: Index, store: DocumentStore) -> None:
        self._due_index = due_index
        self._store = store
        self._last_scan_time = self._last_full_scan_time = EPOCH

    async def scan(self, now: datetime) -> AsyncIterator[list[Row]]:
        """Pages of due jobs with their `uid`: the oldest page, then those that came due since the last scan."""
        oldest_page = await self._store.query(
            self._due_index.build_query("", high=now, limit=POLL_PAGE_SIZE, fields=("uid",))
        )
        yield oldest_page
        is_full_scan = abs(now - self._last_full_scan_time) > FULL_SCAN_INTERVAL
        if len(oldest_page) == POLL_PAGE_SIZE:
            low = None if is_full_scan else self._last_scan_time - SCAN_OVERLAP
            after = self._due_index.build_cursor(oldest_page[-1])
            remaining = self._due_index.build_query("", low=low, high=now, after=after, fields=("uid",))
            async for page in self._store.iterate_pages(remaining):
                yield page
        self._last_scan_time = now
        if is_full_scan:
            self._last_full_scan_time = now

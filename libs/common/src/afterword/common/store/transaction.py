"""Optimistic transactions: read, decide, then commit only if nothing that was read has changed.

No lock is held between calls, so a killed process never blocks another.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from afterword.common.errors import AfterwordError, UnavailableError
from afterword.common.retry import CONTENTION_BACKOFF
from afterword.common.store.documents import Document, Row, Write
from afterword.common.store.port import ContentionError, DocumentStore, Reader
from afterword.common.store.query import Query

MAX_ATTEMPTS = 14


class Transaction(Reader):
    """Gets see this transaction's own writes and are checked at commit. Queries do neither."""

    def __init__(self, store: DocumentStore) -> None:
        self._store = store
        self._read_rows: dict[str, Row | None] = {}
        self._commit_hooks: list[Callable[[], object]] = []
        self.writes: dict[str, Write] = {}

    async def get_many(self, paths: Sequence[str]) -> list[Row | None]:
        if unread_paths := [path for path in dict.fromkeys(paths) if path not in self._read_rows]:
            self._read_rows.update(zip(unread_paths, await self._store.get_many(unread_paths), strict=True))
        return [self._get_current_row(path) for path in paths]

    async def query(self, query: Query) -> list[Row]:
        return await self._store.query(query)

    async def count(self, query: Query) -> int:
        return await self._store.count(query)

    def put(self, path: str, data: Document) -> None:
        self.writes[path] = Write(path, data)

    def update(self, path: str, fields: Document) -> None:
        """Set some top-level fields (DELETE removes one) and keep the rest. Creates a missing document."""
        write = Write(path, fields, merge=True)
        if previous := self.writes.get(path):
            merged = (previous.data or {}) | fields if previous.merge else write.apply_to(previous.data)
            write = Write(path, merged, previous.merge)
        self.writes[path] = write

    def delete(self, path: str) -> None:
        self.writes[path] = Write(path, None)

    def after_commit(self, hook: Callable[[], object]) -> None:
        """Call `hook` once the commit is known to have succeeded. A crash can skip it."""
        self._commit_hooks.append(hook)

    def _get_current_row(self, path: str) -> Row | None:
        row = self._read_rows[path]
        if (write := self.writes.get(path)) is None:
            return row
        data = write.apply_to(row.data if row else None)
        return None if data is None else Row(path, data, row.version if row else 0)

    async def _run_attempt[T](self, attempt: Callable[[Transaction], Awaitable[T]]) -> T:
        try:
            result = await attempt(self)
        except AfterwordError as error:
            if not isinstance(error, UnavailableError):
                await self._validate_reads()
            raise
        await self._commit()
        return result

    async def _commit(self) -> None:
        if self.writes:
            await self._store.commit(list(self.writes.values()), self._get_read_versions())
        else:
            await self._validate_reads()
        for hook in self._commit_hooks:
            hook()

    async def _validate_reads(self) -> None:
        """Raises ContentionError if a read row has changed: a read-only result or error must be consistent too."""
        if len(self._read_rows) > 1:
            rows = await self._store.get_many(list(self._read_rows))
            if [row.version if row else None for row in rows] != list(self._get_read_versions().values()):
                raise ContentionError

    def _get_read_versions(self) -> dict[str, int | None]:
        return {path: row.version if row else None for path, row in self._read_rows.items()}


async def run_transaction[T](store: DocumentStore, attempt: Callable[[Transaction], Awaitable[T]]) -> T:
    """Run `attempt` and commit its writes. It reruns on contention, so it must have no other effects.

    Raises UnavailableError after `MAX_ATTEMPTS` contended attempts.
    """
    # Not `iterate_attempts`: leaving an async generator early costs a finalizer task for every transaction.
    for attempt_number in range(1, MAX_ATTEMPTS + 1):
        try:
            return await Transaction(store)._run_attempt(attempt)
        except ContentionError:
            await asyncio.sleep(CONTENTION_BACKOFF.compute_delay(attempt_number))
    raise UnavailableError("Service temporarily unavailable")

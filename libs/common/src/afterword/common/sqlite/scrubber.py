"""Checkpoints a SQLite file so that deleted and overwritten content is in neither the file nor its write-ahead log.

The log names the pages that changed, so a scrub costs what the changes did. That needs every checkpoint to be a
scrub: connections turn automatic checkpoints off, and each write holds `lock_writes`.
"""

import fcntl
import logging
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from afterword.common.errors import UnavailableError
from afterword.common.files import open_private_file
from afterword.common.sqlite.pages import read_wal_page_numbers, zero_unallocated_regions

LOCK_TIMEOUT_SECONDS = 30
LOCK_POLL_SECONDS = 0.001
CLEAN = b"1"
DIRTY = b"0"
"""The lock file's content. Unless it is CLEAN, pages outside the log may hold stale copies, so all are scanned.

That is the case for a format 1 file, for a restored backup, and after a crash in the middle of a scrub.
"""
log = logging.getLogger(__name__)


class Scrubber:
    """Use it from one thread. `checkpointer` is a connection with a short busy timeout, since writers wait for it."""

    def __init__(
        self, file: Path, descriptor: int, writer: sqlite3.Connection, checkpointer: sqlite3.Connection
    ) -> None:
        self._descriptor = descriptor
        self._writer = writer
        self._checkpointer = checkpointer
        self._wal_file = Path(f"{file.resolve()}-wal")
        self._lock_descriptor = open_private_file(f"{file}-lock")

    @contextmanager
    def lock_writes(self) -> Iterator[None]:
        """Exclude other processes' writes and scrubs. SQLite's own write lock cannot be held across a truncation."""
        deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
        while not self._try_lock():
            if time.monotonic() > deadline:
                raise UnavailableError("Storage is busy")
            time.sleep(LOCK_POLL_SECONDS)
        try:
            yield
        finally:
            fcntl.flock(self._lock_descriptor, fcntl.LOCK_UN)

    def try_scrub(self) -> bool:
        """Returns False if a reader's snapshot, such as a backup's, still needs the log."""
        if self._is_clean() and not self._wal_file.stat().st_size:
            return True
        with self.lock_writes():
            page_numbers = read_wal_page_numbers(self._wal_file) if self._is_clean() else None
            os.pwrite(self._lock_descriptor, DIRTY, 0)
            self._run_checkpoint("FULL")  # Unlike PASSIVE, it waits for brief readers.
            is_zeroed = self._try_zero_pages(page_numbers)
            if is_zeroed or page_numbers is not None:  # An unfinished checkpoint leaves the log whole.
                os.pwrite(self._lock_descriptor, CLEAN, 0)
            return is_zeroed and self._run_checkpoint("TRUNCATE")

    def close(self) -> None:
        os.close(self._lock_descriptor)

    def _try_zero_pages(self, page_numbers: set[int] | None) -> bool:
        # Under the write lock and with every frame checkpointed, not even a foreign connection can write to the file.
        self._writer.execute("BEGIN IMMEDIATE")
        with self._writer:
            if not self._run_checkpoint("PASSIVE"):
                return False
            if not zero_unallocated_regions(self._descriptor, page_numbers):
                log.warning("cannot erase stale row copies: the database uses auto-vacuum or exceeds 128 GiB")
        return True

    def _run_checkpoint(self, mode: str) -> bool:
        result = self._checkpointer.execute(f"PRAGMA wal_checkpoint({mode})").fetchall()
        is_busy, frame_count, checkpointed_count = result[0]
        return not is_busy and frame_count == checkpointed_count

    def _is_clean(self) -> bool:
        return os.pread(self._lock_descriptor, len(CLEAN), 0) == CLEAN

    def _try_lock(self) -> bool:
        try:
            fcntl.flock(self._lock_descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

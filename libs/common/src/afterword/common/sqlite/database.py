"""A SQLite file that several processes share, as the embedded store and queue use it."""

import asyncio
import fcntl
import logging
import sqlite3
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from afterword.common.errors import StartupError, UnavailableError
from afterword.common.files import PRIVATE_DIRECTORY_MODE, open_private_file, restrict_to_owner
from afterword.common.sqlite.pages import open_database_file
from afterword.common.sqlite.scrubber import Scrubber

BUSY_TIMEOUT_SECONDS = 30
CHECKPOINT_TIMEOUT_MILLISECONDS = 100
SCRUB_INTERVAL_SECONDS = 1
SCRUB_ATTEMPTS = 10
PRAGMAS = """
PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON;
PRAGMA wal_autocheckpoint = 0
"""
log = logging.getLogger(__name__)


class SqliteDatabase:
    """Reads run on the event loop, since WAL readers never wait. Writes and scrubs wait for the disk on one thread."""

    def __init__(self, file: Path, schema: str, version: int) -> None:
        try:
            with ExitStack() as resources:
                self._open_connections(file, schema, version, resources)
                self._resources = resources.pop_all()
        except (sqlite3.DatabaseError, OSError) as error:
            raise StartupError(f"Cannot open {file}: {error}") from None
        self._executor = ThreadPoolExecutor(1, thread_name_prefix=file.stem)
        self._closing = threading.Event()
        self._scrub_timer = threading.Thread(target=self._scrub_periodically, name=f"{file.stem}-scrub", daemon=True)
        self._scrub_timer.start()

    def _open_connections(self, file: Path, schema: str, version: int, resources: ExitStack) -> None:
        def open_connection() -> sqlite3.Connection:
            connection = sqlite3.connect(
                file, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
            )
            resources.enter_context(closing(connection))
            connection.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE)
            connection.executescript(PRAGMAS)
            return connection

        file.parent.mkdir(mode=PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
        lock_file = file.parent / "open.lock"
        with open(lock_file, "w", opener=open_private_file) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # Switching a new file to WAL does not wait for other processes.
            descriptor = resources.enter_context(open_database_file(file))
            # SQLite creates the other two files with the database's mode.
            for path in (lock_file, file, Path(f"{file}-wal"), Path(f"{file}-shm")):
                restrict_to_owner(path)
            self._writer = open_connection()
            self._initialize_schema(file, schema, version)
        self._reader = open_connection()
        checkpointer = open_connection()
        checkpointer.execute(f"PRAGMA busy_timeout = {CHECKPOINT_TIMEOUT_MILLISECONDS}").close()
        self._scrubber = resources.enter_context(closing(Scrubber(file, descriptor, self._writer, checkpointer)))

    def _initialize_schema(self, file: Path, schema: str, version: int) -> None:
        stored_version = self._writer.execute("PRAGMA user_version").fetchone()[0]
        if stored_version > version:
            raise StartupError(f"{file} has format {stored_version}, which needs a later release of Afterword")
        if not stored_version:
            self._writer.executescript("PRAGMA auto_vacuum = NONE; PRAGMA journal_mode = WAL")
            self._writer.executescript(f"BEGIN; {schema}; PRAGMA user_version = {version}; COMMIT")

    def read(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        try:
            return self._reader.execute(sql, parameters).fetchall()
        except sqlite3.OperationalError as error:
            raise UnavailableError("Storage is unavailable") from error

    async def write[T](self, operation: Callable[[sqlite3.Connection], T]) -> T:
        """Run `operation` in one transaction, which is on disk when this returns."""

        def run_in_transaction() -> T:
            with self._scrubber.lock_writes():
                self._writer.execute("BEGIN IMMEDIATE")
                with self._writer:
                    return operation(self._writer)

        return await self._run_on_thread(run_in_transaction)

    async def scrub(self) -> None:
        """Erase deleted content from the file and its log now, instead of within SCRUB_INTERVAL_SECONDS."""
        for _ in range(SCRUB_ATTEMPTS):
            if await self._run_on_thread(self._scrubber.try_scrub):
                return
        raise UnavailableError("Storage is busy")

    async def close(self) -> None:
        def scrub_and_close() -> None:
            self._scrub_or_log()
            self._resources.close()

        self._closing.set()
        self._reader.close()
        await asyncio.to_thread(self._scrub_timer.join)
        await self._run_on_thread(scrub_and_close)
        self._executor.shutdown()

    def _scrub_periodically(self) -> None:
        """It also covers other processes' writes, so one that is killed leaves nothing behind."""
        while not self._closing.wait(SCRUB_INTERVAL_SECONDS):
            try:
                scrub = self._executor.submit(self._scrub_or_log)
            except RuntimeError:  # The interpreter is exiting.
                return
            scrub.result()

    def _scrub_or_log(self) -> None:
        try:
            self._scrubber.try_scrub()
        except sqlite3.DatabaseError, OSError, UnavailableError:
            log.warning("database scrub failed", exc_info=True)

    async def _run_on_thread[T](self, operation: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._executor, operation)
        except (sqlite3.OperationalError, OSError) as error:
            raise UnavailableError("Storage is unavailable") from error

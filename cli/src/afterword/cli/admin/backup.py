"""Copies an embedded store while servers are using it."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from afterword.cli.data_directory import SECRET_FILES
from afterword.common.files import flush_path, restrict_to_owner
from afterword.common.sqlite.pages import open_database_file, zero_unallocated_regions

DATABASES = ("documents.db", "events.db")


def back_up(data_directory: Path, target: Path, *, with_secrets: bool) -> None:
    """Create `target` atomically, as a crash-consistent snapshot of `data_directory`.

    Writers are blocked only while a read transaction is opened on each database and each blob is hard-linked.
    A blob is never modified in place, so its link preserves its content. The copy itself blocks no writer.
    """
    with ExitStack() as stack:
        link_directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".backup-", dir=data_directory)))
        staging_parent = stack.enter_context(tempfile.TemporaryDirectory(prefix=".backup-", dir=target.parent))
        staging_directory = Path(staging_parent, "data")
        snapshots = {name: stack.enter_context(closing(_connect_database(data_directory / name))) for name in DATABASES}
        with ExitStack() as locks:
            for name in DATABASES:
                locks.enter_context(closing(_connect_database(data_directory / name))).execute("BEGIN IMMEDIATE")
            for snapshot in snapshots.values():
                snapshot.executescript("BEGIN; SELECT count(*) FROM sqlite_master")
            _link_blobs(data_directory, link_directory)
        shutil.copytree(link_directory, staging_directory)
        for name, snapshot in snapshots.items():
            _copy_database(snapshot, staging_directory / name)
        for name in SECRET_FILES.values() if with_secrets else ():
            with suppress(FileNotFoundError):  # This secret is set in the environment.
                shutil.copy(data_directory / name, staging_directory)
        for path in staging_directory.rglob("*"):
            restrict_to_owner(path)
        os.sync()
        staging_directory.rename(target)
        flush_path(target.parent)


def _copy_database(snapshot: sqlite3.Connection, file: Path) -> None:
    with open_database_file(file) as descriptor:
        with closing(sqlite3.connect(file)) as copy:
            snapshot.backup(copy)
        zero_unallocated_regions(descriptor)


def _connect_database(file: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(file, timeout=60, isolation_level=None)
    connection.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE)  # Only a scrub may checkpoint the live files.
    return connection


def _link_blobs(data_directory: Path, link_directory: Path) -> None:
    for directory, _, names in os.walk(data_directory / "blobs"):
        mirror = link_directory / Path(directory).relative_to(data_directory)
        mirror.mkdir(exist_ok=True)
        for name in names:
            if not name.startswith("."):  # A dot marks an incomplete write.
                with suppress(FileNotFoundError):  # Deleted concurrently, so no committed row references it.
                    (mirror / name).hardlink_to(Path(directory, name))

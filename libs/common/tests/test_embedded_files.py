"""What the embedded back end leaves on disk, and who can read it."""

import asyncio
import fcntl
import os
import random
import re
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from afterword.cli.admin.backup import back_up
from afterword.cli.server.hosting import connect_backend
from afterword.common.blobs import embedded as embedded_blobs
from afterword.common.errors import UnavailableError
from afterword.common.store import Write
from afterword.common.store.embedded import SCHEMA, SqliteDocumentStore
from tests.harness.clients import SECRETS, wait_until

DELETE_AND_CRASH = """
import asyncio, os, pathlib, sys
from afterword.common.store import Write
from afterword.common.store.embedded import SqliteDocumentStore

asyncio.run(SqliteDocumentStore(pathlib.Path(sys.argv[1])).commit([Write("rows/a", None)]))
os._exit(0)
"""


@pytest.fixture
def data_directory(settings):
    return Path(settings["AFTERWORD_DATA"])


def find_markers(directory):
    """The numbers of the `<<n>>` markers in the files. A child process reads them, to keep our POSIX locks."""
    content = subprocess.run(["cat", *directory.glob("*.db*")], capture_output=True, check=True).stdout
    return {int(number) for number in re.findall(rb"<<(\d+)>>", content)}


def generate_batches(live_markers):
    """Random overwrites and deletes that make SQLite rebalance pages. Tracks each path's marker in `live_markers`."""
    rng = random.Random(1)
    for batch_index in range(100):
        batch = {}
        for marker in range(batch_index * 60, (batch_index + 1) * 60):
            path = f"rows/{rng.randrange(1500)}"
            if rng.random() < 0.4:
                batch[path] = None
                live_markers.pop(path, None)
            else:
                batch[path] = {"text": f"<<{marker}>> " * rng.randrange(1, 40), "tags": [f"<<{marker}>>"]}
                live_markers[path] = marker
        yield [Write(path, data) for path, data in batch.items()]


def run_sql(file, statement):
    with closing(sqlite3.connect(file)) as connection:
        return connection.execute(statement).fetchall()


def list_shared_paths(directory):
    return [path for path in directory.rglob("*") if stat.S_IMODE(path.stat().st_mode) & 0o077]


def create_format_1_database(file):
    file.parent.mkdir(mode=0o755)
    connection = sqlite3.connect(file, isolation_level=None)
    connection.executescript(f"PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; {SCHEMA}; PRAGMA user_version = 1")
    return connection


async def test_a_scrub_leaves_no_copy_of_deleted_or_overwritten_text(store, data_directory):
    live_markers = {}
    for batch_index, writes in enumerate(generate_batches(live_markers)):
        await store.commit(writes)
        if batch_index % 25 == 24:
            await store.scrub()
            assert find_markers(data_directory) == set(live_markers.values())
    assert run_sql(data_directory / "documents.db", "PRAGMA integrity_check") == [("ok",)]


async def test_ordinary_deletes_and_overwrites_are_scrubbed_without_a_call(store, data_directory):
    await store.commit([Write("rows/a", {"text": "<<1>>"}), Write("rows/b", {"text": "<<2>>"})])
    await store.commit([Write("rows/a", None), Write("rows/b", {"text": "<<3>>"})])
    await wait_until(lambda: asyncio.to_thread(lambda: find_markers(data_directory) == {3}), 10)


async def test_a_delete_by_a_process_that_then_crashed_is_scrubbed_by_another(store, data_directory):
    await store.commit([Write("rows/a", {"text": "<<1>>"}), Write("rows/b", {"text": "<<2>>"})])
    command = [sys.executable, "-c", DELETE_AND_CRASH, data_directory / "documents.db"]
    await asyncio.to_thread(subprocess.run, command, check=True)
    await wait_until(lambda: asyncio.to_thread(lambda: find_markers(data_directory) == {2}), 10)


async def test_an_open_snapshot_postpones_the_scrub_but_not_writes(store, data_directory):
    await store.commit([Write("rows/a", {"text": "<<1>>"})])
    with closing(sqlite3.connect(data_directory / "documents.db", isolation_level=None)) as snapshot:
        snapshot.executescript("BEGIN; SELECT count(*) FROM documents")
        await store.commit([Write("rows/a", None)])
        with pytest.raises(UnavailableError):
            await store.scrub()
        await store.commit([Write("rows/b", {"text": "<<2>>"})])
        assert snapshot.execute("SELECT id FROM documents").fetchall() == [("a",)]
    await store.scrub()
    assert find_markers(data_directory) == {2}


@pytest.mark.skipif(sys.platform != "linux", reason="Reads /proc/self/io")
async def test_a_scrub_reads_and_writes_only_what_changed(store):
    def count_transferred_bytes():
        counters = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
        return int(counters["rchar"]) + int(counters["wchar"])

    for batch_index in range(4):
        await store.commit([Write(f"rows/{batch_index}-{index}", {"bytes": bytes(30_000)}) for index in range(100)])
    await store.scrub()
    initial_bytes = count_transferred_bytes()
    await store.commit([Write("rows/0-0", None)])
    await store.scrub()
    assert count_transferred_bytes() - initial_bytes < 1_000_000


async def test_format_1_file_is_scrubbed_on_open_and_upgraded_by_the_first_write(data_directory):
    file = data_directory / "documents.db"
    with closing(create_format_1_database(file)) as connection:
        connection.execute("INSERT INTO documents VALUES (NULL, 'rows', 'a', 'rows', 1, '{}', x'80')")
        (page_number,) = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = 'documents'").fetchone()
    with file.open("r+b") as raw:
        raw.seek((page_number - 1) * 4096 + 2000)  # Unallocated space, where a rebalance leaves stale cells.
        raw.write(b"<<1>>")
    store = SqliteDocumentStore(file)
    await store.scrub()
    assert ((await store.get("rows/a")).data, find_markers(data_directory)) == ({}, set())
    assert run_sql(file, "PRAGMA user_version") == [(1,)]
    await store.commit([Write("rows/b", {})])
    assert run_sql(file, "PRAGMA user_version") == [(2,)]
    await store.close()


async def test_a_backup_holds_no_deleted_text(store, data_directory, tmp_path):
    live_markers = {}
    for writes in generate_batches(live_markers):
        await store.commit(writes)
    back_up(data_directory, tmp_path / "backup", with_secrets=False)
    assert find_markers(tmp_path / "backup") == set(live_markers.values())


@pytest.mark.parametrize("has_format_1_files", [False, True])
async def test_only_the_owner_can_read_the_files_and_backups(settings, data_directory, tmp_path, has_format_1_files):
    if has_format_1_files:
        connection = create_format_1_database(data_directory / "documents.db")
        connection.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE)
        connection.close()
        (data_directory / "blobs/chunks").mkdir(parents=True)
        (data_directory / "blobs/chunks/old.bin").write_bytes(b"audio")
        (data_directory / "open.lock").touch()
        for path in data_directory.rglob("*"):
            path.chmod(0o755 if path.is_dir() else 0o644)
    else:
        data_directory.mkdir(mode=0o755)
    async with connect_backend(SECRETS | settings) as backend:
        await backend.documents.commit([Write("rows/a", {})])
        await backend.blobs.put("chunks/ana/c/1.bin", b"audio")
        await backend.blobs.copy("chunks/ana/c/1.bin", "chunks/ana/d/1.bin")
        (tmp_path / "backups").mkdir()
        back_up(data_directory, tmp_path / "backups/first", with_secrets=True)
        assert list_shared_paths(data_directory) == list_shared_paths(tmp_path / "backups") == []


async def test_writes_use_f_fullfsync_where_the_platform_has_it(backend, monkeypatch):
    flushed_file_types = []

    def record_flush(descriptor, command):
        assert command == fcntl.F_FULLFSYNC
        flushed_file_types.append("directory" if stat.S_ISDIR(os.fstat(descriptor).st_mode) else "file")

    await backend.blobs.put("a/first", b"x")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", record_flush)
    await backend.blobs.put("a/second", b"x")
    await backend.blobs.delete(["a/second"])
    assert flushed_file_types == ["file", "directory", "directory"]
    pragmas = await backend.documents._database.write(
        lambda connection: connection.execute("PRAGMA fullfsync").fetchall()
    )
    assert pragmas == [(1,)]


async def test_delete_removes_abandoned_temporary_files(backend, data_directory, monkeypatch):
    await backend.blobs.put("a/b", b"x")
    temporary_file = data_directory / "blobs/.draft-1"
    temporary_file.write_bytes(b"audio")
    await backend.blobs.delete(["a/never"])
    assert temporary_file.exists()
    monkeypatch.setattr(embedded_blobs, "ABANDONED_FILE_AGE_SECONDS", -1)
    await backend.blobs.delete(["a/never"])
    assert not temporary_file.exists()

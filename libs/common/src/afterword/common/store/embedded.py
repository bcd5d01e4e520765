"""Documents in SQLite.

A row holds the document as MessagePack, and beside it a JSON object of sort keys: one string for each
top-level scalar, whose text order is Firestore's value order. Each declared Index becomes a SQLite index
on those keys. Strings in top-level arrays go to `members`, which answers `contains`.
The `folder` column holds the path of the document's collection.
"""

import sqlite3
import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path

import msgspec

from afterword.common.background.progress import record_progress
from afterword.common.background.scheduling import iterate_cooperatively
from afterword.common.errors import TooLargeError
from afterword.common.sqlite.database import SqliteDatabase
from afterword.common.store.documents import Document, Row, Write
from afterword.common.store.port import ContentionError, DocumentStore, require_sizes_within_limits
from afterword.common.store.query import Expiry, Index, Query
from afterword.common.store.sizes import MAX_TRANSACTION_BYTES, estimate_index_bytes
from afterword.common.store.sqlite_queries import (
    TIMESTAMP_PREFIX,
    SqlFragment,
    build_collection_condition,
    build_column,
    build_create_index,
    build_from_where,
    build_index_name,
    build_order_by,
    encode_sort_key,
    is_sqlite_index_required,
)

FORMAT_VERSION = 2
SCHEMA = """
CREATE TABLE documents (
    number INTEGER PRIMARY KEY, folder TEXT NOT NULL, id TEXT NOT NULL, collection TEXT NOT NULL,
    version INTEGER NOT NULL, keys TEXT NOT NULL, body BLOB NOT NULL, UNIQUE (folder, id)
);
CREATE TABLE members (
    document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE, field TEXT NOT NULL, value TEXT NOT NULL,
    folder TEXT NOT NULL, PRIMARY KEY (document, field, value)
) WITHOUT ROWID;
CREATE INDEX members_by_value ON members (folder, field, value)
"""
_FROM_DOCUMENT_BY_PATH = "FROM documents WHERE folder = ? AND id = ?"


class SqliteDocumentStore(DocumentStore):
    def __init__(self, file: Path) -> None:
        self._database = SqliteDatabase(file, SCHEMA, FORMAT_VERSION)
        self._index_names: dict[Index, str] = {}

    async def get_many(self, paths: Sequence[str]) -> list[Row | None]:
        return [self._read_row(path) async for path in iterate_cooperatively(paths)]

    async def query(self, query: Query) -> list[Row]:
        from_where = await self._prepare_query(query)
        records = self._database.read(
            f"SELECT folder, id, body, version {from_where.sql} ORDER BY {build_order_by(query.index)} LIMIT ?",
            [*from_where.parameters, -1 if query.limit is None else query.limit],
        )
        rows = []
        async for collection_path, document_id, body, version in iterate_cooperatively(records):
            data = msgspec.msgpack.decode(body)
            if query.fields is not None:
                data = {name: data[name] for name in query.fields if name in data}
            rows.append(Row(f"{collection_path}/{document_id}", data, version))
        return rows

    async def count(self, query: Query) -> int:
        from_where = await self._prepare_query(query)
        [(row_count,)] = self._database.read(f"SELECT count(*) {from_where.sql}", from_where.parameters)
        return int(row_count)

    async def commit(self, writes: Sequence[Write], expected: Mapping[str, int | None] | None = None) -> None:
        def apply_writes(connection: sqlite3.Connection) -> None:
            for path, version in (expected or {}).items():
                if _read_version(connection, path) != version:
                    raise ContentionError
            if writes:
                _update_format_version(connection)
            deleted_bytes = sum(_delete_document(connection, write.path) for write in writes if write.data is None)
            written_sizes = [_write_document(connection, write) for write in writes if write.data is not None]
            require_sizes_within_limits(written_sizes)
            if deleted_bytes + sum(written_sizes) > MAX_TRANSACTION_BYTES:
                raise TooLargeError("The change, with the records that it deletes, is larger than the limit of 10 MiB")

        await self._database.write(apply_writes)
        record_progress()

    async def list_descendants(self, path: str, limit: int) -> list[str]:
        records = self._database.read(
            "SELECT folder || '/' || id FROM documents WHERE folder = ? OR (folder > ? AND folder < ?) LIMIT ?",
            [path, f"{path}/", f"{path}0", limit],  # "0" is the character after "/".
        )
        return [descendant for (descendant,) in records]

    async def list_group_paths(self, collection: str, after: str, limit: int) -> list[str]:
        parent, _, document_id = after.rpartition("/")
        rows = self._database.read(
            "SELECT folder || '/' || id FROM documents WHERE (folder, id) > (?, ?) AND collection = ? "
            "ORDER BY folder, id LIMIT ?",
            [parent, document_id, collection, limit],
        )
        return [path for (path,) in rows]

    async def delete_expired(self, now: datetime) -> None:
        def delete_rows(connection: sqlite3.Connection) -> None:
            for expiry in list(Expiry.declared):
                connection.execute(build_create_index(expiry))
                connection.execute(
                    f"DELETE FROM documents WHERE {build_collection_condition(expiry.collection)} "
                    f"AND {build_column(expiry.field)} BETWEEN ? AND ?",
                    [TIMESTAMP_PREFIX, encode_sort_key(now)],
                )

        await self._database.write(delete_rows)

    async def scrub(self) -> None:
        await self._database.scrub()

    async def close(self) -> None:
        await self._database.close()

    def _read_row(self, path: str) -> Row | None:
        records = self._database.read(f"SELECT body, version {_FROM_DOCUMENT_BY_PATH}", path.rsplit("/", 1))
        if not records:
            return None
        [(body, version)] = records
        return Row(path, msgspec.msgpack.decode(body), version)

    async def _prepare_query(self, query: Query) -> SqlFragment:
        """Create the index that `query` needs on its first use, and return the query's FROM and WHERE clauses."""
        index = query.index
        if is_sqlite_index_required(index) and index not in self._index_names:
            await self._database.write(lambda connection: connection.execute(build_create_index(index)).close())
            self._index_names[index] = build_index_name(index)
        return build_from_where(query, self._index_names.get(index))


def _update_format_version(connection: sqlite3.Connection) -> None:
    """The schema is format 1's. The version changes with the first write, so a read-only command allows a rollback."""
    if connection.execute("PRAGMA user_version").fetchone()[0] < FORMAT_VERSION:
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _read_version(connection: sqlite3.Connection, path: str) -> int | None:
    record = connection.execute(f"SELECT version {_FROM_DOCUMENT_BY_PATH}", path.rsplit("/", 1)).fetchone()
    return record[0] if record else None


def _delete_document(connection: sqlite3.Connection, path: str) -> int:
    """Delete one document, and return the size that Firestore would count for it and its index entries."""
    record = connection.execute(f"DELETE {_FROM_DOCUMENT_BY_PATH} RETURNING body", path.rsplit("/", 1)).fetchone()
    if not record:
        return 0
    (body,) = record
    return len(body) + estimate_index_bytes(path, msgspec.msgpack.decode(body))


def _write_document(connection: sqlite3.Connection, write: Write) -> int:
    """Apply one write, and return its size. As in Firestore, a merge counts only the fields that it sets."""
    collection_path, document_id = write.path.rsplit("/", 1)
    delete_sql = f"DELETE {_FROM_DOCUMENT_BY_PATH} RETURNING version, {'body' if write.merge else 'NULL'}"
    old_version, old_body = connection.execute(delete_sql, (collection_path, document_id)).fetchone() or (0, None)
    data = write.apply_to(msgspec.msgpack.decode(old_body) if old_body else None)
    assert data is not None
    body = msgspec.msgpack.encode(data)
    version = max(time.time_ns() // 1000, old_version + 1)
    collection = collection_path.rpartition("/")[2]
    row_number = connection.execute(
        "INSERT INTO documents VALUES (NULL, ?, ?, ?, ?, ?, ?)",
        (collection_path, document_id, collection, version, _encode_sort_keys(data), body),
    ).lastrowid
    members = [
        (row_number, name, encode_sort_key(member), collection_path)
        for name, value in data.items()
        if isinstance(value, list)
        for member in value
        if isinstance(member, str)
    ]
    if members:
        connection.executemany("INSERT OR IGNORE INTO members VALUES (?, ?, ?, ?)", members)
    require_sizes_within_limits([len(body)])
    return len(msgspec.msgpack.encode(write.apply_to(None))) if write.merge else len(body)


def _encode_sort_keys(data: Document) -> str:
    return msgspec.json.encode({name: encode_sort_key(value) for name, value in data.items()}).decode()

"""Typed access to a collection in which each row stores one protobuf message."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from google.protobuf.message import Message

from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.codec import storage_codec
from afterword.common.lenient_decoding import decode_leniently
from afterword.common.store import DELETE, Document, Query, Row
from afterword.tasks.domain.ids import is_stable_id
from afterword.tasks.domain.messages import get_present_fields
from afterword.tasks.storage.metrics import record_malformed_row
from afterword.tasks.storage.validation import has_violations

DEFAULT_PAGE_SIZE = 300


@dataclass(frozen=True)
class MessageCollection[M: Message]:
    """In each method, `key` is the row id, preceded by the parent's id if the collection is nested."""

    name: str
    message_type: type[M]
    _: KW_ONLY
    required_fields: Sequence[str] = ()
    """A row that lacks one of these is malformed. A value that cannot be decoded counts as absent."""
    id_field: str = ""
    """The message field that receives the row id."""
    parent_collection: str = ""

    def build_path(self, account: Account, *key: str) -> str:
        parent_segments = (self.parent_collection, key[0]) if self.parent_collection else ()
        return account.build_path(*parent_segments, self.name, key[-1])

    def build_parent_path(self, account: Account, parent_id: str) -> str:
        return account.build_path(self.parent_collection, parent_id)

    def decode_row(self, row: Row) -> M | None:
        """Returns None, and counts the row as malformed, if it is incomplete or violates the proto's constraints."""
        record = decode_leniently(self.message_type, row.data | {self.id_field: row.id})
        has_required_fields = get_present_fields(record).keys() >= set(self.required_fields)
        if has_required_fields and is_stable_id(row.id) and not has_violations(record):
            return record
        record_malformed_row(self.name)
        return None

    def decode_rows(self, rows: Iterable[Row | None]) -> list[M]:
        """Skips missing and malformed rows."""
        return [record for row in rows if row and (record := self.decode_row(row)) is not None]

    def encode_record(self, record: M) -> Document:
        return storage_codec.encode(record)

    async def get_record(self, account: Account, *key: str) -> M | None:
        row = await account.get(self.build_path(account, *key))
        return self.decode_row(row) if row else None

    async def list_records(self, account: Account, query: Query) -> list[M]:
        """Malformed rows are skipped, and do not count toward `query.limit`."""
        records: list[M] = []
        async for page in account.iterate_pages(query, query.limit or DEFAULT_PAGE_SIZE):
            records += self.decode_rows(page)
            if query.limit and len(records) >= query.limit:
                break
        return records[: query.limit]

    def save_record(self, tx: AccountTransaction, record: M, *key: str, **extra_fields: Any) -> None:
        """Stored fields that `message_type` does not declare are preserved."""
        cleared_fields = dict.fromkeys(self.message_type.DESCRIPTOR.fields_by_name, DELETE)
        tx.update(self.build_path(tx, *key), cleared_fields | self.encode_record(record) | extra_fields)

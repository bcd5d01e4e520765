"""Encodes an `Item` as a row of `memory_items`, and decodes it.

Indexed fields are plaintext, under Omi's field names. `content` is encrypted in Omi's format. Everything else,
including the quotes, ledger and vector, is one encrypted `record`. A memory is therefore a single document, and
overwriting it with a tombstone erases all of its text.
"""

from collections.abc import Iterable

from google.protobuf.message import DecodeError

from afterword.api.memory.v1.item_pb2 import Item, MemoryStatus, ProcessingState
from afterword.api.memory.v1.memory_pb2 import MemoryLayer
from afterword.common.accounts.transaction import Account
from afterword.common.background.scheduling import iterate_cooperatively
from afterword.common.clock import to_datetime
from afterword.common.codec import get_enum_names
from afterword.common.crypto import Cipher
from afterword.common.errors import MalformedValueError
from afterword.common.store import Document, Row
from afterword.memory.domain import citations, fingerprints, lifecycle, policy
from afterword.memory.storage import counters, non_finite
from afterword.memory.storage.legacy import canonical_rows

RECORD_FIELD = "record"


def is_afterword_row(row: Row) -> bool:
    """False for a row that Omi's backend wrote."""
    return isinstance(row.data.get(RECORD_FIELD), bytes)


def decode_row(account: Account, row: Row) -> Item | None:
    """Return None, and count it, if `row` is unreadable. Such a row still suppresses the historical row of its id."""
    try:
        if is_afterword_row(row):
            item = _decrypt_item(account.cipher, row.data)
        else:
            item = canonical_rows.decode_document(account.uid, row.data)
    except MalformedValueError:
        counters.malformed.add(1, {"origin": "canonical"})
        return None
    if item.memory.id != row.id:
        counters.collisions.add(1, {"origin": "canonical"})
        return None
    return item


async def decode_rows(account: Account, rows: Iterable[Row]) -> list[Item]:
    """Skips unreadable rows."""
    return [item async for row in iterate_cooperatively(rows) if (item := decode_row(account, row))]


def encode_item(account: Account, item: Item) -> Document:
    """Raises MalformedValueError if `item` is in an invalid state."""
    lifecycle.require_valid_state(item)
    cipher = account.cipher
    document: Document = {
        "memory_id": item.memory.id,
        "uid": account.uid,
        "status": get_enum_names(MemoryStatus.DESCRIPTOR)[item.status],
        "account_generation": account.generation,
        "source_ids": sorted(citations.get_source_ids(item)),
        RECORD_FIELD: cipher.encrypt(_serialize_without_content(item)),
    }
    if lifecycle.is_deleted(item):
        return document
    document["content"] = cipher.encrypt_text(item.memory.content)
    document["data_protection_level"] = "enhanced"
    return document | _build_indexed_fields(cipher, item)


def _serialize_without_content(item: Item) -> bytes:
    content = item.memory.content
    item.memory.content = ""
    record = item.SerializeToString()
    item.memory.content = content
    return record


def _build_indexed_fields(cipher: Cipher, item: Item) -> Document:
    """A field is omitted where it does not apply, so that the queries ordered or filtered by it skip the row."""
    memory = item.memory
    fields: Document = {
        "tier": get_enum_names(MemoryLayer.DESCRIPTOR)[memory.layer],
        "processing_state": get_enum_names(ProcessingState.DESCRIPTOR)[item.processing_state],
        "captured_at": to_datetime(memory.created_at),
        "superseded_by" if memory.superseded_by else "canonical_memory_id": item.parent_id,
    }
    if lifecycle.is_short_term(item):
        fields["expires_at"] = to_datetime(item.expires_at)
    if policy.is_current(item):
        fields["updated_at"] = to_datetime(memory.updated_at)
    if lifecycle.is_active(item):
        fields["text_key"] = fingerprints.compute_text_key(cipher, memory.content)
        fields["topic_key"] = fingerprints.compute_topic_key(cipher, item)
        if item.unsettled:
            fields["unsettled_since"] = to_datetime(item.asserted_at)
    return {name: value for name, value in fields.items() if value}


def _decrypt_item(cipher: Cipher, document: Document) -> Item:
    try:
        item = Item.FromString(cipher.decrypt(document[RECORD_FIELD]))
    except DecodeError:
        raise MalformedValueError("is not a serialized Item", (RECORD_FIELD,)) from None
    item.memory.content = cipher.decrypt_text(str(document.get("content") or ""))
    non_finite.clear_non_finite_confidences(item)
    return item

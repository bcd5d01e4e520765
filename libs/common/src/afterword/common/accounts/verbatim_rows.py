"""Export and restore of Omi's rows that keep every stored field, including those that no message declares."""

from contextlib import suppress

import msgspec

from afterword.common.clock import parse_time
from afterword.common.errors import InvalidArgumentError
from afterword.common.store import Document, Row
from afterword.common.store.port import MAX_DOCUMENT_BYTES


def build_record(row: Row) -> Document:
    """The fields of `row`, with an `id` even if it stores none."""
    return row.data | {"id": row.data["id"] if isinstance(row.data.get("id"), str) else row.id}


def parse_record(record: bytes) -> Document:
    """The stored form of an export record. Raises InvalidArgumentError if it is not an object with an `id`."""
    try:
        document: Document = msgspec.json.decode(record, type=dict)
    except msgspec.DecodeError:
        raise InvalidArgumentError("a record must be a JSON object") from None
    if not isinstance(document.get("id"), str) or not document["id"]:
        raise InvalidArgumentError("id: must be a non-empty string")
    for name, value in document.items():
        if name.endswith("_at"):
            with suppress(ValueError):
                document[name] = parse_time(value)
    return document


def require_storable_size(document: Document) -> Document:
    """Returns `document`. Raises InvalidArgumentError if it exceeds `MAX_DOCUMENT_BYTES`."""
    if len(msgspec.msgpack.encode(document)) > MAX_DOCUMENT_BYTES:
        raise InvalidArgumentError("a record is larger than the limit of 1 MB")
    return document

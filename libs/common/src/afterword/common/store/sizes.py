"""Estimates what Firestore counts toward its commit size limit for a delete, so that SQLite can enforce the same."""

from typing import Any

from afterword.common.store.documents import Document
from afterword.common.store.query import Unindexed

MAX_TRANSACTION_BYTES = 10 * 2**20
"""Firestore's limit on a commit: the written documents, the deleted documents and their index entries."""
MAX_INDEX_BYTES_PER_DOCUMENT = 8 * 2**20
MAX_INDEXED_VALUE_BYTES = 1500
INDEX_ENTRY_OVERHEAD_BYTES = 32
DOCUMENT_NAME_OVERHEAD_BYTES = 16
SCALAR_BYTES = 8


def estimate_index_bytes(path: str, data: Document) -> int:
    """The size of a document's automatic single-field index entries, excluding fields declared `Unindexed`."""
    parent, collection, _ = f"/{path}".rsplit("/", 2)
    exempt_fields = {exemption.field for exemption in list(Unindexed.declared) if exemption.collection == collection}
    if "*" in exempt_fields:
        return 0
    # Each entry holds the names of the document and of its parent.
    entry_bytes = len(path) + len(parent) + 2 * DOCUMENT_NAME_OVERHEAD_BYTES + INDEX_ENTRY_OVERHEAD_BYTES
    total_bytes = sum(
        _estimate_field_bytes(value, entry_bytes + len(name))
        for name, value in data.items()
        if name not in exempt_fields
    )
    return min(total_bytes, MAX_INDEX_BYTES_PER_DOCUMENT)


def _estimate_field_bytes(value: Any, entry_bytes: int) -> int:
    """An array has one entry for each element; a scalar has two, ascending and descending."""
    if isinstance(value, dict):
        return sum(_estimate_field_bytes(member, entry_bytes + len(name)) for name, member in value.items())
    if isinstance(value, list):
        return sum(entry_bytes + _estimate_value_bytes(member) for member in value)
    return 2 * (entry_bytes + _estimate_value_bytes(value))


def _estimate_value_bytes(value: Any) -> int:
    if isinstance(value, dict | list):
        members = value.values() if isinstance(value, dict) else value
        size = sum(map(_estimate_value_bytes, members))
    else:
        size = len(value) if isinstance(value, str | bytes) else SCALAR_BYTES
    return min(size, MAX_INDEXED_VALUE_BYTES)

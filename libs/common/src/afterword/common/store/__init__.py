"""The document port, with Firestore's semantics on both back ends."""

from afterword.common.store.documents import DELETE, Document, Row, Write
from afterword.common.store.paths import build_path, escape_path_segment
from afterword.common.store.port import ContentionError, DocumentStore, Reader
from afterword.common.store.query import (
    DOCUMENT_ID,
    Expiry,
    GroupIndex,
    Index,
    Query,
    Unindexed,
    build_collection_query,
)
from afterword.common.store.transaction import Transaction, run_transaction

__all__ = [
    "DELETE",
    "DOCUMENT_ID",
    "ContentionError",
    "Document",
    "DocumentStore",
    "Expiry",
    "GroupIndex",
    "Index",
    "Query",
    "Reader",
    "Row",
    "Transaction",
    "Unindexed",
    "Write",
    "build_collection_query",
    "build_path",
    "escape_path_segment",
    "run_transaction",
]

"""Reads Omi's historical rows, in `users/{uid}/memories`. Only `cleanup.py` changes that collection, by deleting."""

from collections.abc import Sequence

from afterword.api.memory.v1.item_pb2 import (
    MEMORY_STATUS_ACTIVE,
    ORIGIN_HISTORICAL,
    PROCESSING_STATE_PROCESSED,
    Item,
)
from afterword.common.accounts.transaction import Account
from afterword.common.codec import storage_codec
from afterword.common.crypto import Cipher
from afterword.common.errors import MalformedValueError
from afterword.common.store import Document, Row, escape_path_segment
from afterword.memory.domain import citations, classification
from afterword.memory.storage import counters, layout, non_finite
from afterword.memory.storage.errors import HISTORICAL_UNAVAILABLE, translate_unavailable
from afterword.memory.storage.queries import list_rows_among

DELETION_FIELDS = ("deleted", "redaction_status")
ADMISSION_BASIS = "grandfathered_long_term"
_IGNORED_FIELDS = dict.fromkeys(["is_read", "is_dismissed"])
_REQUIRED_FIELDS = ("id", "content", "created_at", "updated_at")


def is_deleted(document: Document) -> bool:
    return document.get("deleted") is True or document.get("redaction_status") == "payload_tombstoned"


def decode_row(account: Account, row: Row) -> Item | None:
    """Return None if `row` is deleted or unreadable. An unreadable row is counted."""
    if is_deleted(row.data):
        return None
    try:
        if not isinstance(row.data.get("uid"), str):
            raise MalformedValueError("is required", ("uid",))
        item = decode_document(account.uid, decrypt_document(row.data, account.cipher) | _IGNORED_FIELDS)
    except MalformedValueError:
        counters.malformed.add(1, {"origin": "historical"})
        return None
    # A row with a foreign id would be listed as that other memory, and no override could suppress it.
    if escape_path_segment(item.memory.id) != row.id:
        counters.collisions.add(1, {"origin": "historical"})
        return None
    return item


def decode_document(uid: str, document: Document) -> Item:
    """Decode a decrypted document in the released shape as a Long-term item. Raises MalformedValueError."""
    item = _decode_memory(uid, document)
    memory = item.memory
    item.status = MEMORY_STATUS_ACTIVE
    item.processing_state = PROCESSING_STATE_PROCESSED
    item.origin = ORIGIN_HISTORICAL
    item.admission.basis = ADMISSION_BASIS
    if memory.HasField("invalid_at") and memory.superseded_by != memory.id:
        item.parent_id = memory.superseded_by
    item.submitted = memory.manually_added or memory.edited
    item.touched = memory.is_baseline or memory.HasField("user_review")
    item.asserted_at.CopyFrom(memory.updated_at if memory.edited else memory.created_at)
    sources = (
        citations.EvidenceSource(evidence.evidence_id, evidence.source_id)
        for evidence in memory.evidence
        if evidence.redaction_status != "tombstoned"
    )
    citations.add_legacy_citations(item, sources)
    return item


def decrypt_document(document: Document, cipher: Cipher) -> Document:
    """Raises MalformedValueError."""
    if document.get("data_protection_level") != "enhanced":
        return document
    decrypted_fields: Document = {}
    if isinstance(content := document.get("content"), str):
        decrypted_fields["content"] = cipher.decrypt_text(content)
    if isinstance(evidence := document.get("evidence"), str):
        decrypted_fields["evidence"] = non_finite.decode_json(cipher.decrypt_text(evidence) or "[]")
    return document | decrypted_fields


async def find_ids_citing(account: Account, conversation_ids: Sequence[str]) -> set[str]:
    """Return the ids of the rows, readable or not, that have one of `conversation_ids` in an indexed field."""
    row_ids: set[str] = set()
    with translate_unavailable(HISTORICAL_UNAVAILABLE):
        for index in layout.HISTORICAL_BY_CONVERSATION:
            row_ids.update(row.id for row in await list_rows_among(account, index, conversation_ids, fields=()))
    return row_ids - set(conversation_ids)


async def find_ids_superseded_by(account: Account, memory_ids: Sequence[str]) -> set[str]:
    with translate_unavailable(HISTORICAL_UNAVAILABLE):
        return {row.id for row in await list_rows_among(account, layout.HISTORICAL_BY_SUCCESSOR, memory_ids, fields=())}


def _decode_memory(uid: str, document: Document) -> Item:
    """Return an item in which only `memory` is set."""
    for field_name in _REQUIRED_FIELDS:
        if document.get(field_name) is None:
            raise MalformedValueError("is required", (field_name,))
    memory_id = document["id"]
    # In Omi's oldest rows, `memory_id` holds the conversation id.
    fallback_conversation_id = None if document.get("memory_id") == memory_id else document.get("memory_id")
    fields = document | {
        "uid": uid,
        "memory_id": memory_id,
        "conversation_id": document.get("conversation_id") or fallback_conversation_id,
        "category": classification.normalize_category(document.get("category")),
        "visibility": classification.normalize_visibility(document.get("visibility")),
        "layer": "long_term",
        "memory_tier": "long_term",
    }
    try:
        item = storage_codec.decode(Item, {"memory": fields})
    except MalformedValueError:
        item = storage_codec.decode(Item, {"memory": non_finite.drop_non_finite(fields)})
    if not item.memory.id.strip():
        raise MalformedValueError("is required", ("id",))
    return item

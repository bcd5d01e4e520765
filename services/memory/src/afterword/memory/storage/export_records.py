"""Encodes and decodes the records of the three export sections. No record depends on the account's keys."""

from datetime import datetime

import msgspec

from afterword.api.memory.v1.item_pb2 import ORIGIN_AFTERWORD, ORIGIN_OMI_CANONICAL, Item
from afterword.api.memory.v1.memory_pb2 import MEMORY_LAYER_ARCHIVE, Memory
from afterword.common.codec import rest_codec, storage_codec
from afterword.common.errors import MalformedValueError
from afterword.common.store import Document, escape_path_segment
from afterword.memory.domain import lifecycle, policy
from afterword.memory.storage import non_finite
from afterword.memory.storage.legacy import historical_rows

EXTENSION_KEY = "afterword"
"""Holds the fields of an exported memory that a restore needs and that the released shape lacks."""
RESTORED_ACTION = "restored"
MAX_RECORD_BYTES = 2 * lifecycle.MAX_MEMORY_BYTES
_FACT_FIELDS = (
    "submitted",
    "touched",
    "sensitivity_labels",
    "confidence",
    "assertion",
    "asserted_at",
    "unresolved",
    "citations",
)
_STATE_FIELDS = ("status", "processing_state", "parent_id", "admission", "ledger")
"""Also under `EXTENSION_KEY`, but absent from exports of format 1."""
_POSITION_FIELDS = ("conversation_id", "first_conversation_id", "segment_ids", "word_ids")


def encode_memory(item: Item) -> bytes:
    """For `memories` and `memory_history`."""
    item_fields = storage_codec.encode(item)
    extension = {name: item_fields[name] for name in (*_FACT_FIELDS, *_STATE_FIELDS) if name in item_fields}
    extension["ledger"] = [entry for entry in extension["ledger"] if entry["action"] != RESTORED_ACTION]
    for citation in extension["citations"]:
        del citation["marks"]
        del citation["capture_key"]
    for field_name in ("content_hash", "graph_plan_hash"):
        extension.get("admission", {}).pop(field_name, None)
    return msgspec.json.encode(rest_codec.encode(item.memory) | {EXTENSION_KEY: extension})


def encode_tombstone(item: Item) -> bytes:
    """For `memory_tombstones`: the id, the cause and time of the deletion, and the positions of its statements."""
    citations = (storage_codec.encode(citation) for citation in item.citations if citation.conversation_id)
    positions = [{name: citation[name] for name in _POSITION_FIELDS} for citation in citations]
    return msgspec.json.encode(
        {"id": item.memory.id, "deletion": storage_codec.encode(item.deletion), "citations": positions}
    )


def decode_memory(uid: str, record: bytes, now: datetime) -> Item | None:
    """Return None if the record is flagged as deleted. Raises MalformedValueError.

    Also decodes Omi's exports, whose records have the shape of a historical row and no `EXTENSION_KEY`.
    """
    document = _decode_object(record)
    if historical_rows.is_deleted(document):
        return None
    item = historical_rows.decode_document(uid, document)
    extension = document[EXTENSION_KEY] if isinstance(document.get(EXTENSION_KEY), dict) else {}
    if extension:
        for field_name in _FACT_FIELDS:
            item.ClearField(field_name)  # type: ignore[arg-type]
        item.MergeFrom(storage_codec.decode(Item, {name: extension.get(name) for name in _FACT_FIELDS}))
    _require_storable(item)
    if item.assertion.predicate:  # Otherwise it remains a legacy item, which maintenance finds by keyword.
        item.origin = ORIGIN_AFTERWORD
        item.admission.basis = "restored"
    state = storage_codec.decode(Item, {name: extension.get(name) for name in _STATE_FIELDS})
    _restore_state(item, state, document.get("layer") or document.get("memory_tier"), now)
    lifecycle.require_valid_state(item)
    return item


def decode_history(uid: str, record: bytes, now: datetime) -> Item | None:
    item = decode_memory(uid, record, now)
    if item and policy.is_live(item) and not item.parent_id:
        item.origin = ORIGIN_OMI_CANONICAL  # It is an outranked root. See `lineage.can_be_shadowed`.
    return item


def decode_tombstone(record: bytes) -> Item:
    document = _decode_object(record)
    fields = {
        "memory": {"id": document.get("id")},
        "deletion": document.get("deletion"),
        "citations": document.get("citations"),
    }
    item = storage_codec.decode(Item, fields)
    _require_storable(item)
    item.origin = ORIGIN_AFTERWORD
    lifecycle.tombstone_item(item, item.deletion)
    return item


def _restore_state(item: Item, state: Item, layer: object, now: datetime) -> None:
    memory = item.memory
    # Copied first, because a layer transition resets these fields.
    lineage_fields = Item(
        status=state.status,
        parent_id=state.parent_id or item.parent_id,
        memory=Memory(
            superseded_by=memory.superseded_by, invalid_at=memory.invalid_at if memory.HasField("invalid_at") else None
        ),
    )
    if layer == "short_term":
        lifecycle.reset_to_short_term(item, now, is_pending=item.submitted and not item.assertion.predicate)
        item.processing_state = state.processing_state or item.processing_state
    elif layer == "archive":
        lifecycle.set_layer(item, MEMORY_LAYER_ARCHIVE)
    elif state.admission.basis:
        item.admission.CopyFrom(state.admission)
    item.MergeFrom(lineage_fields)
    item.unsettled = layer != "archive" and lifecycle.is_active(item)
    item.ledger.extend(state.ledger[: lifecycle.MAX_LEDGER_ENTRIES])
    lifecycle.append_ledger_entry(item, RESTORED_ACTION, now)
    if item.ByteSize() > MAX_RECORD_BYTES + lifecycle.MAX_LEDGER_BYTES:
        raise MalformedValueError(f"exceeds the limit of {lifecycle.MAX_LEDGER_BYTES} bytes", (EXTENSION_KEY, "ledger"))


def _decode_object(record: bytes) -> Document:
    document = non_finite.decode_json(record)
    if not isinstance(document, dict):
        raise MalformedValueError("must be an object")
    return document


def _require_storable(item: Item) -> None:
    if not item.memory.id or escape_path_segment(item.memory.id) != item.memory.id:
        raise MalformedValueError("is not a valid document id", ("id",))
    if item.ByteSize() > MAX_RECORD_BYTES:
        raise MalformedValueError(f"exceeds the limit of {MAX_RECORD_BYTES} bytes")

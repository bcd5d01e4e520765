"""Converts between stored rows and the JSON records of an export section, ours or Omi's."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from afterword.common.accounts.transaction import Account
from afterword.common.clock import parse_time
from afterword.common.store import Document, Row
from afterword.common.store.port import MAX_DOCUMENT_BYTES
from afterword.tasks.storage import action_items, candidates, tombstones
from afterword.tasks.storage.legacy import staged_rows
from afterword.tasks.storage.planning.attention import build_override_id
from afterword.tasks.storage.sections import Section

MAX_DEPTH = 12
_INTEGER_LIMIT = 2**63
_TIME_KEY_SUFFIXES = ("_at", "_until", "export_date")
_COLLECTIONS_WITH_ID_FIELD = (action_items.COLLECTION, "goals")
_COLLECTIONS_WITHOUT_GENERATION = (staged_rows.COLLECTION, tombstones.COLLECTION)


@dataclass(frozen=True)
class Record:
    id: str
    parent_id: str
    data: Document


def encode_record(section: Section, row: Row, parent_id: str | None) -> bytes:
    """Omits the keyed terms of deleted tasks: equal digests would reveal which of them shared a word."""
    data: Document = row.data | {"id": row.id}
    if parent_id is not None:
        data["parent_id"] = parent_id
    if section.collection == tombstones.COLLECTION:
        data.pop(tombstones.TERMS_FIELD, None)
    elif section.collection == candidates.COLLECTION and isinstance(data.get("deletion"), dict):
        data["deletion"] = data["deletion"] | {"terms": []}
    return msgspec.json.encode(data)


def parse_record(section: Section, content: bytes) -> Record:
    """Raises ValueError or msgspec.DecodeError if `content` cannot be stored in `section`."""
    if len(content) > MAX_DOCUMENT_BYTES:
        raise ValueError(f"record size exceeds the maximum of {MAX_DOCUMENT_BYTES} bytes")
    data = _convert_value(msgspec.json.decode(content, type=dict[str, Any]))
    required_keys = ("id", "parent_id") if section.parent_collection else ("id",)
    for key in required_keys:
        if not isinstance(data.get(key), str) or not data[key]:
            raise ValueError(f"field {key!r} must be a non-empty string")
    record_id = data["id"]
    is_task = section.collection == action_items.COLLECTION
    if is_task and not action_items.decode_action_item(Row(f"/{record_id}", data, 0)):
        raise ValueError("field 'description' is missing, or field 'id' is not a valid id")
    if section.collection not in _COLLECTIONS_WITH_ID_FIELD:
        del data["id"]
    parent_id = data.pop("parent_id") if section.parent_collection else ""
    return Record(record_id, parent_id, data)


def build_row(account: Account, section: Section, record: Record, generation: int) -> Row:
    """Return the row that restores `record` into `generation` of `account`."""
    data = dict(record.data)
    row_id = record.id
    has_generation = not section.parent_collection and section.collection not in _COLLECTIONS_WITHOUT_GENERATION
    if "account_generation" in data or (generation and has_generation):
        data["account_generation"] = generation
    if section.collection == "task_attention_overrides" and "dedupe_key" in data:
        row_id = build_override_id(account, generation, str(data["dedupe_key"]))
        data["override_id"] = row_id
    if isinstance(data.get("shared_from"), dict):
        # The sender in a file is unverified. An invalid generation keeps a restored copy from sending them a push.
        data["shared_from"] = data["shared_from"] | {"sender_generation": -1}
    parent_segments = (section.parent_collection, record.parent_id) if section.parent_collection else ()
    return Row(account.build_path(*parent_segments, section.collection, row_id), data, 0)


def _convert_value(value: Any, key: str = "", depth: int = 0) -> Any:
    """Convert the JSON `value` of `key` for storage, parsing times. Raises ValueError if Firestore would reject it."""
    if depth > MAX_DEPTH:
        raise ValueError(f"record exceeds the maximum nesting depth of {MAX_DEPTH}")
    if isinstance(value, dict):
        if not all(map(_is_valid_key, value)):
            raise ValueError("record contains an empty or reserved key")
        return {name: _convert_value(member, name, depth + 1) for name, member in value.items()}
    if isinstance(value, list):
        if any(isinstance(member, list) for member in value):
            raise ValueError("record contains an array nested directly in an array")
        return [_convert_value(member, key, depth + 1) for member in value]
    if isinstance(value, int) and abs(value) >= _INTEGER_LIMIT:
        raise ValueError("record contains an integer outside the 64-bit range")
    if isinstance(value, str) and key.endswith(_TIME_KEY_SUFFIXES):
        with suppress(ValueError):
            return parse_time(value)
    return value


def _is_valid_key(key: str) -> bool:
    is_reserved = key.startswith("__") and key.endswith("__")
    return bool(key) and not is_reserved

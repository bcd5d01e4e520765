"""The states of a memory and the transitions between them. Each transition modifies its `Item` in place."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from afterword.api.memory.v1.item_pb2 import (
    DELETION_CAUSE_CASCADE,
    DELETION_CAUSE_OUTDATED,
    MEMORY_STATUS_ACTIVE,
    MEMORY_STATUS_HIDDEN,
    MEMORY_STATUS_SUPERSEDED,
    MEMORY_STATUS_TOMBSTONED,
    ORIGIN_AFTERWORD,
    ORIGIN_HISTORICAL,
    PROCESSING_STATE_PENDING,
    PROCESSING_STATE_PROCESSED,
    AdmissionReceipt,
    Deletion,
    Item,
)
from afterword.api.memory.v1.memory_pb2 import (
    MEMORY_LAYER_ARCHIVE,
    MEMORY_LAYER_LONG_TERM,
    MEMORY_LAYER_SHORT_TERM,
    Memory,
    MemoryLayer,
)
from afterword.common.clock import to_datetime
from afterword.common.errors import MalformedValueError, TooLargeError

SHORT_TERM_TTL = timedelta(hours=48)
TIMESTAMP_RESOLUTION = timedelta(microseconds=1)
MIN_TRUSTED_CONFIDENCE = 0.7
"""A captured fact with less confidence stays in Short-term until it expires or is repeated."""
REVIEW_ACTION = "sent_to_review"
MAX_MEMORY_BYTES = 256_000
MAX_LEDGER_ENTRIES = 200
MAX_LEDGER_BYTES = 300_000


def is_active(item: Item) -> bool:
    return item.status == MEMORY_STATUS_ACTIVE


def is_deleted(item: Item) -> bool:
    return item.status == MEMORY_STATUS_TOMBSTONED


def is_short_term(item: Item) -> bool:
    return item.memory.layer == MEMORY_LAYER_SHORT_TERM


def is_long_term(item: Item) -> bool:
    return item.memory.layer == MEMORY_LAYER_LONG_TERM


def is_archived(item: Item) -> bool:
    return item.memory.layer == MEMORY_LAYER_ARCHIVE


def is_expired(item: Item, now: datetime) -> bool:
    return is_short_term(item) and to_datetime(item.expires_at) <= now


def is_pending(item: Item) -> bool:
    return item.processing_state == PROCESSING_STATE_PENDING


def is_rejected(item: Item) -> bool:
    return not item.memory.user_review and item.memory.HasField("user_review")


def is_owner_modified(item: Item) -> bool:
    """Whether the owner submitted or changed `item`. No automatic process may undo that."""
    return item.submitted or item.touched


def is_owner_asserted(item: Item) -> bool:
    """Whether the owner typed or confirmed `item`, so that no captured fact may supersede it."""
    return item.submitted or item.memory.manually_added or item.memory.user_review


def is_in_review(item: Item) -> bool:
    return is_archived(item) and not item.touched and any(entry.action == REVIEW_ACTION for entry in item.ledger)


def is_legacy(item: Item) -> bool:
    """Whether `item` originated in Omi's backend, as a historical or a canonical row."""
    return item.origin != ORIGIN_AFTERWORD


def is_historical_only(item: Item) -> bool:
    """Whether `item` is a historical row that has no canonical row yet."""
    return item.origin == ORIGIN_HISTORICAL and not item.revision


def require_valid_state(item: Item) -> None:
    """Raises MalformedValueError for a state that may be neither stored nor served."""
    is_valid = _is_valid_tombstone(item) if is_deleted(item) else _is_valid_memory(item)
    if not (is_valid and item.memory.id):
        raise MalformedValueError(
            f"invalid memory state: status={item.status}, layer={item.memory.layer}, "
            f"processing_state={item.processing_state}"
        )


def require_size_limit(item: Item) -> None:
    if item.memory.ByteSize() > MAX_MEMORY_BYTES:
        raise TooLargeError(f"A memory is larger than the limit of {MAX_MEMORY_BYTES} bytes")


def append_ledger_entry(
    item: Item, action: str, now: datetime, memory_ids: Iterable[str] = (), previous_content: str = ""
) -> None:
    """A full ledger evicts its oldest entries, except the first."""
    item.ledger.add(action=action, at=now, memory_ids=memory_ids, previous_content=previous_content)
    while _is_ledger_over_limit(item):
        del item.ledger[1]


def advance_updated_at(item: Item, now: datetime) -> None:
    """`updated_at` strictly increases, even under clock skew. Otherwise a cursor could return the memory twice."""
    item.memory.updated_at.FromDatetime(max(now, to_datetime(item.memory.updated_at) + TIMESTAMP_RESOLUTION))


def set_layer(item: Item, layer: MemoryLayer.ValueType) -> None:
    """Also resets the fields that belong to the previous layer."""
    item.memory.layer = layer
    item.memory.memory_tier = layer
    item.memory.kg_extracted = False
    item.processing_state = PROCESSING_STATE_PROCESSED
    item.ClearField("expires_at")
    item.ClearField("admission")


def reset_to_short_term(item: Item, now: datetime, *, is_pending: bool = False) -> None:
    """Every new, edited or unarchived memory enters Short-term through this transition."""
    set_layer(item, MEMORY_LAYER_SHORT_TERM)
    if is_pending:
        item.processing_state = PROCESSING_STATE_PENDING
    item.expires_at.FromDatetime(now + SHORT_TERM_TTL)
    _activate_without_parent(item)


def promote_item(item: Item, receipt: AdmissionReceipt, now: datetime) -> None:
    set_layer(item, MEMORY_LAYER_LONG_TERM)
    item.admission.CopyFrom(receipt)
    item.memory.kg_extracted = True
    append_ledger_entry(item, "promoted", now)


def archive_item(item: Item, action: str, now: datetime, *, is_hidden: bool = False) -> None:
    set_layer(item, MEMORY_LAYER_ARCHIVE)
    item.status = MEMORY_STATUS_HIDDEN if is_hidden else MEMORY_STATUS_ACTIVE
    item.unsettled = False
    append_ledger_entry(item, action, now)


def supersede_item(item: Item, successor: Item, now: datetime) -> None:
    item.status = MEMORY_STATUS_SUPERSEDED
    item.unsettled = False
    item.parent_id = successor.memory.id
    item.memory.superseded_by = successor.memory.id
    item.memory.invalid_at.CopyFrom(successor.asserted_at)
    append_ledger_entry(item, "superseded", now, [successor.memory.id])
    append_ledger_entry(successor, "replaced", now, [item.memory.id])


def reinstate_item(item: Item, now: datetime) -> None:
    """Make `item` current again after its parent was deleted or rejected. Maintenance then re-evaluates it."""
    if is_archived(item):
        reset_to_short_term(item, now)
    _activate_without_parent(item)
    append_ledger_entry(item, "reinstated", now)


def mark_materialised(item: Item, now: datetime) -> None:
    """Make the unit of work rewrite `item` in Afterword's row format. Clients see no change."""
    item.unsettled = not is_archived(item)
    append_ledger_entry(item, "materialised", now)


def tombstone_item(item: Item, deletion: Deletion) -> None:
    """Erase all text. A memory that the owner deleted keeps its marks and anchors, which suppress re-extraction."""
    tombstone = Item(
        memory=Memory(id=item.memory.id),
        status=MEMORY_STATUS_TOMBSTONED,
        origin=item.origin,
        revision=item.revision,
        deletion=deletion,
    )
    if deletion.cause not in (DELETION_CAUSE_CASCADE, DELETION_CAUSE_OUTDATED):
        tombstone.citations.extend(
            citation for citation in item.citations if citation.conversation_id or citation.capture_key
        )
    for citation in tombstone.citations:
        citation.quote = ""
    item.CopyFrom(tombstone)


def _is_valid_tombstone(item: Item) -> bool:
    has_quote = any(citation.quote for citation in item.citations)
    return not (item.memory.content or item.ledger or item.vector or has_quote)


def _is_valid_memory(item: Item) -> bool:
    memory = item.memory
    has_valid_content = bool(memory.content) or item.origin == ORIGIN_HISTORICAL
    has_valid_layer = bool(memory.layer) and memory.layer == memory.memory_tier
    if not (item.status and has_valid_content and has_valid_layer):
        return False
    if is_short_term(item):
        return bool(item.processing_state) and item.HasField("expires_at")
    is_processed = item.processing_state == PROCESSING_STATE_PROCESSED
    if is_long_term(item):
        return is_processed and bool(item.admission.basis)
    return is_processed and item.status != MEMORY_STATUS_SUPERSEDED


def _is_ledger_over_limit(item: Item) -> bool:
    if len(item.ledger) > MAX_LEDGER_ENTRIES:
        return True
    return len(item.ledger) > 2 and sum(entry.ByteSize() for entry in item.ledger) > MAX_LEDGER_BYTES


def _activate_without_parent(item: Item) -> None:
    item.status = MEMORY_STATUS_ACTIVE
    item.unsettled = True
    item.parent_id = ""
    item.memory.superseded_by = ""
    item.memory.ClearField("invalid_at")

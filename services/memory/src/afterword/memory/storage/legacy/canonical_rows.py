"""Decodes the rows that Omi's backend wrote to `memory_items`."""

from typing import Any

from afterword.api.memory.v1.item_pb2 import Deletion, Item
from afterword.common.clock import to_datetime
from afterword.common.codec import storage_codec
from afterword.common.errors import MalformedValueError
from afterword.common.store import Document
from afterword.memory.domain import citations, classification, lifecycle
from afterword.memory.storage.non_finite import drop_non_finite

_DELETED_SOURCE_STATES = ("tombstoned", "purged")
# Fields that are copied under the same name: from `promotion` to Memory, and from the row to Memory and to Item.
_PROMOTION_FIELDS = ("tags", "reviewed", "user_review", "is_baseline", "is_locked", "is_read", "is_dismissed")
_MEMORY_FIELDS = ("content", "updated_at", "capture_device_ids", "primary_capture_device", "kg_extracted")
_ITEM_FIELDS = ("status", "processing_state", "sensitivity_labels", "confidence", "expires_at")


def decode_document(uid: str, document: Document) -> Item:
    """Raises MalformedValueError."""
    document = drop_non_finite(document)
    is_deleted = document.get("status") == "tombstoned" or _is_source_deleted(document)
    evidence = [entry for entry in _list_evidence(document) if is_deleted or not _is_source_deleted(entry)]
    fields = _build_item_fields(document) | {"memory": _build_memory_fields(uid, document, evidence)}
    item = storage_codec.decode(Item, fields)
    has_timestamps = item.memory.HasField("created_at") and item.memory.HasField("updated_at")
    if not (is_deleted or has_timestamps):
        raise MalformedValueError("captured_at and updated_at are required")
    _add_citations(item, evidence)
    if is_deleted:
        lifecycle.tombstone_item(item, Deletion())
    elif lifecycle.is_short_term(item) and not item.HasField("expires_at"):
        item.expires_at.FromDatetime(to_datetime(item.asserted_at) + lifecycle.SHORT_TERM_TTL)
    lifecycle.require_valid_state(item)
    return item


def _build_memory_fields(uid: str, document: Document, evidence: list[Document]) -> Document:
    promotion = _coerce_dict(document.get("promotion"))
    return {
        **{name: promotion.get(name) for name in _PROMOTION_FIELDS},
        **{name: document.get(name) for name in _MEMORY_FIELDS},
        "id": document.get("memory_id"),
        "memory_id": document.get("memory_id"),
        "uid": uid,
        "category": classification.normalize_category(promotion.get("category")),
        "visibility": classification.normalize_visibility(document.get("visibility")),
        "layer": document.get("tier"),
        "memory_tier": document.get("tier"),
        "created_at": document.get("captured_at"),
        "valid_at": document.get("captured_at"),
        "manually_added": document.get("user_asserted"),
        "superseded_by": document.get("superseded_by"),
        "conversation_id": next(filter(None, map(_get_conversation_id, evidence)), None),
        "evidence": [
            entry | {"independence_group": entry.get("source_id") or entry.get("evidence_id")} for entry in evidence
        ],
    }


def _build_item_fields(document: Document) -> Document:
    promotion = _coerce_dict(document.get("promotion"))
    linked_ids = (document.get("canonical_memory_id"), document.get("superseded_by"))
    parent_ids = (linked_id for linked_id in linked_ids if linked_id and linked_id != document.get("memory_id"))
    return {
        **{name: document.get(name) for name in _ITEM_FIELDS},
        "origin": "omi_canonical",
        "revision": document.get("item_revision", 1),
        "submitted": any([document.get("user_asserted"), promotion.get("submission"), promotion.get("required")]),
        "touched": promotion.get("user_review") is not None or bool(promotion.get("is_baseline")),
        "asserted_at": document.get("captured_at"),
        "assertion": _build_assertion_fields(document, _coerce_dict(promotion.get("graph_plan"))),
        "parent_id": next(parent_ids, None),
        "admission": {"basis": "consolidation"} if document.get("tier") == "long_term" else None,
    }


def _build_assertion_fields(document: Document, graph_plan: Document) -> Document | None:
    subject = _coerce_string(document.get("subject_entity_id") or graph_plan.get("subject_entity_id"))
    predicate = _coerce_string(document.get("predicate") or graph_plan.get("predicate"))
    if not (subject and predicate):
        return None
    arguments = []
    for slot, value in sorted(_coerce_dict(document.get("arguments") or graph_plan.get("arguments")).items()):
        entity = value if isinstance(value, dict) else {"label": value}
        label = entity.get("label") or entity.get("value") or entity.get("entity_id")
        if isinstance(label, str | int | float):
            entity_type = _coerce_string(entity.get("node_type"))
            arguments.append({"slot": slot, "value": str(label), "entity_type": entity_type})
    return {"subject": subject, "predicate": predicate, "arguments": arguments}


def _add_citations(item: Item, evidence: list[Document]) -> None:
    entry_by_id = {decoded.evidence_id: entry for decoded, entry in zip(item.memory.evidence, evidence, strict=True)}
    sources = (
        citations.EvidenceSource(evidence_id, _coerce_string(_get_conversation_id(entry) or entry.get("source_id")))
        for evidence_id, entry in entry_by_id.items()
    )
    citations.add_legacy_citations(item, sources)
    for citation in item.citations:
        quote_references = entry_by_id.get(citation.evidence_id, {}).get("quote_refs")
        if isinstance(quote_references, list) and quote_references:
            reference = _coerce_dict(quote_references[0])
            citation.quote = _coerce_string(reference.get("text") or reference.get("quote"))


def _list_evidence(document: Document) -> list[Document]:
    evidence = document.get("evidence")
    return list(map(_coerce_dict, evidence)) if isinstance(evidence, list) else []


def _is_source_deleted(document: Document) -> bool:
    return document.get("source_state") in _DELETED_SOURCE_STATES


def _get_conversation_id(evidence: Document) -> Any:
    is_from_conversation = evidence.get("source_type") == "conversation"
    return evidence.get("conversation_id") or (evidence.get("source_id") if is_from_conversation else None)


def _coerce_dict(value: Any) -> Document:
    return value if isinstance(value, dict) else {}


def _coerce_string(value: Any) -> str:
    return value if isinstance(value, str) else ""

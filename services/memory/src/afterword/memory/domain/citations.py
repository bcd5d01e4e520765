"""A memory's citations, and the client-visible fields derived from them: evidence, conversation, devices and lock."""

from collections.abc import Iterable
from typing import NamedTuple

from afterword.api.common.v1.anchor_pb2 import Anchor
from afterword.api.memory.v1.item_pb2 import Citation, Item
from afterword.api.memory.v1.memory_pb2 import Evidence

MAX_CITATIONS = 200
MAX_QUOTE_LENGTH = 500


class EvidenceSource(NamedTuple):
    evidence_id: str
    source_id: str


def add_legacy_citations(item: Item, sources: Iterable[EvidenceSource]) -> None:
    """Derive citations for a row that Omi wrote, from its evidence and its `conversation_id`."""
    memory = item.memory
    cited_sources = [source for source in sources if source.source_id]
    is_conversation_cited = any(source.source_id == memory.conversation_id for source in cited_sources)
    if not cited_sources or (memory.conversation_id and not is_conversation_cited):
        cited_sources.insert(0, EvidenceSource("", memory.conversation_id))
    for source in cited_sources:
        item.citations.add(
            evidence_id=source.evidence_id,
            conversation_id=source.source_id,
            first_conversation_id=source.source_id,
            is_locked=memory.is_locked,
        )


def get_source_ids(item: Item) -> set[str]:
    """Return the conversation ids and capture keys under which `item` is indexed."""
    source_ids: set[str] = set()
    for citation in item.citations:
        source_ids.update((citation.conversation_id, citation.first_conversation_id, citation.capture_key))
    return source_ids - {""}


def add_citation(item: Item, citation: Citation, evidence: Evidence) -> None:
    memory = item.memory
    item.citations.append(citation)
    memory.evidence.append(evidence)
    added_evidence = memory.evidence[-1]
    added_evidence.evidence_id = citation.evidence_id
    added_evidence.independence_group = evidence.source_id or citation.evidence_id
    if not added_evidence.HasField("created_at"):
        added_evidence.created_at.CopyFrom(citation.spoken_at)
    device_id = evidence.client_device_id
    if device_id and device_id not in memory.capture_device_ids:
        memory.capture_device_ids.append(device_id)
        memory.primary_capture_device = memory.primary_capture_device or device_id
    memory.conversation_id = memory.conversation_id or citation.conversation_id
    update_lock(item)


def move_citation(item: Item, citation: Citation, conversation_id: str, segment_ids: Iterable[str]) -> None:
    for evidence in item.memory.evidence:
        if evidence.evidence_id == citation.evidence_id and evidence.source_id == citation.conversation_id:
            evidence.source_id = conversation_id
            evidence.independence_group = conversation_id
    if item.memory.conversation_id == citation.conversation_id:
        item.memory.conversation_id = conversation_id
    citation.conversation_id = conversation_id
    citation.segment_ids[:] = list(segment_ids)


def set_anchor(citation: Citation, anchor: Anchor) -> None:
    """No effect if `anchor` is empty."""
    if anchor.word_ids:
        citation.segment_ids[:] = [anchor.segment_id]
        citation.word_ids[:] = anchor.word_ids


def set_evidence_id(item: Item, citation: Citation, evidence_id: str) -> None:
    for evidence in item.memory.evidence:
        if evidence.evidence_id == citation.evidence_id:
            evidence.evidence_id = evidence_id
    citation.evidence_id = evidence_id


def remove_citation(item: Item, citation: Citation) -> None:
    memory = item.memory
    evidence_id = citation.evidence_id
    conversation_id = citation.conversation_id
    item.citations.remove(citation)
    for evidence in list(memory.evidence):
        if evidence.evidence_id == evidence_id:
            memory.evidence.remove(evidence)
    cited_ids = [remaining.conversation_id for remaining in item.citations if remaining.conversation_id]
    if memory.conversation_id == conversation_id and conversation_id not in cited_ids:
        memory.conversation_id = cited_ids[0] if cited_ids else ""
    update_lock(item)


def update_lock(item: Item) -> None:
    """A memory is locked while all of its citations are. Unlocking it schedules maintenance."""
    is_locked = bool(item.citations) and all(citation.is_locked for citation in item.citations)
    item.unsettled |= item.memory.is_locked and not is_locked
    item.memory.is_locked = is_locked

"""Operations on evidence references, including their update when a conversation is merged, split or deleted."""

import math
from collections.abc import Iterable, Mapping

from afterword.api.conversations.v1.source_service_pb2 import CitationMove
from afterword.api.tasks.v1.evidence_pb2 import EVIDENCE_KIND_CONVERSATION, EVIDENCE_SCOPE_CANONICAL, EvidenceRef
from afterword.tasks.domain.ids import is_stable_id

type CitationKey = tuple[str, tuple[str, ...]]
"""A conversation id and the segment ids cited in it."""
type CitationMoves = Mapping[CitationKey, CitationMove]


def merge_evidence(*ref_lists: Iterable[EvidenceRef]) -> list[EvidenceRef]:
    """Concatenate `ref_lists` without duplicates, preserving order."""
    return list({ref.SerializeToString(deterministic=True): ref for refs in ref_lists for ref in refs}.values())


def build_conversation_ref(
    conversation_id: str, segment_ids: Iterable[str] = (), span: tuple[float, float] | None = None
) -> EvidenceRef:
    """`span` is a start and an end in seconds. An invalid `span` or segment id is omitted."""
    ref = EvidenceRef(
        kind=EVIDENCE_KIND_CONVERSATION,
        id=conversation_id,
        scope=EVIDENCE_SCOPE_CANONICAL,
        transcript_segment_ids=filter(is_stable_id, segment_ids),
    )
    if span:
        start_seconds, end_seconds = span
        if 0 <= start_seconds <= end_seconds < math.inf:
            ref.start_seconds = start_seconds
            ref.end_seconds = end_seconds
    return ref


def get_conversation_id(ref: EvidenceRef) -> str | None:
    """Return None for evidence that is not a conversation."""
    return ref.id if ref.kind == EVIDENCE_KIND_CONVERSATION else None


def build_citation_key(ref: EvidenceRef) -> CitationKey:
    return ref.id, tuple(ref.transcript_segment_ids)


def list_citations(refs: Iterable[EvidenceRef]) -> list[CitationKey]:
    return [build_citation_key(ref) for ref in refs if get_conversation_id(ref)]


def find_cited_segment_ids(refs: Iterable[EvidenceRef], conversation_id: str) -> tuple[str, ...]:
    """Return the segment ids of the first citation of `conversation_id` in `refs`, or an empty tuple."""
    return next((segment_ids for cited_id, segment_ids in list_citations(refs) if cited_id == conversation_id), ())


def exclude_conversation(refs: Iterable[EvidenceRef], conversation_id: str) -> list[EvidenceRef]:
    return [ref for ref in refs if get_conversation_id(ref) != conversation_id]


def move_ref(ref: EvidenceRef, moves: CitationMoves, successor_id: str) -> EvidenceRef:
    """Return `ref` at its position in conversation `successor_id`, or unchanged if `moves` does not include it."""
    move = moves.get(build_citation_key(ref)) if get_conversation_id(ref) else None
    if move is None:
        return ref
    span = (move.start_seconds, move.end_seconds) if move.HasField("end_seconds") else None
    return build_conversation_ref(successor_id, move.segment_ids, span)

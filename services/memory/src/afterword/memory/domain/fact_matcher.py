"""Matches extracted facts to the memories and tombstones that the same statements produced before."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from afterword.api.common.v1.anchor_pb2 import Anchor, SourceSegment
from afterword.api.conversations.v1.source_service_pb2 import Source
from afterword.api.memory.v1.item_pb2 import DELETION_CAUSE_DELETE_ALL, Citation, Item
from afterword.memory.domain import citations, fingerprints, lifecycle
from afterword.sync.anchors import Statement, has_overlap, locate_statements, search_statement


@dataclass(frozen=True, eq=False)
class CitingItem:
    item: Item
    citation: Citation
    is_quote_corrected: bool
    """The owner has corrected the transcript, so that the segment no longer contains `citation.quote`."""


@dataclass
class Match:
    draft: Item
    citing_items: list[CitingItem]
    """Empty if the draft is a new fact."""
    can_reword: bool = True
    """False if the draft's wording covers another statement too, such as a deleted one."""


def match_drafts(items: Sequence[Item], source: Source, drafts: Sequence[Item]) -> list[Match]:
    """Match by fact id or wording, then by anchor, then by the quote or segment of a citation without an anchor."""
    _release_misassigned_ids(items, source, drafts)
    index = _CitationIndex(items, source, drafts)
    matches = [Match(draft, index.find_by_id_or_wording(draft.citations[0])) for draft in drafts]
    claimed = {citing for match in matches for citing in match.citing_items}
    for match in matches:
        extracted = match.draft.citations[0]
        overlapping = index.find_by_anchor(extracted)
        protected = [citing for citing in overlapping if _is_protected(citing.item)]
        if not match.citing_items:
            # An unmodified memory whose quote was corrected is not matched: the new fact replaces it.
            available = [citing for citing in overlapping if not (citing in claimed or citing.is_quote_corrected)]
            match.citing_items = list(dict.fromkeys([*protected, *available[:1]])) or index.find_by_quote(extracted)
            claimed.update(match.citing_items)
        match.can_reword = len({*protected, *match.citing_items}) == 1
    _match_unanchored_tombstones(matches, index.unanchored_tombstones)
    return matches


def add_missing_anchors(items: Iterable[Item], conversation_id: str, segments: Sequence[SourceSegment]) -> None:
    """Anchor the citations of `conversation_id` that format 1, an older export or Omi stored without `word_ids`."""
    citations_with_segment: list[Citation] = []
    statements: list[Statement] = []
    for item in items:
        captured_text = _get_captured_text(item)
        for citation in item.citations:
            if citation.conversation_id != conversation_id or citation.word_ids:
                continue
            if citation.segment_ids:
                citations_with_segment.append(citation)
                statements.append(Statement(captured_text, citation.segment_ids, citation.quote))
            else:
                citations.set_anchor(citation, search_statement(segments, citation.quote or captured_text))
    for citation, anchor in zip(citations_with_segment, locate_statements(segments, statements), strict=True):
        citations.set_anchor(citation, anchor)


def is_same_position(first: Citation, second: Citation) -> bool:
    return first.conversation_id == second.conversation_id and has_overlap(_get_anchor(first), _get_anchor(second))


class _CitationIndex:
    def __init__(self, items: Sequence[Item], source: Source, drafts: Sequence[Item]) -> None:
        self._fact_ids = {draft.citations[0].evidence_id for draft in drafts}
        self._by_id: defaultdict[str, list[CitingItem]] = defaultdict(list)
        self._by_mark: defaultdict[str, list[CitingItem]] = defaultdict(list)
        self._by_word: defaultdict[tuple[str, int], list[CitingItem]] = defaultdict(list)
        self.unanchored_tombstones: list[CitingItem] = []
        text_by_segment_id = {segment.id: segment.text for segment in source.segments}
        for item in items:
            for citation in item.citations:
                segment_text = text_by_segment_id.get(_get_anchor(citation).segment_id)
                is_quote_corrected = segment_text is not None and citation.quote not in segment_text
                self._add_citation(CitingItem(item, citation, is_quote_corrected), source.conversation_id)

    def find_by_id_or_wording(self, extracted: Citation) -> list[CitingItem]:
        by_wording = [citing for mark in fingerprints.get_wording_marks(extracted) for citing in self._by_mark[mark]]
        at_same_position = [citing for citing in by_wording if is_same_position(citing.citation, extracted)]
        return self._by_id[extracted.evidence_id] or (at_same_position or by_wording)[:1]

    def find_by_anchor(self, extracted: Citation) -> list[CitingItem]:
        return list(dict.fromkeys(citing for key in _get_word_keys(extracted) for citing in self._by_word[key]))

    def find_by_quote(self, extracted: Citation) -> list[CitingItem]:
        """Two facts can share a quote, so it identifies only a citation that has neither an anchor nor a known id."""
        return [
            citing
            for mark in extracted.marks
            for citing in self._by_mark[mark]
            if not (citing.citation.word_ids or citing.citation.evidence_id in self._fact_ids)
        ][:1]

    def _add_citation(self, citing: CitingItem, conversation_id: str) -> None:
        citation = citing.citation
        self._by_id[citation.evidence_id].append(citing)
        for mark in citation.marks:
            self._by_mark[mark].append(citing)
        if citation.conversation_id == conversation_id:  # Segment ids are unique within one conversation only.
            for key in _get_word_keys(citation):
                self._by_word[key].append(citing)
            if lifecycle.is_deleted(citing.item) and not citation.word_ids:
                self.unanchored_tombstones.append(citing)


def _release_misassigned_ids(items: Sequence[Item], source: Source, drafts: Sequence[Item]) -> None:
    """A restored conversation assigns its old fact ids by order, so an id can pass to a different statement."""
    extracted_by_id = {draft.citations[0].evidence_id: draft.citations[0] for draft in drafts}
    for item in items:
        for citation in item.citations:
            extracted = extracted_by_id.get(citation.evidence_id)
            if extracted is None or citation.conversation_id != source.conversation_id:
                continue
            has_other_position = citation.word_ids and extracted.word_ids and not is_same_position(citation, extracted)
            if has_other_position and set(citation.marks).isdisjoint(fingerprints.get_wording_marks(extracted)):
                citations.set_evidence_id(item, citation, uuid.uuid4().hex)


def _match_unanchored_tombstones(matches: Sequence[Match], tombstones: Sequence[CitingItem]) -> None:
    """An unmatched tombstone with no anchor suppresses the unmatched facts of its segment, and is anchored by them.

    After delete-all, one that cites no segment suppresses the unmatched facts of the whole conversation.
    """
    matched_ids = {citing.item.memory.id for match in matches for citing in match.citing_items}
    tombstone_by_segment_id: dict[str, CitingItem] = {}
    for citing in tombstones:
        segment_id = _get_anchor(citing.citation).segment_id
        has_scope = segment_id or citing.item.deletion.cause == DELETION_CAUSE_DELETE_ALL
        if has_scope and citing.item.memory.id not in matched_ids:
            tombstone_by_segment_id.setdefault(segment_id, citing)
    for match in matches:
        anchor = _get_anchor(match.draft.citations[0])
        tombstone = tombstone_by_segment_id.get(anchor.segment_id) or tombstone_by_segment_id.get("")
        if tombstone and anchor.word_ids and not match.citing_items:
            match.citing_items = [tombstone]


def _is_protected(item: Item) -> bool:
    """Whether the owner deleted or changed `item`, so that its statement must not be captured again."""
    return lifecycle.is_deleted(item) or lifecycle.is_owner_modified(item)


def _get_captured_text(item: Item) -> str:
    """Return the content as it was before the owner's first edit."""
    return next((entry.previous_content for entry in item.ledger if entry.action == "edited"), item.memory.content)


def _get_anchor(citation: Citation) -> Anchor:
    return Anchor(segment_id=next(iter(citation.segment_ids), ""), word_ids=citation.word_ids)


def _get_word_keys(citation: Citation) -> list[tuple[str, int]]:
    return [(segment_id, word_id) for segment_id in citation.segment_ids[:1] for word_id in citation.word_ids]

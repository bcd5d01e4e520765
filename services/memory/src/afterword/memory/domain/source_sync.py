"""Updates the memories that cite a conversation, or its ancestors, to match the conversation's current state."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from afterword.api.conversations.v1.source_service_pb2 import SOURCE_STATE_LIVE, CitationMove, Source
from afterword.api.memory.v1.item_pb2 import Citation, Item
from afterword.api.memory.v1.memory_pb2 import Evidence
from afterword.common.crypto import Cipher
from afterword.memory.domain import citations, edits, fact_matcher, intake, lifecycle, policy
from afterword.memory.domain.fact_matcher import CitingItem
from afterword.sync.anchors import Statement, locate_statements

type CitationMoves = Mapping[tuple[str, tuple[str, ...]], CitationMove]
"""Keyed by the conversation id and segment ids of the citation before the move."""
MAX_TOMBSTONE_MARKS = 32


def build_drafts(uid: str, cipher: Cipher, source: Source, now: datetime) -> list[Item]:
    """Build an anchored item for each storable fact of `source.extraction`. Later facts get later timestamps."""
    extractor_id, _, extractor_version = source.extraction.extractor.partition(".")
    evidence = Evidence(
        source_id=source.conversation_id,
        source_type="conversation",
        source_signal="transcription",
        extractor_id=extractor_id,
        extractor_version=extractor_version,
        client_device_id=source.client_device_id,
    )
    facts = list(filter(intake.is_storable_fact, source.extraction.facts))
    statements = [Statement(fact.content, [fact.segment_id], fact.quote) for fact in facts]
    anchors = locate_statements(source.segments, statements)
    drafts = []
    for index, (fact, anchor) in enumerate(zip(facts, anchors, strict=True)):
        citation = Citation(
            conversation_id=source.conversation_id,
            first_conversation_id=source.conversation_id,
            is_locked=source.is_locked,
            extracted=True,
            word_ids=anchor.word_ids,
            segment_edit_count=source.segment_edit_counts.get(fact.segment_id, 0),
        )
        created_at = now + index * lifecycle.TIMESTAMP_RESOLUTION
        drafts.append(intake.build_captured_item(uid, cipher, fact, citation, evidence, created_at))
    return drafts


def apply_moves_and_lock(items: Sequence[Item], source: Source, moves: CitationMoves, now: datetime) -> None:
    """Move the citations that a merge or a split assigned to `source`, and propagate `source.is_locked`."""
    for item in items:
        has_moved = False
        for citation in item.citations:
            if move := moves.get((citation.conversation_id, tuple(citation.segment_ids))):
                citations.move_citation(item, citation, source.conversation_id, move.segment_ids)
                has_moved = True
        if not lifecycle.is_deleted(item):
            _apply_source_lock(item, source)
            if has_moved:
                lifecycle.append_ledger_entry(item, "moved", now)


def release_tombstones(items: Sequence[Item], source: Source) -> None:
    """Stop tombstones that predate `source.restored_at` from suppressing the facts of `source`."""
    for item in filter(lifecycle.is_deleted, items):
        if item.deletion.deleted_at.ToMicroseconds() < source.restored_at.ToMicroseconds():
            for citation in list(item.citations):
                if source.conversation_id in (citation.conversation_id, citation.first_conversation_id):
                    item.citations.remove(citation)


def apply_extraction(items: Sequence[Item], source: Source, drafts: Sequence[Item], now: datetime) -> list[Item]:
    """Update the memory or tombstone that each of `drafts` matches. Return the drafts that match none."""
    fact_matcher.add_missing_anchors(filter(_is_anchorable, items), source.conversation_id, source.segments)
    matches = fact_matcher.match_drafts(items, source, drafts)
    fact_ids = {fact.id for fact in source.extraction.facts}
    for match in matches:
        for citing in match.citing_items:
            if lifecycle.is_deleted(citing.item):
                _extend_tombstone(citing, match.draft.citations[0])
                continue
            has_new_wording = _refresh_citation(citing, match.draft, source, fact_ids)
            if has_new_wording and match.can_reword:
                _adopt_wording(citing, match.draft, now)
    return [match.draft for match in matches if not match.citing_items]


def remove_outdated_citations(items: Sequence[Item], source: Source, now: datetime) -> list[Item]:
    """Remove the citations whose fact is no longer in `source.extraction`. Return the memories left with none.

    A memory that the owner modified always keeps at least one citation of `source`.
    """
    fact_ids = {fact.id for fact in source.extraction.facts}
    unextracted_ids = set(source.unextracted_ids)

    def is_outdated(citation: Citation) -> bool:
        edit_counts = (source.segment_edit_counts.get(segment_id, 0) for segment_id in citation.segment_ids)
        is_corrected = citation.extracted and max(edit_counts, default=0) > citation.segment_edit_count
        is_covered_by_extraction = is_corrected or citation.first_conversation_id not in unextracted_ids
        return is_covered_by_extraction and citation.evidence_id not in fact_ids

    orphans = []
    for item in _exclude_deleted(items):
        source_citations = _list_source_citations(item, source)
        outdated = list(filter(is_outdated, source_citations))
        is_protected = lifecycle.is_owner_modified(item) and len(outdated) == len(source_citations)
        if outdated and not is_protected:
            _remove_citations(item, outdated, now)
            if not item.citations:
                orphans.append(item)
    return orphans


def remove_source_citations(items: Sequence[Item], source: Source, now: datetime) -> list[Item]:
    """Remove every citation of `source`. Return the memories left with none, except those that the owner wrote."""
    orphans = []
    for item in _exclude_deleted(items):
        if source_citations := _list_source_citations(item, source):
            _erase_captured_wordings(item)
            _remove_citations(item, source_citations, now)
            is_written_by_owner = item.memory.edited or item.memory.manually_added
            if not item.citations and not is_written_by_owner:
                orphans.append(item)
    return orphans


def _exclude_deleted(items: Sequence[Item]) -> list[Item]:
    return [item for item in items if not lifecycle.is_deleted(item)]


def _is_anchorable(item: Item) -> bool:
    """False for an unmodified row of Omi's, which cites no segment and which the extraction replaces anyway."""
    has_segments = all(citation.segment_ids for citation in item.citations)
    return not lifecycle.is_deleted(item) and (lifecycle.is_owner_modified(item) or has_segments)


def _list_source_citations(item: Item, source: Source) -> list[Citation]:
    return [citation for citation in item.citations if citation.conversation_id == source.conversation_id]


def _remove_citations(item: Item, removed_citations: Sequence[Citation], now: datetime) -> None:
    for citation in removed_citations:
        citations.remove_citation(item, citation)
    lifecycle.append_ledger_entry(item, "source_removed", now)


def _apply_source_lock(item: Item, source: Source) -> None:
    if source.state == SOURCE_STATE_LIVE:
        for citation in _list_source_citations(item, source):
            citation.is_locked = source.is_locked
    citations.update_lock(item)


def _extend_tombstone(citing: CitingItem, extracted: Citation) -> None:
    """Record the wording and position under which the deleted fact was extracted, so that either can change next."""
    if not extracted.word_ids:
        return
    tombstone = citing.item
    if citing.citation.conversation_id == extracted.conversation_id and not citing.citation.word_ids:
        citing.citation.segment_ids[:] = extracted.segment_ids
        citing.citation.word_ids[:] = extracted.word_ids
    for citation in tombstone.citations:
        if fact_matcher.is_same_position(citation, extracted):
            citation.marks[:] = list(dict.fromkeys([*citation.marks, *extracted.marks]))[:MAX_TOMBSTONE_MARKS]
            return
    if len(tombstone.citations) < citations.MAX_CITATIONS:
        tombstone.citations.append(extracted)
        tombstone.citations[-1].quote = ""


def _refresh_citation(citing: CitingItem, draft: Item, source: Source, fact_ids: set[str]) -> bool:
    """Point the citation at the fact of `draft`. Return whether that fact is now worded differently."""
    item = citing.item
    citation = citing.citation
    extracted = draft.citations[0]
    if citation.conversation_id not in (source.conversation_id, *source.ancestor_ids):
        # The fact occurs in both parts of a split.
        if all(existing.evidence_id != extracted.evidence_id for existing in item.citations):
            citations.add_citation(item, extracted, draft.memory.evidence[0])
        return False
    if citation.evidence_id != extracted.evidence_id and citation.evidence_id in fact_ids:
        return False  # The extraction contains the same fact twice.
    citations.set_evidence_id(item, citation, extracted.evidence_id)
    citations.move_citation(item, citation, source.conversation_id, extracted.segment_ids)
    citation.quote = extracted.quote
    citation.is_locked = extracted.is_locked
    citation.word_ids[:] = extracted.word_ids
    citation.segment_edit_count = extracted.segment_edit_count
    citation.spoken_at.CopyFrom(extracted.spoken_at)
    citations.update_lock(item)
    return citation.extracted and citation.marks[0] != extracted.marks[0]


def _adopt_wording(citing: CitingItem, draft: Item, now: datetime) -> None:
    """Reword an unmodified memory, or one that the owner kept as captured and whose transcript they then corrected."""
    item = citing.item
    is_kept_as_captured = policy.is_searchable(item) and not item.submitted
    can_reword = not lifecycle.is_owner_modified(item) or (citing.is_quote_corrected and is_kept_as_captured)
    if not (can_reword and len(item.citations) == 1 and lifecycle.is_active(item)):
        return
    citing.citation.marks[:] = draft.citations[0].marks
    lifecycle.append_ledger_entry(item, "reextracted", now, previous_content=item.memory.content)
    if citing.is_quote_corrected:
        _erase_captured_wordings(item)
    edits.replace_content(item, draft.memory.content)
    item.assertion.CopyFrom(draft.assertion)
    item.sensitivity_labels[:] = draft.sensitivity_labels
    item.confidence = draft.confidence
    item.unresolved = draft.unresolved
    lifecycle.reset_to_short_term(item, now)
    lifecycle.advance_updated_at(item, now)


def _erase_captured_wordings(item: Item) -> None:
    """Clear each `previous_content` that came from a transcript: all up to and including the owner's first edit."""
    if item.ledger and item.ledger[0].action == "created":
        return
    for entry in item.ledger:
        entry.previous_content = ""
        if entry.action == "edited":
            return

"""Builds new memories, and merges a repeated one into the memory that already exists."""

import math
import uuid
from datetime import datetime

from afterword.api.conversations.v1.extraction_pb2 import ExtractedFact
from afterword.api.memory.v1.item_pb2 import ORIGIN_AFTERWORD, Citation, Item
from afterword.api.memory.v1.memory_pb2 import (
    SUBJECT_ATTRIBUTION_THIRD_PARTY,
    SUBJECT_ATTRIBUTION_USER,
    Evidence,
    Memory,
)
from afterword.api.memory.v1.memory_service_pb2 import Submission
from afterword.common.clock import to_datetime, to_timestamp
from afterword.common.crypto import Cipher
from afterword.memory.domain import assertions, citations, classification, comparison, fingerprints, lifecycle, policy
from afterword.policy.labels import has_secret_label
from afterword.policy.secrets import has_secret_value

MAX_FACT_BYTES = lifecycle.MAX_MEMORY_BYTES // 2


def build_submitted_item(uid: str, submission: Submission, evidence: Evidence, now: datetime) -> Item:
    """Raises TooLargeError if the memory exceeds the size limit."""
    item = _build_item(uid, submission.content, now, is_pending=True)
    item.submitted = True
    memory = item.memory
    memory.category = classification.normalize_category(submission.category)
    memory.visibility = classification.normalize_visibility(submission.visibility)
    memory.manually_added = memory.category == "manual"
    memory.tags.extend(submission.tags)
    citations.add_citation(item, Citation(evidence_id=f"ev_{memory.id}", spoken_at=item.asserted_at), evidence)
    lifecycle.append_ledger_entry(item, "created", now)
    lifecycle.require_size_limit(item)
    return item


def is_storable_fact(fact: ExtractedFact) -> bool:
    """False if `fact` is blank, is oversized or contains a secret."""
    if not fact.content.strip() or fact.ByteSize() >= MAX_FACT_BYTES:
        return False
    has_secret = has_secret_label(fact.sensitivity_labels) or any(map(has_secret_value, (fact.content, fact.quote)))
    return not has_secret


def build_captured_item(
    uid: str, cipher: Cipher, fact: ExtractedFact, source_citation: Citation, evidence: Evidence, now: datetime
) -> Item:
    """`source_citation` and `evidence` describe the source. The segment, quote and time are taken from `fact`."""
    item = _build_item(uid, fact.content, now, is_pending=False)
    confidence = fact.confidence if math.isfinite(fact.confidence) else 0
    item.MergeFrom(
        Item(
            assertion=assertions.build_assertion(fact),
            sensitivity_labels=fact.sensitivity_labels,
            confidence=confidence or None,
            unresolved=fact.unresolved,
        )
    )
    spoken_at = to_datetime(fact.spoken_at) if fact.HasField("spoken_at") else now
    item.asserted_at.FromDatetime(min(spoken_at, now))  # A future timestamp must not supersede later facts.
    is_about_owner = fact.subject in ("", assertions.OWNER_SUBJECT)
    item.memory.category = "system" if is_about_owner else "interesting"
    item.memory.subject_attribution = SUBJECT_ATTRIBUTION_USER if is_about_owner else SUBJECT_ATTRIBUTION_THIRD_PARTY
    citation = Citation(
        evidence_id=fact.id,
        segment_ids=[fact.segment_id],
        quote=fact.quote[: citations.MAX_QUOTE_LENGTH],
        spoken_at=to_timestamp(spoken_at),
        marks=fingerprints.compute_marks(cipher, item, fact.quote),
    )
    citation.MergeFrom(source_citation)
    citations.add_citation(item, citation, evidence)
    item.memory.evidence[0].capture_confidence = confidence
    lifecycle.append_ledger_entry(item, "captured", now)
    return item


def is_merge_target(item: Item) -> bool:
    """Whether a repeat of `item` is merged into it: it is active, has no parent and is not invalidated."""
    return lifecycle.is_active(item) and not (item.parent_id or item.memory.HasField("invalid_at"))


def is_same_fact(existing: Item, draft: Item) -> bool:
    return existing.memory.content.strip() == draft.memory.content or comparison.is_restatement(draft, existing)


def apply_resubmission(existing: Item, draft: Item, now: datetime) -> None:
    """Apply a submission whose text `existing` already has. It becomes submitted, unrestricted and listed."""
    is_hidden = not policy.is_searchable(existing)
    if existing.submitted and not is_hidden and not policy.is_restricted(existing):
        if existing.unsettled:  # Of the conflicting facts that await maintenance, this one is now the newest.
            existing.asserted_at.CopyFrom(draft.asserted_at)
        return
    if not existing.submitted:
        citations.add_citation(existing, draft.citations[0], draft.memory.evidence[0])
    if lifecycle.is_rejected(existing):
        existing.memory.user_review = True
    if is_hidden:
        lifecycle.reset_to_short_term(existing, now)
    existing.submitted = True
    existing.unsettled = True
    existing.memory.manually_added |= draft.memory.manually_added
    existing.asserted_at.CopyFrom(draft.asserted_at)
    existing.ClearField("sensitivity_labels")
    lifecycle.append_ledger_entry(existing, "submitted", now)
    lifecycle.advance_updated_at(existing, now)


def merge_evidence(existing: Item, duplicate: Item, now: datetime) -> None:
    """Add the citations of `duplicate` to `existing`, up to MAX_CITATIONS. No effect if none is new."""
    existing_ids = {citation.evidence_id for citation in existing.citations}
    evidence_by_id = {evidence.evidence_id: evidence for evidence in duplicate.memory.evidence}
    new_ids = evidence_by_id.keys() - existing_ids
    capacity = max(0, citations.MAX_CITATIONS - len(existing.citations))
    new_citations = [citation for citation in duplicate.citations if citation.evidence_id in new_ids][:capacity]
    if not new_citations:
        return
    for citation in new_citations:
        citations.add_citation(existing, citation, evidence_by_id[citation.evidence_id])
    existing.asserted_at.FromDatetime(max(to_datetime(existing.asserted_at), to_datetime(duplicate.asserted_at)))
    # More evidence can settle a review of a fact with low confidence, but not a conflict with the owner's own memory.
    keeps_review = lifecycle.is_in_review(existing) and existing.confidence >= lifecycle.MIN_TRUSTED_CONFIDENCE
    existing.confidence = max(existing.confidence, duplicate.confidence)
    if duplicate.assertion.changed and existing.assertion.predicate:
        existing.assertion.changed = True
    is_archived_automatically = lifecycle.is_archived(existing) and not (existing.touched or keeps_review)
    if lifecycle.is_short_term(existing) or is_archived_automatically:
        lifecycle.reset_to_short_term(existing, now, is_pending=lifecycle.is_pending(existing))
    existing.unsettled = not lifecycle.is_archived(existing)
    lifecycle.append_ledger_entry(existing, "corroborated", now)


def _build_item(uid: str, content: str, now: datetime, *, is_pending: bool) -> Item:
    memory_id = str(uuid.uuid4())
    timestamp = to_timestamp(now)
    memory = Memory(
        id=memory_id,
        memory_id=memory_id,
        uid=uid,
        content=content.strip(),
        visibility="private",
        created_at=timestamp,
        updated_at=timestamp,
        valid_at=timestamp,
    )
    item = Item(memory=memory, origin=ORIGIN_AFTERWORD, asserted_at=timestamp)
    lifecycle.reset_to_short_term(item, now, is_pending=is_pending)
    return item

"""The processing state of a conversation, and the rules for applying an extractor's result to it.

`workings.pending_reading` says what remains to be computed: everything (`ALL`), or only facts and tasks (`ITEMS`).
"""

from collections.abc import Sequence
from copy import deepcopy
from datetime import datetime
from typing import Protocol

from afterword.api.conversations.v1.conversation_pb2 import CONVERSATION_STATUS_COMPLETED
from afterword.api.conversations.v1.extraction_pb2 import Extraction
from afterword.api.conversations.v1.summary_pb2 import CATEGORY_OTHER, Decision
from afterword.api.conversations.v1.workings_pb2 import PENDING_READING_ALL, PENDING_READING_ITEMS
from afterword.conversations.domain import items
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.list_filter import CATEGORIES
from afterword.conversations.domain.transcript import build_fallback_title


class ExtractorResult(Protocol):
    @property
    def title(self) -> str: ...
    @property
    def overview(self) -> str: ...
    @property
    def emoji(self) -> str: ...
    @property
    def category(self) -> str: ...
    @property
    def extraction(self) -> Extraction: ...
    @property
    def decisions(self) -> Sequence[Decision]: ...
    @property
    def model_failed(self) -> bool: ...


def mark_processing_pending(aggregate: ConversationAggregate) -> None:
    aggregate.workings.pending_reading = PENDING_READING_ALL


def mark_extraction_pending(aggregate: ConversationAggregate) -> None:
    aggregate.workings.pending_reading = aggregate.workings.pending_reading or PENDING_READING_ITEMS


def end_deferral(aggregate: ConversationAggregate) -> None:
    """Request the processing that Omi deferred until the conversation is first opened."""
    if aggregate.conversation.deferred:
        aggregate.conversation.deferred = False
        mark_processing_pending(aggregate)


def reset_for_reprocessing(aggregate: ConversationAggregate, language: str) -> None:
    """Raises LockedError, or FailedPreconditionError for an unreadable transcript."""
    aggregate.require_unlocked()
    aggregate.require_readable()
    conversation = aggregate.conversation
    conversation.language = language or conversation.language or "en"
    conversation.discarded = False
    conversation.deferred = False
    conversation.overview_edited = False
    mark_processing_pending(aggregate)


def has_same_input(aggregate: ConversationAggregate, previous: ConversationAggregate) -> bool:
    """Whether a result that was computed from `previous` is valid for `aggregate`."""
    return (
        aggregate.segments == previous.segments
        and aggregate.workings.segment_edits == previous.workings.segment_edits
        and aggregate.workings.pending_reading == previous.workings.pending_reading
    )


def apply_result(
    aggregate: ConversationAggregate, result: ExtractorResult | None, now: datetime, *, is_model_configured: bool
) -> None:
    """Store `result`, which is None for an empty transcript, and clear the pending state.

    If a configured model failed, the built-in extractor replaces stored model output only for corrected segments.
    """
    workings = aggregate.workings
    entries = aggregate.conversation.structured.action_items
    is_full_run = workings.pending_reading == PENDING_READING_ALL
    if is_full_run:
        workings.keeps_upstream_summary = False
    keeps_summary = workings.keeps_upstream_summary
    upstream_entries = deepcopy([entry for entry in entries if not entry.item_id]) if keeps_summary else []
    is_downgrade = result is not None and _is_builtin(result.extraction) and _has_model_output(aggregate)
    aggregate.conversation.model_failed = result is not None and result.model_failed
    _apply_decisions(aggregate, result.decisions if result else (), only_stale=is_downgrade and is_model_configured)
    if result and is_downgrade and is_model_configured:
        if aggregate.stale_segment_ids:
            combined = items.combine_with_stored(aggregate, result.extraction)
            items.apply_extraction(aggregate, combined, now, covers_history=False)
        result = None
    if result:
        covers_history = (is_full_run or keeps_summary) and _is_conclusive(result.extraction)
        items.apply_extraction(aggregate, result.extraction, now, covers_history=covers_history)
    if upstream_entries:
        del entries[:]
        entries.extend(upstream_entries)
    can_replace_summary = result is not None and not (is_downgrade or keeps_summary or aggregate.unextracted_ids)
    if is_full_run or can_replace_summary:
        apply_summary(aggregate, result)
    workings.ClearField("pending_reading")
    for segment_edit in workings.segment_edits.values():
        segment_edit.awaits_extraction = False


def apply_summary(aggregate: ConversationAggregate, result: ExtractorResult | None) -> None:
    """Copy the summary of `result`, if any. The conversation always gets a title, and is completed unless `merging`."""
    conversation = aggregate.conversation
    summary = conversation.structured
    if result:
        summary.title = result.title or summary.title
        summary.emoji = result.emoji or summary.emoji
        summary.category = CATEGORIES.get(result.category, CATEGORY_OTHER)  # type: ignore[assignment]
        if not conversation.overview_edited:
            summary.overview = result.overview
    summary.title = conversation.user_title or summary.title or build_fallback_title(aggregate.segments)
    if not conversation.replacement_id:
        conversation.status = CONVERSATION_STATUS_COMPLETED


def _apply_decisions(aggregate: ConversationAggregate, decisions: Sequence[Decision], *, only_stale: bool) -> None:
    """Replace the stored decisions, or with `only_stale` just those that cite a corrected segment."""
    stored = aggregate.conversation.structured.decisions
    if only_stale:
        stale_ids = aggregate.stale_segment_ids
        decisions = [
            *(deepcopy(decision) for decision in stored if stale_ids.isdisjoint(decision.segment_ids)),
            *(decision for decision in decisions if not stale_ids.isdisjoint(decision.segment_ids)),
        ]
    if stored or decisions:
        del stored[:]
        stored.extend(decisions)


def _is_builtin(extraction: Extraction) -> bool:
    return extraction.extractor.startswith("builtin")


def _is_conclusive(extraction: Extraction) -> bool:
    """An empty built-in result may only mean an unsupported language, so it must not supersede what Omi derived."""
    return bool(extraction.facts or extraction.tasks) or not _is_builtin(extraction)


def _has_model_output(aggregate: ConversationAggregate) -> bool:
    """An adopted conversation's summary does not count, since extraction does not replace it."""
    is_replaceable = not aggregate.workings.keeps_upstream_summary
    has_historical_summary = is_replaceable and bool(
        aggregate.unextracted_ids and aggregate.conversation.structured.title
    )
    return has_historical_summary or aggregate.workings.extraction.extractor.startswith("model")

"""Applies a new extraction to a conversation, preserving item ids and the owner's edits to its action items."""

from collections import defaultdict
from datetime import datetime

from afterword.api.conversations.v1.extraction_pb2 import ExtractedTask, Extraction
from afterword.api.conversations.v1.summary_pb2 import ActionItem
from afterword.common.clock import to_timestamp
from afterword.conversations.domain import item_ids
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.transcript import normalize_text


def apply_extraction(
    aggregate: ConversationAggregate, extraction: Extraction, now: datetime, *, covers_history: bool
) -> None:
    """With `covers_history`, `extraction` also supersedes what Omi derived, except from ancestors with no segments."""
    workings = aggregate.workings
    empty_ancestor_ids = {descent.conversation_id for descent in workings.descents if not descent.segments}
    workings.unextracted_ids[:] = [
        conversation_id
        for conversation_id in aggregate.unextracted_ids
        if not covers_history or conversation_id in empty_ancestor_ids
    ]
    mark_renamed_entries(aggregate)
    retained_ids = item_ids.collect_ids(extraction)
    item_ids.inherit_stored_ids(aggregate, extraction)
    item_ids.assign_new_ids(extraction)
    workings.placeholder_item_ids[:] = sorted(retained_ids.intersection(workings.placeholder_item_ids))
    workings.extraction.CopyFrom(extraction)
    workings.extraction.SetInParent()
    _rebuild_entries(aggregate, now, keep_historical=bool(workings.unextracted_ids))


def combine_with_stored(aggregate: ConversationAggregate, extraction: Extraction) -> Extraction:
    """The items of `extraction` that cite a corrected segment, and the stored items that cite none."""
    stored = aggregate.workings.extraction
    stale_ids = aggregate.stale_segment_ids
    facts = [fact for fact in stored.facts if fact.segment_id not in stale_ids]
    facts += (fact for fact in extraction.facts if fact.segment_id in stale_ids)
    tasks = [task for task in stored.tasks if stale_ids.isdisjoint(task.source_segment_ids)]
    tasks += (task for task in extraction.tasks if not stale_ids.isdisjoint(task.source_segment_ids))
    return Extraction(extractor=stored.extractor, facts=facts, tasks=tasks)


def mark_renamed_entries(aggregate: ConversationAggregate) -> None:
    """Infer `renamed` for entries stored in format 1, whose `edited` flag covers both completions and renames."""
    descriptions = {task.id: task.description for task in aggregate.workings.extraction.tasks}
    for entry in aggregate.conversation.structured.action_items:
        if entry.edited and entry.item_id in descriptions:
            entry.renamed |= normalize_text(entry.description) != normalize_text(descriptions[entry.item_id])
        elif entry.edited:
            entry.renamed |= not entry.completed


def _rebuild_entries(aggregate: ConversationAggregate, now: datetime, *, keep_historical: bool) -> None:
    """Rebuild `structured.action_items` from the extraction, keeping the owner's completions, renames and removals."""
    stored_entries = aggregate.conversation.structured.action_items
    removed_ids = set(aggregate.workings.removed_item_ids)
    entries_by_id = {entry.item_id: entry for entry in stored_entries if entry.item_id}
    historical_entries = defaultdict(list)  # Omi's entries have no id, so they match by description.
    for entry in stored_entries:
        if not entry.item_id:
            historical_entries[normalize_text(entry.description)].append(entry)

    new_entries = []
    for task in aggregate.workings.extraction.tasks:
        if task.id in removed_ids or task.capture_owner == "other":  # Clients show every entry as the owner's.
            continue
        historical_matches = historical_entries[normalize_text(task.description)]
        previous_entry = entries_by_id.pop(task.id, None)
        if previous_entry is None and historical_matches:
            previous_entry = historical_matches.pop(0)
        new_entries.append(_build_entry(task, previous_entry, aggregate.id, now))

    unmatched_entries = [*entries_by_id.values(), *(entry for group in historical_entries.values() for entry in group)]
    new_entries += (
        entry for entry in unmatched_entries if _has_owner_edit(entry) or (keep_historical and not entry.item_id)
    )
    del stored_entries[:]
    stored_entries.extend(new_entries)


def _has_owner_edit(entry: ActionItem) -> bool:
    return entry.edited or entry.completed


def _build_entry(
    task: ExtractedTask, previous_entry: ActionItem | None, conversation_id: str, now: datetime
) -> ActionItem:
    if previous_entry and _has_owner_edit(previous_entry):
        entry = ActionItem()
        entry.CopyFrom(previous_entry)
        entry.item_id = task.id
        if previous_entry.item_id and not previous_entry.renamed:
            entry.description = task.description
        return entry
    return ActionItem(
        item_id=task.id,
        description=task.description,
        conversation_id=conversation_id,
        created_at=previous_entry.created_at
        if previous_entry and previous_entry.HasField("created_at")
        else to_timestamp(now),
        updated_at=to_timestamp(now),
        due_at=task.due_at if task.HasField("due_at") else None,
        completed=task.candidate_action == "complete",
        capture_kind=task.capture_kind or None,
        capture_owner=task.capture_owner or None,
        candidate_action=task.candidate_action or None,
        capture_confidence=task.capture_confidence,
        ownership_confidence=task.ownership_confidence,
        concrete_deliverable=task.concrete_deliverable,
        source_segment_ids=task.source_segment_ids,
    )

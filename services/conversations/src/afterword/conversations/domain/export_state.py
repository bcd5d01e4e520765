"""The `state` key of an exported conversation, which makes a restored one behave as the original did.

Extracted items are exported without their text, which may be that of a deleted memory or task.
"""

from collections.abc import Collection, Sequence
from typing import Any

from afterword.api.conversations.v1.extraction_pb2 import Extraction
from afterword.api.conversations.v1.workings_pb2 import Descent, Workings
from afterword.common.codec import rest_codec
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.items import mark_renamed_entries
from afterword.conversations.domain.replacement import MAX_SOURCES

MAX_ANCESTORS = 5000
MAX_INFERRED_MAPPINGS = 500_000
"""Bounds the number of sources times the number of segments in `_infer_descents`."""
_COPIED_FIELDS = (
    *("descents", "unextracted_ids", "voices", "seam", "removed_item_ids"),
    *("pending_reading", "time_zone", "segment_edits"),
)


def remove_entries(aggregate: ConversationAggregate, indexes: Collection[int]) -> ConversationAggregate:
    """A copy of `aggregate` without these entries of `structured.action_items`, which reprocessing then omits."""
    aggregate = aggregate.copy()
    mark_renamed_entries(aggregate)
    entries = aggregate.conversation.structured.action_items
    for index in sorted(indexes, reverse=True):
        if item_id := entries.pop(index).item_id:
            aggregate.workings.removed_item_ids.append(item_id)
    return aggregate


def encode_state(aggregate: ConversationAggregate) -> dict[str, Any]:
    workings = aggregate.workings
    conversation = aggregate.conversation
    encoded = rest_codec.encode(Workings(**{name: getattr(workings, name) for name in _COPIED_FIELDS}))
    state = {name: encoded[name] for name in _COPIED_FIELDS} | {
        "seam": encoded["seam"] if workings.HasField("seam") else None,
        "overview_edited": conversation.overview_edited,
        "entries": [
            {"item_id": entry.item_id, "edited": entry.edited, "renamed": entry.renamed}
            for entry in conversation.structured.action_items
        ],
    }
    if workings.HasField("extraction"):
        state["extraction"] = _encode_placeholders(workings.extraction)
    return state


def apply_state(aggregate: ConversationAggregate, state: object) -> None:
    """Apply the result of `encode_state`, or None for an export that has none. Raises ValueError or TypeError."""
    workings = aggregate.workings
    conversation = aggregate.conversation
    if state is None:
        workings.descents.extend(_infer_descents(aggregate))
        workings.unextracted_ids.extend([aggregate.id, *aggregate.ancestor_ids] if workings.descents else ())
        return
    if not isinstance(state, dict):
        raise TypeError("state must be an object")
    _validate_ancestor_count(state.get("descents") or ())
    workings.MergeFrom(rest_codec.decode(Workings, {name: state.get(name) for name in (*_COPIED_FIELDS, "extraction")}))
    conversation.overview_edited = state.get("overview_edited") is True
    for entry, flags in zip(conversation.structured.action_items, state.get("entries") or (), strict=False):
        if not isinstance(flags, dict):
            raise TypeError("state.entries must hold objects")
        entry.item_id = flags.get("item_id") or ""
        entry.edited = flags.get("edited") is True
        entry.renamed = flags.get("renamed") is True
    _mark_placeholders(aggregate)


def decode_descents(values: Sequence[dict[str, Any]]) -> list[Descent]:
    """Raises ValueError."""
    _validate_ancestor_count(values)
    return [rest_codec.decode(Descent, value) for value in values]


def _validate_ancestor_count(ancestors: Collection[object]) -> None:
    if len(ancestors) > MAX_ANCESTORS:
        raise ValueError(f"the number of ancestors exceeds the limit of {MAX_ANCESTORS}")


def _encode_placeholders(extraction: Extraction) -> dict[str, Any]:
    return {
        "extractor": extraction.extractor,
        "facts": [
            {"id": fact.id, "segment_id": fact.segment_id, "sensitivity_labels": list(fact.sensitivity_labels)}
            for fact in extraction.facts
        ],
        "tasks": [
            {
                "id": task.id,
                "source_segment_ids": list(task.source_segment_ids),
                "sensitivity_labels": list(task.sensitivity_labels),
                "candidate_action": task.candidate_action,
            }
            for task in extraction.tasks
        ],
    }


def _mark_placeholders(aggregate: ConversationAggregate) -> None:
    """A task takes its text from its list entry, which helps the next extraction to find its id."""
    extraction = aggregate.workings.extraction
    entries = aggregate.conversation.structured.action_items
    descriptions = {entry.item_id: entry.description for entry in entries if not entry.renamed}
    for task in extraction.tasks:
        task.description = descriptions.get(task.id, "")
    aggregate.workings.placeholder_item_ids.extend(fact.id for fact in extraction.facts)
    aggregate.workings.placeholder_item_ids.extend(task.id for task in extraction.tasks)


def _infer_descents(aggregate: ConversationAggregate) -> list[Descent]:
    """Omi's and format 1's exports name a result's direct sources, but not which segments came from which."""
    external_data = rest_codec.encode(aggregate.conversation)["external_data"] or {}
    match external_data:
        case {"merge_metadata": {"source_conversation_ids": [*source_ids]}}:
            is_default_successor = True
        case {"split_metadata": {"source_conversation_id": source_id, "conversation_ids": [first_id, *_]}}:
            source_ids = [source_id]
            is_default_successor = first_id == aggregate.id
        case _:
            return []
    segments = {segment.id: "" for segment in aggregate.segments}
    max_sources = min(MAX_SOURCES, MAX_INFERRED_MAPPINGS // max(1, len(segments)))
    return [
        Descent(conversation_id=source_id, segments=segments, heir=is_default_successor)
        for source_id in dict.fromkeys(source_ids[:max_sources])
        if isinstance(source_id, str) and source_id not in ("", aggregate.id)
    ]

"""Finds, moves and redacts the conversation citations in a planning document of any collection.

A citation is an evidence ref, a capture subject, or any `conversation_id` field, at any depth.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from afterword.tasks.domain.evidence import CitationKey, CitationMoves

REMOVED_TEXT = "Removed with the conversation that it came from."
_POSITION_FIELDS = ("moment_timestamp_ms", "start_seconds", "end_seconds", "version")
"""Fields that are valid only for the conversation that was originally cited."""


@dataclass(frozen=True, slots=True)
class _CitationLocation:
    container: dict[str, Any]
    id_field: str
    """The key in `container` that holds the conversation id."""
    conversation_id: str
    segment_ids: tuple[str, ...]

    @property
    def citation(self) -> CitationKey:
        return self.conversation_id, self.segment_ids


def find_citations(document: Mapping[str, Any]) -> set[CitationKey]:
    return {location.citation for location in _iterate_locations(document)}


def move_citations(document: Mapping[str, Any], moves: CitationMoves, successor_id: str) -> None:
    """Point each citation that is in `moves` at `successor_id`. Modifies `document` in place."""
    for location in list(_iterate_locations(document)):
        if (move := moves.get(location.citation)) is None:
            continue
        container = location.container
        container[location.id_field] = successor_id
        for name in _POSITION_FIELDS:
            container.pop(name, None)
        if location.segment_ids:
            container["transcript_segment_ids"] = list(move.segment_ids)
            if move.HasField("start_seconds") and move.HasField("end_seconds"):
                container.update(start_seconds=move.start_seconds, end_seconds=move.end_seconds)


def redact_conversation(value: Any, conversation_id: str) -> Any:
    """Copy `value` without refs to `conversation_id` or text derived from it, except in a `user_note`."""
    if not isinstance(value, dict):
        return value
    result = {key: redact_conversation(child, conversation_id) for key, child in value.items()}
    if _remove_refs(result, "evidence_refs", conversation_id) and result.get("kind") != "user_note":
        result |= dict.fromkeys(result.keys() & {"summary", "context_summary"}, REMOVED_TEXT)
    if _remove_refs(result, "borrowed_from", conversation_id) and not result["borrowed_from"]:
        result |= dict.fromkeys(result.pop("borrowed_fields", ()), REMOVED_TEXT)
    return result


def _remove_refs(container: dict[str, Any], key: str, conversation_id: str) -> bool:
    """Returns whether the list at `container[key]` held a ref to `conversation_id`."""
    refs = container.get(key)
    if not isinstance(refs, list):
        return False
    container[key] = [ref for ref in refs if not _is_conversation_ref(ref, conversation_id)]
    return len(container[key]) < len(refs)


def _is_conversation_ref(value: Any, conversation_id: str) -> bool:
    return isinstance(value, dict) and value.get("kind") == "conversation" and value.get("id") == conversation_id


def _iterate_locations(value: Any) -> Iterator[_CitationLocation]:
    if isinstance(value, list):
        for child in value:
            yield from _iterate_locations(child)
    elif isinstance(value, dict):
        is_ref = value.get("kind") in ("conversation", "capture") and "id" in value
        id_field = "id" if is_ref else "conversation_id"
        if isinstance(value.get(id_field), str):
            stored_ids = value.get("transcript_segment_ids")
            segment_ids = tuple(map(str, stored_ids)) if isinstance(stored_ids, list) else ()
            yield _CitationLocation(value, id_field, value[id_field], segment_ids)
        for child in value.values():
            yield from _iterate_locations(child)

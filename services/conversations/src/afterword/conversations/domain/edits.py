"""The owner's edits to one conversation. Each modifies the aggregate in place."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from msgspec.structs import replace

from afterword.api.conversations.v1.editing_service_pb2 import AssignSegmentsRequest
from afterword.api.conversations.v1.workings_pb2 import PENDING_READING_ITEMS
from afterword.common.errors import FailedPreconditionError, InvalidArgumentError, NotFoundError
from afterword.conversations.domain import text_removal
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.transcript import Segment
from afterword.sync.anchors import remap_word_ids

_FALSE_VALUES = frozenset({"", "null", "none", "nil", "undefined", "false", "f", "0", "no", "n", "off"})


def set_title(aggregate: ConversationAggregate, title: str) -> None:
    aggregate.conversation.structured.title = title
    aggregate.conversation.user_title = title


def set_summary(aggregate: ConversationAggregate, app_id: str | None, content: str) -> None:
    """Set the result of app `app_id`, or the overview if it is None. Raises NotFoundError."""
    conversation = aggregate.conversation
    if app_id is None:
        conversation.structured.overview = content
        conversation.overview_edited = True
        return
    for result in conversation.apps_results:
        if result.app_id == app_id:
            result.content = content
            return
    raise NotFoundError("App summary not found for this conversation")


def find_segment_index(aggregate: ConversationAggregate, segment_id: str) -> int:
    """Raises FailedPreconditionError for an unreadable transcript, and NotFoundError for an unknown `segment_id`."""
    aggregate.require_readable()
    for index, segment in enumerate(aggregate.segments):
        if segment.id == segment_id:
            return index
    raise NotFoundError("Segment not found")


def set_segment_text(
    aggregate: ConversationAggregate, index: int, text: str, removed: text_removal.RemovedText
) -> None:
    """`removed` is the result of `text_removal.diff_correction` for the same arguments."""
    segment = aggregate.segments[index]
    if text == segment.text:
        return
    text_removal.replace_source_text(aggregate, index, text, removed)
    segment_edit = aggregate.workings.segment_edits[segment.id]
    segment_edit.word_ids[:] = remap_word_ids(segment.text, segment_edit.word_ids, text)
    _replace_segments(aggregate, {segment.id: replace(segment, text=text, translations=())})
    text_removal.remove_derived_text(aggregate, removed)


def assign_speaker(aggregate: ConversationAggregate, request: AssignSegmentsRequest) -> None:
    """Attribute the segments that `request` selects to the owner, to a person, or to neither."""
    selected_segments = _select_segments(aggregate, request)
    if request.assign_type not in ("is_user", "person_id"):
        raise FailedPreconditionError("Invalid assign type")
    aggregate.require_readable()
    segment_edits = aggregate.workings.segment_edits
    corrected_segments = {}
    for segment in selected_segments:
        assigned = _apply_assignment(segment, request)
        is_not_owner = not assigned.is_user and (request.assign_type == "is_user" or bool(assigned.person_id))
        was_not_owner = segment.id in segment_edits and segment_edits[segment.id].is_not_owner
        if assigned != segment or is_not_owner != was_not_owner:
            segment_edits[segment.id].is_not_owner = is_not_owner
            corrected_segments[segment.id] = assigned
    if corrected_segments:
        _replace_segments(aggregate, corrected_segments)


def set_events_created(aggregate: ConversationAggregate, indexes: Sequence[int], values: Sequence[bool]) -> None:
    events = aggregate.conversation.structured.events
    for event, is_created in _pair_indexed_values(events, indexes, values, "events_idx"):
        event.created = is_created


def set_items_completed(
    aggregate: ConversationAggregate, indexes: Sequence[int], values: Sequence[bool], now: datetime
) -> dict[str, bool]:
    """Set `completed` on the action items at `indexes`. Returns the values that were set, by description."""
    conversation = aggregate.conversation
    completions = {}
    for item, is_completed in _pair_indexed_values(conversation.structured.action_items, indexes, values, "items_idx"):
        if not item.HasField("created_at"):
            item.created_at.CopyFrom(conversation.created_at)
        if not is_completed:
            item.ClearField("completed_at")
        elif not item.completed or not item.HasField("completed_at"):
            item.completed_at.FromDatetime(now)
        item.completed = is_completed
        item.edited = True
        completions[item.description] = is_completed
    return completions


def rename_item(aggregate: ConversationAggregate, old_description: str, new_description: str, now: datetime) -> None:
    """Rename the first action item with `old_description`. Raises NotFoundError or InvalidArgumentError."""
    items = aggregate.conversation.structured.action_items
    item = next((item for item in items if item.description == old_description), None)
    if item is None:
        raise NotFoundError(f"Action item with description '{old_description}' not found")
    if not new_description.strip():
        raise InvalidArgumentError("description cannot be empty")
    item.description = new_description
    item.edited = True
    item.renamed = True
    item.updated_at.FromDatetime(now)


def remove_items(aggregate: ConversationAggregate, description: str) -> None:
    """Remove every action item with `description`, and record its id so that reprocessing does not add it again."""
    items = aggregate.conversation.structured.action_items
    for index in reversed(range(len(items))):
        if items[index].description == description:
            removed_item = items.pop(index)
            if removed_item.item_id:
                aggregate.workings.removed_item_ids.append(removed_item.item_id)


def _select_segments(aggregate: ConversationAggregate, request: AssignSegmentsRequest) -> list[Segment]:
    if request.HasField("segment_idx"):
        if not 0 <= request.segment_idx < len(aggregate.segments):
            raise NotFoundError("Segment not found")
        return [aggregate.segments[request.segment_idx]]
    if request.HasField("speaker_id"):
        return [segment for segment in aggregate.segments if segment.speaker_id == request.speaker_id]
    segment_ids = set(request.segment_ids)
    return [segment for segment in aggregate.segments if segment.id in segment_ids]


def _apply_assignment(segment: Segment, request: AssignSegmentsRequest) -> Segment:
    """An empty or `null` value clears both assignments. `is_user=false` keeps an assigned person."""
    if request.value in ("", "null"):
        return replace(segment, is_user=False, person_id=None)
    if request.assign_type == "person_id":
        return replace(segment, is_user=False, person_id=request.value)
    if request.value.strip().casefold() in _FALSE_VALUES:
        return replace(segment, is_user=False)
    return replace(segment, is_user=True, person_id=None)


def _pair_indexed_values[T](
    items: Sequence[T], indexes: Sequence[int], values: Sequence[bool], field_name: str
) -> Iterator[tuple[T, bool]]:
    """Pair the item at each of `indexes` with its value, skipping indexes that are out of range."""
    if len(indexes) != len(values):
        raise InvalidArgumentError(f"{field_name} and values must have the same length")
    return ((items[index], value) for index, value in zip(indexes, values, strict=True) if 0 <= index < len(items))


def _replace_segments(aggregate: ConversationAggregate, corrected_segments: Mapping[str, Segment]) -> None:
    """Replace segments by id, and mark the stored extraction, if there is one, as stale."""
    workings = aggregate.workings
    is_extracted = workings.HasField("extraction")
    aggregate.segments = [corrected_segments.get(segment.id, segment) for segment in aggregate.segments]
    for segment_id in corrected_segments:
        segment_edit = workings.segment_edits[segment_id]
        segment_edit.edit_count += 1
        segment_edit.awaits_extraction = is_extracted
    if is_extracted and not workings.pending_reading:
        workings.pending_reading = PENDING_READING_ITEMS

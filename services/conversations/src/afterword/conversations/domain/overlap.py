"""Which segments of an imported conversation the account already has under other conversation ids."""

from collections.abc import Collection

from afterword.api.conversations.v1.workings_pb2 import Descent, Workings
from afterword.conversations.domain import text_removal
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.item_transfer import copy_items
from afterword.conversations.domain.iteration import IteratorFactory
from afterword.conversations.domain.lineage import list_descents


def match_segments(descent: Descent, stored: ConversationAggregate, *, is_live: bool) -> dict[str, str]:
    """Map the ids of imported segments to their ids in `stored`, for those that both took from one ancestor.

    `descent` belongs to the imported conversation. If `stored` has no descent from that ancestor, all segments match.
    """
    stored_descents = list_descents(stored) if is_live and stored.is_readable else stored.workings.descents
    stored_descent = next(
        (other for other in stored_descents if other.conversation_id == descent.conversation_id), None
    )
    if stored_descent is None:
        return {current_id or original_id: "" for original_id, current_id in descent.segments.items()}
    return {
        current_id or original_id: stored_descent.segments[original_id] or original_id
        for original_id, current_id in descent.segments.items()
        if original_id in stored_descent.segments
    }


def remove_segments(
    aggregate: ConversationAggregate, removed_ids: Collection[str], iterate: IteratorFactory = iter
) -> ConversationAggregate:
    """A copy of `aggregate` without these segments, their items, their text in the summary, or their lineage."""
    kept_segments = {segment.id: segment for segment in aggregate.segments if segment.id not in removed_ids}
    workings = Workings(
        time_map=aggregate.workings.time_map,
        voices=aggregate.workings.voices,
        time_zone=aggregate.workings.time_zone,
        pending_reading=aggregate.workings.pending_reading,
    )
    for descent in aggregate.workings.descents:
        kept_ids = {
            original_id: current_id
            for original_id, current_id in descent.segments.items()
            if (current_id or original_id) in kept_segments
        }
        if kept_ids:
            workings.descents.append(descent)
            workings.descents[-1].ClearField("segments")
            workings.descents[-1].segments.update(kept_ids)
    result = ConversationAggregate(aggregate.copy().conversation, list(kept_segments.values()), workings)
    del result.conversation.structured.action_items[:]
    del result.conversation.structured.decisions[:]
    copy_items(aggregate, result, kept_segments, is_default_successor=True)
    removed_texts = [segment.text for segment in aggregate.segments if segment.id in removed_ids]
    removed = text_removal.find_removed_text(removed_texts, (segment.text for segment in result.segments), iterate)
    text_removal.remove_derived_text(result, removed)
    if result.conversation.source_text:
        result.conversation.source_text = removed.remove_sentences(result.conversation.source_text)
    return result

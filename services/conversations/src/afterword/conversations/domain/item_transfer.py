"""Copies facts, tasks, action items, decisions and segment edits to the conversation that takes over their segments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from afterword.api.conversations.v1.summary_pb2 import Decision
from afterword.conversations.domain import item_ids
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.transcript import Segment


@dataclass(frozen=True)
class _SegmentMapping:
    source_ids: set[str]
    result_segments: Mapping[str, Segment]
    is_default_successor: bool

    def is_transferred(self, cited_ids: Sequence[str]) -> bool:
        """An item follows the first segment that it cites."""
        if cited_ids and cited_ids[0] in self.source_ids:
            return cited_ids[0] in self.result_segments
        return self.is_default_successor

    def map_citations(self, cited_ids: Sequence[str]) -> dict[str, Segment]:
        """The result's segments for `cited_ids`, by their new ids."""
        segments = (self.result_segments[cited_id] for cited_id in cited_ids if cited_id in self.result_segments)
        return {segment.id: segment for segment in segments}


def copy_items(
    source: ConversationAggregate,
    result: ConversationAggregate,
    result_segments: Mapping[str, Segment],
    *,
    is_default_successor: bool,
) -> None:
    """Add to `result` the items of `source` that cite its segments.

    `result_segments` maps segment ids of `source` to segments of `result`. The default successor also takes the items
    that cite no known segment.
    """
    mapping = _SegmentMapping({segment.id for segment in source.segments}, result_segments, is_default_successor)
    _copy_extraction(source, result, mapping)
    _copy_entries(source, result, mapping)
    _copy_decisions(source, result, mapping)
    _copy_segment_edits(source, result, result_segments)

    workings = result.workings
    if placeholder_ids := source.workings.placeholder_item_ids:
        workings.placeholder_item_ids.extend(
            sorted(item_ids.collect_ids(workings.extraction).intersection(placeholder_ids))
        )
    task_ids = {task.id for task in workings.extraction.tasks}
    workings.removed_item_ids.extend(item_id for item_id in source.workings.removed_item_ids if item_id in task_ids)
    ancestor_ids = set(result.ancestor_ids) - set(workings.unextracted_ids)
    workings.unextracted_ids.extend(source_id for source_id in source.unextracted_ids if source_id in ancestor_ids)


def _copy_extraction(source: ConversationAggregate, result: ConversationAggregate, mapping: _SegmentMapping) -> None:
    source_extraction = source.workings.extraction
    extraction = result.workings.extraction
    if source.workings.HasField("extraction"):
        extraction.extractor = extraction.extractor or source_extraction.extractor
        extraction.SetInParent()
    for fact in source_extraction.facts:
        if mapping.is_transferred([fact.segment_id]):
            extraction.facts.append(fact)
            extraction.facts[-1].segment_id = next(iter(mapping.map_citations([fact.segment_id])), "")
    for task in source_extraction.tasks:
        if mapping.is_transferred(task.source_segment_ids):
            segments = mapping.map_citations(task.source_segment_ids)
            extraction.tasks.append(task)
            copied_task = extraction.tasks[-1]
            copied_task.source_segment_ids[:] = segments
            copied_task.start_seconds = min((segment.start for segment in segments.values()), default=0)
            copied_task.end_seconds = max((segment.end for segment in segments.values()), default=0)


def _copy_entries(source: ConversationAggregate, result: ConversationAggregate, mapping: _SegmentMapping) -> None:
    entries = result.conversation.structured.action_items
    for entry in source.conversation.structured.action_items:
        if mapping.is_transferred(entry.source_segment_ids):
            entries.append(entry)
            entries[-1].conversation_id = result.id
            entries[-1].source_segment_ids[:] = mapping.map_citations(entry.source_segment_ids)


def _copy_decisions(source: ConversationAggregate, result: ConversationAggregate, mapping: _SegmentMapping) -> None:
    """Two recordings of the same speech have the same decisions, which are copied once."""
    decisions = result.conversation.structured.decisions
    for decision in source.conversation.structured.decisions:
        if mapping.is_transferred(decision.segment_ids):
            segment_ids = mapping.map_citations(decision.segment_ids)
            copied = Decision(text=decision.text, quote=decision.quote, segment_ids=segment_ids)
            if copied not in decisions:
                decisions.append(copied)


def _copy_segment_edits(
    source: ConversationAggregate, result: ConversationAggregate, result_segments: Mapping[str, Segment]
) -> None:
    """Word ids index a segment's own text, so they are not copied to a duplicate whose text differs."""
    for segment in source.segments:
        if segment.id in source.workings.segment_edits and segment.id in result_segments:
            source_edit = source.workings.segment_edits[segment.id]
            result_segment = result_segments[segment.id]
            result_edit = result.workings.segment_edits[result_segment.id]
            result_edit.edit_count = max(result_edit.edit_count, source_edit.edit_count)
            result_edit.awaits_extraction |= source_edit.awaits_extraction
            result_edit.is_not_owner |= source_edit.is_not_owner and not result_segment.is_user
            if result_segment.text == segment.text and not result_edit.word_ids:
                result_edit.word_ids.extend(source_edit.word_ids)

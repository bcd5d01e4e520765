"""One revision of a conversation's extracted items, and how stored captures relate to it."""

from collections.abc import Mapping
from dataclasses import dataclass

from afterword.api.common.v1.anchor_pb2 import Anchor
from afterword.api.conversations.v1.extraction_pb2 import ExtractedTask
from afterword.api.conversations.v1.source_service_pb2 import Source
from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.candidate_pb2 import Candidate, Capture
from afterword.tasks.domain.candidate import is_pending
from afterword.tasks.domain.capture_policy import count_segment_edits


@dataclass(frozen=True)
class Extraction:
    source: Source
    items: Mapping[str, ExtractedTask]
    """The items that have a description, by item id."""
    anchors: Mapping[str, Anchor]
    """The position of each item in the transcript, by item id."""

    @property
    def conversation_id(self) -> str:
        return self.source.conversation_id

    @property
    def is_complete(self) -> bool:
        """Whether it has items and covers every ancestor, so that a missing item is known to be gone."""
        return bool(self.items) and not self.source.unextracted_ids

    def is_from_conversation(self, capture: Capture) -> bool:
        return capture.evidence.id == self.conversation_id

    def is_current(self, capture: Capture) -> bool:
        """Whether `capture` records one of `items` at this revision."""
        is_same_revision = capture.HasField("revision") and capture.revision == self.source.revision
        return is_same_revision and self.is_from_conversation(capture) and capture.item_id in self.items

    def is_stale(self, capture: Capture) -> bool:
        """Whether `capture` records an item of this conversation that is no longer extracted."""
        return self.is_from_conversation(capture) and capture.item_id not in self.items

    def is_corrected(self, capture: Capture) -> bool:
        """Whether one of the segments of `capture` was edited after it was recorded."""
        return count_segment_edits(self.source, capture.evidence.transcript_segment_ids) > capture.segment_edit_count

    def list_related_captures(self, candidate: Candidate) -> list[Capture]:
        """Return the captures of `candidate` that cite this conversation or record one of `items`."""
        return [
            capture
            for capture in candidate.captures
            if self.is_from_conversation(capture) or capture.item_id in self.items
        ]

    def list_current_items(self, candidate: Candidate) -> list[ExtractedTask]:
        """Return the items that `candidate` records at this revision."""
        return [self.items[capture.item_id] for capture in candidate.captures if self.is_current(capture)]


def is_replaceable(candidate: Candidate, task: ActionItem | None) -> bool:
    """Whether the owner has neither resolved `candidate` nor changed or deleted `task`, which it created."""
    return candidate.untouched and (is_pending(candidate) or (task is not None and task.untouched))

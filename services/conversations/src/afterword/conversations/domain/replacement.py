"""Rules shared by merges and splits, both of which replace source conversations with result conversations."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from afterword.api.conversations.v1 import conversation_pb2 as pb
from afterword.api.conversations.v1.workings_pb2 import PENDING_READING_ALL, PENDING_READING_ITEMS, Stretch
from afterword.common.codec import get_enum_names
from afterword.common.errors import FailedPreconditionError, NotFoundError
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.chunks import Chunk, deduplicate_chunk_names, group_into_files
from afterword.conversations.domain.timeline import TIME_TOLERANCE_SECONDS, to_epoch_seconds

type Operation = Literal["merge", "split"]
MAX_SOURCES = 100
MAX_MERGED_SEGMENTS = 200_000
WARNING_GAP_SECONDS = 3600
_STATUS_NAMES = get_enum_names(pb.ConversationStatus.DESCRIPTOR)


class CutChunk(NamedTuple):
    """The part of a chunk that one result of a split receives."""

    result_id: str
    timestamp: float
    pcm: bytes


@dataclass
class ReplacementOutcome:
    results: list[ConversationAggregate]
    source_shifts: dict[str, float] = field(default_factory=dict)
    """By source id, the seconds that a merge added to its times."""
    split_offset: float = math.inf
    """Where the second part of a split starts on the source's timeline."""
    split_wall_time: float = math.inf
    cut_chunks: list[CutChunk] = field(default_factory=list)
    """New audio to store before the swap."""

    def map_offset(self, source_id: str, offset: float) -> tuple[ConversationAggregate, float]:
        """The result that contains `offset` of a source's timeline, and the shift to that result's timeline."""
        if offset >= self.split_offset:
            return self.results[-1], -self.split_offset
        return self.results[0], self.source_shifts.get(source_id, 0)

    def find_result(self, wall_time: float) -> ConversationAggregate:
        return self.results[-1] if wall_time >= self.split_wall_time else self.results[0]


def validate_source_ids(source_ids: Sequence[str]) -> None:
    if len(source_ids) > MAX_SOURCES:
        raise FailedPreconditionError(f"Merge requires 2 to {MAX_SOURCES} conversations")
    if len(set(source_ids)) < len(source_ids):
        raise FailedPreconditionError("Cannot merge duplicate conversations.")


def validate_sources(sources: Sequence[ConversationAggregate], operation: Operation) -> None:
    """Raises FailedPreconditionError. The result of a merge or split is a valid source even while it is processing."""
    if any(source.conversation.is_locked for source in sources):
        raise FailedPreconditionError(f"Cannot {operation} locked conversations. Please unlock them first.")
    for source in sources:
        status = source.conversation.status
        is_processing_result = status == pb.CONVERSATION_STATUS_PROCESSING and bool(source.ancestor_ids)
        if status != pb.CONVERSATION_STATUS_COMPLETED and not is_processing_result:
            raise FailedPreconditionError(
                f"Conversation {source.id} is not ready (status: {_STATUS_NAMES[status]}). Wait for it to complete."
            )
    for source in sources:
        source.require_readable()
    if len(sources) > 1 and sum(len(source.segments) for source in sources) > MAX_MERGED_SEGMENTS:
        raise FailedPreconditionError(f"A merged conversation can hold at most {MAX_MERGED_SEGMENTS} segments.")


def find_split_index(source: ConversationAggregate, segment_id: str) -> int:
    """Raises NotFoundError for an unknown `segment_id`, and FailedPreconditionError for the first segment."""
    split_index = next((index for index, segment in enumerate(source.segments) if segment.id == segment_id), None)
    if split_index is None:
        raise NotFoundError("Segment not found")
    if split_index == 0:
        raise FailedPreconditionError("Cannot split at the first segment.")
    return split_index


def sort_chronologically(sources: Iterable[ConversationAggregate]) -> list[ConversationAggregate]:
    """Sort by `started_at`, missing values first. Two parts of a split that start together keep their order."""

    def get_sort_key(source: ConversationAggregate) -> tuple[bool, float, bool]:
        return source.conversation.HasField("started_at"), source.start_time, source.workings.HasField("seam")

    return sorted(sources, key=get_sort_key)


def build_gap_warning(sources: Iterable[ConversationAggregate]) -> str | None:
    gaps = []
    end_time = -math.inf
    for previous, current in pairwise(source.conversation for source in sort_chronologically(sources)):
        if previous.HasField("finished_at") and current.HasField("started_at"):
            end_time = max(end_time, to_epoch_seconds(previous.finished_at))
            gaps.append(to_epoch_seconds(current.started_at) - end_time)
    return "; ".join(f"{gap / 3600:.1f}h gap detected" for gap in gaps if gap > WARNING_GAP_SECONDS) or None


def set_time_map(result: ConversationAggregate, stretches: Sequence[Stretch]) -> None:
    """Store `stretches`, unless they equal the default map: track 0, starting at `started_at`."""

    def is_default(stretch: Stretch) -> bool:
        return not stretch.track and abs(stretch.wall - stretch.start - result.start_time) <= TIME_TOLERANCE_SECONDS

    if len(stretches) > 1 or not all(map(is_default, stretches)):
        result.workings.time_map.extend(stretches)


def assign_audio(result: ConversationAggregate, chunks: Iterable[Chunk], uid: str) -> list[Chunk]:
    """Add `chunks` to `result`, with a reference (`Loan`) for each one that is stored under another conversation.

    Returns the chunks under their final names.
    """
    renamed_chunks = deduplicate_chunk_names(chunks)
    result.conversation.audio_files.extend(group_into_files(renamed_chunks, uid, result.id))
    for chunk in renamed_chunks:
        if chunk.stored_conversation_id != result.id:
            result.workings.loans.add(
                lender_id=chunk.stored_conversation_id, name=chunk.stored_name, new_name=chunk.name, size=chunk.size
            )
    return renamed_chunks


def set_processing_state(
    result: ConversationAggregate, sources: Sequence[ConversationAggregate], *, reprocess: bool
) -> None:
    result.conversation.status = pb.CONVERSATION_STATUS_PROCESSING if reprocess else pb.CONVERSATION_STATUS_COMPLETED
    result.conversation.deferred = not reprocess and any(source.conversation.deferred for source in sources)
    if reprocess:
        result.workings.pending_reading = PENDING_READING_ALL
    elif any(source.workings.pending_reading or source.conversation.model_failed for source in sources):
        result.workings.pending_reading = PENDING_READING_ITEMS

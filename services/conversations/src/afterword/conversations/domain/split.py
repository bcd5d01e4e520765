"""Computes the two results of a split. The `replace` job stores them."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from datetime import datetime
from functools import partial
from itertools import pairwise
from typing import Final, NamedTuple

from msgspec.structs import replace

from afterword.api.conversations.v1.conversation_pb2 import Conversation
from afterword.api.conversations.v1.merge_service_pb2 import Replacement
from afterword.api.conversations.v1.workings_pb2 import Seam, Stretch, Workings
from afterword.conversations.domain import lineage, replacement
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.chunks import (
    FRAME_OVERHEAD_BYTES,
    Chunk,
    build_encrypted_chunk_name,
    to_byte_offset,
)
from afterword.conversations.domain.item_transfer import copy_items
from afterword.conversations.domain.merged_details import inherit_external_data
from afterword.conversations.domain.overview import filter_overview
from afterword.conversations.domain.replacement import CutChunk, ReplacementOutcome
from afterword.conversations.domain.timeline import seconds_to_datetime, shift_seconds
from afterword.conversations.domain.transcript import (
    Segment,
    build_fallback_title,
    get_end_seconds,
    split_words,
)

FIRST_PART = 0
SECOND_PART = 1
_CLEARED_FIELDS: Final = (
    "audio_files",
    "conversation_audio",
    "external_data",
    "source_text",
    "replacement_id",
    "processing_conversation_id",
    "processing_memory_id",
)
_FIRST_PART_ONLY_FIELDS: Final = ("apps_results", "suggested_summarization_apps", "overview_edited")


class _TrackBoundary(NamedTuple):
    """From `wall_time` until the next boundary, a track's audio belongs to the part at `part_index`."""

    wall_time: float
    part_index: int


class ConversationSplitter:
    """Call `list_boundary_chunks`, read their audio, and pass it to `build_outcome`."""

    def __init__(self, plan: Replacement, source: ConversationAggregate, chunks: Sequence[Chunk]) -> None:
        self._plan = plan
        self._source = source
        self._chunks = chunks
        self._time_map = source.time_map
        split_index = replacement.find_split_index(source, plan.segment_id)
        self._first_segments = source.segments[:split_index]
        self._second_segments = source.segments[split_index:]
        self._split_offset, split_track = self._locate_split()
        self._split_wall_time = self._time_map.to_wall_time(self._split_offset)
        self._part_stretches = self._split_time_map(split_track)
        self._boundaries = {track: self._list_track_boundaries(track) for track in {chunk.track for chunk in chunks}}

    def list_boundary_chunks(self) -> list[Chunk]:
        """For each point where a track passes from one part to the other, the last chunk that starts before it."""
        boundary_chunks = []
        for track, boundaries in self._boundaries.items():
            track_chunks = [chunk for chunk in self._chunks if chunk.is_playable and chunk.track == track]
            for boundary in boundaries[1:]:
                if preceding_chunks := [chunk for chunk in track_chunks if chunk.timestamp < boundary.wall_time]:
                    boundary_chunks.append(max(preceding_chunks, key=lambda chunk: chunk.timestamp))
        return list(dict.fromkeys(boundary_chunks))

    def build_outcome(self, pcm_by_name: Mapping[str, bytes], uid: str, now: datetime) -> ReplacementOutcome:
        """`pcm_by_name` has the audio of the boundary chunks. A chunk that it lacks is not cut."""
        source = self._source
        first_id, second_id = self._plan.result_ids
        results = [self._build_first_part(first_id, now), self._build_second_part(second_id, now)]
        outcome = ReplacementOutcome(results, split_offset=self._split_offset, split_wall_time=self._split_wall_time)
        descents = lineage.split_descents(source, {segment.id for segment in self._second_segments})
        for part_index, result in enumerate(results):
            result.workings.descents.extend(descents[part_index])
            replacement.set_time_map(result, self._part_stretches[part_index])
            result_segments = {segment.id: segment for segment in result.segments}
            copy_items(source, result, result_segments, is_default_successor=part_index == FIRST_PART)
            outcome.cut_chunks += self._assign_audio(part_index, result, pcm_by_name, uid)
            replacement.set_processing_state(result, [source], reprocess=self._plan.reprocess)
        _split_summary(results)
        return outcome

    def _locate_split(self) -> tuple[float, int]:
        """The timeline offset at which the second part starts, and the track at that offset."""
        offset = max(0, min(segment.start for segment in self._second_segments))
        stretch = self._time_map.find_stretch(offset)
        is_later_stretch = stretch is not self._time_map.stretches[0]
        is_undoing_merge = is_later_stretch and get_end_seconds(self._first_segments) <= stretch.start
        return (stretch.start if is_undoing_merge else offset), stretch.track

    def _split_time_map(self, split_track: int) -> tuple[list[Stretch], list[Stretch]]:
        first_stretch, *later_stretches = self._time_map.stretches
        last_segment_start = max(segment.start for segment in self._first_segments)
        first_part = [first_stretch]
        second_part = [Stretch(start=0, wall=self._split_wall_time, track=split_track)]
        for stretch in later_stretches:
            if stretch.start < self._split_offset or stretch.start <= last_segment_start:
                first_part.append(stretch)
            if stretch.start > self._split_offset:
                start = shift_seconds(stretch.start, -self._split_offset)
                second_part.append(Stretch(start=start, wall=stretch.wall, track=stretch.track))
        return first_part, second_part

    def _list_track_boundaries(self, track: int) -> list[_TrackBoundary]:
        """The boundaries alternate between the parts, and the first is at minus infinity."""
        candidates = sorted(
            _TrackBoundary(round(stretch.wall, 3), part_index)
            for part_index, stretches in enumerate(self._part_stretches)
            for stretch in stretches
            if stretch.track == track
        )
        if not candidates:
            return [_TrackBoundary(-math.inf, FIRST_PART), _TrackBoundary(round(self._split_wall_time, 3), SECOND_PART)]
        boundaries = [_TrackBoundary(-math.inf, candidates[0].part_index)]
        for candidate in candidates:
            if candidate.part_index != boundaries[-1].part_index:
                boundaries.append(candidate)
        return boundaries

    def _build_first_part(self, result_id: str, now: datetime) -> ConversationAggregate:
        conversation = self._copy_details(result_id, now)
        conversation.finished_at.FromDatetime(self._compute_end_time(self._first_segments))
        workings = self._copy_workings()
        if self._source.workings.HasField("seam"):
            workings.seam.CopyFrom(self._source.workings.seam)
        return ConversationAggregate(conversation, self._first_segments, workings)

    def _build_second_part(self, result_id: str, now: datetime) -> ConversationAggregate:
        conversation = self._copy_details(result_id, now)
        for name in _FIRST_PART_ONLY_FIELDS:
            conversation.ClearField(name)
        del conversation.structured.events[:]
        conversation.created_at.FromDatetime(seconds_to_datetime(self._split_wall_time))
        conversation.started_at.CopyFrom(conversation.created_at)
        if conversation.finished_at.ToMicroseconds() <= conversation.started_at.ToMicroseconds():
            conversation.finished_at.FromDatetime(self._compute_end_time(self._second_segments))
        workings = self._copy_workings()
        gap_seconds = shift_seconds(self._split_offset, -get_end_seconds(self._first_segments))
        workings.seam.CopyFrom(Seam(after_segment_id=self._first_segments[-1].id, gap_seconds=gap_seconds))
        shift = -self._split_offset
        segments = [
            replace(segment, start=shift_seconds(segment.start, shift), end=shift_seconds(segment.end, shift))
            for segment in self._second_segments
        ]
        return ConversationAggregate(conversation, segments, workings)

    def _copy_details(self, result_id: str, now: datetime) -> Conversation:
        conversation = deepcopy(self._source.conversation)
        for name in _CLEARED_FIELDS:
            conversation.ClearField(name)
        conversation.id = result_id
        del conversation.structured.action_items[:]
        del conversation.structured.decisions[:]
        inherit_external_data(conversation, self._source.conversation)
        conversation.external_data["split_metadata"] = {
            "split_at": now.isoformat(),
            "source_conversation_id": self._source.id,
            "conversation_ids": list(self._plan.result_ids),
        }
        return conversation

    def _copy_workings(self) -> Workings:
        return Workings(voices=self._source.speaker_namespace, time_zone=self._source.workings.time_zone)

    def _compute_end_time(self, segments: Sequence[Segment]) -> datetime:
        end_times = (self._time_map.to_wall_time(segment.start) + segment.end - segment.start for segment in segments)
        return seconds_to_datetime(max(end_times))

    def _assign_audio(
        self, part_index: int, result: ConversationAggregate, pcm_by_name: Mapping[str, bytes], uid: str
    ) -> list[CutChunk]:
        """Add the part's chunks to `result`. Returns the new ones, which must be stored."""
        pcm_by_chunk = dict(self._iterate_part_audio(part_index, result.id, pcm_by_name))
        cut_pcm = {chunk.stored_name: pcm for chunk, pcm in pcm_by_chunk.items() if pcm}
        # Whole chunks come first, so that they keep their names if timestamps collide.
        chunks = sorted(pcm_by_chunk, key=lambda chunk: bool(pcm_by_chunk[chunk]))
        return [
            CutChunk(result.id, chunk.timestamp, cut_pcm[chunk.stored_name])
            for chunk in replacement.assign_audio(result, chunks, uid)
            if chunk.stored_conversation_id == result.id
        ]

    def _iterate_part_audio(
        self, part_index: int, result_id: str, pcm_by_name: Mapping[str, bytes]
    ) -> Iterator[tuple[Chunk, bytes]]:
        """Yield the part's whole chunks with empty PCM, and its slices of boundary chunks with their PCM."""
        for chunk in self._chunks:
            pcm = pcm_by_name.get(chunk.name, b"")
            boundaries = self._list_chunk_boundaries(chunk, len(pcm))
            offsets = [*(to_byte_offset(boundary.wall_time - chunk.timestamp) for boundary in boundaries), len(pcm)]
            for boundary, (start, end) in zip(boundaries, pairwise(offsets), strict=True):
                if boundary.part_index != part_index:
                    continue
                if len(boundaries) == 1:
                    yield chunk, b""
                elif start < end:
                    cut_chunk = Chunk(
                        name=build_encrypted_chunk_name(boundary.wall_time),
                        size=end - start + FRAME_OVERHEAD_BYTES,
                        stored_conversation_id=result_id,
                        stored_name=f"{chunk.name}@{start}",
                        track=chunk.track,
                    )
                    yield cut_chunk, pcm[start:end]

    def _list_chunk_boundaries(self, chunk: Chunk, pcm_size: int) -> list[_TrackBoundary]:
        """A boundary at the start of `chunk`, followed by those within its first `pcm_size` bytes."""
        boundaries = self._boundaries[chunk.track]
        next_index = bisect_right(boundaries, chunk.timestamp, key=lambda boundary: boundary.wall_time)
        inner_boundaries = (
            boundary
            for boundary in boundaries[next_index:]
            if to_byte_offset(boundary.wall_time - chunk.timestamp) < pcm_size
        )
        return [_TrackBoundary(chunk.timestamp, boundaries[next_index - 1].part_index), *inner_boundaries]


def _split_summary(parts: Sequence[ConversationAggregate]) -> None:
    """Give each sentence to the part whose words it uses, so that deleting one part leaves none of them in the other.

    Text that the owner wrote is not divided: both parts keep that title, and the first part keeps that overview.
    """
    first_words, second_words = (
        {word for segment in part.segments for word in split_words(segment.text)} for part in parts
    )
    first_only_words = first_words - second_words
    second_only_words = second_words - first_words
    is_overview_edited = parts[FIRST_PART].conversation.overview_edited

    def belongs_to_part(part_index: int, text: str) -> bool:
        words = split_words(text)
        is_second = len(second_only_words.intersection(words)) > len(first_only_words.intersection(words))
        return part_index == (SECOND_PART if is_second else FIRST_PART)

    for part_index, part in enumerate(parts):
        summary = part.conversation.structured
        if not is_overview_edited:
            summary.overview = filter_overview(summary.overview, partial(belongs_to_part, part_index))
        elif part_index != FIRST_PART:
            summary.overview = ""
        if not part.conversation.user_title and not belongs_to_part(part_index, summary.title):
            summary.title = build_fallback_title(part.segments)

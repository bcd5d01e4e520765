"""Computes the result of a merge. The `replace` job stores it."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from msgspec import structs

from afterword.api.conversations.v1.merge_service_pb2 import TIMELINE_WALL_CLOCK, Replacement
from afterword.api.conversations.v1.workings_pb2 import Stretch
from afterword.conversations.domain import lineage, replacement
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.chunks import Chunk
from afterword.conversations.domain.duplicates import SegmentKey, find_duplicates
from afterword.conversations.domain.item_transfer import copy_items
from afterword.conversations.domain.iteration import IteratorFactory
from afterword.conversations.domain.merged_details import merge_details
from afterword.conversations.domain.replacement import ReplacementOutcome
from afterword.conversations.domain.speakers import renumber_speakers
from afterword.conversations.domain.timeline import TIME_TOLERANCE_SECONDS, shift_seconds
from afterword.conversations.domain.transcript import Segment, derive_id

type SourceTrack = tuple[int, int]
"""The index of a source, and one of its track numbers."""
TRACK_OVERLAP_TOLERANCE_SECONDS = 0.002


@dataclass(slots=True)
class _PositionedSegment:
    source_index: int
    segment: Segment
    stretch: Stretch
    """The interval of the source's time map that contains the segment."""
    shift: float = 0
    """The seconds to add to the segment's times to reach the result's timeline."""

    @property
    def wall_time(self) -> float:
        return self.stretch.wall + self.segment.start - self.stretch.start


def merge_conversations(
    plan: Replacement,
    sources: Iterable[ConversationAggregate],
    chunks_by_source_id: Mapping[str, Sequence[Chunk]],
    uid: str,
    now: datetime,
    iterate: IteratorFactory = iter,
) -> ReplacementOutcome:
    sorted_sources = replacement.sort_chronologically(sources)
    duplicates = find_duplicates(sorted_sources, iterate)
    segment_lists = _list_kept_segments(sorted_sources, duplicates, iterate)
    chunk_lists = [chunks_by_source_id[source.id] for source in sorted_sources]
    tracks = _allocate_tracks(segment_lists, chunk_lists, duplicates)

    use_wall_clock = plan.timeline == TIMELINE_WALL_CLOCK
    groups = (
        [range(len(sorted_sources))] if use_wall_clock else _group_double_recordings(len(sorted_sources), duplicates)
    )
    positioned, source_shifts = _position_segments(
        sorted_sources, segment_lists, iterate(groups), use_wall_clock=use_wall_clock
    )
    segments = _build_result_segments(sorted_sources, iterate(positioned))

    details = merge_details(plan.result_ids[0], sorted_sources, len(duplicates), now)
    result = ConversationAggregate(details, list(segments.values()))
    replacement.set_time_map(result, _build_time_map(positioned, tracks, iterate))
    duplicate_segments = {dropped_key: segments[kept_key] for dropped_key, kept_key in duplicates.items()}
    _inherit_workings(result, sorted_sources, segments | duplicate_segments, iterate)
    result_chunks = (
        replace(chunk, track=tracks[source_index, chunk.track])
        for source_index, chunks in enumerate(chunk_lists)
        for chunk in chunks
    )
    replacement.assign_audio(result, result_chunks, uid)
    replacement.set_processing_state(result, sorted_sources, reprocess=plan.reprocess)
    return ReplacementOutcome([result], source_shifts)


def _list_kept_segments(
    sources: Sequence[ConversationAggregate], duplicates: Mapping[SegmentKey, SegmentKey], iterate: IteratorFactory
) -> list[list[_PositionedSegment]]:
    """For each source, its segments without duplicates, and with the result's speaker numbers."""
    segment_lists = []
    for source_index, segments in enumerate(renumber_speakers(sources)):
        time_map = sources[source_index].time_map
        kept_segments = [
            _PositionedSegment(source_index, segment, time_map.find_stretch(segment.start))
            for segment in iterate(segments)
            if (source_index, segment.id) not in duplicates
        ]
        segment_lists.append(kept_segments)
    return segment_lists


def _list_source_pairs(duplicates: Mapping[SegmentKey, SegmentKey]) -> list[tuple[int, int]]:
    """The distinct pairs of source indexes that share an utterance."""
    return sorted({(dropped_index, kept_index) for (dropped_index, _), (kept_index, _) in duplicates.items()})


def _group_double_recordings(source_count: int, duplicates: Mapping[SegmentKey, SegmentKey]) -> list[range]:
    """Partition the source indexes into ranges, such that sources that share an utterance are in the same range."""
    pairs = _list_source_pairs(duplicates)
    starts = [index for index in range(source_count) if not any(min(pair) < index <= max(pair) for pair in pairs)]
    return [range(start, end) for start, end in zip(starts, [*starts[1:], source_count], strict=True)]


def _position_segments(
    sources: Sequence[ConversationAggregate],
    segment_lists: Sequence[list[_PositionedSegment]],
    groups: Iterable[range],
    *,
    use_wall_clock: bool,
) -> tuple[list[_PositionedSegment], dict[str, float]]:
    """Set each segment's `shift`. Returns the segments in result order, and the shift of each source by id.

    Each group starts where the previous group's segments end. The sources within a group are interleaved by wall time.
    """
    positioned: list[_PositionedSegment] = []
    source_shifts: dict[str, float] = {}
    timeline_end = 0.0
    for group in groups:
        first_source = sources[group[0]]
        seam = first_source.workings.seam
        is_rejoining_split = bool(positioned) and seam.after_segment_id == positioned[-1].segment.id
        offset = max(0, shift_seconds(timeline_end, seam.gap_seconds)) if is_rejoining_split else timeline_end
        members = [member for index in group for member in segment_lists[index]]
        if use_wall_clock or len(group) > 1:
            origin = min([*(sources[index].start_time for index in group), *map(_get_wall_time, members)])
            for member in members:
                member.shift = round(offset + (member.stretch.wall - origin) - member.stretch.start, 6)
            positioned += _interleave_segments(sources, segment_lists, group)
            source_shifts |= {
                sources[index].id: round(offset + sources[index].start_time - origin, 6) for index in group
            }
        else:
            for member in members:
                member.shift = offset
            positioned += members
            source_shifts[first_source.id] = offset
        timeline_end = max([timeline_end, *(shift_seconds(member.segment.end, member.shift) for member in members)])
    return positioned, source_shifts


def _interleave_segments(
    sources: Sequence[ConversationAggregate], segment_lists: Sequence[list[_PositionedSegment]], group: range
) -> Iterable[_PositionedSegment]:
    """Each source keeps its segment order, unless it has a time map, under which that may not be wall time order."""
    ordered_lists = (
        sorted(segment_lists[index], key=_get_wall_time) if sources[index].workings.time_map else segment_lists[index]
        for index in group
    )
    return heapq.merge(*ordered_lists, key=_get_wall_time)


def _get_wall_time(positioned: _PositionedSegment) -> float:
    return positioned.wall_time


def _build_result_segments(
    sources: Sequence[ConversationAggregate], positioned_segments: Iterable[_PositionedSegment]
) -> dict[SegmentKey, Segment]:
    """Apply each shift, and rename a segment whose id is already in use."""
    segments = {}
    used_ids = set()
    for positioned in positioned_segments:
        segment = positioned.segment
        new_id = segment.id
        while new_id in used_ids:
            new_id = derive_id(sources[positioned.source_index].id, new_id)
        used_ids.add(new_id)
        segments[positioned.source_index, segment.id] = structs.replace(
            segment,
            id=new_id,
            start=shift_seconds(segment.start, positioned.shift),
            end=shift_seconds(segment.end, positioned.shift),
        )
    return segments


def _allocate_tracks(
    segment_lists: Sequence[list[_PositionedSegment]],
    chunk_lists: Sequence[Sequence[Chunk]],
    duplicates: Mapping[SegmentKey, SegmentKey],
) -> defaultdict[SourceTrack, int]:
    """Map each source track to a result track. Consecutive recordings share a track, and overlapping ones do not."""
    wall_times: defaultdict[SourceTrack, list[float]] = defaultdict(list)
    for source_index, chunks in enumerate(chunk_lists):
        for chunk in chunks:
            if chunk.is_playable:
                wall_times[source_index, chunk.track] += chunk.timestamp, max(chunk.end, chunk.last_timestamp)
    tracks_with_audio = set(wall_times)
    if not tracks_with_audio:
        return defaultdict(int)
    for segments in segment_lists:
        for positioned in segments:
            end_time = positioned.wall_time + positioned.segment.end - positioned.segment.start
            wall_times[positioned.source_index, positioned.stretch.track] += positioned.wall_time, end_time

    tracks = _pack_tracks(wall_times)
    for pair in _list_source_pairs(duplicates):
        for source_index, other_index in (pair, pair[::-1]):
            # A source without audio plays the audio of a source that recorded the same utterances.
            if not chunk_lists[source_index] and (other_index, 0) in tracks_with_audio:
                tracks[source_index, 0] = tracks[other_index, 0]
    return tracks


def _pack_tracks(wall_times: Mapping[SourceTrack, list[float]]) -> defaultdict[SourceTrack, int]:
    """In order of start time, give each source track the lowest result track that has ended by then."""
    tracks: defaultdict[SourceTrack, int] = defaultdict(int)
    end_times: dict[int, float] = {}
    for source_track in sorted(wall_times, key=lambda source_track: min(wall_times[source_track])):
        start_time = min(wall_times[source_track]) + TRACK_OVERLAP_TOLERANCE_SECONDS
        track = next((track for track, end_time in end_times.items() if end_time <= start_time), len(end_times))
        tracks[source_track] = track
        end_times[track] = max(wall_times[source_track])
    return tracks


def _build_time_map(
    positioned_segments: Iterable[_PositionedSegment], tracks: Mapping[SourceTrack, int], iterate: IteratorFactory
) -> list[Stretch]:
    """Start a new stretch at each segment whose track or wall time offset differs from the current stretch's."""
    stretches: list[Stretch] = []
    previous_start = -math.inf
    timeline_end = -math.inf
    sorted_segments = sorted(positioned_segments, key=lambda positioned: positioned.segment.start + positioned.shift)
    for positioned in iterate(sorted_segments):
        start = shift_seconds(positioned.segment.start, positioned.shift)
        track = tracks[positioned.source_index, positioned.stretch.track]
        wall_offset = positioned.stretch.wall - positioned.stretch.start - positioned.shift
        if not stretches:
            stretches.append(Stretch(start=0, wall=wall_offset, track=track))
        current = stretches[-1]
        has_time_jump = abs(current.wall - current.start - wall_offset) > TIME_TOLERANCE_SECONDS
        if start > previous_start and (current.track != track or has_time_jump):
            source_stretch_start = shift_seconds(positioned.stretch.start, positioned.shift)
            stretch_start = min(start, max(timeline_end, previous_start + 0.001, source_stretch_start))
            stretches.append(Stretch(start=stretch_start, wall=wall_offset + stretch_start, track=track))
        previous_start = start
        timeline_end = max(timeline_end, shift_seconds(positioned.segment.end, positioned.shift))
    return stretches


def _inherit_workings(
    result: ConversationAggregate,
    sources: Sequence[ConversationAggregate],
    result_segments: Mapping[SegmentKey, Segment],
    iterate: IteratorFactory,
) -> None:
    segment_maps = [
        {segment.id: result_segments[source_index, segment.id] for segment in source.segments}
        for source_index, source in enumerate(sources)
    ]
    renamed_ids = (
        {old_id: segment.id for old_id, segment in segment_map.items() if segment.id != old_id}
        for segment_map in segment_maps
    )
    workings = result.workings
    workings.descents.extend(lineage.merge_descents(zip(sources, renamed_ids, strict=True)))
    for source, segment_map in iterate(zip(sources, segment_maps, strict=True)):
        copy_items(source, result, segment_map, is_default_successor=True)
    if len({source.speaker_namespace for source in sources}) == 1:
        workings.voices = sources[0].speaker_namespace
    if sources[0].workings.HasField("seam"):
        workings.seam.CopyFrom(sources[0].workings.seam)
    workings.time_zone = next((source.workings.time_zone for source in sources if source.workings.time_zone), "")

"""The byte layout of assembled audio, its mapping to the transcript's timeline, and byte ranges."""

import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from afterword.api.conversations.v1.audio_pb2 import AudioFile, AudioSpan
from afterword.api.conversations.v1.audio_service_pb2 import AudioHeader
from afterword.api.conversations.v1.workings_pb2 import Stretch
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.chunks import BYTES_PER_SECOND, FILE_GAP_SECONDS, Chunk, to_byte_offset
from afterword.conversations.domain.timeline import TimeMap
from afterword.conversations.domain.transcript import derive_id

MAX_DRIFT_SECONDS = 0.05
MAX_TIMESTAMP_SHIFT_SECONDS = 0.01
"""Chunks of simultaneous recordings get unique names by being timestamped a few milliseconds late."""
SPAN_END_MARGIN_SECONDS = 2e-6
"""A span ends this much before the next stretch, so that rounding in a client cannot put a later segment in it."""
_RANGE_PATTERN = re.compile(r"bytes=(\d{0,18})-(\d{0,18})", re.ASCII)


@dataclass
class _AudioInterval:
    """A part of the assembled audio in which playback time and wall time advance together."""

    file_id: str
    track: int
    wall_time: float
    playback_offset: float
    duration: float = 0

    def has_drift(self, playback_offset: float, wall_time: float) -> bool:
        return abs((playback_offset - self.playback_offset) - (wall_time - self.wall_time)) > MAX_DRIFT_SECONDS


class AudioLayout:
    """Concatenates chunks. A gap within a file becomes silence, and a gap between files is omitted.

    A chunk that overlaps the previous one is placed after it, so no audio is dropped.
    """

    def __init__(self) -> None:
        self.size = 0
        """The total number of PCM bytes."""
        self._intervals: list[_AudioInterval] = []
        self._end_wall_time = 0.0

    def add_chunk(self, file: AudioFile, chunk: Chunk, pcm_size: int) -> int:
        """Append a chunk of `pcm_size` bytes, and return the byte offset at which it starts."""
        is_new_file = not self._intervals or self._intervals[-1].file_id != file.id
        if is_new_file:
            self._end_wall_time = chunk.timestamp
        silence_seconds = min(max(0, chunk.timestamp - self._end_wall_time), FILE_GAP_SECONDS)
        start = self.size + to_byte_offset(silence_seconds)
        self.size = start + pcm_size
        self._end_wall_time = max(self._end_wall_time, chunk.timestamp) + pcm_size / BYTES_PER_SECOND

        new_interval = _AudioInterval(file.id, file.track, chunk.timestamp, start / BYTES_PER_SECOND)
        is_fragment = pcm_size <= to_byte_offset(MAX_TIMESTAMP_SHIFT_SECONDS)  # Left by a split beside a shifted chunk.
        if is_new_file:
            self._intervals.append(new_interval)
        elif not is_fragment and self._intervals[-1].has_drift(new_interval.playback_offset, chunk.timestamp):
            previous = self._intervals[-1]
            previous.duration = min(previous.duration, chunk.timestamp - previous.wall_time)
            self._intervals.append(new_interval)
        current = self._intervals[-1]
        current.duration = self.size / BYTES_PER_SECOND - current.playback_offset
        return start

    def build_spans(self, time_map: TimeMap) -> list[AudioSpan]:
        """Map each stretch of the timeline to the audio of its own track."""
        intervals_by_track: defaultdict[int, list[_AudioInterval]] = defaultdict(list)
        for interval in sorted(self._intervals, key=lambda interval: interval.wall_time):
            intervals_by_track[interval.track].append(interval)
        stretches = time_map.stretches
        boundaries = [-math.inf, *(stretch.start for stretch in stretches[1:]), math.inf]
        return [
            span
            for stretch, (start, end) in zip(stretches, pairwise(boundaries), strict=False)
            for span in _iterate_spans(intervals_by_track[stretch.track], stretch, start, end)
        ]


def _iterate_spans(
    intervals: Sequence[_AudioInterval], stretch: Stretch, start: float, end: float
) -> Iterator[AudioSpan]:
    """The spans between timeline offsets `start` and `end`, which `stretch` maps to wall time."""
    wall_offset = stretch.wall - stretch.start
    first_index = max(0, bisect_right(intervals, start + wall_offset, key=lambda interval: interval.wall_time) - 1)
    for index in range(first_index, len(intervals)):
        interval = intervals[index]
        interval_start = round(interval.wall_time - wall_offset, 6)
        interval_end = interval_start + interval.duration
        if 0 < interval_start - stretch.start <= MAX_TIMESTAMP_SHIFT_SECONDS:
            interval_start = stretch.start
        if interval_start >= end:
            return
        span_start = max(start, interval_start)
        span_end = min(end - SPAN_END_MARGIN_SECONDS, interval_end)
        if span_start < span_end:
            yield AudioSpan(
                file_id=interval.file_id,
                wall_offset=span_start,
                artifact_offset=round(interval.playback_offset + span_start - interval_start, 6),
                len=round(span_end - span_start, 6),
            )


def compute_fingerprint(aggregate: ConversationAggregate, chunks: Iterable[Chunk]) -> str:
    """Changes whenever the mixdown or its spans would, but not when chunks are only relocated."""
    files = [(file.id, list(file.chunk_timestamps)) for file in aggregate.conversation.audio_files]
    stretches = [(stretch.start, stretch.wall, stretch.track) for stretch in aggregate.time_map.stretches]
    return derive_id(files, stretches, sorted((chunk.name, chunk.size) for chunk in chunks))


def build_audio_header(content_type: str, file_name: str, total_bytes: int, range_header: str) -> AudioHeader:
    """`range_header` is an HTTP Range value. Anything but one well-formed byte range selects the whole file."""
    header = AudioHeader(content_type=content_type, file_name=file_name, total_bytes=total_bytes, end=total_bytes)
    match = _RANGE_PATTERN.fullmatch(range_header.strip())
    first, last = match.groups() if match else ("", "")
    if first:
        header.partial = True
        header.start = int(first)
        header.end = min(total_bytes, int(last) + 1) if last else total_bytes
    elif last:
        header.partial = True
        header.start = max(0, total_bytes - int(last))
    return header

"""Finds the utterances that two simultaneous recordings have in common.

An utterance is a duplicate only if another source has its words at the same wall time. Small transcription differences
are tolerated, but never a different number or word, because dropping a duplicate must lose no information.
"""

import heapq
import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import NamedTuple

from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.iteration import IteratorFactory
from afterword.conversations.domain.transcript import split_words

type SegmentKey = tuple[int, str]
"""The index of a source, and a segment id in that source."""

CLOCK_TOLERANCE_SECONDS = 1.5
INTERVAL_TOLERANCE_SECONDS = 0.5
MIN_SHARED_WORD_RATIO = 0.75
MIN_SPELLING_SIMILARITY = 0.8
MIN_RESPELLED_LENGTH = 4
MAX_COMPARED_SOURCES = 3
MAX_CANDIDATE_SOURCES = 6
BUCKET_SECONDS = 10
MAX_BUCKETS = 30
MAX_DIFF_CELLS = 250_000
"""`SequenceMatcher` is quadratic, so longer word lists are duplicates only if they are equal."""
_FILLER_WORDS = frozenset({"a", "an", "the", "uh", "um", "er", "oh", "ah", "so", "well", "and", "okay", "ok"})


class _Interval(NamedTuple):
    start: float
    end: float

    def has_overlap(self, other: _Interval) -> bool:
        return other.start < self.end and self.start < other.end

    def has_time(self, wall_time: float, tolerance: float) -> bool:
        return self.start - tolerance <= wall_time <= self.end + tolerance


@dataclass(eq=False)
class _Utterance:
    """A segment in wall time."""

    source_index: int
    segment_id: str
    start: float
    end: float
    words: list[str]
    vocabulary: frozenset[str]
    is_kept: bool = False
    matched_word_indexes: defaultdict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    """By source index, the words already matched to one of that source's utterances. Each can match only once."""

    @property
    def key(self) -> SegmentKey:
        return self.source_index, self.segment_id

    @property
    def midpoint(self) -> float:
        return (self.start + self.end) / 2


type _WordReference = tuple[_Utterance, int]
"""An utterance, and an index into its `words`."""


class _Recording:
    """The utterances of one source, sorted by start time."""

    def __init__(self, source_index: int, source: ConversationAggregate, iterate: IteratorFactory) -> None:
        time_map = source.time_map
        self.utterances: list[_Utterance] = []
        for segment in iterate(source.segments):
            start = time_map.to_wall_time(segment.start)
            end = start + max(0, segment.end - segment.start)
            words = split_words(segment.text)
            self.utterances.append(_Utterance(source_index, segment.id, start, end, words, frozenset(words)))
        self.utterances.sort(key=lambda utterance: utterance.start)
        self._starts = [utterance.start for utterance in self.utterances]
        self._max_duration = max((utterance.end - utterance.start for utterance in self.utterances), default=0)

    def list_kept_neighbors(self, utterance: _Utterance) -> list[_Utterance]:
        """The kept utterances that overlap `utterance`, within `CLOCK_TOLERANCE_SECONDS`."""
        start = utterance.start - CLOCK_TOLERANCE_SECONDS
        end = utterance.end + CLOCK_TOLERANCE_SECONDS
        start_index = bisect_left(self._starts, start - self._max_duration)
        end_index = bisect_right(self._starts, end)
        return [other for other in self.utterances[start_index:end_index] if other.is_kept and other.end >= start]


class _WordIndex:
    """The sources whose kept utterances have each word in each interval of `BUCKET_SECONDS`.

    It limits each utterance's comparisons to a few sources, however many overlap it.
    """

    def __init__(self) -> None:
        self._sources: defaultdict[tuple[int | None, str], set[int]] = defaultdict(set)

    def add_utterance(self, utterance: _Utterance) -> None:
        """An utterance that spans over `MAX_BUCKETS` is indexed under None, which every lookup includes."""
        for bucket in _list_buckets(utterance.start, utterance.end) or [None]:
            for word in utterance.vocabulary:
                self._sources[bucket, word].add(utterance.source_index)

    def find_candidate_sources(self, utterance: _Utterance, eligible_sources: set[int]) -> Collection[int]:
        """The `eligible_sources` that have the most words of `utterance` near its time."""
        buckets = _list_buckets(utterance.start - CLOCK_TOLERANCE_SECONDS, utterance.end + CLOCK_TOLERANCE_SECONDS)
        if not buckets:
            return sorted(eligible_sources)
        word_counts: Counter[int] = Counter()
        for word in utterance.vocabulary:
            word_counts.update(set().union(*(self._sources.get((bucket, word), ()) for bucket in [*buckets, None])))
        min_count = MIN_SHARED_WORD_RATIO * len(utterance.vocabulary)
        ranked = (
            (-count, source)
            for source, count in word_counts.items()
            if count >= min_count and source in eligible_sources
        )
        return sorted(source for _, source in heapq.nsmallest(MAX_CANDIDATE_SOURCES, ranked))


def find_duplicates(
    sources: Sequence[ConversationAggregate], iterate: IteratorFactory = iter
) -> dict[SegmentKey, SegmentKey]:
    """Map each segment to drop to the segment that is kept instead: the one with more words, or the earlier source."""
    intervals = [_compute_interval(source) for source in iterate(sources)]
    overlapping_sources = [_find_overlapping_sources(index, sources, intervals) for index in range(len(sources))]
    recordings = {
        index: _Recording(index, source, iterate) for index, source in enumerate(sources) if overlapping_sources[index]
    }
    utterances = [utterance for recording in recordings.values() for utterance in recording.utterances]
    utterances.sort(key=lambda utterance: (-len(utterance.words), utterance.source_index, utterance.start))
    duplicates = {}
    word_index = _WordIndex()
    for utterance in iterate(utterances):
        neighbor_lists = [
            recordings[index].list_kept_neighbors(utterance)
            for index in word_index.find_candidate_sources(utterance, overlapping_sources[utterance.source_index])
            if intervals[index].has_time(utterance.midpoint, INTERVAL_TOLERANCE_SECONDS)
        ]
        if original := _match_utterance(utterance, neighbor_lists):
            duplicates[utterance.key] = original.key
        else:
            utterance.is_kept = True
            word_index.add_utterance(utterance)
    return duplicates


def _list_buckets(start: float, end: float) -> Sequence[int | None]:
    """Empty if there would be more than `MAX_BUCKETS`."""
    if not end - start < MAX_BUCKETS * BUCKET_SECONDS:
        return ()
    return range(math.floor(start / BUCKET_SECONDS), math.floor(end / BUCKET_SECONDS) + 1)


def _compute_interval(source: ConversationAggregate) -> _Interval:
    """The wall time interval that covers the recording and all of its segments."""
    time_map = source.time_map
    starts = [time_map.to_wall_time(segment.start) for segment in source.segments]
    ends = (start + segment.end - segment.start for start, segment in zip(starts, source.segments, strict=True))
    finish_time = source.conversation.finished_at.ToMicroseconds() / 1e6
    return _Interval(min([source.start_time, *starts]), max([finish_time, *ends]))


def _find_overlapping_sources(
    source_index: int, sources: Sequence[ConversationAggregate], intervals: Sequence[_Interval]
) -> set[int]:
    """Excludes sources with the same speaker namespace, which are parts of one recording."""
    speaker_namespace = sources[source_index].speaker_namespace
    return {
        index
        for index, interval in enumerate(intervals)
        if sources[index].speaker_namespace != speaker_namespace and interval.has_overlap(intervals[source_index])
    }


def _match_utterance(utterance: _Utterance, neighbor_lists: list[list[_Utterance]]) -> _Utterance | None:
    """Return the kept utterance that `utterance` duplicates. `neighbor_lists` has one list for each source."""

    def count_shared_words(neighbors: list[_Utterance]) -> int:
        return sum(len(neighbor.vocabulary & utterance.vocabulary) for neighbor in neighbors)

    min_count = MIN_SHARED_WORD_RATIO * len(utterance.vocabulary)
    candidates = [neighbors for neighbors in neighbor_lists if neighbors and count_shared_words(neighbors) >= min_count]
    for neighbors in sorted(candidates, key=count_shared_words, reverse=True)[:MAX_COMPARED_SOURCES]:
        nearest = sorted(neighbors, key=lambda neighbor: abs(neighbor.midpoint - utterance.midpoint))[:2]
        # The last group covers a device that placed its segment boundaries differently.
        groups = [*([neighbor] for neighbor in nearest), neighbors]
        for group in groups:
            if original := _match_words(utterance, group):
                return original
    return None


def _match_words(utterance: _Utterance, group: list[_Utterance]) -> _Utterance | None:
    """If the unmatched words of `group` cover `utterance`, mark them as matched and return their first utterance."""
    words = utterance.words
    available = [
        (other, index)
        for other in group
        for index in range(len(other.words))
        if index not in other.matched_word_indexes[utterance.source_index]
    ]
    other_words = [other.words[index] for other, index in available]
    if len(words) * len(other_words) > MAX_DIFF_CELLS:
        return _mark_words_matched(utterance.source_index, available) if words == other_words else None
    matcher = SequenceMatcher(None, words, other_words, autojunk=False)
    matched = [word for block in matcher.get_matching_blocks() for word in available[block.b : block.b + block.size]]
    if not matched or len(matched) < MIN_SHARED_WORD_RATIO * len(words):
        return None
    first_utterance, _ = matched[0]
    last_utterance, _ = matched[-1]
    if not _Interval(first_utterance.start, last_utterance.end).has_time(utterance.midpoint, CLOCK_TOLERANCE_SECONDS):
        return None
    opcodes = matcher.get_opcodes()
    for index, (tag, start, end, other_start, other_end) in enumerate(opcodes):
        if tag == "equal":
            continue
        is_at_edge = index in (0, len(opcodes) - 1)
        if not _is_transcription_variant(words[start:end], other_words[other_start:other_end], is_at_edge=is_at_edge):
            return None
    return _mark_words_matched(utterance.source_index, matched)


def _mark_words_matched(source_index: int, words: list[_WordReference]) -> _Utterance:
    """Record that `source_index` has matched `words`, and return the utterance of the first."""
    for utterance, word_index in words:
        utterance.matched_word_indexes[source_index].add(word_index)
    first_utterance, _ = words[0]
    return first_utterance


def _is_transcription_variant(words: list[str], other_words: list[str], *, is_at_edge: bool) -> bool:
    """Whether the two differ only by filler words, by spelling, or by words before or after the utterance."""
    if _FILLER_WORDS.issuperset(words):
        return is_at_edge or _FILLER_WORDS.issuperset(other_words)
    spelling = "".join(words)
    other_spelling = "".join(other_words)
    if len(spelling) < MIN_RESPELLED_LENGTH or any(map(str.isdigit, spelling + other_spelling)):
        return False
    similarity = SequenceMatcher(None, spelling, other_spelling).ratio()
    return similarity >= MIN_SPELLING_SIMILARITY and spelling[0] == other_spelling[0]

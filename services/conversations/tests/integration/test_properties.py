"""Property tests of the pure merge and split functions."""

from dataclasses import dataclass
from itertools import count

import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from afterword.api.conversations.v1.conversation_pb2 import Conversation
from afterword.api.conversations.v1.merge_service_pb2 import TIMELINE_ABUTTING, TIMELINE_WALL_CLOCK, Replacement
from afterword.api.conversations.v1.source_service_pb2 import Citation
from afterword.conversations.domain import lineage
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.chunks import (
    Chunk,
    assign_tracks,
    build_encrypted_chunk_name,
    group_into_files,
    list_file_chunks,
    to_byte_offset,
)
from afterword.conversations.domain.duplicates import find_duplicates
from afterword.conversations.domain.merge import merge_conversations
from afterword.conversations.domain.playback import AudioLayout
from afterword.conversations.domain.split import ConversationSplitter
from afterword.conversations.domain.transcript import Segment, format_speaker_label
from services.conversations.tests.factories import START_TIME, compute_time

TIMELINES = st.sampled_from([TIMELINE_ABUTTING, TIMELINE_WALL_CLOCK])
SPLIT_INDEXES = st.integers(0, 40)
CHUNK_SECONDS = 3
ENCRYPTION_OVERHEAD_BYTES = 32
RESULT_IDS = map("r{}".format, count())


@dataclass
class Recording:
    """A conversation and its audio. Each PCM sample is two bytes: the source's index and the second within it."""

    aggregate: ConversationAggregate
    pcm_by_chunk: dict[Chunk, bytes]

    def _repr_pretty_(self, printer, cycle):
        intervals = [(segment.start, segment.end) for segment in self.aggregate.segments]
        printer.text(repr((self.aggregate.start_time - START_TIME.timestamp(), intervals)))


def build_aggregate(conversation_id, start_seconds, segments, duration_seconds=600):
    conversation = Conversation(
        id=conversation_id,
        source="CONVERSATION_SOURCE_OMI",
        created_at=compute_time(start_seconds),
        started_at=compute_time(start_seconds),
        finished_at=compute_time(start_seconds + duration_seconds),
    )
    return ConversationAggregate(conversation, segments)


def draw_segments(draw, source_index):
    """Each segment's text is `{source_index}_{second}`, which its audio also encodes."""
    segments = []
    end = 0
    for index in range(draw(st.integers(0, 4))):
        start = end + draw(st.integers(0, 3))
        speaker_id = draw(st.integers(0, 2))
        end = start + draw(st.integers(1, 3))
        speaker = {"speaker_id": speaker_id, "speaker": format_speaker_label(speaker_id), "is_user": speaker_id == 0}
        unique_start = round(start + 0.1 * (source_index + 1), 1)
        segments.append(Segment(f"s{index}", f"{source_index}_{start}", start=unique_start, end=end, **speaker))
    return segments


def build_recording(source_index, start_seconds, segments):
    conversation_id = f"c{source_index}"
    duration_seconds = (segments[-1].end if segments else 0) + 2
    pcm_by_chunk = {}
    for offset in range(0, duration_seconds, CHUNK_SECONDS):
        pcm = b"".join(bytes([source_index, offset + second]) * 16_000 for second in range(CHUNK_SECONDS))
        name = f"{START_TIME.timestamp() + start_seconds + offset:.3f}.bin"
        pcm_by_chunk[Chunk(name, len(pcm), conversation_id, name)] = pcm
    aggregate = build_aggregate(conversation_id, start_seconds, segments, duration_seconds)
    aggregate.conversation.audio_files.extend(group_into_files(pcm_by_chunk, "u", conversation_id))
    return Recording(aggregate, pcm_by_chunk)


@st.composite
def draw_sources(draw, min_count=2):
    """Sources may be adjacent, overlap or start together. No two segments start at the same instant."""
    sources = []
    for index in range(draw(st.integers(min_count, 4))):
        start_seconds = draw(st.sampled_from([0, 0, 3, 10, 21, 40, 500]))
        sources.append(build_recording(index, start_seconds, draw_segments(draw, index)))
    return sources


def attach_audio(result, sources, cut_chunks=()):
    """Return the Recording of `result` as it is after its audio has been copied from `sources`."""
    source_pcm = {
        (chunk.stored_conversation_id, chunk.stored_name): pcm
        for source in sources
        for chunk, pcm in source.pcm_by_chunk.items()
    }
    sizes = {}
    pcm_by_name = {}
    for reference in result.workings.loans:
        sizes[reference.new_name] = reference.size
        pcm_by_name[reference.new_name] = source_pcm[reference.lender_id, reference.name]
    for conversation_id, timestamp, pcm in cut_chunks:
        if conversation_id == result.id:
            name = build_encrypted_chunk_name(timestamp)
            sizes[name] = len(pcm) + ENCRYPTION_OVERHEAD_BYTES
            pcm_by_name[name] = pcm
    chunks = [Chunk(name, size, result.id, name) for name, size in sizes.items()]
    tracked_chunks = assign_tracks(chunks, result.conversation.audio_files)
    return Recording(result, {chunk: pcm_by_name[chunk.name] for chunk in tracked_chunks})


def merge_recordings(sources, timeline=TIMELINE_ABUTTING):
    plan = Replacement(result_ids=[next(RESULT_IDS)], timeline=timeline)
    chunks_by_id = {source.aggregate.id: list(source.pcm_by_chunk) for source in sources}
    outcome = merge_conversations(plan, [source.aggregate for source in sources], chunks_by_id, "u", START_TIME)
    return attach_audio(outcome.results[0], sources)


def split_recording(source, split_index):
    """Split at any segment but the first; `split_index` wraps around."""
    segments = source.aggregate.segments
    if len(segments) < 2:
        reject()
    segment_id = segments[1 + split_index % (len(segments) - 1)].id
    plan = Replacement(result_ids=[next(RESULT_IDS), next(RESULT_IDS)], segment_id=segment_id)
    splitter = ConversationSplitter(plan, source.aggregate, list(source.pcm_by_chunk))
    boundary_pcm = {chunk.name: source.pcm_by_chunk[chunk] for chunk in splitter.list_boundary_chunks()}
    outcome = splitter.build_outcome(boundary_pcm, "u", START_TIME)
    return [attach_audio(result, [source], outcome.cut_chunks) for result in outcome.results]


def assert_audio_aligned(recording):
    """Seek to each segment as the app does, and assert that the sample there encodes the segment's text."""
    layout = AudioLayout()
    artifact = bytearray()
    for file in recording.aggregate.conversation.audio_files:
        for chunk in list_file_chunks(file, recording.pcm_by_chunk):
            pcm = recording.pcm_by_chunk[chunk]
            silence = bytes(layout.add_chunk(file, chunk, len(pcm)) - len(artifact))
            artifact += silence + pcm
    spans = layout.build_spans(recording.aggregate.time_map)
    for segment in recording.aggregate.segments:
        span = next(span for span in spans if span.wall_offset <= segment.start < span.wall_offset + span.len)
        offset = to_byte_offset(span.artifact_offset + segment.start - span.wall_offset)
        assert "{}_{}".format(*artifact[offset : offset + 2]) == segment.text


def count_audio_bytes(recordings):
    return sum(len(pcm) for recording in recordings for pcm in recording.pcm_by_chunk.values())


def list_timed_segments(sources, timeline):
    """Return `(wall-clock time, segment)` for every segment of `sources`, in the order that `timeline` requires."""
    aggregates = sorted((source.aggregate for source in sources), key=lambda aggregate: aggregate.start_time)
    timed_segments = [
        pair
        for aggregate in aggregates
        for pair in zip(aggregate.list_segment_times(), aggregate.segments, strict=True)
    ]
    if timeline == TIMELINE_WALL_CLOCK:
        timed_segments.sort(key=lambda pair: pair[0])
    return timed_segments


@given(draw_sources(), TIMELINES)
def test_a_merge_preserves_order_content_speakers_and_wall_clock_times(sources, timeline):
    result = merge_recordings(sources, timeline).aggregate
    timed_segments = list_timed_segments(sources, timeline)
    expected_segments = [segment for _, segment in timed_segments]
    assert [segment.text for segment in result.segments] == [segment.text for segment in expected_segments]
    timestamps = [time.timestamp() for time in result.list_segment_times()]
    assert timestamps == pytest.approx([time.timestamp() for time, _ in timed_segments], abs=1e-4, rel=0)
    durations = [segment.end - segment.start for segment in result.segments]
    assert durations == pytest.approx([segment.end - segment.start for segment in expected_segments])
    start_times = [segment.start for segment in result.segments]
    assert start_times == sorted(start_times)
    assert len({segment.id for segment in result.segments}) == len(expected_segments)
    speakers = ["owner" if segment.is_user else (segment.text[0], segment.speaker_id) for segment in expected_segments]
    speaker_ids = [segment.speaker_id for segment in result.segments]
    assert len(set(speakers)) == len(set(speaker_ids)) == len(set(zip(speakers, speaker_ids, strict=True)))


@settings(max_examples=60)
@given(draw_sources(), TIMELINES, TIMELINES, SPLIT_INDEXES)
def test_every_segments_span_points_at_its_own_audio(sources, timeline, next_timeline, split_index):
    result = merge_recordings(sources, timeline)
    assert_audio_aligned(result)
    parts = split_recording(result, split_index)
    remerged = merge_recordings(parts, next_timeline)
    for recording in (*parts, remerged):
        assert_audio_aligned(recording)
    for recordings in ([result], parts, [remerged]):
        assert count_audio_bytes(recordings) == count_audio_bytes(sources)


@given(draw_sources(min_count=1), TIMELINES, SPLIT_INDEXES)
def test_split_then_merge_restores_the_transcript(sources, timeline, split_index):
    original = merge_recordings(sources, timeline) if len(sources) > 1 else sources[0]
    first, second = split_recording(original, split_index)
    assert merge_recordings([second, first], timeline).aggregate.segments == original.aggregate.segments


@given(draw_sources(), SPLIT_INDEXES)
def test_each_citation_resolves_to_its_segments_in_exactly_one_successor(sources, split_index):
    first, remainder = split_recording(merge_recordings(sources), split_index)
    middle, last = split_recording(remainder, split_index // 3)
    successors = [merge_recordings([first, last]).aggregate, middle.aggregate]
    for source in sources:
        cases = [([], []), (["unknown"], [])]
        cases += [([segment.id], [segment.text]) for segment in source.aggregate.segments]
        for segment_ids, expected_texts in cases:
            citation = Citation(conversation_id=source.aggregate.id, segment_ids=segment_ids)
            ((claimant, move),) = [
                (successor, move) for successor in successors for move in lineage.claim_citations(successor, [citation])
            ]
            assert [segment.text for segment in claimant.segments if segment.id in move.segment_ids] == expected_texts


@pytest.mark.parametrize(
    ("first_lines", "second_lines", "duplicate_count"),
    [
        (["We meet at the harbour at noon."], ["we meet at the harbor at noon"], 1),
        (["Um, we meet at the harbour at noon."], ["We meet at harbour at noon"], 1),
        (["We meet at the harbour", "and then we eat."], ["We meet at the harbour and then we eat"], 2),
        (["毎朝コーヒーを飲みます。"], ["毎朝コーヒーを飲みます"], 1),
        (["Yes"], ["Yes", "Yes"], 1),
        (["Please send them 15 boxes by Friday"], ["Please send them 16 boxes by Friday"], 0),
        (["I think that I will go on Friday"], ["I think that I will go on Monday"], 0),
        (["I think that I will not go there"], ["I think that I will go there"], 0),
    ],
)
def test_only_the_same_words_at_the_same_time_are_duplicates(first_lines, second_lines, duplicate_count):
    def build_source(conversation_id, lines, start_seconds):
        segments = [Segment(str(index), line, start=9 + index, end=10 + index) for index, line in enumerate(lines)]
        return build_aggregate(conversation_id, start_seconds, segments)

    assert (
        len(find_duplicates([build_source("a", first_lines, 0), build_source("b", second_lines, 0.4)]))
        == duplicate_count
    )
    assert not find_duplicates([build_source("a", first_lines, 0), build_source("b", second_lines, 8)])


@pytest.mark.parametrize(
    ("seconds_by_source", "timeline"),
    [
        pytest.param([[1, 2, 4], [0, 3]], TIMELINE_WALL_CLOCK, id="displaced fragment"),
        pytest.param([[], [0, 1]], TIMELINE_ABUTTING, id="displaced first chunk"),
    ],
)
def test_splitting_a_merge_of_simultaneous_recordings_keeps_every_span(seconds_by_source, timeline):
    def build_source(index, seconds):
        segments = [
            Segment(f"s{second}", f"{index}_{second}", start=second + 0.2, end=second + 1) for second in seconds
        ]
        return build_recording(index, 0, segments)

    sources = [build_source(index, seconds) for index, seconds in enumerate(seconds_by_source)]
    for part in split_recording(merge_recordings(sources, timeline), 0):
        assert_audio_aligned(part)

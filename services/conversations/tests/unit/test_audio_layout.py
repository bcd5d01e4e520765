"""Chunk names, audio files, playback layout and byte ranges."""

import pytest

from afterword.api.conversations.v1.workings_pb2 import Stretch
from afterword.common.errors import MalformedValueError
from afterword.conversations.domain.chunks import (
    BYTES_PER_SECOND,
    Chunk,
    deduplicate_chunk_names,
    group_into_files,
    iterate_length_prefixed,
    list_file_chunks,
)
from afterword.conversations.domain.playback import AudioLayout, build_audio_header, compute_fingerprint
from afterword.conversations.domain.timeline import TimeMap
from services.conversations.tests.unit.builders import build_aggregate, build_chunk


def test_long_gap_or_other_track_starts_a_new_file():
    chunks = [build_chunk(100), build_chunk(190), build_chunk(281), build_chunk(101, track=1)]
    files = group_into_files(chunks, "ana", "c")
    assert [list(file.chunk_timestamps) for file in files] == [[100, 190], [101], [281]]


def test_colliding_chunk_takes_the_next_unused_millisecond():
    chunks = deduplicate_chunk_names([build_chunk(1), build_chunk(1, conversation_id="d"), build_chunk(1.001)])
    assert {chunk.name: chunk.stored_conversation_id for chunk in chunks} == {
        "1.000.bin": "c",
        "1.001.bin": "c",
        "1.002.bin": "d",
    }


def test_file_includes_a_covering_batch_and_no_unrecognised_blob():
    (file,) = group_into_files([build_chunk(105)], "ana", "c")
    batch, other_blob = (Chunk(name, 10, "c", name) for name in ("100.000-110.000.batch.bin", "notes.txt"))
    assert list_file_chunks(file, [batch, other_blob]) == [batch]


def test_truncated_length_prefix_is_rejected():
    with pytest.raises(MalformedValueError):
        list(iterate_length_prefixed(b"\x00\x01a\x00", ">H"))


def test_gap_is_silence_within_a_file_and_omitted_between_files():
    chunks = [build_chunk(100), build_chunk(103), build_chunk(500)]
    layout = AudioLayout()
    offsets = [
        layout.add_chunk(file, chunk, chunk.size) / BYTES_PER_SECOND
        for file in group_into_files(chunks, "ana", "c")
        for chunk in list_file_chunks(file, chunks)
    ]
    spans = layout.build_spans(TimeMap([Stretch(wall=100)]))
    assert offsets == [0, 3, 4]
    assert [(span.wall_offset, span.artifact_offset, span.len) for span in spans] == [(0, 0, 4), (400, 4, 1)]


def test_fingerprint_changes_with_content_but_not_with_relocation():
    aggregate = build_aggregate()
    fingerprint = compute_fingerprint(aggregate, [build_chunk(1)])
    assert compute_fingerprint(aggregate, [build_chunk(1, conversation_id="d")]) == fingerprint
    assert compute_fingerprint(aggregate, [build_chunk(1, seconds=2)]) != fingerprint


@pytest.mark.parametrize(
    ("range_header", "expected"),
    [
        ("", (False, 0, 100)),
        ("bytes=10-19", (True, 10, 20)),
        ("bytes=90-500", (True, 90, 100)),
        ("bytes=-30", (True, 70, 100)),
        ("bytes=0-1,5-6", (False, 0, 100)),
    ],
)
def test_range_header_selects_the_bytes(range_header, expected):
    header = build_audio_header("audio/wav", "a.wav", 100, range_header)
    assert (header.partial, header.start, header.end) == expected

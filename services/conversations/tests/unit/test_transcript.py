"""Decoding and normalising segments, and the time map."""

import pytest

from afterword.api.conversations.v1.workings_pb2 import Stretch
from afterword.common.errors import MalformedValueError
from afterword.conversations.domain.timeline import TimeMap, seconds_to_datetime, shift_seconds
from afterword.conversations.domain.transcript import convert_segments, decode_segments, split_sentences, split_words


def test_missing_and_repeated_segment_ids_are_replaced_deterministically():
    content = b'[{"id": "a"}, {"id": "a"}, {}]'
    segment_ids = [segment.id for segment in decode_segments("c", content)]
    assert segment_ids[0] == "a"
    assert len(set(segment_ids)) == 3
    assert [segment.id for segment in decode_segments("c", content)] == segment_ids


def test_named_speakers_get_numbers_that_no_label_uses():
    values = [{"speaker": "Ana"}, {"speaker": "SPEAKER_00"}, {"speaker": "Bo"}, {"speaker": "Ana"}]
    assert [segment.speaker_id for segment in convert_segments("c", values)] == [1, 0, 2, 1]


def test_non_finite_time_is_replaced_by_the_other_time():
    (segment,) = decode_segments("c", b'[{"start": 3, "end": Infinity}]')
    assert (segment.start, segment.end) == (3, 3)


@pytest.mark.parametrize("content", [b"not json", b"[1]", b'[{"start": "soon"}]', b'[{"text": "\\ud800"}]'])
def test_malformed_transcript_is_rejected(content):
    with pytest.raises(MalformedValueError):
        decode_segments("c", content)


def test_words_are_case_folded_and_sentences_keep_their_whitespace():
    assert split_words("Don't STOP, 東京") == ["dont", "stop", "東", "京"]
    assert split_sentences("One. Two?\nThree") == ["One. ", "Two?\n", "Three"]


@pytest.mark.parametrize(("offset", "expected"), [(-1, 99), (9, 109), (10, 500), (12, 502)])
def test_time_map_uses_the_stretch_that_contains_the_offset(offset, expected):
    assert TimeMap([Stretch(start=0, wall=100), Stretch(start=10, wall=500)]).to_wall_time(offset) == expected


def test_opposite_shifts_cancel_exactly():
    assert shift_seconds(shift_seconds(0.1, 0.2), -0.2) == 0.1


def test_out_of_range_time_is_clamped():
    assert seconds_to_datetime(1e18).year == 9999

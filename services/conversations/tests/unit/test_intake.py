"""Validating creation requests."""

import pytest

from afterword.api.conversations.v1.capture_service_pb2 import CreateFromSegmentsRequest, CreateFromTextRequest
from afterword.api.conversations.v1.workings_pb2 import PENDING_READING_ALL
from afterword.common.errors import InvalidArgumentError
from afterword.conversations.domain import intake
from services.conversations.tests.unit.builders import NOW, START_TIME, build_aggregate


def build_request(uid="ana", segment=None, **fields):
    segment = {"text": " Hello ", "start": 0, "end": 4} | (segment or {})
    return CreateFromSegmentsRequest(owner={"uid": uid}, transcript_segments=[segment], **fields)


def test_new_conversation_is_pending_and_ends_with_its_last_segment():
    aggregate = intake.build_from_segments(build_request(), NOW)
    assert aggregate.workings.pending_reading == PENDING_READING_ALL
    assert aggregate.conversation.finished_at.seconds == START_TIME + 4
    assert aggregate.segments[0].text == "Hello"


def test_conversation_id_depends_on_the_user_and_session_ids():
    def build_id(uid, session_id):
        return intake.build_from_segments(build_request(uid, client_session_id=session_id), NOW).id

    assert build_id("ana", "s") == build_id("ana", " s ")
    assert len({build_id("ana", "s"), build_id("bo", "s"), build_id("ana", ""), build_id("ana", "")}) == 4


@pytest.mark.parametrize(
    ("segment", "message"),
    [
        ({"end": float("nan")}, "times are out of range"),
        ({"end": 0}, "end time must be after start time"),
        ({"start": -1}, "start time cannot be negative"),
        ({"text": " "}, "text cannot be empty"),
        ({"speaker_id": -2}, "speaker_id is out of range"),
    ],
)
def test_invalid_segment_is_reported_with_its_index(segment, message):
    with pytest.raises(InvalidArgumentError, match=f"Segment 0: {message}"):
        intake.build_from_segments(build_request(segment=segment), NOW)


def test_unknown_time_zone_is_rejected():
    with pytest.raises(InvalidArgumentError, match="time_zone"):
        intake.build_from_segments(build_request(time_zone="Mars/Olympus"), NOW)


def test_speaker_number_overrides_the_default_label():
    (segment,) = intake.build_from_segments(build_request(segment={"speaker_id": 2}), NOW).segments
    assert (segment.speaker, segment.speaker_id) == ("SPEAKER_02", 2)


def test_text_conversation_has_source_text_and_no_segments():
    aggregate = intake.build_from_text(CreateFromTextRequest(text="Buy milk"), NOW)
    assert (aggregate.source_text, aggregate.segments) == ("Buy milk", [])


def test_missing_segments_are_counted_by_text():
    missing_segments = intake.list_missing_segments(build_aggregate("Yes", "No", "Yes"), [build_aggregate("Yes")])
    assert [segment.id for segment in missing_segments] == ["s1", "s2"]

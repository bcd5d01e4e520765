"""Validates a creation request and builds the new conversation, from a transcript or from plain text."""

import math
import uuid
import zoneinfo
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from functools import cache

from afterword.api.conversations.v1 import conversation_pb2 as pb
from afterword.api.conversations.v1.capture_service_pb2 import CreateFromSegmentsRequest, CreateFromTextRequest
from afterword.api.conversations.v1.extraction_pb2 import Extraction
from afterword.api.conversations.v1.summary_pb2 import Structured
from afterword.api.conversations.v1.transcript_pb2 import TranscriptSegment
from afterword.api.conversations.v1.workings_pb2 import PENDING_READING_ALL, Workings
from afterword.common.codec import rest_codec
from afterword.common.errors import InvalidArgumentError
from afterword.conversations.domain.aggregate import SESSION_ID_KEY, ConversationAggregate
from afterword.conversations.domain.iteration import IteratorFactory
from afterword.conversations.domain.timeline import seconds_to_timestamp, to_epoch_seconds
from afterword.conversations.domain.transcript import (
    DEFAULT_SPEAKER_LABEL,
    Segment,
    convert_segments,
    format_speaker_label,
)

MAX_SEGMENTS = 20_000
MAX_TRANSCRIPT_CHARACTERS = 10_000_000
MAX_SEGMENT_END_SECONDS = 1e10
DEFAULT_TEXT_DURATION_SECONDS = 300
SESSION_NAMESPACE = uuid.UUID("fb2f1f36-3c84-47a4-9c62-b3f6fdb3fd13")
_list_time_zone_names = cache(zoneinfo.available_timezones)


def build_from_segments(
    request: CreateFromSegmentsRequest, now: datetime, iterate: IteratorFactory = iter
) -> ConversationAggregate:
    """The same `client_session_id` always gives the same conversation id. Raises InvalidArgumentError."""
    _validate_transcript(request)
    segment_values = [_encode_segment(segment) for segment in request.transcript_segments]
    conversation = _build_conversation(request, now, default_duration=request.transcript_segments[-1].end)
    if request.HasField("finished_at") and _compute_duration(conversation) <= 0:
        raise InvalidArgumentError("finished_at must be after started_at")
    conversation.source = request.source or pb.CONVERSATION_SOURCE_PHONE
    if session_id := request.client_session_id.strip():
        conversation.id = derive_conversation_id(request.owner.uid, session_id)
        conversation.external_data.update({SESSION_ID_KEY: session_id, "from_segments_claimed_at": now.isoformat()})
    if title := request.title.strip():
        conversation.user_title = conversation.structured.title = title
    if device_id := request.owner.device_id or request.client_device_id:
        conversation.client_device_id = device_id
    if platform := request.owner.device_id.partition("_")[0] or request.client_platform:
        conversation.client_platform = platform
    workings = Workings(extraction=Extraction(), pending_reading=PENDING_READING_ALL, time_zone=request.time_zone)
    return ConversationAggregate(conversation, convert_segments(conversation.id, segment_values, iterate), workings)


def build_from_text(request: CreateFromTextRequest, now: datetime) -> ConversationAggregate:
    """The result has no segments until it is processed. Raises InvalidArgumentError."""
    if not request.text.strip():
        raise InvalidArgumentError("text cannot be empty")
    conversation = _build_conversation(request, now, default_duration=DEFAULT_TEXT_DURATION_SECONDS)
    if _compute_duration(conversation) < 0:
        raise InvalidArgumentError("finished_at must be after started_at")
    conversation.source = pb.CONVERSATION_SOURCE_EXTERNAL_INTEGRATION
    conversation.source_text = request.text
    conversation.external_data.update(
        {"text_source": request.text_source or "other_text", "text_source_spec": request.text_source_spec or None}
    )
    if request.owner.app_id:
        conversation.app_id = request.owner.app_id
    workings = Workings(extraction=Extraction(), pending_reading=PENDING_READING_ALL)
    return ConversationAggregate(conversation, [], workings)


def derive_conversation_id(uid: str, client_session_id: str) -> str:
    return str(uuid.uuid5(SESSION_NAMESPACE, f"{uid}\0{client_session_id}"))


def list_missing_segments(submitted: ConversationAggregate, stored: Iterable[ConversationAggregate]) -> list[Segment]:
    """The segments of `submitted` that none of `stored` has. Submitted ids are random, so texts are compared."""
    stored_counts = Counter(segment.text for aggregate in stored for segment in aggregate.segments)
    missing_segments = []
    for segment in submitted.segments:
        stored_counts[segment.text] -= 1
        if stored_counts[segment.text] < 0:
            missing_segments.append(segment)
    return missing_segments


def is_valid_geolocation(geolocation: pb.Geolocation) -> bool:
    return abs(geolocation.latitude) <= 90 and abs(geolocation.longitude) <= 180


def _validate_transcript(request: CreateFromSegmentsRequest) -> None:
    if not 1 <= len(request.transcript_segments) <= MAX_SEGMENTS:
        raise InvalidArgumentError(f"transcript_segments must hold 1 to {MAX_SEGMENTS} segments")
    if request.time_zone and request.time_zone not in _list_time_zone_names():
        raise InvalidArgumentError("time_zone must be an IANA time zone name")
    if sum(map(_count_characters, request.transcript_segments)) > MAX_TRANSCRIPT_CHARACTERS:
        raise InvalidArgumentError(
            f"transcript_segments must hold at most {MAX_TRANSCRIPT_CHARACTERS} characters in all"
        )
    for index, segment in enumerate(request.transcript_segments):
        if error := _find_validation_error(segment):
            raise InvalidArgumentError(f"Segment {index}: {error}")


def _count_characters(segment: TranscriptSegment) -> int:
    return len(segment.text) + sum(len(translation.text) for translation in segment.translations)


def _find_validation_error(segment: TranscriptSegment) -> str | None:
    if not math.isfinite(segment.start) or not segment.end < MAX_SEGMENT_END_SECONDS:
        return "times are out of range"
    if segment.end <= segment.start:
        return "end time must be after start time"
    if segment.start < 0:
        return "start time cannot be negative"
    if not segment.text.strip():
        return "text cannot be empty"
    if segment.speaker_id < -1:
        return "speaker_id is out of range"
    return None


def _encode_segment(segment: TranscriptSegment) -> dict[str, object]:
    label = segment.speaker or DEFAULT_SPEAKER_LABEL
    if label == DEFAULT_SPEAKER_LABEL and segment.speaker_id > 0:  # An explicit number overrides the default label.
        label = format_speaker_label(segment.speaker_id)
    return rest_codec.encode(segment) | {"id": str(uuid.uuid4()), "text": segment.text.strip(), "speaker": label}


def _build_conversation(
    request: CreateFromSegmentsRequest | CreateFromTextRequest, now: datetime, default_duration: float
) -> pb.Conversation:
    start_time = to_epoch_seconds(request.started_at) if request.HasField("started_at") else now.timestamp()
    end_time = (
        to_epoch_seconds(request.finished_at) if request.HasField("finished_at") else start_time + default_duration
    )
    conversation = pb.Conversation(
        id=str(uuid.uuid4()),
        created_at=seconds_to_timestamp(start_time),
        started_at=seconds_to_timestamp(start_time),
        finished_at=seconds_to_timestamp(end_time),
        language=request.language or "en",
        status=pb.CONVERSATION_STATUS_PROCESSING,
        visibility=pb.CONVERSATION_VISIBILITY_PRIVATE,
        structured=Structured(),
    )
    if request.HasField("geolocation") and is_valid_geolocation(request.geolocation):
        conversation.geolocation.CopyFrom(request.geolocation)
    return conversation


def _compute_duration(conversation: pb.Conversation) -> float:
    return to_epoch_seconds(conversation.finished_at) - to_epoch_seconds(conversation.started_at)

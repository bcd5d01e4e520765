"""The record and file formats of the `conversations` and `media` sections of an export."""

import base64
import re
import wave
from dataclasses import dataclass
from io import BytesIO
from urllib.parse import quote, unquote

import msgspec

from afterword.api.common.v1.account_data_service_pb2 import MediaFile
from afterword.api.conversations.v1 import conversation_pb2 as pb
from afterword.api.conversations.v1.photo_pb2 import Photo
from afterword.api.conversations.v1.workings_pb2 import Stretch, Workings
from afterword.common.accounts.restore import PARSE_ERRORS
from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.common.codec import rest_codec, storage_codec
from afterword.common.store import Document, escape_path_segment
from afterword.conversations.domain import export_state, views
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.chunks import SAMPLE_RATE
from afterword.conversations.domain.replacement import MAX_MERGED_SEGMENTS
from afterword.conversations.domain.transcript import convert_segments
from afterword.conversations.storage.codecs import build_wav_header
from afterword.conversations.storage.legacy.conversation_documents import decode_details
from afterword.conversations.storage.schema import PROTECTION_LEVEL_FIELD, TRANSCRIPT_FIELD

TIME_MAP_KEY = "timing"
STATE_KEY = "state"
DECODE_ERRORS = (*PARSE_ERRORS, TypeError, EOFError, wave.Error)
"""What the `decode_` functions raise for invalid input."""
_UNFINISHED_STATUSES = (pb.CONVERSATION_STATUS_PROCESSING, pb.CONVERSATION_STATUS_MERGING)
_MEDIA_NAME_PATTERN = re.compile(
    r"(?P<conversation>[^/]+)/(?:photos/(?P<photo>[^/.]+)\.(?P<extension>json|jpg)"
    r"|audio/(?P<timestamp>\d{1,11}\.\d{3})\.wav|recording\.wav)",
    re.ASCII,
)


@dataclass(frozen=True)
class ImportedPhoto:
    """Either the metadata or the image of a photo, which are separate files."""

    conversation_id: str
    photo_id: str
    fields: Document


@dataclass(frozen=True)
class ImportedChunk:
    conversation_id: str
    timestamp: float
    pcm: bytes


@dataclass(frozen=True)
class ImportedRecording:
    conversation_id: str
    wav: bytes


type ImportedMedia = ImportedPhoto | ImportedChunk | ImportedRecording


def encode_conversation(aggregate: ConversationAggregate) -> bytes:
    conversation = aggregate.conversation
    values = views.to_rest_values(aggregate) | {
        "audio_files": [storage_codec.encode(file) for file in conversation.audio_files],
        "user_title": conversation.user_title or None,
        "folder_user_set": conversation.folder_user_set,
        STATE_KEY: export_state.encode_state(aggregate),
    }
    del values["updated_at"]  # It is the store's metadata, and not a field of the row.
    if aggregate.workings.time_map:
        values[TIME_MAP_KEY] = [rest_codec.encode(stretch) for stretch in aggregate.workings.time_map]
    return msgspec.json.encode(values)


def decode_conversation(record: bytes) -> ConversationAggregate | None:
    """None for a valid record that is marked as deleted."""
    data = msgspec.json.decode(record, type=dict)
    conversation_id = require_document_id(data.get("id"))
    _validate_list_lengths(data)
    conversation = decode_details(conversation_id, data | {"conversation_audio": None, "replacement_id": None})
    if not conversation.HasField("created_at"):
        raise ValueError("created_at is missing or invalid")
    if conversation.status in _UNFINISHED_STATUSES:
        conversation.status = pb.CONVERSATION_STATUS_COMPLETED
    text_value = conversation.external_data.fields.get("text")
    if text_value and text_value.string_value:
        conversation.source_text = text_value.string_value
        del conversation.external_data["text"]
    stretches = [rest_codec.decode(Stretch, values) for values in data.get(TIME_MAP_KEY) or ()]
    segments = convert_segments(conversation_id, data.get(TRANSCRIPT_FIELD) or [], iterate_cooperatively_on_thread)
    aggregate = ConversationAggregate(conversation, segments, Workings(time_map=stretches))
    export_state.apply_state(aggregate, data.get(STATE_KEY))
    if aggregate.id in aggregate.ancestor_ids:
        raise ValueError("state.descents names the conversation as its own ancestor")
    return None if data.get("deleted") else aggregate


def encode_photo(conversation_id: str, photo: Photo) -> list[MediaFile]:
    """The metadata file, then the image. A `base64` value that is not valid base64 stays in the metadata instead."""
    stem = f"{_escape_id(conversation_id)}/photos/{_escape_id(photo.id)}"
    metadata = rest_codec.encode(photo)
    try:
        image_files = [MediaFile(name=f"{stem}.jpg", content=base64.b64decode(photo.base64, validate=True))]
        del metadata["base64"]
    except ValueError:
        image_files = []
    return [MediaFile(name=f"{stem}.json", content=msgspec.json.encode(metadata)), *image_files]


def encode_chunk(conversation_id: str, timestamp: float, pcm: bytes) -> MediaFile:
    name = f"{_escape_id(conversation_id)}/audio/{timestamp:.3f}.wav"
    return MediaFile(name=name, content=build_wav_header(len(pcm)) + pcm)


def encode_recording(conversation_id: str, wav: bytes) -> MediaFile:
    return MediaFile(name=f"{_escape_id(conversation_id)}/recording.wav", content=wav)


def decode_media(file: MediaFile) -> ImportedMedia:
    match = _MEDIA_NAME_PATTERN.fullmatch(file.name)
    if match is None:
        raise ValueError("the file name is not that of an exported photo, audio chunk or recording")
    conversation_id = unquote(match["conversation"])
    if match["extension"] == "jpg":
        return ImportedPhoto(
            conversation_id, unquote(match["photo"]), {"base64": base64.b64encode(file.content).decode()}
        )
    if match["extension"] == "json":
        document = storage_codec.encode(rest_codec.decode(Photo, msgspec.json.decode(file.content)))
        fields = {name: value for name, value in document.items() if value != "" and name != PROTECTION_LEVEL_FIELD}
        return ImportedPhoto(conversation_id, unquote(match["photo"]), fields)
    if match["timestamp"]:
        return ImportedChunk(conversation_id, float(match["timestamp"]), _decode_wav(file.content))
    return ImportedRecording(conversation_id, file.content)


def require_document_id(value: object) -> str:
    """Raises ValueError unless `value` is usable as a document id without escaping."""
    if not isinstance(value, str) or escape_path_segment(value) != value:
        raise ValueError("id is missing or is not a valid document id")
    return value


def _validate_list_lengths(data: Document) -> None:
    """Runs before anything is decoded. There may be one time map stretch and one audio file for each segment."""
    for key in (TRANSCRIPT_FIELD, TIME_MAP_KEY, "audio_files"):
        values = data.get(key)
        if isinstance(values, list) and len(values) > MAX_MERGED_SEGMENTS:
            raise ValueError(f"{key} exceeds the limit of {MAX_MERGED_SEGMENTS} items")


def _decode_wav(content: bytes) -> bytes:
    with wave.open(BytesIO(content)) as reader:
        if (reader.getnchannels(), reader.getsampwidth(), reader.getframerate()) != (1, 2, SAMPLE_RATE):
            raise ValueError("the audio is not 16-bit mono at 16 kHz")
        return bytes(reader.readframes(reader.getnframes()))


def _escape_id(identifier: str) -> str:
    return quote(identifier, safe="").replace(".", "%2E")

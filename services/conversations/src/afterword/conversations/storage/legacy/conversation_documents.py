"""Decodes a conversation document in any layout that Omi has stored. Ours is one of those layouts."""

import zlib

from afterword.api.conversations.v1.conversation_pb2 import Conversation
from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.common.crypto import Cipher
from afterword.common.lenient_decoding import decode_leniently
from afterword.common.store import Document
from afterword.conversations.domain.intake import is_valid_geolocation
from afterword.conversations.domain.transcript import Segment, convert_segments, decode_segments
from afterword.conversations.storage.schema import (
    COMPRESSED_FIELD,
    SEPARATELY_STORED_FIELDS,
    SOURCE_NAMES,
    TRANSCRIPT_FIELD,
)


def decode_details(conversation_id: str, data: Document, cipher: Cipher | None = None) -> Conversation:
    """Decode all fields but the transcript and photos, dropping any value that the released schema would reject."""
    data = data | dict.fromkeys(SEPARATELY_STORED_FIELDS) | {"id": conversation_id}
    if data.get("source") is not None and data["source"] not in SOURCE_NAMES:
        data["source"] = "unknown"
    data["is_locked"] = bool(data.get("is_locked"))
    if not isinstance(data.get("structured"), dict):
        data["structured"] = {}
    conversation = decode_leniently(Conversation, data, cipher)
    _convert_plugin_results(conversation)
    _drop_invalid_values(conversation)
    return conversation


def decode_transcript(conversation_id: str, data: Document, cipher: Cipher) -> list[Segment]:
    """Accepts a plain list, or JSON that is compressed, encrypted or both. Raises ValueError or zlib.error."""
    value = data.get(TRANSCRIPT_FIELD)
    if isinstance(value, str) and value:
        text = cipher.decrypt_text(value)
        content = zlib.decompress(bytes.fromhex(text)) if data.get(COMPRESSED_FIELD) else text.encode()
    elif isinstance(value, bytes):
        content = zlib.decompress(value)
    else:
        return convert_segments(conversation_id, value or [], iterate_cooperatively_on_thread)
    return decode_segments(conversation_id, content, iterate_cooperatively_on_thread)


def _convert_plugin_results(conversation: Conversation) -> None:
    """`plugins_results` is the former name of `apps_results`."""
    if not conversation.apps_results:
        for result in conversation.plugins_results:
            conversation.apps_results.add(app_id=result.plugin_id or None, content=result.content)
    conversation.ClearField("plugins_results")


def _drop_invalid_values(conversation: Conversation) -> None:
    if conversation.HasField("geolocation") and not is_valid_geolocation(conversation.geolocation):
        conversation.ClearField("geolocation")
    calendar_event = conversation.calendar_event
    if not (calendar_event.HasField("start_time") and calendar_event.HasField("end_time")):
        conversation.ClearField("calendar_event")
    events = conversation.structured.events
    for event in [event for event in events if not event.HasField("start")]:
        events.remove(event)

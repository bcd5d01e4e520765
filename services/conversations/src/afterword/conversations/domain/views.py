"""The representations of a conversation in responses."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any, Final

import msgspec
from google.protobuf.field_mask_pb2 import FieldMask

from afterword.api.conversations.v1.conversation_pb2 import Conversation
from afterword.api.conversations.v1.transcript_pb2 import TranscriptSegment
from afterword.common.codec import rest_codec
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.transcript import Segment, parse_speaker_number

_FIELDS_WITHHELD_WHEN_LOCKED: Final = (
    "apps_results",
    "suggested_summarization_apps",
    "external_data",
    "source_text",
    "audio_files",
    "conversation_audio",
)
_SHARED_FIELDS = FieldMask(
    paths=[
        *("id", "created_at", "started_at", "finished_at", "source", "language", "status", "visibility"),
        *("structured", "transcript_segments", "apps_results", "plugins_results"),
    ]
)


def build_list_view(aggregate: ConversationAggregate) -> ConversationAggregate:
    """A locked conversation is listed with its title and overview, but without its content."""
    if not aggregate.conversation.is_locked:
        return aggregate
    conversation = deepcopy(aggregate.conversation)
    for name in _FIELDS_WITHHELD_WHEN_LOCKED:
        conversation.ClearField(name)
    del conversation.structured.action_items[:]
    del conversation.structured.events[:]
    del conversation.structured.decisions[:]
    return replace(aggregate, conversation=conversation, segments=[])


def build_shared_view(aggregate: ConversationAggregate) -> Conversation:
    """A share link exposes only `_SHARED_FIELDS`, so a field that is added later stays private."""
    conversation = Conversation()
    _SHARED_FIELDS.MergeMessage(to_message(aggregate), conversation)
    conversation.structured.SetInParent()
    for item in conversation.structured.action_items:
        item.ClearField("target_task_id")
    return conversation


def to_message(aggregate: ConversationAggregate, *, include_transcript: bool = True) -> Conversation:
    conversation = _build_response_details(aggregate)
    if include_transcript:
        conversation.MergeFrom(Conversation(transcript_segments=msgspec.to_builtins(aggregate.segments)))
    return conversation


def to_rest_values(aggregate: ConversationAggregate) -> dict[str, Any]:
    """Equivalent to `rest_codec.encode(to_message(aggregate))`, without building a message for each segment."""
    return rest_codec.encode(_build_response_details(aggregate)) | {"transcript_segments": aggregate.segments}


def get_speaker_name(segment: Segment | TranscriptSegment, owner_name: str, person_names: Mapping[str, str]) -> str:
    if segment.is_user:
        return owner_name or "User"
    return get_known_name(segment, person_names) or f"Speaker {segment.speaker_id}"


def get_known_name(segment: Segment | TranscriptSegment, person_names: Mapping[str, str]) -> str:
    """The assigned person's name, or else the name in the transcript. Empty if there is neither."""
    custom_label = segment.speaker if parse_speaker_number(segment.speaker) is None else ""
    return person_names.get(segment.person_id or "") or segment.speaker_name or custom_label


def _build_response_details(aggregate: ConversationAggregate) -> Conversation:
    """A copy of the conversation, with the aliased fields that released clients read."""
    conversation = Conversation()
    conversation.CopyFrom(aggregate.conversation)
    if conversation.user_title:
        conversation.structured.title = conversation.user_title
    if conversation.HasField("source_text"):
        conversation.external_data["text"] = conversation.source_text
        conversation.ClearField("source_text")
    if conversation.HasField("processing_conversation_id"):
        conversation.processing_memory_id = conversation.processing_conversation_id
    for result in conversation.apps_results:
        conversation.plugins_results.add(plugin_id=result.app_id or None, content=result.content)
    return conversation

"""Builds domain objects for the unit tests."""

from datetime import UTC, datetime

from afterword.api.conversations.v1.conversation_pb2 import CONVERSATION_STATUS_COMPLETED, Conversation
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.chunks import BYTES_PER_SECOND, Chunk
from afterword.conversations.domain.list_filter import ListEntry
from afterword.conversations.domain.timeline import seconds_to_timestamp
from afterword.conversations.domain.transcript import Segment

NOW = datetime(2026, 3, 2, 9, tzinfo=UTC)
START_TIME = NOW.timestamp()


def build_aggregate(*texts, conversation_id="c", offset=0, duration=60, **fields):
    """Segment `s{n}` lasts from second 10n to 10n + 5. The conversation starts `offset` seconds after `NOW`."""
    conversation = Conversation(
        id=conversation_id,
        created_at=seconds_to_timestamp(START_TIME + offset),
        started_at=seconds_to_timestamp(START_TIME + offset),
        finished_at=seconds_to_timestamp(START_TIME + offset + duration),
        **{"status": CONVERSATION_STATUS_COMPLETED} | fields,
    )
    segments = [
        Segment(id=f"s{index}", text=text, speaker_id=0, start=10 * index, end=10 * index + 5)
        for index, text in enumerate(texts)
    ]
    return ConversationAggregate(conversation, segments)


def build_chunk(timestamp, seconds=1, conversation_id="c", track=0):
    name = f"{timestamp:.3f}.bin"
    return Chunk(name, seconds * BYTES_PER_SECOND, conversation_id, name, track)


def build_list_entry(entry_id="c", start=0, end=60, **fields):
    entry = ListEntry(
        created_at=start,
        id=entry_id,
        version=1,
        status="completed",
        source="omi",
        category="other",
        folder_id="",
        is_discarded=False,
        is_starred=False,
        is_locked=False,
        started_at=start,
        finished_at=end,
        device_id="",
    )
    return entry._replace(**fields)

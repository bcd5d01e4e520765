"""The conversation aggregate: the unit that is loaded, changed and saved."""

from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime

from afterword.api.conversations.v1.conversation_pb2 import Conversation
from afterword.api.conversations.v1.workings_pb2 import Stretch, Workings
from afterword.common.errors import FailedPreconditionError, LockedError, NotFoundError
from afterword.conversations.domain.timeline import TimeMap, seconds_to_datetime, to_epoch_seconds
from afterword.conversations.domain.transcript import Segment

LOCKED_MESSAGE = "A paid plan is required to access this conversation."
SESSION_ID_KEY = "from_segments_client_session_id"
"""The key of `external_data` that holds the `client_session_id`."""


def build_not_found_error() -> NotFoundError:
    return NotFoundError("Conversation not found")


@dataclass
class ConversationAggregate:
    conversation: Conversation
    """The fields that clients see, without segments and photos."""
    segments: list[Segment]
    """Never modified in place. Storage detects a change by the identity of the list."""
    workings: Workings = field(default_factory=Workings)
    """Internal state: extraction, lineage, time map and audio chunk references."""
    is_readable: bool = True
    """False if the stored transcript cannot be decoded. `segments` is then empty, and must never be saved."""

    @property
    def id(self) -> str:
        return self.conversation.id

    @property
    def start_time(self) -> float:
        """The wall time of timeline offset 0, in epoch seconds."""
        conversation = self.conversation
        timestamp = conversation.started_at if conversation.HasField("started_at") else conversation.created_at
        return to_epoch_seconds(timestamp)

    @property
    def time_map(self) -> TimeMap:
        return TimeMap(self.workings.time_map or [Stretch(wall=self.start_time)])

    @property
    def speaker_namespace(self) -> str:
        """A `speaker_id` denotes the same speaker in all conversations that have the same namespace."""
        return self.workings.voices or self.id

    @property
    def unextracted_ids(self) -> list[str]:
        """The conversations whose memories and tasks Omi derived, and which our extraction does not cover."""
        is_historical = not self.workings.HasField("extraction") and not self.workings.descents
        return [self.id] if is_historical else list(self.workings.unextracted_ids)

    @property
    def ancestor_ids(self) -> list[str]:
        return [descent.conversation_id for descent in self.workings.descents]

    @property
    def lender_ids(self) -> set[str]:
        """The conversations under whose blob prefixes this one references audio chunks."""
        return {loan.lender_id for loan in self.workings.loans}

    @property
    def source_text(self) -> str:
        """The plain text that the conversation was created from, if any. Omi stored it in `external_data`."""
        legacy_value = self.conversation.external_data.fields.get("text")
        return self.conversation.source_text or (legacy_value.string_value if legacy_value else "")

    @property
    def client_session_id(self) -> str:
        value = self.conversation.external_data.fields.get(SESSION_ID_KEY)
        return value.string_value if value else ""

    @property
    def stale_segment_ids(self) -> set[str]:
        """The segments that were corrected after the stored extraction was computed."""
        return {segment_id for segment_id, edit in self.workings.segment_edits.items() if edit.awaits_extraction}

    def list_extracted_segments(self) -> list[Segment]:
        """The segments that our extraction covers: all but those from an ancestor in `unextracted_ids`."""
        unextracted_ids = set(self.unextracted_ids)
        historical_ids = {
            current_id or original_id
            for descent in self.workings.descents
            if descent.conversation_id in unextracted_ids
            for original_id, current_id in descent.segments.items()
        }
        return [segment for segment in self.segments if segment.id not in historical_ids]

    def list_segment_times(self) -> list[datetime]:
        """The wall time at which each segment starts."""
        time_map = self.time_map
        return [seconds_to_datetime(time_map.to_wall_time(segment.start)) for segment in self.segments]

    def copy(self) -> ConversationAggregate:
        """A deep copy, except that it shares `segments`."""
        return ConversationAggregate(
            deepcopy(self.conversation), self.segments, deepcopy(self.workings), self.is_readable
        )

    def require_unlocked(self, message: str = LOCKED_MESSAGE) -> None:
        if self.conversation.is_locked:
            raise LockedError(message)

    def require_readable(self) -> None:
        if not self.is_readable:
            raise FailedPreconditionError(f"The transcript of conversation {self.id} cannot be decoded.")

"""Applies `domain.redaction` to what a request is about to return, and reports what was withheld."""

import asyncio
from collections.abc import Callable, Sequence

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1.photo_pb2 import Photo
from afterword.api.conversations.v1.transcript_pb2 import TranscriptSegment
from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.common.errors import PermissionDeniedError
from afterword.common.rpc.withheld import record_withheld
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.redaction import RedactedConversation, Redactor, redact_aggregate
from afterword.policy.access import AccessLevel, can_read_secrets


def require_owner_app(owner: Owner) -> None:
    """For responses that cannot be redacted. Raises PermissionDeniedError."""
    if not can_read_secrets(owner):
        raise PermissionDeniedError("Audio and exports are served only to the owner's own apps")


async def redact_on_thread(aggregate: ConversationAggregate, level: AccessLevel) -> RedactedConversation:
    if level is AccessLevel.OWNER:
        return RedactedConversation(aggregate, 0)
    return await asyncio.to_thread(redact_aggregate, aggregate, level, iterate_cooperatively_on_thread)


async def redact_and_report(aggregate: ConversationAggregate, level: AccessLevel) -> ConversationAggregate:
    redacted = await redact_on_thread(aggregate, level)
    record_withheld(redacted.withheld_count)
    return redacted.aggregate


async def redact_photos(owner: Owner, aggregate: ConversationAggregate, photos: Sequence[Photo]) -> None:
    """Modifies each description in place."""

    def redact_descriptions(redactor: Redactor) -> None:
        for photo in photos:
            if photo.description:
                photo.description = redactor.redact_derived_text(photo.description)

    await _redact_attachments(owner, aggregate, redact_descriptions)


async def redact_provider_transcripts(
    owner: Owner, aggregate: ConversationAggregate, transcripts: Sequence[Sequence[TranscriptSegment]]
) -> None:
    """Modifies each segment in place."""

    def redact_transcripts(redactor: Redactor) -> None:
        for segments in transcripts:
            redactor.redact_alternative_transcript(segments)

    await _redact_attachments(owner, aggregate, redact_transcripts)


async def _redact_attachments(
    owner: Owner, aggregate: ConversationAggregate, redact: Callable[[Redactor], None]
) -> None:
    level = AccessLevel.from_owner(owner)
    if level is AccessLevel.OWNER:
        return
    redactor = await asyncio.to_thread(Redactor, aggregate, level, iterate_cooperatively_on_thread)
    transcript_withheld_count = redactor.withheld_count
    await asyncio.to_thread(redact, redactor)
    record_withheld(redactor.withheld_count - transcript_withheld_count)

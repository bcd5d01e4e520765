"""Converts between a conversation's segments and the turns that the extractor takes."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from itertools import batched

from afterword.api.conversations.v1.extraction_pb2 import Extraction
from afterword.api.conversations.v1.summary_pb2 import Decision
from afterword.common.background.scheduling import iterate_cooperatively
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.timeline import seconds_to_datetime, to_epoch_seconds
from afterword.conversations.domain.transcript import Segment, derive_id, format_speaker_label
from afterword.conversations.domain.views import get_known_name
from afterword.conversations.extraction import ExtractionResult, Turn, parse_text_turns
from afterword.conversations.extraction.notes.decisions import MAX_DECISIONS
from afterword.conversations.extraction.turns import mask_turns
from afterword.policy.secret_values import SecretValues

TURN_BATCH_SIZE = 2000
TEXT_PROVIDER = "text"
"""The `stt_provider` of a segment that was typed, not spoken."""


async def build_turns(
    aggregate: ConversationAggregate, segments: Sequence[Segment], person_names: Mapping[str, str], owner_name: str
) -> list[Turn]:
    time_map = aggregate.time_map
    non_owner_ids = {segment_id for segment_id, edit in aggregate.workings.segment_edits.items() if edit.is_not_owner}

    def get_speaker(segment: Segment) -> str:
        """The extractor treats a speaker with the owner's name as the owner, which a correction must override."""
        name = get_known_name(segment, person_names)
        is_misleading = segment.id in non_owner_ids and name.casefold() == owner_name.strip().casefold()
        return name if name and not is_misleading else format_speaker_label(segment.speaker_id or 0)

    return [
        Turn(
            segment_id=segment.id,
            text=segment.text,
            speaker=get_speaker(segment),
            is_user=segment.is_user,
            start=segment.start,
            end=segment.end,
            spoken_at=seconds_to_datetime(time_map.to_wall_time(segment.start)),
            written=segment.stt_provider == TEXT_PROVIDER,
        )
        async for segment in iterate_cooperatively(segments)
    ]


def build_text_segments(aggregate: ConversationAggregate) -> list[Segment]:
    """One segment for each line of `aggregate.source_text`, spread evenly over the conversation's duration."""
    turns = parse_text_turns(aggregate.source_text, seconds_to_datetime(aggregate.start_time))
    duration = max(1, to_epoch_seconds(aggregate.conversation.finished_at) - aggregate.start_time)
    segment_duration = duration / max(1, len(turns))
    speaker_numbers = {name: number for number, name in enumerate(dict.fromkeys(turn.speaker for turn in turns))}
    return [
        Segment(
            id=derive_id(aggregate.id, index),
            text=turn.text,
            speaker=format_speaker_label(speaker_numbers[turn.speaker]),
            speaker_id=speaker_numbers[turn.speaker],
            speaker_name=turn.speaker,
            is_user=turn.is_user,
            start=round(index * segment_duration, 6),
            end=round((index + 1) * segment_duration, 6),
            stt_provider=TEXT_PROVIDER if turn.written else None,
        )
        for index, turn in enumerate(turns)
    ]


async def extract_in_batches(
    extract: Callable[[Sequence[Turn]], Awaitable[ExtractionResult]], turns: Sequence[Turn]
) -> ExtractionResult:
    """Bounds the memory of the built-in extractor, which keeps the parse of all its input.

    With more than one batch, the summary is computed from an evenly spaced sample of the turns.
    """
    if len(turns) <= TURN_BATCH_SIZE:
        return await extract(turns)
    # Masked before sampling: a secret that is separated from its question can no longer be recognised.
    masked_turns = await asyncio.to_thread(mask_turns, turns, SecretValues())
    extraction = Extraction()
    decisions: list[Decision] = []
    for batch in batched(turns, TURN_BATCH_SIZE):
        result = await extract(batch)
        extraction.MergeFrom(result.extraction)
        decisions += result.decisions
    sample_step = len(turns) // TURN_BATCH_SIZE + 1
    return replace(
        await extract(masked_turns[::sample_step]), extraction=extraction, decisions=decisions[-MAX_DECISIONS:]
    )

"""Makes a transcript into the body of `POST /v1/conversations/from-segments`."""

import hashlib
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import groupby
from typing import Any

from afterword.transcripts import speakers
from afterword.transcripts.model import Transcript, TranscriptParseError, Turn

MAX_SEGMENTS = 20_000
MAX_SEGMENT_CHARACTERS = 100_000
MAX_SECONDS = 366 * 86400
CHARACTERS_PER_SECOND = 15
_ASCII_PUNCTUATION = str.maketrans({"‘": "'", "’": "'", "“": '"', "”": '"', "–": "-", "—": "-", "…": "..."})
_NUMBERED = re.compile(r"SPEAKER_(\d{1,6})")


def build_request_body(
    transcript: Transcript, owners: set[str] | None, start: datetime | None, zone: tzinfo, modified_at: datetime
) -> dict[str, Any]:
    """It starts at `start`; or when the file says; or else so that it ends when the file was saved.

    `owners` is the result of `speakers.resolve_owners`. Raises TranscriptParseError.
    """
    if len(transcript.turns) > MAX_SEGMENTS:
        raise TranscriptParseError(
            f"it has {len(transcript.turns):,} turns, and the limit is {MAX_SEGMENTS:,}; split it"
        )
    segments = list(_build_segments(_correct_daylight_saving(transcript, zone), owners))
    length = timedelta(seconds=max(segment["end"] for segment in segments))
    declared_start = transcript.started_at
    if declared_start and transcript.day_only:
        declared_start = declared_start.replace(hour=12)  # Noon stays on that day wherever it is shown.
    try:
        started_at = _convert_to_utc(start or declared_start or modified_at - length, zone)
        finished_at = max(started_at + length, _convert_to_utc(transcript.finished_at or started_at, zone))
    except OverflowError:
        raise TranscriptParseError("its start time is out of range") from None
    times = {"started_at": started_at.isoformat(), "finished_at": finished_at.isoformat()}
    body = {"client_session_id": _compute_session_id(transcript), "source": "external_integration"}
    if transcript.title:
        body["title"] = transcript.title
    return body | transcript.fields | times | {"transcript_segments": segments}


def _correct_daylight_saving(transcript: Transcript, zone: tzinfo) -> list[Turn]:
    """The turns, with differences of local times converted to elapsed seconds in `zone`."""
    origin = transcript.started_at
    if not transcript.has_local_times or origin is None or origin.tzinfo:
        return transcript.turns

    def convert_offset(seconds: float) -> float:
        offset_change = zone.utcoffset(origin + timedelta(seconds=seconds)) - zone.utcoffset(origin)  # type: ignore[operator]
        return max(0, seconds - offset_change.total_seconds()) if seconds > 0 else seconds

    return [replace(turn, start=turn.start and convert_offset(turn.start)) for turn in transcript.turns]


def _convert_to_utc(timestamp: datetime, zone: tzinfo) -> datetime:
    return (timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=zone)).astimezone(UTC)


def _build_segments(turns: Sequence[Turn], owners: set[str] | None) -> Iterator[dict[str, Any]]:
    names = speakers.index_names(turns)
    numbers = {key: int(match[1]) for key, name in names.items() if (match := _NUMBERED.fullmatch(name))}
    unused_numbers = (number for number in range(2 * len(names)) if number not in numbers.values())
    numbers |= {key: next(unused_numbers) for key in names if key not in numbers}
    for turn, (start, end) in zip(turns, _compute_time_ranges(turns), strict=True):
        key = speakers.normalize_name(turn.speaker)
        segment = {"text": turn.text, "speaker": f"SPEAKER_{numbers[key]:02}", "speaker_id": numbers[key]}
        segment |= {"is_user": bool(turn.is_user) if owners is None else key in owners, "start": start, "end": end}
        if key and not _NUMBERED.fullmatch(names[key]):
            segment["speaker_name"] = names[key]
        if turn.person_id:
            segment["person_id"] = turn.person_id
        yield from _split_long_segment(segment)


def _split_long_segment(segment: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Divide a segment that exceeds `MAX_SEGMENT_CHARACTERS` at word boundaries, sharing its duration equally."""
    if len(segment["text"]) <= MAX_SEGMENT_CHARACTERS:
        yield segment
        return
    parts = textwrap.wrap(segment["text"], MAX_SEGMENT_CHARACTERS)
    part_seconds = (segment["end"] - segment["start"]) / len(parts)
    for index, text in enumerate(parts):
        start = segment["start"] + index * part_seconds
        yield segment | {"text": text, "start": start, "end": start + part_seconds}


def _compute_time_ranges(turns: Sequence[Turn]) -> Iterator[tuple[float, float]]:
    """Times that the file lacks are estimated from the length of the words, and never run into the next turn."""
    end = 0.0
    for turn, next_turn in zip(turns, [*turns[1:], None], strict=True):
        start = end if turn.start is None else turn.start
        if turn.end is not None and turn.end < start and turn.start is not None:
            raise TranscriptParseError(f"it ends at {turn.end:g} s, before it starts at {start:g} s", turn.location)
        end = start + max(1, len(turn.text) / CHARACTERS_PER_SECOND) if turn.end is None else turn.end
        if turn.end is None and next_turn and next_turn.start is not None and next_turn.start > start:
            end = min(end, next_turn.start)
        if not 0 <= start <= MAX_SECONDS or end > MAX_SECONDS:
            raise TranscriptParseError("its time is before the first turn, or more than a year after it", turn.location)
        end = max(end, start + 0.01)
        yield round(start, 3), round(end, 3)


def _compute_session_id(transcript: Transcript) -> str:
    """Who said which words, and any date in the file. Format, encoding, wrapping and name make no difference.

    A chat is identified by its first message, so that a longer export of it has the same id.
    """
    digest = hashlib.sha256(str(transcript.hashed_start).encode())
    hashed_turns = transcript.turns[:1] if transcript.is_appendable else transcript.turns
    for speaker, turns in groupby(hashed_turns, lambda turn: speakers.normalize_name(turn.speaker)):
        words = re.sub(r"\s", "", "".join(turn.text for turn in turns)).translate(_ASCII_PUNCTUATION)
        digest.update(f"{speaker}\0{words}\0".encode())
    return f"{'chat' if transcript.is_appendable else 'file'}-{digest.hexdigest()[:40]}"

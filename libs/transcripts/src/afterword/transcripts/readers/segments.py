"""JSON: the body of `POST /v1/conversations/from-segments`, a bare list of segments, or Whisper's output.

The other JSON readers and the table reader convert their rows to this layout.
"""

import json
import math
import re
from typing import Any

from afterword.transcripts import timestamps
from afterword.transcripts.model import ParseOptions, Transcript, TranscriptParseError, Turn
from afterword.transcripts.sentences import merge_sentence_fragments, normalize_text

SEGMENT_LIST_KEYS = (
    "transcript_segments",
    "segments",
    "transcription",
    "chunks",
    "sentences",
    "utterances",
    "transcript",
)
SPEAKER_KEYS = ("speaker_name", "speakerName", "speaker", "speaker_label", "speaker_id", "name")
START_KEYS = ("start", "start_time", "startTime")
END_KEYS = ("end", "end_time", "endTime")
FORWARDED_FIELDS = ("client_session_id", "source", "language", "geolocation", "time_zone")
_BOOLEAN_BY_STRING = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def read_segments(root: Any, options: ParseOptions) -> Transcript:
    document = root if isinstance(root, dict) else {"transcript_segments": root}
    name = next((name for name in SEGMENT_LIST_KEYS if isinstance(document.get(name), list)), None)
    rows = document[name] if name else [document] if "text" in document else None
    if not isinstance(rows, list) or (not name and any(document.get(key) is not None for key in SEGMENT_LIST_KEYS)):
        raise TranscriptParseError('expected a list of segments, alone or under "transcript_segments" or "segments"')
    turns = [parse_turn(row, f"segment {number}") for number, row in enumerate(rows, 1)]
    # youtube-transcript-api also writes a bare list, but of captions, which have a `duration`.
    is_request_body = name == "transcript_segments" and not any("duration" in row for row in rows)
    transcript = Transcript(turns if is_request_body else merge_sentence_fragments(turns))
    transcript.fields = {key: document[key] for key in FORWARDED_FIELDS if document.get(key)}
    if len(str(transcript.fields.get("language", "")).partition("-")[0]) > 3:
        del transcript.fields["language"]  # OpenAI's API writes "english" where a code is expected.
    if isinstance(document.get("title"), str):
        transcript.title = document["title"]
    if document.get("started_at"):
        transcript.started_at = transcript.hashed_start = timestamps.parse_optional_datetime(
            str(document["started_at"]).strip(), "started_at", options
        )
        transcript.day_only = not timestamps.has_hour(str(document["started_at"]))
        if options.require_date and document.get("finished_at"):
            transcript.finished_at = timestamps.parse_datetime(str(document["finished_at"]).strip(), "finished_at")
    return transcript


def parse_turn(row: Any, location: str) -> Turn:
    if not isinstance(row, dict) or not isinstance(row.get("text"), str):
        raise TranscriptParseError('expected an object with a "text" string', location)
    match row:
        case {"timestamps": {"from": start, "to": end}} | {"timestamp": [start, end]}:  # whisper.cpp, Transformers
            pass
        case _:
            start, end = _get_first_value(row, START_KEYS), _get_first_value(row, END_KEYS)
    speaker = _get_first_value(row, SPEAKER_KEYS)
    if isinstance(speaker, dict):
        speaker = speaker.get("name")
    if isinstance(speaker, float) and speaker.is_integer():
        speaker = int(speaker)
    start_seconds, end_seconds = _parse_offset(start, "start", location), _parse_offset(end, "end", location)
    if end_seconds is None and start_seconds is not None and row.get("duration"):
        end_seconds = start_seconds + (_parse_offset(row["duration"], "duration", location) or 0)
    is_user = row.get("is_user")
    if is_user is not None and (is_user := _BOOLEAN_BY_STRING.get(str(is_user).strip().lower())) is None:
        raise TranscriptParseError(f'"is_user" must be true or false, not {_format_value(row["is_user"])}', location)
    return Turn(
        location,
        _parse_text(row["text"], location),
        f"SPEAKER_{speaker:02}" if type(speaker) is int else _parse_text(str(speaker or ""), location),
        start_seconds,
        end_seconds,
        is_user,
        row.get("person_id"),
    )


def _get_first_value(row: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((row[key] for key in keys if row.get(key) not in (None, "")), None)


def _parse_text(text: str, location: str) -> str:
    if re.search("[\ud800-\udfff]", text):
        raise TranscriptParseError("the text has half of a Unicode surrogate pair", location)
    return normalize_text(text)


def _parse_offset(value: Any, name: str, location: str) -> float | None:
    if value is None:
        return None
    if isinstance(value, str) and re.fullmatch(timestamps.CLOCK, value.strip()):
        return timestamps.parse_seconds(value.strip(), location)
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise TranscriptParseError(
            f'"{name}" must be a number of seconds from the start, not {_format_value(value)}', location
        )
    return number


def _format_value(value: Any) -> str:
    return json.dumps(value)[:40]

"""Fireflies' JSON download and its API's response. Its other downloads are captions, tables or plain text."""

from typing import Any

from afterword.transcripts import timestamps
from afterword.transcripts.model import ParseOptions, Transcript
from afterword.transcripts.readers.segments import read_segments


def read_json(root: Any, options: ParseOptions) -> Transcript | None:
    match root:
        case [{"sentence": _}, *_]:
            return read_segments({"segments": [row | {"text": row["sentence"]} for row in root]}, options)
        case {"data": {"transcript": {"sentences": _} as meeting}} | ({"sentences": list()} as meeting):
            transcript = read_segments(meeting, options)
            if isinstance(date := meeting.get("date") or meeting.get("dateString"), str):
                transcript.started_at = timestamps.parse_optional_datetime(date, "date", options)
                transcript.day_only = not timestamps.has_hour(date)
            elif date:
                transcript.started_at = timestamps.convert_epoch_milliseconds(date)
            return transcript
    return None

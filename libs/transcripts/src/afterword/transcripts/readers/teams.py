"""Teams' Word transcript: a name, date and duration, then `Name 0:03` above each turn. `captions` reads older ones."""

import re
from dataclasses import replace
from datetime import UTC, timedelta

from afterword.transcripts import file_names
from afterword.transcripts.model import Source, Transcript
from afterword.transcripts.readers import plain

MAX_START_DIFFERENCE = timedelta(minutes=10)
_RECORDING_NAME = re.compile(r".{0,250}-\d{8}_\d{6}(?:UTC)?-.{1,60}")
_EVENT = re.compile(r"(?:[^:.!?]{1,80} )?(?:started|stopped) transcription")
_DURATION = re.compile(r"(?:\d{1,2}[hms] ?){1,3}|AI-generated content may be incorrect\.?")
_SPOKEN_TIME = r"(?:\d{1,2} (?:hour|minute|second)s? ?){1,3}"
_PANEL_TIME = re.compile(rf"{_SPOKEN_TIME}(\d[\d:]{{3,7}})")
_PANEL_LABEL = re.compile(rf"[^:]{{1,80}} {_SPOKEN_TIME}")


def read_transcript_panel(source: Source) -> Transcript | None:
    """Text copied from the app, which repeats each name and time for screen readers."""
    if not any(map(_PANEL_TIME.fullmatch, source.lines)):
        return None
    lines = [
        match[1] if (match := _PANEL_TIME.fullmatch(line)) else "" if _PANEL_LABEL.fullmatch(line) else line
        for line in source.lines
    ]
    return read_document(replace(source, lines=lines)) or plain.read_text(replace(source, lines=lines))


def read_document(source: Source) -> Transcript | None:
    first_line = next(filter(None, source.lines), "")
    recording_name = first_line.strip("*# ") if _RECORDING_NAME.fullmatch(first_line) else ""
    if not recording_name and not any(map(_EVENT.fullmatch, source.lines)):
        return None
    lines = [
        "" if (recording_name and line == first_line) or _EVENT.fullmatch(line) or _DURATION.fullmatch(line) else line
        for line in source.lines
    ]
    transcript = plain.read_text(replace(source, lines=lines), has_title_line=not recording_name)
    title, named_start, _ = file_names.parse_name(recording_name)
    transcript.title = title or transcript.title
    dated_start = transcript.started_at
    if named_start and (not dated_start or named_start.tzinfo):
        transcript.started_at, transcript.day_only = named_start, False
    elif (
        named_start and dated_start and not dated_start.tzinfo and abs(named_start - dated_start) > MAX_START_DIFFERENCE
    ):
        # The name has the organizer's local time. A date line that differs from it is in UTC.
        transcript.started_at = dated_start.replace(tzinfo=UTC)
    return transcript

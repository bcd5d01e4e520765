"""Text copied from YouTube's transcript panel, and its `json3` captions. `captions` reads its other formats."""

import re
from itertools import pairwise
from typing import Any

from afterword.transcripts import timestamps
from afterword.transcripts.labels import SpeakerLabels, is_proper_name
from afterword.transcripts.model import ParseOptions, Source, Transcript, Turn
from afterword.transcripts.readers.utterances import Utterance, build_transcript
from afterword.transcripts.sentences import merge_sentence_fragments
from afterword.transcripts.validation import validate_speech

_SPOKEN_TIME = re.compile(r"(?:\d{1,2} (?:hour|minute|second)s?(?:, )?){1,3}")
_TIME = re.compile(r"(?:\d:)?\d\d?:\d\d")


def read_transcript_panel(source: Source) -> Transcript | None:
    """Lines alternate between a time and a caption, and no speaker is named."""
    rows = [(number, line) for number, line in enumerate(source.lines, 1) if line and not _SPOKEN_TIME.fullmatch(line)]
    times, captions = rows[::2], [line for _, line in rows[1::2]]
    if len(times) != len(captions) or len(times) < 2 or not all(_TIME.fullmatch(line) for _, line in times):
        return None
    if any(map(SpeakerLabels(captions).split_line, captions)) or all(map(is_proper_name, captions)):
        return None
    turns = [
        Turn(f"line {number}", caption, start=timestamps.parse_seconds(time, f"line {number}"))
        for (number, time), caption in zip(times, captions, strict=True)
    ]
    for turn, next_turn in pairwise(turns):
        turn.end = next_turn.start
    validate_speech(turns)
    return Transcript(merge_sentence_fragments(turns))


def read_json(root: Any, _options: ParseOptions) -> Transcript | None:
    match root:
        case {"events": [{"tStartMs": _}, *_] as events}:
            return build_transcript(_read_event(event) for event in events if event.get("segs"))
    return None


def _read_event(event: Any) -> Utterance:
    start, duration = event["tStartMs"] / 1000, event.get("dDurationMs", 0) / 1000
    return Utterance("".join(part["utf8"] for part in event["segs"]), None, start, start + duration)

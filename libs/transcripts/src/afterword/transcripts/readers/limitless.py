"""Limitless lifelogs: the Markdown of its export and of its API, and the API's JSON."""

import re
from dataclasses import replace
from datetime import datetime
from typing import Any

from afterword.transcripts import timestamps
from afterword.transcripts.model import ParseOptions, Source, Transcript, TranscriptParseError, Turn
from afterword.transcripts.readers import plain
from afterword.transcripts.readers.utterances import Utterance, build_transcript
from afterword.transcripts.sentences import merge_sentence_fragments

MIN_EPOCH_MILLISECONDS = 10**11
_EXPORT_TURN = re.compile(r"(?:> ?)?\[([^\]]{0,60})\]\(#startMs=(\d{1,13})&endMs=(\d{1,13})\): ?(.*)")
_API_TURN = re.compile(r"- [^()]{1,60} \(\d\d?/\d\d?/\d\d \d\d?:\d\d [AP]M\):")


def read_markdown(source: Source) -> Transcript | None:
    if any(map(_EXPORT_TURN.fullmatch, source.lines)):
        return _read_export(source.lines)
    if any(map(_API_TURN.match, source.lines)):  # The API always writes the month first.
        options = replace(source.options, date_order=source.options.date_order or "month-first")
        return plain.read_text(replace(source, options=options))
    return None


def _read_export(lines: list[str]) -> Transcript:
    matches = [_EXPORT_TURN.fullmatch(line) for line in lines]
    origin = min(int(match[2]) for match in matches if match)
    transcript = Transcript([], title=next((line[2:] for line in lines if line.startswith("# ")), ""))
    if origin >= MIN_EPOCH_MILLISECONDS:
        transcript.started_at = timestamps.convert_epoch_milliseconds(origin)
    for number, (line, match) in enumerate(zip(lines, matches, strict=True), 1):
        if match:
            speaker = f"Speaker {match[1]}" if match[1].isdigit() else match[1]
            start, end = ((int(match[group]) - origin) / 1000 for group in (2, 3))
            transcript.turns.append(Turn(f"line {number}", match[4], speaker, start, end))
        elif line and not line.startswith(("#", "---")):
            raise TranscriptParseError(f"expected a heading or a Limitless turn, not {line[:60]!r}", f"line {number}")
    transcript.turns = merge_sentence_fragments(transcript.turns)
    return transcript


def read_json(root: Any, _options: ParseOptions) -> Transcript | None:
    match root:
        case {"data": {"lifelogs": [_, _, *_] as lifelogs}}:
            raise TranscriptParseError(f"it has {len(lifelogs)} lifelogs; save each in its own file")
        case (
            {"data": {"lifelogs": [lifelog]}}
            | {"data": {"lifelog": lifelog}}
            | ({"contents": _, "startTime": _} as lifelog)
        ):
            nodes = [node for parent in lifelog["contents"] for node in (parent, *(parent.get("children") or ()))]
            started_at = datetime.fromisoformat(lifelog["startTime"])
            transcript = build_transcript(_read_node(node) for node in nodes if node["type"] == "blockquote")
            return replace(transcript, title=str(lifelog.get("title") or ""), started_at=started_at)
    return None


def _read_node(node: Any) -> Utterance:
    speaker = "You" if node.get("speakerIdentifier") == "user" else node.get("speakerName")
    start, end = (node[key] / 1000 if key in node else None for key in ("startOffsetMs", "endOffsetMs"))
    return Utterance(node["content"], speaker, start, end)

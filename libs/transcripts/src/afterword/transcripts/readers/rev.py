"""Rev's documents, in which a time follows each name, and Rev AI's text and JSON."""

import re
from dataclasses import replace
from typing import Any

from afterword.transcripts.model import ParseOptions, Source, Transcript
from afterword.transcripts.readers import plain
from afterword.transcripts.readers.utterances import Utterance, build_transcript
from afterword.transcripts.timestamps import CLOCK

_TURN = re.compile(
    rf"(?P<name>[^\W\d][^:]{{0,59}}?)(?:: [\[(]?|(?<=\d) (?=\d\d:\d\d:))(?P<time>{CLOCK})[\])]?(?P<text> .*|)"
)
_BOILERPLATE = re.compile(
    r"This transcript was exported on .*|Transcript by Rev\.com.*|(.*\(Completed .{6,12}\) ?)?(Page \d+ of \d+)?"
)


def read_document(source: Source) -> Transcript | None:
    lines = ["" if len(line) < 200 and _BOILERPLATE.fullmatch(line) else line for line in source.lines]
    matches = [_TURN.fullmatch(line) for line in lines]
    turn_count = sum(map(bool, matches))
    # In any other transcript, a few turns may start with a time of day: `Ana: 10:30 suits me`.
    if turn_count > 1 and 2 * turn_count > sum(": " in line[:62] for line in lines):
        lines = [
            f"[{match['time']}] {match['name']}:{match['text']}" if match else line
            for line, match in zip(lines, matches, strict=True)
        ]
    return plain.read_text(replace(source, lines=lines)) if lines != source.lines else None


def read_json(root: Any, _options: ParseOptions) -> Transcript | None:
    if not isinstance(root, dict) or "monologues" not in root:
        return None
    return build_transcript(map(_read_monologue, root["monologues"]))


def _read_monologue(monologue: Any) -> Utterance:
    elements = monologue["elements"]
    timed_elements = [element for element in elements if "ts" in element] or [{}]
    return Utterance(
        "".join(element["value"] for element in elements if element.get("type") != "unknown"),
        monologue.get("speaker_name") or monologue.get("speaker"),
        timed_elements[0].get("ts"),
        timed_elements[-1].get("end_ts"),
    )

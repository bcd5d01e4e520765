"""Rejects a file whose layout was not understood, which leaves timestamps, headings or names in the speech."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from afterword.transcripts.labels import is_proper_name
from afterword.transcripts.model import TranscriptParseError, Turn
from afterword.transcripts.timestamps import CLOCK, DAY

_TIMESTAMP = re.compile(
    rf"""\d:\d\d\S{{0,12}}\ ?--> | \[{CLOCK}\] | \(\d\d?:\d\d:\d\d\) | \d:\d\d:\d\d[.,;]\d\d | startMs=\d
    | ^\[{CLOCK} | ^\S{{0,12}}\ {DAY}\]
    | ^\W{{0,3}}(?:{DAY},?\ {CLOCK} | \d\d?:\d\d:\d\d
        | \d+\.\d+s?[-,>\ ]{{1,5}}\d+\.\d+s?\W | \d+[,\ ]\d{{4,}}[,\ ])""",
    re.VERBOSE,
)
_MARKUP = re.compile(r"<(?:\?xml|!doctype|html|tt|transcript|p|div|text)\b|\|.*\|$|[\[{] ?\"\w+\" ?:", re.IGNORECASE)
_EMBEDDED_LABEL = re.compile(r"(?<=[.!?] )([^.!?:]{1,40}): ")
_NAME_AND_TIME = re.compile(rf"(?P<name>[^\d:]{{1,60}}?(?: \d\d?)?)\W{{1,3}}{CLOCK}(?: ?[AP]M)?\W{{1,3}}(?=[A-Z])")
_NAME_AND_SEPARATOR = re.compile(r"[\[<(]?(?P<name>\w[\w.' ]{0,40}?)(?:[\]>)] | [-–—|>] )")


def validate_speech(lines: Sequence[Turn]) -> None:
    """`lines` has one item for each line of the file, without its label and time. Raises TranscriptParseError."""
    speakers = {line.speaker for line in lines if line.speaker}
    leading_names = [_find_leading_name(line) for line in lines]
    # A name is followed by speech, unlike an item of a list or a caption in a script without case.
    name_counts = Counter(
        name
        for line, (name, next_name) in zip(lines, pairwise([*leading_names, "end"]), strict=False)
        if name and (name != line.text.strip("*_") or not next_name)
    )
    unread_names = {name for name, count in name_counts.items() if count > 1 or (" " in name and not name.isupper())}
    if speakers or len(name_counts) < 2 or 3 * name_counts.total() < len(lines):
        unread_names = set()
    for line, name in zip(lines, leading_names, strict=True):
        if _TIMESTAMP.search(line.text):
            raise _build_error("a timestamp", line)
        if _MARKUP.match(line.text):
            raise _build_error("markup", line)
        if name in speakers or name in unread_names or not speakers.isdisjoint(_EMBEDDED_LABEL.findall(line.text)):
            raise _build_error("a speaker's name", line)


def _find_leading_name(line: Turn) -> str:
    if line.speaker:
        return ""
    match = _NAME_AND_TIME.match(line.text) or _NAME_AND_SEPARATOR.match(line.text)
    name = match["name"] if match else line.text.strip("*_")
    return name if is_proper_name(name) else ""


def _build_error(residue: str, line: Turn) -> TranscriptParseError:
    return TranscriptParseError(
        f"the layout is not recognized: {residue} would be left in the speech {line.text[:60]!r}; "
        "export it as WebVTT, or write each turn as `Name: text`",
        line.location,
    )

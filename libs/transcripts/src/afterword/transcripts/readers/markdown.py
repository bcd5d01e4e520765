"""Removes the Markdown around a line's speaker and time."""

import re

HEADING = re.compile(r"#{1,6} ")
_BLOCK_PREFIX = re.compile(r"(?:#{1,6} |>+ ?|[-*•] ){0,4}")
_EMPHASIS = re.compile(r"(?<!\\)(?:\*+|__|`)")
_ESCAPE = re.compile(r"\\([-_*#.!+=~<>&()\[\]])")
_ANCHOR = re.compile(r" ?\{#[^{}]{0,60}\}$")
_TIME_LINK = re.compile(r"(?<=\()\[([\d:]{4,8})\]\([^()\s]{0,300}\)|(\[[\d:]{4,8}\])\([^()\s]{0,300}\)")
_LABEL_END = re.compile(r":(?!\d)[*_]*")
MAX_LABEL_CHARACTERS = 120


def strip_markup(line: str) -> str:
    """Emphasis after the speaker's label is kept, because it is part of the text that identifies the file."""
    line = _ANCHOR.sub("", _BLOCK_PREFIX.sub("", line, count=1))
    line = _TIME_LINK.sub(r"\1\2", line)
    label_end = _LABEL_END.search(line, 0, MAX_LABEL_CHARACTERS)
    index = label_end.end() if label_end else len(line)
    return unescape_text(_EMPHASIS.sub("", line[:index]) + line[index:]).strip()


def unescape_text(text: str) -> str:
    return _ESCAPE.sub(r"\1", text)

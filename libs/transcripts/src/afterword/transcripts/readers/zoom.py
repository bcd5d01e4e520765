"""Zoom's saved chat. Its transcripts are WebVTT, and its saved captions are plain text."""

import re
from dataclasses import replace

from afterword.transcripts.model import Source, Transcript
from afterword.transcripts.readers import plain
from afterword.transcripts.timestamps import STAMP

_MESSAGE_HEADER = re.compile(rf"^({STAMP}) From ([^:]{{1,60}}?)(?: [Tt]o [^:]{{1,80}}?)? ?:")


def read_chat(source: Source) -> Transcript | None:
    if not _MESSAGE_HEADER.match(next(filter(None, source.lines), "")):
        return None
    return plain.read_text(replace(source, lines=[_MESSAGE_HEADER.sub(r"[\1] \2:", line) for line in source.lines]))

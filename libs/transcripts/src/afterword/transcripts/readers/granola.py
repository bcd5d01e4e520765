"""Granola's copied transcript, in which `Me:` is the microphone and `Them:` is everyone else, at times on one line."""

import re
from dataclasses import replace

from afterword.transcripts.model import Source, Transcript
from afterword.transcripts.readers import plain

_INLINE_LABEL = re.compile(r" (?=(?:Me|Them): )")


def read_document(source: Source) -> Transcript | None:
    if not any(line.startswith(("Me: ", "Them: ")) and " Them: " in line for line in source.lines) and not any(
        line.startswith("Them: ") and " Me: " in line for line in source.lines
    ):
        return None
    return plain.read_text(replace(source, lines=[part for line in source.lines for part in _INLINE_LABEL.split(line)]))

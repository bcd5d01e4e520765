"""Tidies words, and puts back together the sentences that captions and speech-to-text cut to fit."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise

from afterword.transcripts.model import Turn

MAX_PAUSE_SECONDS = 2
MAX_JOINED_CHARACTERS = 600
_SENTENCE_END = re.compile(r"[.!?。！？؟।][\"'”’)\]]*$")
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\u00ad\u200b\u200e\u200f\u2060\ufeff]")


def split_lines(text: str) -> list[str]:
    return re.split(r"\r{0,3}\n|\r", text)


def normalize_text(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub("", text).split()))


def join_lines(lines: Iterable[str]) -> str:
    """Joins with spaces, except between characters of a script that has none."""
    return "".join(
        line if not previous or (_UNSPACED.match(previous[-1]) and _UNSPACED.match(line)) else f" {line}"
        for previous, line in pairwise(["", *filter(None, lines)])
    )


def join_text(first: str, second: str) -> str:
    return join_lines((first, second))


def merge_sentence_fragments(turns: list[Turn]) -> list[Turn]:
    """A memory must quote one segment, so a sentence that is spread over several would be lost."""
    merged: list[Turn] = []
    for turn in turns:
        if turn.start is not None and turn.end is not None and turn.end < turn.start:
            merged.append(turn)  # Left as it is, to be reported under its own line.
        elif merged and _is_continuation(merged[-1], turn):
            merged[-1].text, merged[-1].end = join_text(merged[-1].text, turn.text), turn.end
        else:
            merged.append(turn)
    return merged


def _is_continuation(previous: Turn, turn: Turn) -> bool:
    if previous.start is None or previous.end is None or turn.start is None:
        return False
    return (
        previous.speaker == turn.speaker
        and previous.start <= min(previous.end, turn.start)
        and turn.start - previous.end <= MAX_PAUSE_SECONDS
        and len(previous.text) + len(turn.text) <= MAX_JOINED_CHARACTERS
        and not _SENTENCE_END.search(previous.text[-10:])
    )

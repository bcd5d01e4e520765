"""Character ranges in a text: sentence splitting and replacement."""

import re
from collections.abc import Iterable
from typing import NamedTuple

# A period after a title or a single letter does not end a sentence: "Dr. Rao", "it is M. A. R.".
_SENTENCE_BREAK = re.compile(
    r"(?:[!?…]|\.(?<!\b[A-Za-z]\.)(?<!\b(?:Dr|Mr|Ms|St|vs)\.)(?<!\bMrs\.))[\"'”’)]?(?=\s)|[。！？\n]"
)


class Span(NamedTuple):
    start: int
    end: int


def split_sentences(text: str) -> list[Span]:
    """Return the non-empty sentences of `text`, without surrounding whitespace. A line break ends a sentence."""
    sentences = []
    start = 0
    for end in (*(match.end() for match in _SENTENCE_BREAK.finditer(text)), len(text)):
        if stripped := text[start:end].strip():
            first = text.index(stripped[0], start)
            sentences.append(Span(first, first + len(stripped)))
        start = end
    return sentences


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    """Sort `spans` and join those that overlap or touch."""
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span.start <= merged[-1].end:
            merged[-1] = Span(merged[-1].start, max(span.end, merged[-1].end))
        else:
            merged.append(span)
    return merged


def replace_spans(text: str, replacements: Iterable[tuple[Span, str]]) -> str:
    """Replace each span with its marker. Of two overlapping spans, the marker of the one that starts first is used."""
    parts = []
    position = 0
    for span, marker in sorted(replacements, key=_get_replacement_order):
        if span.start >= position:
            parts += [text[position : span.start], marker]
        position = max(position, span.end)
    return "".join([*parts, text[position:]])


def _get_replacement_order(replacement: tuple[Span, str]) -> tuple[int, int]:
    """By start offset, and the longest span first."""
    span, _ = replacement
    return span.start, -span.end

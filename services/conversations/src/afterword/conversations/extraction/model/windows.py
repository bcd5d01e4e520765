"""Splits a transcript into windows that fit the context of a small model."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

from afterword.conversations.extraction.turns import Turn

TURN_OVERHEAD_CHARACTERS = 50
"""The characters that a turn's number and speaker add."""


def split_windows(turns: Sequence[Turn], max_characters: int) -> Iterator[list[Turn]]:
    """Yield consecutive runs of turns. A turn too long for one window becomes several with the same segment id."""
    window: list[Turn] = []
    size = 0
    for turn in turns:
        pieces = textwrap.wrap(turn.text, max_characters // 2) if len(turn.text) > max_characters // 2 else [turn.text]
        for piece in pieces:
            if window and size + len(piece) + TURN_OVERHEAD_CHARACTERS > max_characters:
                yield window
                window, size = [], 0
            window.append(replace(turn, text=piece))
            size += len(piece) + TURN_OVERHEAD_CHARACTERS
    if window:
        yield window

"""Builds a transcript from the utterances or words of a speech-to-text service."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from afterword.transcripts.model import Transcript, Turn
from afterword.transcripts.readers.segments import parse_turn
from afterword.transcripts.sentences import merge_sentence_fragments


class Utterance(NamedTuple):
    """Unvalidated JSON values."""

    text: Any
    speaker: Any = None
    start: Any = None
    end: Any = None


def build_transcript(
    utterances: Iterable[Utterance], language: Any = None, *, in_milliseconds: bool = False
) -> Transcript:
    """Joins words and fragments into sentences. Raises TranscriptParseError."""
    turns = [parse_turn(utterance._asdict(), f"segment {number}") for number, utterance in enumerate(utterances, 1)]
    if in_milliseconds:
        convert_milliseconds(turns)
    if all(turn.start is not None for turn in turns):
        turns.sort(key=lambda turn: turn.start or 0)
    fields = {"language": language.replace("_", "-").partition("-")[0]} if language else {}
    return Transcript(merge_sentence_fragments(turns), fields=fields)


def convert_milliseconds(turns: list[Turn]) -> None:
    for turn in turns:
        turn.start, turn.end = turn.start and turn.start / 1000, turn.end and turn.end / 1000

"""The input of extraction: who said what, and when."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from afterword.policy.secret_values import SecretValues
from afterword.policy.transcripts import Transcript, Utterance

SPEAKER_LINE = re.compile(
    r"(?P<name>[^\W\d][\w.'’-]*(?: (?:[^\W_a-z][\w.'’-]*|van|von|de|der|da)){0,3}):\s+(?P<text>\S.*)"
)
BULLET = re.compile(r"^(?:[-*•]|\d+[.)])\s+(?:\[ \]\s*)?")
OWNER_LABELS = frozenset({"me", "user", "owner", "note", "notes", "todo", "to-do", "task", "reminder", "ps", "fyi"})
WRITER = "User"


@dataclass(frozen=True)
class Turn:
    segment_id: str
    text: str
    speaker: str
    """A name, or a label such as `SPEAKER_01`."""
    is_user: bool
    start: float
    end: float
    spoken_at: datetime
    written: bool = False
    """A note, where "Likes tea" is about its writer and "Buy milk" is a task."""


def parse_text_turns(text: str, spoken_at: datetime) -> list[Turn]:
    """A turn for each line of the owner's text, with the line's number from 0 as its id.

    A "Name: text" line is that person's speech, and so is what follows it until another name.
    """
    turns: list[Turn] = []
    speaker = WRITER
    for number, line in enumerate(text.split("\n")):
        words = BULLET.sub("", line.strip())
        if labelled := SPEAKER_LINE.fullmatch(words):
            speaker = WRITER if labelled["name"].casefold() in OWNER_LABELS else labelled["name"]
            words = labelled["text"]
        if words:
            own = speaker == WRITER
            turns.append(Turn(str(number), words, speaker, own, 0, 0, spoken_at, written=own))
    return turns


def mask_turns(turns: Sequence[Turn], secrets: SecretValues) -> list[Turn]:
    """Return `turns` with their secrets masked, and add those values to `secrets`."""
    texts = Transcript(Utterance(turn.speaker, turn.text) for turn in turns).mask_secrets(secrets)
    return [turn if text == turn.text else replace(turn, text=text) for turn, text in zip(turns, texts, strict=True)]

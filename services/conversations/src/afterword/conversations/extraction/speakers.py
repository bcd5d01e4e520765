"""Who in a conversation is the owner."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from afterword.conversations.extraction.turns import Turn

LABEL = re.compile(r"(?:speaker|spk|guest|unknown|participant|person|other|user|me)?[\W_]*(?:\d*|[a-z])", re.IGNORECASE)
SAME_EXCHANGE_SECONDS = 60


@dataclass(frozen=True)
class Speakers:
    owners: frozenset[str]
    """The speakers who count as the owner."""
    named_owner: bool
    """The owner was found by name, whatever the turns are marked."""
    contested: bool
    """Several voices are marked as the owner yet talk to each other, so at least one of them is someone else."""
    guests: tuple[str, ...]
    """The names of the others, where they have one."""

    def is_owner(self, turn: Turn) -> bool:
        return turn.speaker in self.owners and (turn.is_user or self.named_owner)


def get_speaker_name(speaker: str) -> str | None:
    return None if LABEL.fullmatch(speaker) else speaker


def identify_speakers(turns: Sequence[Turn], owner_name: str) -> Speakers:
    """Trust the marks on the turns, and use the owner's name where they pick out nobody or several."""
    marked = {turn.speaker for turn in turns if turn.is_user}
    contested = any(
        first.is_user
        and second.is_user
        and first.speaker != second.speaker
        and second.start - first.end < SAME_EXCHANGE_SECONDS
        for first, second in pairwise(turns)
    )
    everyone = dict.fromkeys(turn.speaker for turn in turns)
    named = {speaker for speaker in marked or everyone if speaker.casefold() == owner_name.strip().casefold() != ""}
    by_name = bool(named) and (contested or not marked)
    owners = named if by_name else marked
    guests = tuple(speaker for speaker in everyone if speaker not in owners and get_speaker_name(speaker))
    return Speakers(frozenset(owners), by_name, contested and not by_name, guests)

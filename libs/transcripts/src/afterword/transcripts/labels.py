"""Tells a speaker's name at the head of a line from speech that merely has a colon in it."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

OWNER_NAMES = ("me", "i", "you", "myself")
MAX_NAME_WORDS = 6
_NAME = r"[^\W_][^:：!?;\"“”。，、！？\[\]*]{0,59}?"
_PROPER_NAME = re.compile(r"[^\W\d_][\w.,'’ -]*(?:(?<=\w)|\([^()]*\))")
_LABEL = re.compile(
    rf"""(?:(?:[-*•–]|>+)\ *)??[*_]{{0,2}}
    (?: \[(?P<bracketed>{_NAME})\][*_]{{0,2}}\ ?[:：]
      | \[(?P<numbered>(?i:speaker)[_\ ]\d{{1,3}})\]
      | (?P<name>{_NAME})[*_]{{0,2}}\ ?(?:：|:(?!//|\\)(?!(?<=\d:)\d\d))
    )(?:[*_]{{1,2}}(?=\ |$))?\ *(?P<said>.*)""",
    re.VERBOSE,
)


class LabelledLine(NamedTuple):
    speaker: str
    text: str


def is_plausible_name(label: str) -> bool:
    """`Ana`, `ana lopez`, `Dr. van Dijk (she/her)` and `Speaker 2` do; `Here is the plan` does not."""
    words = re.sub(r"\(.*", "", label).split()
    if not 0 < len(words) <= MAX_NAME_WORDS:
        return False
    lower = [word.islower() for word in words]
    return not (lower[0] or lower[-1]) or (all(lower) and len(words) <= 2)


def is_proper_name(text: str) -> bool:
    """Stricter than `is_plausible_name`, for a name that no colon marks: `Ana`, `Lee, Ana`, `Speaker 2`."""
    is_short_phrase = len(text) <= 60 and bool(_PROPER_NAME.fullmatch(text))
    return is_short_phrase and not text[0].islower() and is_plausible_name(text)


class SpeakerLabels:
    """The speakers' labels in one file.

    A label that is missed gives a guest's words to whoever spoke before, so one that does not look like a name
    still counts if it is short, or recurs, or every line has a label.
    """

    def __init__(self, lines: Iterable[str]) -> None:
        matches = [self._match_label(line) for line in lines if line]
        unwrapped = len(matches) > 2 and all(matches)
        self._counts = {
            label: count
            for label, count in Counter(match.speaker for match in matches if match).items()
            if unwrapped or count > 1 or len(label.split()) <= 2 or is_plausible_name(label)
        }

    @property
    def is_certain(self) -> bool:
        """False if the only labels could as well be headings in a note: `Idea:`, `To Do:`."""
        return any(count > 1 or label.casefold() in OWNER_NAMES for label, count in self._counts.items())

    def split_line(self, line: str) -> LabelledLine | None:
        match = self._match_label(line)
        return match if match and match.speaker in self._counts else None

    @staticmethod
    def _match_label(line: str) -> LabelledLine | None:
        match = _LABEL.fullmatch(line)
        return LabelledLine(match["bracketed"] or match["numbered"] or match["name"], match["said"]) if match else None

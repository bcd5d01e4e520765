"""The names under which speakers appear in the notes."""

import re
from collections.abc import Sequence

from afterword.conversations.extraction.context import ExtractionContext
from afterword.conversations.extraction.notes.text import truncate_text
from afterword.conversations.extraction.parsing import lexicon
from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.speakers import get_speaker_name
from afterword.conversations.extraction.turns import Turn

READER = "You"
"""The owner, if neither the transcript nor the account has a name."""
MAX_NAME_LENGTH = 60
MAX_INSPECTED_TURNS = 200
_NAME = r"(?:M(?:rs?|s)\. |Dr\. |Miss )?[A-Z][a-z]+"
_VOCATIVE = re.compile(
    rf"\b(?:Hi|Hello|Hey|Thanks|Thank you|Sorry|Bye|Good (?:morning|afternoon|evening)),? "
    rf"(?P<greeted>{_NAME})(?=[,.!?])"
    rf"|(?:^|[.!?] )(?P<leading>{_NAME}), (?=(?:I|[Yy]ou|what|how|are|do|can|could|would|have|please)\b)"
    rf"|(?:^(?:Yes|Yeah|No|OK|Okay|Sure|Oh|Well)|\b(?:[Yy]our?|me)\b[a-z' ]{{0,60}}), (?P<trailing>{_NAME})(?=[.!?])"
)
_NON_NAMES = frozenset({*v.WEEKDAYS, *v.MONTHS, *v.DISCOURSE_MARKERS, *v.HESITATIONS, *v.RELATIONS}) | v.build_word_set(
    "god jesus christ sir madam miss dear honey darling everyone officer professor"
)
_PLACEHOLDER_NAME = re.compile(rf"{READER}|Someone|Speaker \w+")
_NUMBERED_LABEL = re.compile(r"(?:speaker|spk)?[\W_]*0*(\d+|[a-z])", re.IGNORECASE)
_ANONYMOUS_LABELS = frozenset({"", "them", "they", "other", "others", "unknown"})


def get_display_name(turn: Turn, context: ExtractionContext) -> str:
    if context.speakers.is_owner(turn) and not context.speakers.contested:
        name = get_speaker_name(turn.speaker) or context.owner_name.strip() or READER
    elif turn.speaker.strip().lower() in _ANONYMOUS_LABELS:
        name = "Someone"
    else:
        label = _NUMBERED_LABEL.fullmatch(turn.speaker)
        name = f"Speaker {label[1]}" if label else turn.speaker
    return truncate_text(name, MAX_NAME_LENGTH)


class Participants:
    """The speakers of one conversation. Creating it needs the lexicon, so do so off the event loop."""

    def __init__(self, turns: Sequence[Turn], context: ExtractionContext) -> None:
        self._context = context
        self._turns_by_id = {turn.segment_id: turn for turn in turns}
        labels = list_participants(turns, context)
        self._inferred_names = _infer_addressed_names(turns, labels, context)
        self.names = [self._inferred_names.get(label, label) for label in labels]
        owner_turn = next(filter(context.speakers.is_owner, turns), None)
        self.owner_name = self.get_name(owner_turn) if owner_turn else context.owner_name

    def get_name(self, turn: Turn) -> str:
        label = get_display_name(turn, self._context)
        return self._inferred_names.get(label, label)

    def get_segment_speaker(self, segment_id: str) -> str:
        return self.get_name(self._turns_by_id[segment_id])

    def find_listener(self, turn: Turn) -> str | None:
        """Return None unless there are exactly two participants."""
        return self.names[self.names[0] == self.get_name(turn)] if len(self.names) == 2 else None


def list_participants(turns: Sequence[Turn], context: ExtractionContext) -> list[str]:
    """Return the distinct display names, in order of first turn."""
    turns_by_speaker = {(turn.speaker, turn.is_user): turn for turn in turns}
    return list(dict.fromkeys(get_display_name(turn, context) for turn in turns_by_speaker.values()))


def _infer_addressed_names(
    turns: Sequence[Turn], participants: Sequence[str], context: ExtractionContext
) -> dict[str, str]:
    """Map the display name of an unnamed speaker to the only name by which the other of two speakers addresses them."""
    if len(participants) != 2:
        return {}
    names_by_addressee: dict[str, set[str]] = {name: set() for name in participants}
    for turn in turns[:MAX_INSPECTED_TURNS]:
        addressee = participants[participants[0] == get_display_name(turn, context)]
        names_by_addressee[addressee].update(_find_vocatives(turn.text))
    first_names, second_names = names_by_addressee.values()
    return {
        addressee: next(iter(names))
        for addressee, names in names_by_addressee.items()
        if len(names) == 1 and first_names != second_names and _PLACEHOLDER_NAME.fullmatch(addressee)
    }


def _find_vocatives(text: str) -> list[str]:
    """At the start of a sentence a capital shows nothing, so a word there must also not be a common word."""
    names = []
    for match in _VOCATIVE.finditer(text):
        name = match["greeted"] or match["leading"] or match["trailing"]
        if name.lower() not in _NON_NAMES and not (match["leading"] and lexicon.is_known(name.lower())):
            names.append(name)
    return names

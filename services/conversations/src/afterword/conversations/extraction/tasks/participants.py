"""The speakers of a conversation, and the names and roles by which they address each other."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from afterword.conversations.extraction.context import ExtractionContext
from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.words import FUNCTION_WORDS, Word, get_lowercase_at
from afterword.conversations.extraction.speakers import get_speaker_name
from afterword.conversations.extraction.turns import Turn

ROLE_NOUNS = v.build_word_set(
    "analyst architect assistant chair coordinator designer developer director editor engineer executive expert guy "
    "lead manager officer person producer researcher secretary specialist treasurer"
)
STEM_LENGTH = 6
"""Role words are compared by this many letters, so that "market expert" matches "Marketing Expert"."""
MAX_MENTION_WORDS = 4
_SELF_INTRODUCTION = re.compile(r"\b(?:I['’]m|I am|[Mm]y name(?: is|['’]s)) (?:u[hm],? )?([A-Z][a-z]+)\b")
_VOCATIVE_OPENERS = v.DISCOURSE_MARKERS | v.build_word_set("and so then for as now")


@dataclass(frozen=True)
class Participant:
    label: str
    is_owner: bool
    name: str
    """Empty if the speaker is unnamed."""

    @property
    def is_role(self) -> bool:
        return self.name.lower().rpartition(" ")[2] in ROLE_NOUNS

    @property
    def display_name(self) -> str:
        return f"the {self.name}" if self.is_role else self.name


class Participants:
    def __init__(self, turns: Sequence[Turn], context: ExtractionContext) -> None:
        self._speakers = context.speakers
        self._by_key: dict[tuple[str, bool], Participant] = {}
        aliases: dict[tuple[str, Participant], None] = {}
        for turn in turns:
            participant = self._register_speaker(turn, context.owner_name)
            introduced_names = _SELF_INTRODUCTION.findall(turn.text)
            aliases.update(((name.lower(), participant), None) for name in introduced_names)
        self.members = list(dict.fromkeys(self._by_key.values()))
        self.owner = next((member for member in self.members if member.is_owner), None)
        for member in self.members:
            aliases.update(((alias, member), None) for alias in _list_aliases(member))
        if self.owner:
            aliases.update(((name, self.owner), None) for name in context.owner_name.lower().split()[:1])
        alias_counts = Counter(alias for alias, _ in aliases)
        self._by_alias = {alias: member for alias, member in aliases if alias_counts[alias] == 1}
        self._by_role_stem = _index_role_stems(self.members)

    def get_speaker(self, turn: Turn) -> Participant:
        return self._by_key[turn.speaker, self._speakers.is_owner(turn)]

    def get_mentioned(self, word: Word) -> Participant | None:
        """Return whom `word`, an element of the result of `mark_mentions`, names."""
        return self._by_alias.get(word.low) if word.is_name else None

    def find_by_topic(self, words: Sequence[Word]) -> Participant | None:
        """Return the only participant whose field, such as "user interface", `words` name in full."""
        stems = {word.low[:STEM_LENGTH] for word in words}
        unnamed = {member for stem, member in self._by_role_stem.items() if stem not in stems}
        matches = set(self._by_role_stem.values()) - unnamed
        return matches.pop() if len(matches) == 1 else None

    def can_be_unidentified(self, word: Word) -> bool:
        """Whether `word` may be the personal name of a participant who is known only by a role."""
        return word.is_name and word.text.istitle() and sum(member.is_role for member in self.members) > 1

    def mark_mentions(self, words: Sequence[Word]) -> list[Word]:
        """Replace each mention of a participant with one word that is tagged as a name."""
        marked: list[Word] = []
        index = 0
        while index < len(words):
            word = words[index]
            participant, length = self._match_role(words, index)
            if participant:
                while marked and marked[-1].low in ("the", "our", "as"):
                    word = replace(word, start=marked[-1].start, pause=marked.pop().pause)
                name = participant.display_name
                word = replace(word, text=name, low=name.lower(), tag="NNP", end=words[index + length - 1].end)
            elif word.low in self._by_alias and word.low not in FUNCTION_WORDS and _is_vocative(words, index, 1):
                word = replace(word, text=word.text[0].upper() + word.text[1:], tag="NNP")
            marked.append(word)
            index += length
        return marked

    def _register_speaker(self, turn: Turn, owner_name: str) -> Participant:
        is_owner = self._speakers.is_owner(turn)
        key = turn.speaker, is_owner
        if key not in self._by_key:
            owner = next((member for member in self._by_key.values() if member.is_owner), None)
            name = get_speaker_name(turn.speaker) or (owner_name if is_owner else "")
            is_same_owner = is_owner and not self._speakers.contested
            self._by_key[key] = owner if owner and is_same_owner else Participant(turn.speaker, is_owner, name)
        return self._by_key[key]

    def _match_role(self, words: Sequence[Word], start: int) -> tuple[Participant | None, int]:
        """Match initials, a role with its noun ("marketing person"), or a vocative without it ("marketing, you")."""
        first = words[start]
        if first.text.isupper() and (member := self._by_alias.get(first.low)) and member.is_role:
            return (member, 1) if get_lowercase_at(words, start - 1) not in v.POSSESSIVES - {"our"} else (None, 1)
        participant = self._by_role_stem.get(first.low[:STEM_LENGTH])
        if participant is None:
            return None, 1
        length = 1
        for word in words[start + 1 : start + MAX_MENTION_WORDS]:
            if word.low in ROLE_NOUNS:
                return participant, length + 1
            if self._by_role_stem.get(word.low[:STEM_LENGTH]) != participant:
                break
            length += 1
        is_whole_role = first.low in ROLE_NOUNS and " " not in participant.name
        return (participant, length) if is_whole_role or _is_vocative(words, start, length) else (None, 1)


def _is_vocative(words: Sequence[Word], start: int, length: int) -> bool:
    end = start + length
    is_clause_initial = start == 0 or words[start].pause or words[start - 1].low in _VOCATIVE_OPENERS
    return is_clause_initial and (end == len(words) or words[end].pause or words[end].low in {"you", *v.MODALS})


def _list_aliases(participant: Participant) -> list[str]:
    name_words = participant.name.lower().split()
    if not participant.is_role:
        return name_words[:1]
    initials = "".join(name_word[0] for name_word in name_words)
    return [participant.display_name.lower(), *(alias for alias in (initials, initials[:2]) if len(alias) > 1)]


def _index_role_stems(members: Sequence[Participant]) -> dict[str, Participant]:
    """Map the stem of each role word that only one of `members` has to that member."""
    stems = [
        (name_word[:STEM_LENGTH], member)
        for member in members
        if member.is_role
        for name_word in member.name.lower().split()[:-1] or [member.name.lower()]
    ]
    stem_counts = Counter(stem for stem, _ in stems)
    return {stem: member for stem, member in stems if stem_counts[stem] == 1}

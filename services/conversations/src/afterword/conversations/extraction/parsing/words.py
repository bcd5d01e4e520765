"""A tagged word, and its position in the transcript."""

from collections.abc import Sequence
from dataclasses import dataclass

from afterword.conversations.extraction.parsing import lexicon
from afterword.conversations.extraction.parsing import vocabulary as v


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    low: str
    tag: str
    turn: int = -1
    """Which turn it was said in, and where in that turn's text. -1 for a word that was only implied."""
    start: int = 0
    end: int = 0
    pause: bool = False
    """A comma or the like comes before it."""
    quoted: bool = False

    @property
    def verb(self) -> lexicon.Verb:
        return lexicon.get_verb(self.low)

    @property
    def is_name(self) -> bool:
        return self.tag == "NNP"

    @property
    def is_content(self) -> bool:
        """Whether it can be part of a noun phrase, after the determiner."""
        return self.tag.startswith(("NN", "JJ", "CD", "VB", "FW")) and self.low not in FUNCTION_WORDS

    def can_be(self, *forms: str) -> bool:
        """Whether the dictionary has it as a verb in one of these forms."""
        return self.is_verb_like and self.verb.known and not self.verb.forms.isdisjoint(forms)

    @property
    def is_verb_like(self) -> bool:
        return not self.is_name and self.low[0].isalpha() and self.low not in NEVER_VERBS


NEVER_VERBS = (
    v.PRONOUNS | v.DETERMINERS | v.PREPOSITIONS | v.CONJUNCTIONS | v.EXCLAMATIONS | v.NEGATIONS | {"well", "please"}
)
FUNCTION_WORDS = NEVER_VERBS | v.AUXILIARIES | v.BE | v.PARTICLES


@dataclass(frozen=True)
class TokenizedSentence:
    words: list[Word]
    asked: bool
    """It ends in a question mark."""


def build_words(text: str) -> list[Word]:
    """Words that were meant but not said."""
    return [Word(word, word.lower(), lexicon.get_tag(word.lower())) for word in text.split()]


def get_lowercase_words(words: Sequence[Word]) -> list[str]:
    return [word.low for word in words]


def get_lowercase_at(words: Sequence[Word], index: int) -> str:
    return words[index].low if 0 <= index < len(words) else ""

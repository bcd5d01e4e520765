"""Splits turns into sentences with their disfluencies repaired, for stages that need no clause structure."""

from collections.abc import Sequence
from dataclasses import dataclass

from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.conversations.extraction.parsing.phrases import capitalize_first, join_words
from afterword.conversations.extraction.parsing.tokenizer import tokenize_sentences
from afterword.conversations.extraction.parsing.words import Word
from afterword.conversations.extraction.turns import Turn


@dataclass(frozen=True)
class Sentence:
    turn_index: int
    turn: Turn
    words: list[Word]
    """Never empty. Contractions are expanded, and fillers, repeats and restarts are removed."""
    is_question: bool

    @property
    def text(self) -> str:
        """The repaired sentence, with no final punctuation."""
        return capitalize_first(join_words(self.words))

    @property
    def start(self) -> int:
        return min(word.start for word in self.words)

    @property
    def end(self) -> int:
        return max(word.end for word in self.words)

    @property
    def quote(self) -> str:
        """The exact text in `turn`."""
        return self.turn.text[self.start : self.end]


def split_sentences(turns: Sequence[Turn]) -> list[Sentence]:
    """Return the sentences of English `turns`. Call it off the event loop, after `load_lexicon`."""
    return [
        Sentence(turn_index, turn, sentence.words, sentence.asked)
        for turn_index, turn in enumerate(iterate_cooperatively_on_thread(turns))
        for sentence in tokenize_sentences([(turn_index, turn.text)])
        if sentence.words
    ]

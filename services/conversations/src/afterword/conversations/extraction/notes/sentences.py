"""Sentences as the notes show them: disfluencies are removed, and all else keeps its spelling and punctuation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.conversations.extraction.parsing import sentences as parsed_sentences
from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.words import Word
from afterword.conversations.extraction.turns import Turn
from afterword.policy import spans

MIN_CLAUSE_WORDS = 3
_CLAUSE_SUBJECTS = v.SUBJECT_PRONOUNS | {"you", "it", "there", "that"}
_SUBORDINATORS = v.CONDITIONS | v.TEMPORAL_CONJUNCTIONS | v.build_word_set("say says said told maybe")
_TERMINATOR = re.compile(r"""["”)]?[.!?]{0,3}["”]?""")
_PHRASE_REMAINDER = re.compile(r"(?: \w+)*")


@dataclass(frozen=True, slots=True)
class Sentence:
    turn_index: int
    turn: Turn
    text: str
    start: int
    end: int

    @property
    def quote(self) -> str:
        """The exact text in `turn`."""
        return self.turn.text[self.start : self.end]


def split_english_sentences(turns: Sequence[Turn]) -> list[Sentence]:
    """A run-on sentence yields one for each independent clause."""
    sentences = []
    for parsed in iterate_cooperatively_on_thread(parsed_sentences.split_sentences(turns)):
        source = parsed.turn.text
        clauses = _split_independent_clauses(parsed.words)
        for words in clauses:
            text, end = _restore_spelling(words, source)
            terminator = _match_text(_TERMINATOR, source, end, len(source))
            text += terminator if words is clauses[-1] else "."
            start = min(word.start for word in words)
            sentences.append(Sentence(parsed.turn_index, parsed.turn, text, start, end + len(terminator)))
    return sentences


def split_unparsed_sentences(turns: Sequence[Turn]) -> list[Sentence]:
    """Split text in any language, with no repair."""
    return [
        Sentence(index, turn, turn.text[start:end], start, end)
        for index, turn in enumerate(iterate_cooperatively_on_thread(turns))
        for start, end in spans.split_sentences(turn.text)
    ]


def _split_independent_clauses(words: Sequence[Word]) -> list[Sequence[Word]]:
    """Split before ", and we" or ", so I", unless a condition or a report may govern what follows."""
    clauses = []
    start = 0
    for index, word in enumerate(words[:-MIN_CLAUSE_WORDS]):
        if word.low in _SUBORDINATORS or word.quoted:
            break
        is_boundary = word.pause and word.low in ("and", "so") and words[index + 1].low in _CLAUSE_SUBJECTS
        if is_boundary and index - start > MIN_CLAUSE_WORDS:
            clauses.append(words[start:index])
            start = index
    return [*clauses, words[start:]]


def _restore_spelling(words: Sequence[Word], source: str) -> tuple[str, int]:
    """Join the spans of `source` that `words` came from, undoing normalisation. Also returns their end offset."""
    parts: list[str] = []
    position = words[0].start
    for index, word in enumerate(words):
        if index and word.start == words[index - 1].start:  # The second half of a contraction.
            continue
        gap = source[position : word.start]
        is_adjacent = word.start >= position and not re.search(r"\w", gap)
        parts.append(gap if is_adjacent else ", " if word.pause else " ")
        spelling = source[word.start : word.end]
        if word.tag == "UH" and spelling.lower() != word.low:  # One token stands for a phrase, such as "as well".
            limit = words[index + 1].start if index + 1 < len(words) else len(source)
            spelling += _match_text(_PHRASE_REMAINDER, source, word.end, limit)
        parts.append(spelling)
        position = word.start + len(spelling)
    return "".join(parts), max(position, *(word.end for word in words))


def _match_text(pattern: re.Pattern[str], source: str, start: int, end: int) -> str:
    match = pattern.match(source, start, end)
    return match[0] if match else ""

"""Facts that a clause takes for granted: "my three dogs" presupposes that the speaker has three dogs."""

from collections.abc import Iterator

from afterword.conversations.extraction.parsing import lexicon
from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.clause import Clause, Stance
from afterword.conversations.extraction.parsing.parser import parse_statement
from afterword.conversations.extraction.parsing.words import build_words, get_lowercase_words

POSSESSED_RELATIONS = v.build_word_set(
    "wife husband girlfriend boyfriend son daughter kid child brother sister grandson granddaughter grandchild "
    "grandkid dog cat"
)
"""Relations that not everybody has."""


def find_presuppositions(clause: Clause) -> Iterator[Clause]:
    """Yield "I have ..." for each relative or pet that `clause` calls the speaker's."""
    if clause.stance is not Stance.ASSERTED or clause.asked or clause.moods & {"will", "must", "would", "should"}:
        return
    words = clause.said if v.QUESTION_WORDS.isdisjoint(get_lowercase_words(clause.lead)) else []
    for index in (index for index, word in enumerate(words) if word.low == "my" and clause.subject):
        counts = [word for word in words[index + 1 : index + 2] if word.tag == "CD"]
        for noun in words[index + 1 + len(counts) :][:1]:
            singular = lexicon.singularize(noun.low)
            is_plural = singular != noun.low
            # "My cat food" and "my sister in law" name no cat or sister.
            following = words[index + 2 + len(counts) :][:2]
            is_modifier = (
                any(word.tag in ("NN", "NNS") and word not in clause.group for word in following[:1]) and not is_plural
            )
            if singular in POSSESSED_RELATIONS and not is_modifier and get_lowercase_words(following) != ["in", "law"]:
                article = [] if is_plural or counts else build_words("a")
                yield parse_statement([*build_words("I have"), *article, *counts, noun], words)

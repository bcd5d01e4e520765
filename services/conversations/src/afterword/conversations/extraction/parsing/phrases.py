"""Noun phrases, and putting words back together as text."""

import re
from collections.abc import Iterator, Sequence

from afterword.conversations.extraction.parsing import lexicon
from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.words import Word, get_lowercase_at

TRAILING_WORDS = (
    v.CONJUNCTIONS
    | v.EXCLAMATIONS
    | v.EMPHASIS
    | v.DETERMINERS - v.DEICTICS - {"her"}
    | v.build_word_set("too please either instead")
)
CALENDAR = frozenset({*v.WEEKDAYS, *v.MONTHS})


def find_noun_phrases(words: Sequence[Word]) -> Iterator[list[Word]]:
    """Each run of a determiner, modifiers and nouns."""
    phrase: list[Word] = []
    for word in words:
        verb_form = word.tag.startswith("VB") and not (phrase and phrase[-1].low in v.DETERMINERS)
        nominal = (word.is_content and not verb_form and word.low not in CALENDAR) or word.low == "'s"
        if phrase and (word.pause or not nominal):
            yield from _trim_to_head(phrase)
            phrase = []
        if nominal or word.low in v.DETERMINERS:
            phrase.append(word)
    yield from _trim_to_head(phrase)


def _trim_to_head(phrase: list[Word]) -> Iterator[list[Word]]:
    determined = phrase[:1] and phrase[0].low in v.ARTICLES | v.POSSESSIVES
    while phrase and not (phrase[-1].tag.startswith("NN") or (determined and phrase[-1].is_content)):
        phrase = phrase[:-1]
    if phrase:
        yield phrase


def find_relation(words: Sequence[Word]) -> str | None:
    return next((word.low for word in words if lexicon.singularize(word.low) in v.RELATIONS), None)


def trim_phrase(words: Sequence[Word]) -> list[Word]:
    """A complement without the asides, forms of address and loose ends that trail it."""
    kept = list(words)
    for index, word in enumerate(kept):
        alone = index == len(kept) - 1
        listed = any(preceding.is_name for preceding in kept[index - 1 : index] if preceding.low not in CALENDAR)
        addressed = alone and word.is_name and not listed and find_relation(kept[index - 1 : index]) is None
        aside = word.pause and (word.low in v.DISCOURSE_MARKERS | v.HEDGES | v.PRONOUNS | v.NEGATIONS or addressed)
        # The opening of the next clause: "and before that".
        runs_on = word.low in ("and", "but") and len(kept) == index + 3 and kept[-1].low in ("that", "then")
        if index and (aside or (runs_on and kept[-2].low in v.PREPOSITIONS | v.TEMPORAL_CONJUNCTIONS)):
            del kept[index:]
            break
    while kept and (
        kept[-1].low in TRAILING_WORDS | v.HEDGES
        or (kept[-1].low == "right" and get_lowercase_at(kept, len(kept) - 2) != "the")
    ):
        kept.pop()
    return kept


def strip_determiner(words: Sequence[Word]) -> list[Word]:
    """A phrase without its determiner."""
    return list(words[1:] if words and words[0].low in v.DETERMINERS else words)


def join_words(words: Sequence[Word]) -> str:
    parts = [f"{', ' if word.pause and word.is_content else ' '}{word.text}" for word in words]
    return re.sub(r" (?='s\b)", "", "".join(parts)).lstrip(", ")


def capitalize_first(text: str) -> str:
    return text[:1].upper() + text[1:]

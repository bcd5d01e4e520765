"""Finds the antecedents of the pronouns in a task."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from afterword.conversations.extraction import times
from afterword.conversations.extraction.parsing import lexicon
from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.phrases import find_relation
from afterword.conversations.extraction.parsing.words import Word, build_words, get_lowercase_at
from afterword.conversations.extraction.tasks.utterances import Utterance

OBJECT_PRONOUNS = v.build_word_set("it that this them those these")
PERSON_PRONOUNS = v.build_word_set("him her")
VAGUE_NOUNS = v.build_word_set(
    "thing things stuff something anything everything time way lot bit idea problem moment minute second day week one "
    "ones chance point question look go best rest care kind sort couple"
)
MAX_PRONOUN_INDEX = 3
"""A pronoun further into the arguments than this is not the verb's object."""


def find_pronoun(arguments: Sequence[Word]) -> int | None:
    """Return the index of the pronoun that is the object in `arguments`, if there is one."""
    for index, word in enumerate(arguments[: MAX_PRONOUN_INDEX + 1]):
        following = arguments[index + 1 : index + 2]
        is_determiner = word.low in v.DETERMINERS and any(
            other.is_content and not other.pause and other.low != "one" for other in following
        )
        if word.low in OBJECT_PRONOUNS | PERSON_PRONOUNS and not is_determiner:
            return index
        if is_noun(word) and not word.is_name:
            break
    return None


def is_recipient(arguments: Sequence[Word], index: int) -> bool:
    """Whether the word at `index` is "him" or "her" after a preposition, and not the possessive "her"."""
    is_possessive = any(word.is_content for word in arguments[index + 1 : index + 2])
    is_object = get_lowercase_at(arguments, index - 1) in v.PREPOSITIONS and not is_possessive
    return arguments[index].low in PERSON_PRONOUNS and is_object


def is_noun(word: Word) -> bool:
    return word.is_content and word.low not in VAGUE_NOUNS and not word.tag.startswith("JJ")


def collect_nouns(words: Sequence[Word]) -> set[str]:
    return {lexicon.singularize(word.low) for word in words if is_noun(word)}


def find_antecedent(pronoun: Word, previous: Sequence[Utterance]) -> list[Word]:
    """Return the phrase of `previous` that `pronoun` refers to, or an empty list."""
    if pronoun.low in PERSON_PRONOUNS:
        return next((phrase for utterance in reversed(previous) for phrase in _find_people(utterance)), [])
    phrases = [phrase for utterance in reversed(previous) for phrase in _find_objects(utterance)]
    is_plural = pronoun.low in ("them", "those", "these")
    agreeing = [phrase for phrase in phrases if _is_plural(phrase[-1]) == is_plural]
    # "Them" also refers to a singular organization: "the bank".
    return next(iter(agreeing or (phrases if is_plural else [])), [])


def _is_plural(word: Word) -> bool:
    return lexicon.singularize(word.low) != word.low


def _find_people(utterance: Utterance) -> Iterator[list[Word]]:
    words = times.split_time(utterance.clause.words).others
    for index, word in enumerate(words):
        determiner = get_lowercase_at(words, index - 1)
        if find_relation([word]) and determiner in ("my", "our", "the", "your"):
            yield build_words(f"{determiner.replace('your', 'my')} {word.low}")
        elif word.is_name and determiner not in ("in", "at", "the"):
            yield [replace(word, pause=False)]


def _find_objects(utterance: Utterance) -> Iterator[list[Word]]:
    """Yield the determined noun phrases of the subject and then of the predicate, with "the" as their determiner."""
    clause = utterance.clause
    for words in (clause.subject, times.split_time(clause.rest).others):
        for index, word in enumerate(words):
            if word.low in v.DETERMINERS - {"no"}:
                phrase = _take_nominal(words[index + 1 :])
                if phrase and is_noun(phrase[-1]) and not find_relation(phrase[-1:]):
                    is_own = word.low == "my" and utterance.speaker.is_owner
                    yield [*build_words("my" if is_own else "the"), *phrase]


def _take_nominal(words: Sequence[Word]) -> list[Word]:
    phrase: list[Word] = []
    for index, word in enumerate(words):
        is_link = word.low in ("of", "'s") and any(other.is_content for other in words[index + 1 : index + 2])
        is_participle = bool(phrase) and word.tag in ("VBD", "VBN", "VBG") and phrase[-1].tag.startswith("NN")
        if word.pause or is_participle or not (word.is_content or is_link):
            break
        phrase.append(word)
    return phrase

"""Builds a task's description, and abstains if its words do not form a grammatical verb phrase."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from afterword.conversations.extraction.parsing import lexicon
from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.phrases import CALENDAR, find_relation, trim_phrase
from afterword.conversations.extraction.parsing.words import Word, build_words, get_lowercase_at, get_lowercase_words
from afterword.conversations.extraction.tasks.participants import Participant
from afterword.conversations.extraction.tasks.references import OBJECT_PRONOUNS, is_noun

MAX_ARGUMENT_WORDS = 25
FILLER_ADVERBS = v.EMPHASIS | v.HEDGES | v.build_word_set("now then later soon again yesterday earlier somehow please")
SWAPPED_PRONOUNS = {"you": "me", "your": "my", "yourself": "myself", "me": "you", "my": "your", "i": "you"}
DELIVERY_PARTICLES = v.build_word_set("over across back out")
MAX_RECIPIENT_WORDS = 3
_ASIDE_WORDS = v.EXCLAMATIONS | v.build_word_set("like etcetera whatever thing things stuff")
_DANGLING_WORDS = v.PREPOSITIONS - v.PARTICLES | v.CONJUNCTIONS | v.ARTICLES | v.POSSESSIVES - {"her"} | v.AUXILIARIES


def swap_person(words: Sequence[Word]) -> list[Word]:
    """Rewrite a request as its addressee would say it."""
    swapped_words = []
    for index, word in enumerate(words):
        is_subject = word.low == "you" and any(
            other.tag.startswith(("VB", "MD")) for other in words[index + 1 : index + 2]
        )
        text = "I" if is_subject else SWAPPED_PRONOUNS.get(word.low)
        swapped_words.append(replace(word, text=text, low=text.lower()) if text else word)
    return swapped_words


def split_vocative(arguments: Sequence[Word]) -> tuple[list[Word], Word | None]:
    """Return `arguments` without a name that pauses set apart, as in "the notes, Marcus, with ...", and that name."""
    for index, word in enumerate(arguments):
        is_set_apart = word.pause and all(following.pause for following in arguments[index + 1 : index + 2])
        is_listed = any(previous.is_name for previous in arguments[max(0, index - 1) : index])
        if word.is_name and is_set_apart and not is_listed and word.low not in CALENDAR:
            return [*arguments[:index], *arguments[index + 1 :]], word
    return list(arguments), None


def build_verb_phrase(verb: str, arguments: Sequence[Word], complement: Sequence[Word], listener: str) -> list[Word]:
    """Return the imperative with `listener` in place of "you", cut at the first word that breaks its grammar."""
    arguments = _drop_false_starts(arguments)
    kept = _truncate_at_defect(_truncate_at_pause([word for word in arguments if word.low not in FILLER_ADVERBS]))
    is_whole = len(kept) >= len(trim_phrase(arguments)) - 1
    kept = trim_phrase(kept)
    if get_lowercase_at(kept, len(kept) - 2) == "of" and kept[-1].low in OBJECT_PRONOUNS:
        del kept[-2:]
    while kept and kept[-1].low in _DANGLING_WORDS and not (is_whole and _is_phrasal_ending(kept)):
        kept = trim_phrase(kept[:-1])
    verb, kept = _normalize_delivery(verb, kept)
    if complement and is_whole:
        has_that = get_lowercase_at(arguments, len(arguments) - 1) == "that" != get_lowercase_at(kept, len(kept) - 1)
        kept = [*kept, *build_words("that" if has_that else ""), *trim_phrase(complement)]
    kept = _name_listener(kept, listener)
    return [*build_words(verb), *(replace(word, pause=False) for word in kept[:1]), *kept[1:]]


def is_concrete(verb_phrase: Sequence[Word]) -> bool:
    """Whether `verb_phrase` names its object, so that it can be understood without the conversation."""
    arguments = verb_phrase[1:]
    has_pronoun_object = get_lowercase_at(arguments, 0) in OBJECT_PRONOUNS - {"them"} and not any(
        word.is_content for word in arguments[1:2]
    )
    # A final adjective after a preposition stands for a noun: "check with legal".
    has_noun = any(map(is_noun, arguments)) or (
        len(arguments) > 1 and arguments[-1].tag == "JJ" and arguments[-2].low in ("with", "to", "from")
    )
    return has_noun and not has_pronoun_object and len(arguments) <= MAX_ARGUMENT_WORDS


def get_display_name(participant: Participant | None) -> str:
    return participant.display_name if participant else ""


def _drop_false_starts(words: Sequence[Word]) -> list[Word]:
    """Remove a broken-off word that the next one completes, as in "the estim estimate"."""

    def is_false_start(word: Word, following: Word) -> bool:
        is_unknown = word.low.isalpha() and not word.is_name and not lexicon.is_known(word.low)
        return is_unknown and len(word.low) < len(following.low) and following.low.startswith(word.low[:3])

    return [*(word for word, following in pairwise(words) if not is_false_start(word, following)), *words[-1:]]


def _is_phrasal_ending(words: Sequence[Word]) -> bool:
    """Whether the last word belongs to a verb, as in "turn the edits around" or "get the boiler looked at"."""
    follows_participle = len(words) > 2 and words[-1].low in v.PREPOSITIONS and words[-2].tag in ("VBN", "VBD")
    return follows_participle or words[-1].tag == "RP" or words[-1].low in ("around", "through", "along")


def _truncate_at_pause(words: list[Word]) -> list[Word]:
    """A pause after the object starts an aside, unless it separates the items of a list."""
    for index, word in enumerate(words):
        if word.pause and any(map(is_noun, words[:index])) and words[index - 1].low not in _DANGLING_WORDS:
            is_item = (word.is_content and word.tag != "CD") or word.low in v.DETERMINERS | {"and"}
            if not (is_item and "and" in get_lowercase_words(words[index:])):
                return words[:index]
    return words


def _truncate_at_defect(words: list[Word]) -> list[Word]:
    for index, word in enumerate(words):
        previous = get_lowercase_at(words, index - 1)
        is_fragment = len(word.low) <= 2 and word.tag not in ("CD", "NNP") and not _is_short_word(word.low)
        is_restart = previous in v.ARTICLES and word.low in v.DETERMINERS | v.PREPOSITIONS - v.PARTICLES | v.PRONOUNS
        is_new_clause = word.low in v.MODALS | v.BE - {"be"} and not word.is_name and previous not in v.DETERMINERS
        is_aside = word.low in _ASIDE_WORDS or (word.low == "that" and index == len(words) - 1 > 0)
        if is_fragment or is_restart or is_new_clause or is_aside or _is_unattached(words, index):
            return words[: index - (is_new_clause and previous in v.PRONOUNS)]
    return words


def _is_unattached(words: Sequence[Word], index: int) -> bool:
    """Whether a noun phrase starts at `index` with no word to link it to the previous one."""
    word = words[index]
    if index < 2 or word.pause or word.low not in v.ARTICLES | {"some"}:
        return False
    previous = words[index - 1]
    is_recipient = index <= MAX_RECIPIENT_WORDS and (previous.is_name or find_relation([previous]) or index == 2)
    return previous.tag.startswith("NN") and not is_recipient and not previous.can_be("VBG")


def _is_short_word(text: str) -> bool:
    return text in ("a", "i", "'s", "&") or (len(text) == 2 and (lexicon.is_known(text) or text in ("km", "kg")))


def _normalize_delivery(verb: str, arguments: list[Word]) -> tuple[str, list[Word]]:
    """Rewrite "get it over to you" and "have the slides with you" as "send ... to you"."""
    words = get_lowercase_words(arguments)
    for index, word in enumerate(words[:-1]):
        is_recipient = word in ("to", "with") and words[index + 1] == "you"
        if verb in ("get", "have") and is_recipient and words[0] not in DELIVERY_PARTICLES | {"in", "together"}:
            sent = [word for word in arguments[:index] if word.low not in DELIVERY_PARTICLES]
            if sent and not sent[-1].tag.startswith(("JJ", "VBN")):
                return "send", [*sent, *build_words("to"), *arguments[index + 1 :]]
    return verb, arguments


def _name_listener(words: Sequence[Word], listener: str) -> list[Word]:
    """Put `listener` in place of "you". With no name, omit the pronoun where the task is clear without it."""
    name = [replace(word, tag="NNP") for word in build_words(listener)]
    named: list[Word] = []
    for index, word in enumerate(words):
        previous, following = get_lowercase_at(words, index - 1), get_lowercase_at(words, index + 1)
        if word.low == "your":
            named += [*name, *build_words("'s")] if name else build_words("the")
        elif previous == "you" and word.low in ("all", "both", "guys"):
            continue
        elif word.low != "you":
            named.append(word)
        elif following in ("all", "both", "guys"):
            named += build_words("everyone")
        elif name:
            named += name
        elif previous in ("to", "for") and any(other.is_content for other in named):
            named.pop()
        elif index or following not in v.DETERMINERS:
            named += build_words("them")
    return named

"""Reduces the words after a verb to a complete phrase that stands alone, or rejects them.

Speech runs on, breaks off and points at its context. An adjunct or conjunct that does so can be removed without
changing the claim. A defect anywhere else makes the clause unusable.
"""

from itertools import pairwise

from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.clause import Clause
from afterword.conversations.extraction.parsing.phrases import trim_phrase
from afterword.conversations.extraction.parsing.words import Word, get_lowercase_at

MAX_COMPLEMENT_WORDS = 20
INTRANSITIVE_VERBS = v.build_word_set("smoke drink drive swim retire graduate cook die jog sew knit ski paint hunt")
TRANSITIVE_VERBS = v.build_word_set(
    "have use like love hate enjoy make buy watch find own put need want see bring prefer do spend wear give say"
)
TIME_NOUNS = v.build_word_set(
    "days year month week weekend morning afternoon evening summer winter spring autumn fall semester past coming"
)
ANAPHORS = v.DEICTICS | v.SECOND_PERSON | v.build_word_set("him their they he she theirs hers mine ours")
PLACEHOLDER_NOUNS = v.build_word_set(
    "one ones thing things stuff others other something someone somebody same some any few couple much"
)
RELATIVE_PRONOUNS = v.build_word_set("that which who")
FINITE_AUXILIARIES = v.MODALS | v.build_word_set("am is are was were has does did")
DANGLING_WORDS = (
    v.PREPOSITIONS - v.PARTICLES
    | v.CONJUNCTIONS
    | v.DETERMINERS - {"her", "both"}
    | v.build_word_set("very pretty quite be been being like not kind sort such more less than called named ever all")
) - {"outside", "inside", "around", "before"}
PHRASE_OPENERS = v.PREPOSITIONS - {"of"} | v.build_word_set("and or like when while less more")
DOUBLE_PREPOSITION_HEADS = v.build_word_set("from since until inside outside around along across about near")
LOCATIVES = v.build_word_set("here there")


def repair_complement(clause: Clause) -> list[Word] | None:
    """Return the usable part of `clause.rest`, or None if the clause would be garbled or depend on its context."""
    words = _remove_deictic_adverbs(trim_phrase(clause.rest), clause.lemma)
    words = trim_phrase(words[: _find_run_on(words)])
    is_about_owner = clause.who in ("i", "we") or clause.subject[-1].low == "i"
    if (defect_index := _find_defect(words, is_about_owner)) is not None:
        # Under negation an adjunct limits the denial: "I do not have time for that".
        end = 0 if clause.negated else _find_adjunct_start(words, defect_index)
        words = trim_phrase(words[:end])
        if not words or _find_defect(words, is_about_owner) is not None:
            return None
    return words if _completes_verb(clause, words) else None


def _remove_deictic_adverbs(words: list[Word], lemma: str) -> list[Word]:
    """Remove "right" from "right now", and a "here" or "there" that is not the verb's only argument."""
    kept: list[Word] = []
    for index, word in enumerate(words):
        following = get_lowercase_at(words, index + 1)
        is_argument = following not in v.PREPOSITIONS or (word.low == "there" and following not in ("in", "at"))
        is_locative = word.low in LOCATIVES and (not is_argument or (index > 1 and lemma != "be"))
        if is_locative and kept and kept[-1].low in v.PARTICLES | {"around"} and index > 1:
            kept.pop()
        if not is_locative and (word.low, following) != ("right", "now"):
            kept.append(word)
    return kept


def _find_run_on(words: list[Word]) -> int:
    """Return the index at which the speaker goes on to something else, or `len(words)`."""
    for index, (previous, word) in enumerate(pairwise(words), 1):
        if previous.low in DANGLING_WORDS:
            continue
        is_comparison = word.low == "like" and word.pause
        if word.low in ("so", "then") or is_comparison or (word.pause and not _continues_phrase(words, index)):
            return index
    return len(words)


def _continues_phrase(words: list[Word], index: int) -> bool:
    """Return whether the word after a pause belongs to the phrase: a list item, an apposition or a modifier."""
    previous, word = words[index - 1], words[index]
    if word.low in v.PREPOSITIONS | v.NEGATIONS or (previous.tag.startswith(("JJ", "RB")) and word.is_content):
        return word.low not in v.NEGATIONS
    if word.low in ("and", "or"):
        following_tags = [following.tag for following in words[index + 1 : index + 2]]
        return any(tag[:2] == previous.tag[:2] or tag == "VBG" for tag in following_tags)
    is_list = any(later.low in ("and", "or") for later in words[index + 1 : index + 5])
    return (is_list and (word.is_content or word.low in v.ARTICLES)) or (word.is_name and previous.is_content)


def _find_defect(words: list[Word], is_about_owner: bool) -> int | None:
    for index in range(len(words)):
        if _is_anaphor(words, index, is_about_owner) or _is_ungrammatical(words, index):
            return index
    if len(words) > MAX_COMPLEMENT_WORDS:
        return MAX_COMPLEMENT_WORDS
    return len(words) - 1 if words and _is_dangling(words) else None


def _is_dangling(words: list[Word]) -> bool:
    last, previous = words[-1], get_lowercase_at(words, len(words) - 2)
    if last.is_name or (previous, last.low) == ("at", "all"):
        return False
    return last.low in DANGLING_WORDS or previous in RELATIVE_PRONOUNS


def _is_anaphor(words: list[Word], index: int, is_about_owner: bool) -> bool:
    word, following = words[index], words[index + 1 : index + 2]
    if word.low in ("his", "her"):
        return is_about_owner and not any(earlier.low in v.RELATIONS for earlier in words[:index])
    if word.low in PLACEHOLDER_NOUNS:
        is_head = not following or not (following[0].is_content or following[0].low == "of")
        is_number = word.low == "one" and index > 0 and words[index - 1].tag in ("CD", "NNP")
        return is_head and not is_number and get_lowercase_at(words, index - 1) not in ("very", "too", "so")
    if word.low in ("time", "next") and get_lowercase_at(words, index - 1) in ("the", "every"):
        return get_lowercase_at(words, index - 2) != "all"  # "At the time" and "the next week" refer to a narrative.
    if word.low == "that" and index and following and words[index - 1].tag.startswith("NN"):
        return not following[0].can_be("VB", "VBZ", "VBD") and following[0].low not in FINITE_AUXILIARIES
    return word.low in ANAPHORS and not word.is_name and get_lowercase_at(words, index + 1) not in TIME_NOUNS


def _is_ungrammatical(words: list[Word], index: int) -> bool:
    word, previous = words[index], get_lowercase_at(words, index - 1)
    if word.is_name:
        return len(word.low) == 1 and index == len(words) - 1 and previous in v.ARTICLES
    if len(word.low) == 1 and word.low.isalpha() and word.low not in ("a", "i"):
        return previous != "vitamin"  # The fragment of a word that was broken off.
    if word.pause and previous in v.PREPOSITIONS - v.PARTICLES | v.DETERMINERS | {"'s"}:
        return True  # An interruption that could not be repaired.
    is_past_tense = word.can_be("VBD") and word.verb.forms == {"VBD"} and word.tag == "VBD"
    if word.low in FINITE_AUXILIARIES or (is_past_tense and previous != "and"):
        return previous not in RELATIVE_PRONOUNS | v.ARTICLES
    if word.low in v.SUBJECT_PRONOUNS | v.QUESTION_WORDS - {"how"} | v.EXCLAMATIONS:
        return True
    if previous in v.ARTICLES | v.POSSESSIVES - {"her"}:
        return word.low in v.DETERMINERS | v.PREPOSITIONS - v.PARTICLES | v.CONJUNCTIONS
    if previous in v.PREPOSITIONS - v.PARTICLES - DOUBLE_PREPOSITION_HEADS - {"in", "on"} | {"and", "or"}:
        is_approximation = word.low in ("about", "around", "over", "under", "near")
        is_preposition = word.low in v.PREPOSITIONS and not is_approximation and previous not in ("and", "or")
        return is_preposition or word.low in ("and", "or")
    return False


def _find_adjunct_start(words: list[Word], defect_index: int) -> int:
    """Return the start of the adjunct or conjunct that contains `defect_index`, or 0 if it is in the argument."""
    start = defect_index
    while start > 0 and words[start].low not in PHRASE_OPENERS:
        start -= 1
    while start > 0 and words[start - 1].low in PHRASE_OPENERS:
        start -= 1
    # "Afraid of", "good at" and "trying to" need their complements.
    needs_complement = start > 0 and words[start - 1].tag.startswith(("JJ", "VB")) and words[start].low != "and"
    follows_infinitive = get_lowercase_at(words, start - 2) == "to" and words[start - 1].can_be("VB")
    return 0 if needs_complement or follows_infinitive else start


def _completes_verb(clause: Clause, words: list[Word]) -> bool:
    if not words:
        return clause.lemma in INTRANSITIVE_VERBS and not trim_phrase(clause.rest)
    first = words[0]
    if first.low in v.QUESTION_WORDS | {"and", "or", "of"} or clause.complement:
        return False
    takes_preposition = first.low in ("to", "about", "around", "over", "up", "out", "off")
    if clause.lemma in TRANSITIVE_VERBS and first.low in v.PREPOSITIONS and not takes_preposition:
        return False
    if "can" in clause.moods and first.low in v.PREPOSITIONS:
        return False  # Consent, not an ability: "I can live with ninety".
    if clause.lemma == "be" and (first.low in ("for", "since") or clause.moods & {"can", "progressive"}):
        return False  # Elliptical or momentary: "I have been for years", "I am being a pest".
    return any(word.is_content or word.tag == "RB" or word.low in ("myself", "me", "us") for word in words)

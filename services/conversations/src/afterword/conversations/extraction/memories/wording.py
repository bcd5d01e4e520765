"""A fact as a sentence that stands alone: "I walk my dog" becomes "User walks their dog"."""

import re
from dataclasses import replace

from afterword.conversations.extraction.parsing import lexicon
from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.clause import Clause, skip_adverbs
from afterword.conversations.extraction.parsing.phrases import capitalize_first, join_words
from afterword.conversations.extraction.parsing.words import Word, get_lowercase_words

THIRD_PERSON = {"my": "their", "our": "their", "me": "them", "us": "them", "mine": "theirs", "myself": "themselves"}
IRREGULAR_VERBS = {"am": "is", "are": "is", "were": "was", "have": "has", "do": "does", "been": "has been"}
OMITTED_WORDS = v.EMPHASIS | {"both"}


def render_third_person(clause: Clause, rest: list[Word]) -> str:
    group = [replace(word, pause=False) for word in clause.group if word.low not in OMITTED_WORDS | {"all"}]
    if get_lowercase_words(group[-2:]) in (["have", "got"], ["has", "got"]):
        group.pop()
    if len(group) == 2 and group[0].low in ("do", "does") and group[1].is_verb_like:
        group = group[1:] if clause.who in ("i", "we") else group  # Emphatic "do" adds nothing to the claim.
    if clause.subject[-1].low in ("i", "we"):
        subject, finite = "User", skip_adverbs(group, 0)
        group[finite] = replace(group[finite], text=_inflect_for_third_person(group[finite]))
    elif clause.subject[0].low in ("my", "our"):
        subject = f"User's {join_words(_convert_pronouns([replace(word, pause=False) for word in clause.subject[1:]]))}"
    else:
        subject = join_words(clause.subject)
    fronted = [word for word in clause.lead if word.low in ("usually", "sometimes")]
    habit = next(
        (clause.lead[offset : offset + 2] for offset, word in enumerate(clause.lead) if word.low == "every"), []
    )
    if clause.lemma == "meet" and len(clause.subject) > 2 and clause.subject[-1].low == "i":
        rest = [*clause.subject[:-2], *rest]  # "My wife and I met in Rome" is reciprocal.
    predicate = join_words([*fronted, *group, *_convert_pronouns([*rest, *habit, *_get_fronted_date(clause)])])
    predicate = re.sub(r"\ba(?= [aei])(?! eu)", "an", predicate)
    return capitalize_first(f"{subject} {predicate}".replace("can not", "cannot"))


def _get_fronted_date(clause: Clause) -> list[Word]:
    """Return the "last year" of "last year I moved"."""
    for index, word in enumerate(clause.lead):
        if word.low in ("yesterday", "today", "last"):
            return [replace(word, pause=False) for word in clause.lead[index : index + 1 + (word.low == "last")]]
    return []


def _convert_pronouns(words: list[Word]) -> list[Word]:
    return [
        replace(word, text=THIRD_PERSON.get(word.low, word.text), pause=word.pause and index > 0)
        for index, word in enumerate(words)
        if word.low not in v.EMPHASIS and not (word.low == "myself" and index == len(words) - 1 and _is_emphatic(words))
    ]


def _is_emphatic(words: list[Word]) -> bool:
    """Return whether a final "myself" only adds emphasis, as it does after a noun or an adjective."""
    return len(words) > 1 and words[-2].is_content


def _inflect_for_third_person(verb: Word) -> str:
    if verb.low in IRREGULAR_VERBS or verb.low in v.MODALS or "VB" not in verb.verb.forms:
        return IRREGULAR_VERBS.get(verb.low, verb.low)
    # "I quit" and "I put" are far more often past than habit.
    return verb.low if "VBD" in verb.verb.forms and verb.low != "read" else lexicon.inflect(verb.low, "VBZ")

"""Brings the many ways of saying something about oneself to one: "I ..." or "my ..."."""

from dataclasses import replace

from afterword.conversations.extraction.parsing import lexicon
from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.clause import Clause
from afterword.conversations.extraction.parsing.phrases import find_relation, join_words, trim_phrase
from afterword.conversations.extraction.parsing.words import Word, build_words, get_lowercase_at, get_lowercase_words

CLIPPED_VERBS = v.build_word_set("live love hate am grew")
"""Verbs that speech uses with no "I" and that are hardly ever an order."""


def normalize_subject(clause: Clause, written: bool, owner_name: str) -> Clause:
    subject = clause.subject[1:] if get_lowercase_words(clause.subject[:2]) == ["the", "user"] else clause.subject
    if not subject:
        return _supply_subject(clause, written)
    if written and subject[0].low in ("user", *owner_name.lower().split()[:1]):
        possessed = (
            subject[get_lowercase_words(subject).index("'s") + 1 :] if "'s" in get_lowercase_words(subject) else []
        )
        return replace(clause, subject=[*build_words("my" if possessed else "I"), *possessed])
    if get_lowercase_words(subject[:2]) == ["me", "and"]:
        return replace(clause, subject=[*subject[2:], *build_words("and I")])
    if subject[0].low in ("favorite", "favourite") or find_relation(subject[:1]):
        return replace(clause, subject=[*build_words("my"), *subject])
    if get_lowercase_words(clause.lead[-2:]) == ["one", "of"]:
        return replace(clause, subject=[*subject[:-1], *build_words(lexicon.singularize(subject[-1].low))])
    rest = trim_phrase(clause.rest)
    nameable = subject[0].low not in v.PRONOUNS | {"my", "our"}
    if clause.lemma == "be" and nameable and get_lowercase_at(rest, 0) in ("my", "our"):
        return replace(clause, subject=rest, rest=subject)  # "Priya is my manager."
    return clause


def _supply_subject(clause: Clause, written: bool) -> Clause:
    words = clause.words
    if written and get_lowercase_at(words, 0) in ("favorite", "favourite") and (value := _get_words_after_colon(words)):
        return _build_copular_clause(
            [*build_words("my"), *build_words(join_words(words[: -len(value)]).lower())], "is", value, clause
        )
    if clause.verb is None:
        if (
            get_lowercase_words(clause.lead[-1:]) == ["as"]
            and get_lowercase_at(words, 0) in ("a", "an")
            and clause.introduces_speaker
        ):
            return _build_copular_clause(build_words("I"), "am", words, clause)  # "As a nurse, I ..."
        described = written and bool(words) and lexicon.get_tag(words[0].low) == "JJ"
        return _build_copular_clause(build_words("I"), "am", words, clause) if described else clause
    if words[0].low == "born":
        return _build_copular_clause(build_words("I"), "was", words, clause)
    noted = written and (words[0].low in v.AUXILIARIES or "VB" not in clause.verb.verb.forms)
    is_clause_initial = v.DISCOURSE_MARKERS.issuperset(get_lowercase_words(clause.lead))
    has_clipped_verb = not CLIPPED_VERBS.isdisjoint([words[0].low, clause.lemma])
    clipped = words[0].low == "been" or (has_clipped_verb and is_clause_initial)
    return replace(clause, subject=build_words("I")) if noted or clipped else clause


def _get_words_after_colon(words: list[Word]) -> list[Word]:
    return next((words[index:] for index, word in enumerate(words) if index and word.pause), [])


def _build_copular_clause(subject: list[Word], verb: str, rest: list[Word], said: Clause) -> Clause:
    be = build_words(verb)
    return replace(said, subject=subject, group=be, verb=be[0], rest=rest, moods=set())

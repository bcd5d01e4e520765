"""Tells a request from a question, since "yes" to a request states no fact."""

from afterword.conversations.extraction import times
from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.clause import Clause, Stance
from afterword.conversations.extraction.parsing.words import get_lowercase_at, get_lowercase_words

INDEFINITE_SUBJECTS = v.build_word_set("someone somebody anyone anybody we")
ANSWERING_VERBS = v.build_word_set("tell describe explain show walk remind")
"""Asked of "me", these are done by answering."""


def is_request(clause: Clause) -> bool:
    if clause.verb is None or clause.stance in (Stance.REPORTED, Stance.UNREAL):
        return False
    if (
        clause.lemma in ANSWERING_VERBS
        and get_lowercase_at(clause.rest, 0) in ("me", "us")
        and not times.split_time(clause.rest).when
    ):
        return False
    if clause.who == "you" or _is_open_to_all(clause):
        if clause.asked:
            polite = clause.moods & {"can", "could", "will", "would"} or clause.lemma == "mind"
            wondering = clause.who == "you" and not v.QUESTION_WORDS.isdisjoint(get_lowercase_words(clause.lead))
            return bool(polite) and not wondering and clause.lemma not in ("like", "prefer", "speak", "say")
        return bool(clause.moods & {"must", "should", "will", "could"}) and not clause.negated
    if clause.who == "i":
        return clause.lemma in ("need", "want", "like") and get_lowercase_words(clause.rest[:2]) == ["you", "to"]
    commanding = not clause.subject and "VB" in clause.verb.verb.forms and clause.moods <= {"sure", "forget"}
    return commanding and clause.negated == ("forget" in clause.moods) and clause.lemma != "let" and bool(clause.rest)


def _is_open_to_all(request: Clause) -> bool:
    return request.who in INDEFINITE_SUBJECTS or "who" in get_lowercase_words(request.lead)

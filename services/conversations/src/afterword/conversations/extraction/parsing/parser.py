"""Parses a sentence into clauses."""

from itertools import pairwise

from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.boundaries import (
    find_lead_start,
    find_next_clause,
    find_subject_end,
    is_inversion,
    skip_lead,
)
from afterword.conversations.extraction.parsing.clause import (
    Clause,
    Stance,
    parse_predicate,
    skip_adverbs,
    takes_object,
)
from afterword.conversations.extraction.parsing.stance import assign_stances
from afterword.conversations.extraction.parsing.words import (
    TokenizedSentence,
    Word,
    get_lowercase_at,
    get_lowercase_words,
)

MAX_EQUATED_SUBJECT_WORDS = 3
COMPLEMENT_VERBS = v.build_word_set(
    "tell ask remind let check confirm find make show explain see decide figure warn inform"
)
"""Verbs whose deed is not whole without the clause that follows: "tell Ben that it is off"."""


def parse_clauses(sentence: TokenizedSentence) -> list[Clause]:
    words, clauses = sentence.words, list[Clause]()
    start = 0
    while start < len(words):
        core = skip_lead(words, start)
        following = find_next_clause(words, core)
        end = find_lead_start(words, core, following)
        clauses += _split_coordination(
            _parse_clause(words[start:core], words[core:end], clauses[-1] if clauses else None)
        )
        start = end
    if sentence.asked and clauses and not any(clause.asked for clause in clauses):
        clauses[-1].asked = True
    if len(clauses) > 1:
        clauses[0].introduces_speaker = clauses[1].who == "i" and clauses[1].moods <= {"perfect", "can", "must"}
    assign_stances(clauses)
    for outer, inner in pairwise(clauses):
        _attach_complement(outer, inner)
    return clauses


def parse_statement(words: list[Word], said: list[Word]) -> Clause:
    """Parse words that were put together from a question and its answer."""
    clause = _parse_clause([], words, None)
    clause.said = said
    return clause


def _parse_clause(lead: list[Word], words: list[Word], previous: Clause | None) -> Clause:
    clause = Clause(said=[*lead, *words], lead=lead)
    if is_inversion(words, 0, opening=True):
        clause.asked = True
        start = 1 + (get_lowercase_at(words, 1) == "not")
        end = _find_inverted_subject_end(words, start)
        clause.subject = words[start:end]
        return parse_predicate(clause, [*words[:start], *words[end:]])
    if (end := find_subject_end(words, 0, opening=True) or _find_equated_subject_end(words)) > 0:
        clause.subject = words[:end]
        parse_predicate(clause, words[end:])
        if (
            get_lowercase_words(lead[-1:]) == ["what"]
            and clause.lemma == "do"
            and get_lowercase_at(clause.rest, 0) == "is"
        ):
            # "What I will do is call them" is "I will call them".
            clause.lead, action = lead[:-1], clause.rest[1 + (get_lowercase_at(clause.rest, 1) == "to") :]
            return parse_predicate(clause, [*clause.group[:-1], *action])
        return clause
    verb = skip_adverbs(words, 0)
    if verb < len(words) and _opens_predicate(words, verb):
        clause.asked = "who" in get_lowercase_words(lead[:1]) and previous is None
        if previous and get_lowercase_words(lead) == ["but"] and not words[verb].can_be("VBG"):
            clause.subject = previous.subject
        return parse_predicate(clause, words)
    clause.rest = words
    return clause


def _find_equated_subject_end(words: list[Word]) -> int:
    """Return the length of a subject that no noun heads, or 0: "green is my favorite", "writing is my job"."""
    lowercase_words = get_lowercase_words(words[: MAX_EQUATED_SUBJECT_WORDS + 2])
    end = next((index for index, pair in enumerate(pairwise(lowercase_words)) if pair == ("is", "my")), 0)
    return end if words and words[0].is_content else 0


def _find_inverted_subject_end(words: list[Word], start: int) -> int:
    end = start + 1
    if words[start].low in v.POSSESSIVES | {"the"}:
        while end < len(words) and (words[end].is_content or words[end].low == "'s"):
            ends_in_verb = words[0].low not in v.BE and words[end].can_be("VB") and end > start + 1
            if ends_in_verb or (
                end > start + 1 and words[end].tag in ("JJ", "VBN", "VBG") and words[end - 1].tag != "JJ"
            ):
                break
            end += 1
    return end


def _opens_predicate(words: list[Word], index: int) -> bool:
    """Whether a clause with no subject starts with its verb: "call the bank", "need to go", "likes tea"."""
    word = words[index]
    if word.low in v.AUXILIARIES or word.low in ("like", "love"):
        return True
    inflected = word.can_be("VB", "VBZ", "VBD") and index + 1 < len(words)
    return word.is_verb_like and (word.tag.startswith("VB") or inflected or takes_object(words, index))


def _split_coordination(clause: Clause) -> list[Clause]:
    """Part "I live in Ghent and work at Acme" into two clauses with the same subject."""
    for index, word in enumerate(clause.rest if clause.verb else ()):
        joined = word.low in ("and", "then")
        start = index + joined + (joined and get_lowercase_at(clause.rest, index + 1) == "then")
        if index and (joined or word.pause) and _is_second_verb(clause, start):
            second = Clause(clause.rest[start:], clause.lead, clause.subject, asked=clause.asked)
            words, clause.rest = clause.rest[start:], clause.rest[:index]
            parse_predicate(second, words)
            if not second.moods and second.verb and second.verb.low not in v.AUXILIARIES and clause.moods - {"past"}:
                shared = clause.moods - {"perfect", "progressive"}
                if shared and clause.verb in clause.group:
                    second.moods, second.group = (
                        shared,
                        [*clause.group[: clause.group.index(clause.verb)], *second.group],
                    )
            clause.said = clause.said[: len(clause.said) - len(words) - (start - index)]
            return [clause, *_split_coordination(second)]
    return [clause]


def _is_second_verb(clause: Clause, start: int) -> bool:
    words = clause.rest
    index = skip_adverbs(words, start)
    if index + 1 >= len(words) or not words[index].is_verb_like:
        return False
    word, after = words[index], words[index + 1]
    if word.low in v.AUXILIARIES:
        return True
    if not word.can_be("VB", "VBZ", "VBD"):
        return word.tag == "NN" and not word.verb.known and after.low in v.ARTICLES | v.PRONOUNS - v.DEICTICS
    governs = after.low in v.PARTICLES | {"at", "as", "to", "in"} and word.low in ("work", "works", "lives", "check")
    return word.tag in ("VB", "VBP", "VBZ", "VBD") or word.low == "love" or governs or takes_object(words, index)


def _attach_complement(outer: Clause, inner: Clause) -> None:
    """Give a clause the one that completes it: what is told or asked, or which thing is meant."""
    lead = get_lowercase_words(inner.lead)
    if not outer.verb or not inner.verb or inner.said[0].pause or inner.subject is outer.subject:
        return
    asks = bool(lead) and lead[0] in v.QUESTION_WORDS - {"when"} | {"if", "whether"}
    only_a_person = all(word.low not in v.ARTICLES for word in outer.rest[1:]) and len(outer.rest) <= 3
    told = (
        outer.lemma in COMPLEMENT_VERBS
        and only_a_person
        and (asks or not lead or (lead == ["when"] and len(outer.rest) < 2))
    )
    gapped = not inner.rest or inner.rest[0].low in ("from", "to", "about") or inner.rest[-1].low in v.PREPOSITIONS
    relative = not lead and gapped and inner.moods <= {"past"} and "the" in get_lowercase_words(outer.rest[-4:])
    if told or relative:
        outer.complement = inner.said
    if relative:
        inner.stance = Stance.UNREAL

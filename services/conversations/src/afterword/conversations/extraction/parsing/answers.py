"""Spells out what a short reply means, from the turn that it answers: where do you live? Ghent."""

import re
from dataclasses import replace
from itertools import dropwhile

from afterword.conversations.extraction import times
from afterword.conversations.extraction.parsing import lexicon, requests
from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.clause import Clause, Stance, skip_adverbs
from afterword.conversations.extraction.parsing.parser import parse_statement
from afterword.conversations.extraction.parsing.phrases import trim_phrase
from afterword.conversations.extraction.parsing.replies import is_agreement, is_refusal, opens_with, swap_person
from afterword.conversations.extraction.parsing.words import Word, build_words, get_lowercase_at, get_lowercase_words

ECHO_REPLIES = ("me too", "so do i", "so am i", "so have i", "same here", "me neither", "neither do i", "nor do i")
RETURNED_QUESTION = re.compile(r"(?:and |so |(?:what|how) about )*(?:you|yourself)")
"""A question handed back: "I live in Porto. And you?"."""
EVASIONS = v.NEGATIONS | v.build_word_set("nothing nowhere none no nobody guess depends pardon long good same")
RECENT_CLAUSES = 4
MAX_ANSWER_WORDS = 9


def expand_reply(context_clauses: list[Clause], reply: list[Clause]) -> list[Clause]:
    """Return `reply`, preceded by the full statements that its elliptical clauses stand for."""
    recent = context_clauses[-RECENT_CLAUSES:]
    if not recent or not reply:
        return reply
    question = _find_question(recent)
    request_clauses = [clause for clause in recent if requests.is_request(clause)]
    # Of a request and a question, the reply is to the later. Agreeing to a request states no fact.
    if request_clauses and (question is None or recent[-1] in request_clauses or question in request_clauses):
        return reply
    if opens_with(reply, ECHO_REPLIES) or RETURNED_QUESTION.fullmatch(" ".join(get_lowercase_words(recent[-1].said))):
        return [*_expand_echo(recent, reply), *reply]
    if question is None:
        return reply
    if not v.QUESTION_WORDS.isdisjoint(get_lowercase_words(question.lead)):
        return [*_expand_open_answer(question, reply[0]), *reply]
    return [*_expand_polar_answer(question, reply), *reply]


def _find_question(recent: list[Clause]) -> Clause | None:
    """The last question about the listener. Speech often drops its first words: "you married?", "any pets?"."""
    last = recent[-1]
    words = last.words
    verbless = last.verb is None or (len(words) == 2 and last.verb.can_be("VBN"))
    if (
        verbless
        and get_lowercase_at(words, 0) in ("any", "you")
        and len(words) > 1
        and "you" not in get_lowercase_words(words[1:])
    ):
        verb = build_words("have" if words[0].low == "any" else "are")
        rest = words if words[0].low == "any" else words[1:]
        return Clause(last.said, subject=build_words("you"), group=verb, verb=verb[0], rest=rest, asked=True)
    for clause in reversed(recent):
        if (
            (clause.asked or (clause is last and clause.who == "you" and clause.has("so")))
            and clause.verb
            and clause.has("you", "your")
        ):
            return clause if clause.stance is Stance.ASSERTED and "would" not in clause.moods else None
    return None


def _expand_echo(recent: list[Clause], reply: list[Clause]) -> list[Clause]:
    """The other's last statement as the owner's, whole after "me too" and with a new value after "and you?"."""
    told = next((clause for clause in reversed(recent) if clause.verb), None)
    if told is None or told.who != "i" or told.stance is not Stance.ASSERTED or told.moods - {"can"}:
        return []
    if opens_with(reply, ECHO_REPLIES):
        return [parse_statement(told.words, [word for clause in reply[:2] for word in clause.said][:3])]
    value = _get_fragment(reply[0])
    link = [
        word
        for word in told.rest[:1]
        if word.low in v.PREPOSITIONS and get_lowercase_at(value, 0) not in v.PREPOSITIONS
    ]
    if get_lowercase_at(told.rest, 0) in ("a", "an"):
        value = _add_article(value)
    alike = bool(value and told.rest) and value[-1].is_name == told.rest[-1].is_name
    return [parse_statement([*told.subject, *told.group, *link, *value], reply[0].said)] if alike else []


def _get_fragment(reply: Clause) -> list[Word]:
    """The reply's words, if they are a bare answer and not a sentence or an evasion."""
    nominal = reply.verb is None or (
        not reply.subject and (reply.verb.tag.startswith("NN") or reply.verb.can_be("VBG", "VBN"))
    )
    words = trim_phrase(reply.words if nominal else [])
    words = words[skip_adverbs(words, 0) :] if get_lowercase_at(words, 0) not in EVASIONS else []
    if reply.has("since") or len(words) > MAX_ANSWER_WORDS or reply.asked or reply.stance is not Stance.ASSERTED:
        return []
    return [replace(words[0], pause=False), *words[1:]] if any(word.is_content for word in words) else []


def _expand_polar_answer(question: Clause, reply: list[Clause]) -> list[Clause]:
    if question.negated or question.has("or") or reply[0].has(*v.HEDGES):
        return []
    subject, group, rest = _convert_to_statement(question)
    detail = next(filter(None, map(_get_fragment, reply[:2])), [])
    if instead := _substitute_detail(question, rest, detail):
        said = [word for clause in reply[:2] for word in clause.said if word.end <= detail[-1].end]
        return [parse_statement([*subject, *group, *instead], said or reply[0].said)]
    if not v.NO.isdisjoint(get_lowercase_words(reply[0].lead)):
        if question.moods or any(clause.verb and clause.rest for clause in reply[:2]):
            return []  # "No, I am a nurse" says all that is worth keeping.
        denial = (
            [group[0], *build_words("not"), *group[1:]] if question.lemma == "be" else [*build_words("do not"), *group]
        )
        return [parse_statement([*subject, *denial, *rest], reply[0].said)]
    restated = any(clause.who == "i" and clause.lemma == question.lemma and clause.rest for clause in reply[:2])
    if restated or not is_agreement(reply) or is_refusal(reply):
        return []
    confirmed = build_words("already") if "past" in question.moods else []
    return [parse_statement([*subject, *confirmed, *group, *rest], reply[0].said)]


def _substitute_detail(question: Clause, asked: list[Word], detail: list[Word]) -> list[Word]:
    """What a detail in the answer makes of the thing asked about: "kids?" "two"; "any pets?" "a cat"."""
    if not detail or not asked or detail[0].low in v.PREPOSITIONS or times.length_at(detail, 0):
        return []
    if question.lemma == "have" and detail[0].tag == "CD" and (len(detail) == 1 or detail[1].pause):
        return [detail[0], *asked]
    if question.has("any") and asked[-1].low == "allergies":
        return [*build_words("an allergy to"), *detail]
    one_of_them = question.has("any") or (question.lemma == "have" and detail[0].low in {"a", "an", *v.NUMBERS})
    describes = question.lemma == "be" and len(asked) == len(detail) == 1
    return detail if one_of_them or describes else []


def _expand_open_answer(question: Clause, reply: Clause) -> list[Clause]:
    """Put a fragment where the question word stood."""
    asking = list(dropwhile(lambda word: word.low not in v.QUESTION_WORDS, question.lead))
    pointed_out = reply.who in ("it", "that") and reply.lemma == question.lemma == "be" and not reply.negated
    answer = trim_phrase(reply.rest) if pointed_out else _get_fragment(reply)
    greeting = get_lowercase_words(asking) == ["how"] and question.lemma in ("be", "do", "feel")
    if not answer or greeting or asking[0].low == "why":
        return []
    subject, group, rest = _convert_to_statement(question)
    job = asking[0].low == "what" and question.lemma == "do" and not question.moods
    if job and (not rest or question.has("living", "work")):
        return [parse_statement([*subject, *build_words("am"), *_add_article(answer)], reply.said)]
    return [parse_statement([*subject, *group, *_insert_answer(question.lemma, asking, rest, answer)], reply.said)]


def _add_article(noun: list[Word]) -> list[Word]:
    if not noun or noun[0].low in v.DETERMINERS | v.PREPOSITIONS or noun[-1].tag in ("VBG", "VBN"):
        return noun
    return [*build_words("an" if noun[0].low[0] in "aeiou" else "a"), *noun]


def _insert_answer(lemma: str, asking: list[Word], rest: list[Word], answer: list[Word]) -> list[Word]:
    placed = answer[0].low in v.PREPOSITIONS
    if rest and rest[-1].low in v.PREPOSITIONS:
        return [*rest[:-1], *answer] if placed else [*rest, *answer]
    match get_lowercase_words(asking):
        case ["where", *_] if not placed:
            link = "at" if lemma in ("work", "study") else "to" if lemma in ("go", "move") else "in"
            return [*rest, *build_words(link), *answer]
        case ["how", "old"] if all(word.tag == "CD" for word in answer):
            return [*answer, *build_words("years old")]
        case ["how", "many", *_] if len(answer) == 1 or answer[1].pause:
            return [answer[0], *asking[2:], *rest]
        case ["how", "long"] if not placed:
            return [*rest, *build_words("for"), *answer]
        case ["what" | "which" | "who", *_] | ["how", "many", *_] if lemma != "be":
            return [*answer, *rest]
    return [*rest, *answer]


def _convert_to_statement(question: Clause) -> tuple[list[Word], list[Word], list[Word]]:
    """The subject, verb group and rest of a question, as the one asked would state them."""
    own = question.who == "you"
    subject = build_words("I") if own else swap_person(question.subject)
    group = [word for word in question.group if word.low != "ever"]
    if len(group) > 1 and group[0].low in v.DO and question.verb:
        form = {"do": "VB", "does": "VBZ", "did": "VBD"}[group[0].low]
        group = [*group[1:-1], *build_words(lexicon.inflect(question.lemma, form))]
    elif own and group[0].low in ("are", "were"):
        group = [*build_words("am" if group[0].low == "are" else "was"), *group[1:]]
    return subject, group, [word for word in swap_person(trim_phrase(question.rest)) if word.low not in ("any", "yet")]

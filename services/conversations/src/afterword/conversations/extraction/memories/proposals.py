"""Proposes a statement for each clause that is a complete claim about the owner. Scoring decides which ones last."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from afterword.api.conversations.v1.extraction_pb2 import ExtractedFact
from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.conversations.extraction import times
from afterword.conversations.extraction.memories.assertions import (
    Assertion,
    build_arguments,
    build_assertion,
    get_subject,
)
from afterword.conversations.extraction.memories.complements import repair_complement
from afterword.conversations.extraction.memories.presuppositions import find_presuppositions
from afterword.conversations.extraction.memories.subjects import normalize_subject
from afterword.conversations.extraction.memories.wording import render_third_person
from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.clause import Clause, Stance
from afterword.conversations.extraction.parsing.dialogue import Speech
from afterword.conversations.extraction.parsing.phrases import find_relation
from afterword.conversations.extraction.parsing.words import Word, get_lowercase_at, get_lowercase_words

BIOGRAPHICAL_PREDICATES = v.build_word_set(
    "live_in work_at work_as study_at come_from born_in born_on allergic_to married_to speak named aged"
)
"""The only predicates that are proposed for people other than the owner and their relations."""
FACT_MOODS = v.build_word_set("past perfect progressive used can want plan try")
CURRENT_DAY_WORDS = v.build_word_set("today tonight tomorrow earlier")
SHORT_PERIODS = v.build_word_set("week weekend morning afternoon evening")
HABIT_WORDS = v.build_word_set("every usually always")
ENDING_VERBS = v.build_word_set("stay leave last")
"""In the past tense, after an event, these say that its result is over: "I joined in 2011, and stayed a year"."""
DISCOURSE_VERBS = v.build_word_set(
    "think guess suppose mean see hear notice remember forget imagine expect anticipate wonder say tell figure "
    "assume know"
)
"""With the speaker as subject, these comment on the conversation, unless the object is a name or a person."""
MAX_SUBJECT_DISTANCE_CHARACTERS = 40
MAX_ECHOED_WORDS = 6
"""A bare "yeah" after a longer question is often only a backchannel."""


@dataclass(frozen=True)
class Statement:
    fact: ExtractedFact
    clause: Clause
    complement: list[Word]
    is_written: bool
    is_presupposed: bool = False

    @property
    def classifier_text(self) -> str:
        """The content without "User", which every statement shares."""
        return self.fact.content.removeprefix("User's ").removeprefix("User ").removesuffix(".")


def propose_statements(speech: Speech, owner_name: str) -> Iterator[Statement]:
    """Yield the statements in one speech of the owner's."""
    for index, clause in enumerate(iterate_cooperatively_on_thread(speech.clauses)):
        is_over = any(_ends_state(following) for following in speech.clauses[index + 1 : index + 2])
        normalized = normalize_subject(clause, speech.turn.written, owner_name)
        if statement := _propose_statement(normalized, speech, is_over):
            yield statement
        for presupposition in find_presuppositions(clause):
            if statement := _propose_statement(presupposition, speech, is_over=False):
                yield replace(statement, is_presupposed=True)


def _ends_state(clause: Clause) -> bool:
    is_past_ending = clause.lemma == "quit" or ("past" in clause.moods and clause.lemma in ENDING_VERBS)
    return is_past_ending and clause.who in ("i", "we", "") and not clause.negated


def _propose_statement(clause: Clause, speech: Speech, is_over: bool) -> Statement | None:
    if not _is_claim(clause) or not _has_agreement(clause) or _has_distant_subject(clause):
        return None
    complement = repair_complement(clause)
    if complement is None or _is_backchannel(clause, complement) or _is_comment(clause, complement):
        return None
    subject, assertion = get_subject(clause), build_assertion(clause, complement, is_over)
    if _is_about_stranger(clause, subject, assertion) or _is_transient(clause, complement, assertion):
        return None
    listener_name = (speech.listener or "").lower().split()
    if (
        listener_name
        and assertion.predicate == "be"
        and get_lowercase_words(complement) == listener_name[: len(complement)]
    ):
        return None  # "I sure am Ines" addresses her.
    fact = ExtractedFact(
        content=f"{render_third_person(clause, complement)}.",
        subject=subject,
        predicate=assertion.predicate,
        arguments=build_arguments(assertion, clause),
        negated=assertion.negated,
        changed=assertion.changed,
        unresolved=clause.negated and "perfect" in clause.moods and clause.has("still", "yet"),
    )
    return Statement(fact, clause, complement, speech.turn.written)


def _is_claim(clause: Clause) -> bool:
    if clause.verb is None or not clause.subject or clause.asked or not _is_asserted(clause):
        return False
    if "past" in clause.moods and "since" in get_lowercase_words(clause.lead):
        return False  # It only dates another clause: "since I was a child".
    first, last = clause.subject[0], clause.subject[-1]
    has_known_subject = last.low in ("i", "we") or first.low in ("my", "our") or first.is_name
    return has_known_subject and clause.moods <= FACT_MOODS and not {"past", "progressive"} <= clause.moods


def _is_asserted(clause: Clause) -> bool:
    if clause.stance is Stance.HEDGED:
        return not clause.moods and not clause.has(*v.HEDGES)
    # "When I lived in Spain" presupposes that the speaker did.
    return clause.stance is Stance.ASSERTED or (clause.is_presupposed and clause.lemma != "be")


def _has_agreement(clause: Clause) -> bool:
    """Return whether the finite verb fits the subject. If not, the clause was misparsed or is two fragments."""
    finite = next((word for word in clause.group if word.is_verb_like and word.tag != "RB"), None)
    if finite is None or finite.low in v.MODALS or finite.low in ("been", "born"):
        return True
    forms = finite.verb.forms
    if forms <= {"VBG"} or (not finite.verb.known and "VBD" not in forms and clause.verb is finite):
        return False
    head = clause.subject[-1]
    if head.low in ("i", "we"):
        return forms != {"VBZ"} or head.turn < 0  # A note has an implied "I" before "Likes tea".
    is_singular = head.tag == "NN" and head.low in v.RELATIONS - {"family"} and not clause.has("and")
    return not (is_singular and forms == {"VB"})


def _has_distant_subject(clause: Clause) -> bool:
    """Return whether the subject was inherited from too far back to be sure that this verb has the same one."""
    subject, first = clause.subject[-1], clause.said[0]
    return subject.turn == first.turn and first.start - subject.end > MAX_SUBJECT_DISTANCE_CHARACTERS


def _is_backchannel(clause: Clause, complement: list[Word]) -> bool:
    spoken_turns = {word.turn for word in clause.said} | {-1}
    return sum(word.turn not in spoken_turns for word in complement) > MAX_ECHOED_WORDS


def _is_comment(clause: Clause, complement: list[Word]) -> bool:
    if clause.lemma not in DISCOURSE_VERBS or clause.moods & {"progressive", "want", "plan"}:
        return False
    has_specific_object = find_relation(complement) is not None or any(word.is_name for word in complement[:1])
    return not (clause.lemma in ("know", "see") and (has_specific_object or clause.has("how", *HABIT_WORDS)))


def _is_about_stranger(clause: Clause, subject: str, assertion: Assertion) -> bool:
    if not clause.subject[0].is_name or clause.subject[-1].low == "i":
        return False
    return not (assertion.predicate in BIOGRAPHICAL_PREDICATES and subject.istitle() and subject != "User")


def _is_transient(clause: Clause, complement: list[Word], assertion: Assertion) -> bool:
    """Return whether a state or activity is limited to a day or week: "I work from home today"."""
    if assertion.changed or ("past" in clause.moods and clause.lemma != "be"):
        return False
    words = [*clause.lead, *complement]
    for index, word in enumerate(words):
        is_short_period = word.low == "this" and get_lowercase_at(words, index + 1) in SHORT_PERIODS
        if is_short_period or word.low in CURRENT_DAY_WORDS | {"yesterday"}:
            return find_relation(clause.subject) is None or "past" not in clause.moods
    expression = times.split_time(words).when
    return expression is not None and expression.weekday is not None and not clause.has(*HABIT_WORDS)

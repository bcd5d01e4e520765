"""Proposes the speech act of each clause from its subject and moods. Classifiers decide later whether it is a task."""

import re
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import takewhile

from afterword.conversations.extraction import times
from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.clause import Clause, Stance, parse_predicate, takes_object
from afterword.conversations.extraction.parsing.phrases import find_noun_phrases, strip_determiner, trim_phrase
from afterword.conversations.extraction.parsing.words import Word, build_words, get_lowercase_at, get_lowercase_words
from afterword.conversations.extraction.tasks.participants import Participant, Participants
from afterword.conversations.extraction.tasks.utterances import Utterance
from afterword.conversations.extraction.times.expression import TimeExpression

REMINDER = re.compile(
    r"(?:remind me|(?:set|add|create|make) (?:me )?an? (?:reminder|task|note|to-?do)|note to self"
    r"|do not let me forget)\b"
)
LIST_COMMAND = re.compile(
    r"(?:add|put) (?P<item>.+) (?:to|on) (?:my|the) (?P<list>(?:\S+ ){0,2})(?:list|tasks|reminders)\b"
)
RESCHEDULING_VERBS = v.build_word_set("move push reschedule postpone shift bump delay")
STATIVE_VERBS = v.build_word_set("be know like love hate want need feel think believe hope miss seem say prefer")
RECEIVING_VERBS = v.build_word_set("get have receive hear see")
INDEFINITE_SUBJECTS = v.build_word_set("someone somebody anyone anybody")
APPOINTMENT_NOUNS = v.build_word_set("appointment interview exam checkup check-up viewing")
BINDING_MOODS = frozenset({"will", "must"})
TENTATIVE_MOODS = frozenset({"try", "might", "may", "should", "want", "could", "missed"})
NON_FUTURE_MOODS = frozenset({"perfect", "used", "past", "dropped"})


class SpeechAct(Enum):
    COMMAND = auto()
    """To the device: "remind me to"."""
    PROMISE = auto()
    OFFER = auto()
    """An undated "I can", which counts only as the reply to a request, or once another speaker agrees."""
    INTENTION = auto()
    SHARED_INTENTION = auto()
    REQUEST = auto()
    ASSIGNMENT = auto()
    """A statement of what another participant will do."""
    OPEN_REQUEST = auto()
    """Addressed to nobody in particular."""
    STATUS_QUESTION = auto()
    """Whether something was done."""
    NEGATED_PROMISE = auto()
    COMPLETION = auto()
    RESCHEDULING = auto()


@dataclass(frozen=True)
class Proposal:
    act: SpeechAct
    verb: str
    arguments: list[Word]
    """The words after the verb, without the time."""
    time: TimeExpression | None = None
    complement: list[Word] = field(default_factory=list)
    assignee: Participant | None = None
    """The participant that the subject of an assignment names."""
    is_explicit: bool = True
    """False if the act is inferred, as from a bare imperative, a fragment or the simple past."""


def propose_act(utterance: Utterance, participants: Participants, follows_promise: bool) -> Proposal | None:
    """`follows_promise` is whether the previous clause of the same sentence is a promise."""
    clause = utterance.clause
    if clause.stance in (Stance.UNREAL, Stance.REPORTED):
        return None
    is_alone = len(participants.members) == 1
    if utterance.speaker.is_owner and (command := _parse_command(clause, is_alone, utterance.is_written)):
        return _build_proposal(SpeechAct.COMMAND, command)
    clause = _normalize_subject(clause)
    if clause.verb is None:
        return _propose_fragment(clause, participants)
    if rescheduling := _propose_rescheduling(clause):
        return rescheduling
    if clause.who == "i" or (not clause.subject and not clause.asked and clause.moods - {"sure", "forget"}):
        return _propose_own_act(clause, follows_promise)
    return _propose_shared_act(clause) if clause.who == "we" else _propose_directive(clause, participants)


def _build_proposal(act: SpeechAct, clause: Clause, *, is_explicit: bool = True) -> Proposal | None:
    if clause.verb is None or not _is_verb(clause.verb, clause.rest):
        return None
    timed = times.split_time([*clause.rest, *times.time_words(clause.lead)])
    time, verb, arguments = timed.when, clause.lemma, timed.others
    if clause.complement and verb in ("remember", "make"):
        time = time or times.split_time(clause.complement).when
    gerund_index = int(get_lowercase_at(arguments, 0) == "to")
    if verb in ("mind", "commit") and any(word.can_be("VBG") for word in arguments[gerund_index : gerund_index + 1]):
        verb, arguments = arguments[gerund_index].verb.lemma, arguments[gerund_index + 1 :]
    if time and get_lowercase_at(arguments, len(arguments) - 1) in times.AMBIGUOUS_PARTICLES:
        arguments[-1] = replace(arguments[-1], tag="RP")
    is_about_topic = verb == "think" and get_lowercase_at(arguments, 0) == "about"
    if verb in STATIVE_VERBS and act is not SpeechAct.COMMAND and not is_about_topic:
        return None
    return Proposal(act, verb, arguments, time, clause.complement, is_explicit=is_explicit)


def _is_verb(word: Word, arguments: list[Word]) -> bool:
    """The parser takes any word after a modal as its verb, which may be a new one ("Slack Tom") or a false start."""
    if word.low in v.PARTICLES:
        return get_lowercase_at(arguments, 0) == "up"
    return word.verb.known or (len(word.low) > 2 and word.tag != "CD" and takes_object([word, *arguments], 0))


def _has_time(clause: Clause) -> bool:
    return times.split_time([*clause.lead, *clause.rest]).when is not None


def _normalize_subject(clause: Clause) -> Clause:
    """Give "let me", "let us" and "Tom and I" a pronoun as their subject."""
    if clause.lemma == "let" and not clause.subject and get_lowercase_at(clause.rest, 0) in ("me", "us"):
        is_singular = clause.rest[0].low == "me"
        mood = "will" if is_singular or _has_time(clause) else "should"
        subject = build_words("I" if is_singular else "we")
        return parse_predicate(replace(clause, subject=subject, moods={mood}, verb=None), clause.rest[1:])
    if len(clause.subject) > 1 and clause.subject[-1].low == "i":
        return replace(clause, subject=build_words("we"))
    return clause


def _propose_own_act(clause: Clause, follows_promise: bool) -> Proposal | None:
    moods = clause.moods - {"sure", "forget"}
    if clause.asked and not moods & {"will", "could"}:
        return None
    if clause.negated != ("forget" in clause.moods):
        return _build_proposal(SpeechAct.NEGATED_PROMISE, clause) if moods else None
    if moods and moods <= {"past", "perfect"}:
        is_explicit = "perfect" in moods or clause.has("already", "just", "finally", "done")
        return _build_proposal(SpeechAct.COMPLETION, clause, is_explicit=is_explicit)
    if not moods:
        is_continuation = follows_promise and clause.has("and", "then")
        if is_continuation:
            return _build_proposal(SpeechAct.PROMISE, clause)
        return _propose_need(clause) if clause.lemma == "need" else _propose_appointment(clause)
    act = _classify_own_moods(moods, _has_time(clause))
    if act is SpeechAct.PROMISE and (clause.stance is Stance.HEDGED or clause.asked):
        act = SpeechAct.INTENTION
    return _build_proposal(act, clause) if act else None


def _classify_own_moods(moods: set[str], has_time: bool) -> SpeechAct | None:
    if moods & {"would", *NON_FUTURE_MOODS}:
        return None
    if moods in ({"can"}, {"could"}) and not has_time:
        return SpeechAct.OFFER
    is_binding = moods & BINDING_MOODS or (has_time and moods in ({"can"}, {"plan"}, {"progressive"}))
    if is_binding and not moods & TENTATIVE_MOODS:
        return SpeechAct.INTENTION if moods == {"progressive"} else SpeechAct.PROMISE
    return SpeechAct.INTENTION if is_binding or has_time or moods & {"should", "plan", "missed"} else None


def _propose_shared_act(clause: Clause) -> Proposal | None:
    if clause.negated or clause.moods & {"would", *NON_FUTURE_MOODS}:
        return None
    if clause.asked:
        return _build_proposal(SpeechAct.OPEN_REQUEST, clause) if clause.moods & {"can", "could"} else None
    is_intended = clause.moods & {"should", "plan", *BINDING_MOODS}
    return _build_proposal(SpeechAct.SHARED_INTENTION, clause) if is_intended else None


def _propose_directive(clause: Clause, participants: Participants) -> Proposal | None:
    """Propose an act whose agent is not the speaker."""
    if clause.negated != ("forget" in clause.moods) and not (clause.asked and clause.who == "you"):
        return None
    is_modal = bool(clause.moods & {"can", "could", "would", "should", *BINDING_MOODS})
    question_words = v.QUESTION_WORDS.intersection(get_lowercase_words(clause.lead))
    if clause.who in INDEFINITE_SUBJECTS or (question_words == {"who"} and not clause.subject):
        is_open = is_modal or (clause.moods == {"progressive"} and not clause.subject)
        return _build_proposal(SpeechAct.OPEN_REQUEST, clause) if is_open else None
    if question_words and clause.asked:
        return None
    if not clause.subject:
        is_explicit = clause.has("please") or bool(clause.moods) or any(word.is_name for word in clause.lead)
        return _build_proposal(SpeechAct.REQUEST, clause, is_explicit=is_explicit) if _is_imperative(clause) else None
    if clause.who == "you" and clause.asked:
        if clause.moods & {"past", "perfect"}:
            return _build_proposal(SpeechAct.STATUS_QUESTION, clause)
        return _build_proposal(SpeechAct.REQUEST, clause) if is_modal or clause.lemma == "mind" else None
    return _propose_assignment(clause, participants)


def _is_imperative(clause: Clause) -> bool:
    """A word that is usually a noun starts an imperative only before an object, or after "please"."""
    verb = clause.verb
    if verb is None or "VB" not in verb.verb.forms or clause.lemma == "let":
        return False
    return verb.tag.startswith("VB") or clause.has("please") or takes_object([verb, *clause.rest], 0)


def _propose_assignment(clause: Clause, participants: Participants) -> Proposal | None:
    mentioned = [member for word in clause.subject if (member := participants.get_mentioned(word))]
    assignee = next((member for member in mentioned if member.is_owner), next(iter(mentioned), None))
    is_possessive = "'s" in get_lowercase_words(clause.subject)
    is_named = assignee or (
        clause.moods & BINDING_MOODS and all(map(participants.can_be_unidentified, clause.subject[::2]))
    )
    is_addressed = "you" in get_lowercase_words(clause.subject) or (is_named and not is_possessive)
    if not is_addressed or clause.moods & {"would", *NON_FUTURE_MOODS}:
        return None
    if clause.lemma in RECEIVING_VERBS:
        return _propose_delivery(clause)
    if clause.moods == {"can"} and not assignee and clause.stance is Stance.ASSERTED:
        return None  # "You can find it in the folder" gives permission.
    proposal = _build_proposal(SpeechAct.ASSIGNMENT, clause, is_explicit=bool(clause.moods & BINDING_MOODS))
    return proposal and replace(proposal, assignee=assignee)


def _propose_delivery(clause: Clause) -> Proposal | None:
    """Read "you will have the quote by Friday" as the speaker's promise to send it."""
    has_object = get_lowercase_at(clause.rest, 0) in ("the", "it", "them", "my", "our", "a", "an")
    delivery = _build_proposal(SpeechAct.PROMISE, clause)
    if not (delivery and delivery.time and has_object and clause.who == "you" and clause.moods == {"will"}):
        return None
    sent = takewhile(lambda word: word.low != "from", delivery.arguments)
    return replace(delivery, verb="send", arguments=[*build_words("you"), *sent])


def _propose_fragment(clause: Clause, participants: Participants) -> Proposal | None:
    """Read a name followed by a noun phrase, as in "and Tom the venue", as an assignment."""
    words = [*clause.lead, *clause.rest]
    for index, word in enumerate(words):
        if assignee := participants.get_mentioned(word):
            topic = words[index + 1 + (get_lowercase_at(words, index + 1) == "on") :]
            if len(topic) > 1 and (topic[0].low == "the" or topic[0].is_content):
                arguments = [*build_words("on"), replace(topic[0], pause=False), *topic[1:]]
                return Proposal(SpeechAct.ASSIGNMENT, "work", arguments, assignee=assignee, is_explicit=False)
    return None


def _propose_need(clause: Clause) -> Proposal | None:
    """Read "I need the figures by Friday" as a request to send them."""
    timed = times.split_time(clause.rest)
    if timed.when is None or get_lowercase_at(timed.others, 0) not in ("the", "your"):
        return None
    return Proposal(SpeechAct.REQUEST, "send", [*build_words("me"), *timed.others], timed.when, is_explicit=False)


def _propose_appointment(clause: Clause) -> Proposal | None:
    """Nothing is promised in "I have an interview on Friday", but it is worth suggesting."""
    timed = times.split_time(trim_phrase(clause.rest))
    if clause.lemma != "have" or timed.when is None or APPOINTMENT_NOUNS.isdisjoint(get_lowercase_words(timed.others)):
        return None
    if timed.when.weekday is None and timed.when.day is None and not timed.when.days_ahead:
        return None  # An appointment later today is only a reason to leave.
    return Proposal(SpeechAct.INTENTION, "go", [*build_words("to the"), *strip_determiner(timed.others)], timed.when)


def _propose_rescheduling(clause: Clause) -> Proposal | None:
    is_proposed = clause.who == "we" or (clause.who == "i" and clause.moods & {"past", "perfect"})
    if clause.lemma not in RESCHEDULING_VERBS or clause.negated or not is_proposed:
        return None
    rest = trim_phrase(clause.rest)
    link = max((index for index, word in enumerate(rest) if word.low in ("to", "until", "till", "for")), default=0)
    time = times.split_time([*build_words("by"), *rest[link + 1 :]]).when
    subject = next(find_noun_phrases(rest[:link]), None)
    if time is None or subject is None:
        return None
    return Proposal(SpeechAct.RESCHEDULING, "", subject, time, is_explicit=not clause.asked)


def _parse_command(clause: Clause, is_alone: bool, is_written: bool) -> Clause | None:
    """Return the action in "remind me to ...", "add ... to my list", or an imperative addressed to oneself."""
    if clause.who not in ("", "you"):
        return None
    words = [*(clause.group[-1:] if clause.who else clause.group), *clause.rest]
    words = words[1:] if get_lowercase_at(words, 0) == "please" else words
    text = " ".join(get_lowercase_words(words))
    if clause.complement and text.removesuffix(" that") == "remind me":
        return parse_predicate(Clause(clause.said, complement=clause.complement), build_words("remember that"))
    if match := LIST_COMMAND.match(text):
        item = words[1 : 2 + match["item"].count(" ")]
        is_purchase = "shopping" in match["list"] or "grocery" in match["list"] or not item[0].can_be("VB")
        return parse_predicate(Clause(clause.said, clause.lead), [*build_words("buy" if is_purchase else ""), *item])
    if (match := REMINDER.match(text)) and (reminder := _parse_reminder(clause, match[0], words)):
        return reminder
    return clause if _is_self_directed(clause, is_alone, is_written) else None


def _parse_reminder(clause: Clause, prefix: str, words: list[Word]) -> Clause | None:
    rest = words[prefix.count(" ") + 1 :]
    start = times.length_at(rest, 0)
    link = get_lowercase_at(rest, start)
    reminder = Clause(clause.said, [*clause.lead, *rest[:start]], complement=clause.complement)
    if link in ("about", "of") and "remind" in prefix:
        return parse_predicate(reminder, [*build_words("remember"), *rest[start + 1 :]])
    if link == "to" or "remind me" not in prefix:
        return parse_predicate(reminder, rest[start + (link == "to") :])
    return None


def _is_self_directed(clause: Clause, is_alone: bool, is_written: bool) -> bool:
    if clause.verb is None or clause.subject or clause.asked or "VB" not in clause.verb.verb.forms:
        return False
    is_reminder = clause.moods == ({"forget"} if clause.negated else {"sure"})
    is_plain_imperative = not clause.moods and not clause.negated
    is_stative = clause.lemma in STATIVE_VERBS | {"let", "live", "work"}
    return (is_alone and is_reminder) or (is_written and is_plain_imperative and not is_stative)

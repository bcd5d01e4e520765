"""Follows each commitment across turns: the request, the agreement, a later date, a correction, a cancellation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.conversations.extraction import times
from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.phrases import CALENDAR
from afterword.conversations.extraction.parsing.words import Word, build_words, get_lowercase_at, get_lowercase_words
from afterword.conversations.extraction.tasks import references, wording
from afterword.conversations.extraction.tasks.participants import Participant, Participants
from afterword.conversations.extraction.tasks.proposals import Proposal, SpeechAct
from afterword.conversations.extraction.tasks.utterances import Utterance
from afterword.conversations.extraction.times.expression import TimeExpression

MAX_REPLY_DISTANCE = 6
"""How many clauses after a commitment's last evidence a reply or a date can still refer to it."""
MAX_ANTECEDENT_DISTANCE = 4
MAX_TRACKED_COMMITMENTS = 50
"""How many earlier commitments are searched for one that is restated or cancelled by name."""
PRO_VERBS = v.build_word_set("do handle have take get sort try manage pick own deal see look")
"""With a pronoun or no object, these stand for whatever was requested."""
DELIVERY_VERBS = v.build_word_set("send get email forward give")
DIRECTIVES = (SpeechAct.REQUEST, SpeechAct.ASSIGNMENT, SpeechAct.OPEN_REQUEST, SpeechAct.STATUS_QUESTION)
UNDERTAKINGS = (SpeechAct.PROMISE, SpeechAct.OFFER, SpeechAct.INTENTION)
# How likely it is that the agent of a directive is the right one, by the evidence for it.
NAMED, BY_TOPIC, BY_REPLY, GUESSED = 1.0, 0.8, 0.7, 0.5


@dataclass
class Commitment:
    act: SpeechAct
    origin: Utterance
    verb_phrase: list[Word]
    agent: Participant | None
    beneficiary: str
    time: TimeExpression | None
    is_explicit: bool
    agent_probability: float = NAMED
    is_agreed: bool = False
    is_cancelled: bool = False
    evidence: list[Utterance] = field(default_factory=list)
    time_source: Utterance | None = None

    @property
    def is_unanswered(self) -> bool:
        return self.act in DIRECTIVES and not self.is_agreed and not self.is_cancelled

    def add_evidence(self, utterance: Utterance, time: TimeExpression | None = None) -> None:
        if self.evidence[-1] is not utterance:
            self.evidence.append(utterance)
        if time:
            self.time = time.fill_from(self.time) if self.time else time
            self.time_source = utterance


class CommitmentTracker:
    def __init__(self, utterances: Sequence[Utterance], participants: Participants) -> None:
        self._utterances = utterances
        self._participants = participants
        self._commitments: list[Commitment] = []

    def track_commitments(self, proposals: Mapping[int, Proposal], replies: Mapping[int, str]) -> list[Commitment]:
        """Return the commitments that stand at the end. Both mappings are keyed by utterance index."""
        for utterance in iterate_cooperatively_on_thread(self._utterances):
            proposal, reply = proposals.get(utterance.index), replies.get(utterance.index, "other")
            if proposal and proposal.act in UNDERTAKINGS and self._merge_undertaking(utterance, proposal):
                continue
            has_own_object = proposal and wording.is_concrete([*build_words(proposal.verb), *proposal.arguments])
            if has_own_object and reply != "cancel":
                reply = "other"
            if not self._apply_reply(utterance, reply) and proposal:
                self._add_proposal(utterance, proposal)
        return [commitment for commitment in self._commitments if not commitment.is_cancelled]

    def _list_recent(self, utterance: Utterance) -> list[Commitment]:
        """Return the commitments that `utterance` can reply to, most recently mentioned first."""
        recent = [
            commitment
            for commitment in self._commitments[-MAX_REPLY_DISTANCE:]
            if utterance.index - commitment.evidence[-1].index <= MAX_REPLY_DISTANCE
        ]
        return sorted(recent, key=lambda commitment: commitment.evidence[-1].index)[::-1]

    def _list_open_directives(self, utterance: Utterance) -> list[Commitment]:
        """Return the directives of the latest sentence that asks something which the speaker could take on."""
        directives = [
            commitment
            for commitment in self._list_recent(utterance)
            if commitment.is_unanswered or (commitment.act is SpeechAct.SHARED_INTENTION and not commitment.is_agreed)
            if commitment.origin.speaker != utterance.speaker
            if commitment.agent == utterance.speaker or commitment.agent_probability < BY_TOPIC
        ]
        return [other for other in directives if other.origin.sentence_index == directives[0].origin.sentence_index]

    def _apply_reply(self, utterance: Utterance, reply: str) -> bool:
        """Apply the classified `reply` to the commitments that it refers to, and return whether there are any."""
        if reply == "agree":
            return self._apply_agreement(utterance)
        if reply == "date":
            return self._apply_date(utterance)
        targets = self._list_open_directives(utterance) if reply in ("refuse", "cancel") else []
        targets = [target for target in targets if target.act is not SpeechAct.STATUS_QUESTION]
        if reply == "refuse" and not targets:  # "Sure, but I can't."
            targets = [
                target
                for target in self._list_recent(utterance)[:1]
                if target.is_agreed and target.evidence[-1].sentence_index == utterance.sentence_index
            ]
        if reply == "cancel" and not targets:
            targets = self._find_cancelled(utterance)
        for target in targets:
            target.is_cancelled = True
        return bool(targets)

    def _find_cancelled(self, utterance: Utterance) -> list[Commitment]:
        """Return the commitment whose object `utterance` names, or else the one that it directly follows."""
        nouns = references.collect_nouns([word for word in utterance.clause.rest if word.tag.startswith("NN")])
        for commitment in reversed(self._commitments[-MAX_TRACKED_COMMITMENTS:]):
            if nouns & references.collect_nouns(commitment.verb_phrase[1:]):
                return [commitment]
        if any(word.low in v.ARTICLES for word in utterance.clause.rest):
            return []
        return [target for target in self._list_recent(utterance)[:1] if self._is_adjacent(target, utterance)]

    def _is_adjacent(self, commitment: Commitment, utterance: Utterance) -> bool:
        """Whether `utterance` replies to `commitment`, and not to a question asked since."""
        last = commitment.evidence[-1]
        has_question = any(
            other.clause.asked and other.speaker != utterance.speaker
            for other in self._utterances[last.index + 1 : utterance.index]
            if other.sentence_index != last.sentence_index
        )
        return not has_question and utterance.speech_index - last.speech_index <= 3

    def _apply_agreement(self, utterance: Utterance) -> bool:
        is_volunteering = utterance.clause.verb is not None or utterance.clause.has("i", "me", "mine")
        targets = [
            target
            for target in self._list_open_directives(utterance)
            if is_volunteering or target.act not in (SpeechAct.OPEN_REQUEST, SpeechAct.SHARED_INTENTION)
            if self._is_adjacent(target, utterance)
        ]
        # Each "you" of "you do this, and you do that" may be a different listener, and the reply is to the last.
        targets = [
            target
            for target in targets
            if target.agent or target.origin.clause.subject == targets[0].origin.clause.subject
        ]
        for target in targets:
            if target.act is SpeechAct.STATUS_QUESTION:
                target.act = SpeechAct.COMPLETION
            time = times.split_time(utterance.clause.said).when
            self._accept_directive(target, utterance, time, is_volunteering=is_volunteering)
        for offer in self._list_recent(utterance)[:1]:
            is_answered = offer.evidence[-1].index == utterance.index - 1 and offer.agent != utterance.speaker
            if offer.act is SpeechAct.OFFER and is_answered:
                offer.act = SpeechAct.INTENTION
        return bool(targets)

    def _accept_directive(
        self, directive: Commitment, utterance: Utterance, time: TimeExpression | None, *, is_volunteering: bool
    ) -> None:
        is_next_speaker = utterance.speech_index == directive.origin.speech_index + 1
        if is_volunteering:
            directive.agent_probability = NAMED
        elif directive.agent_probability == GUESSED and is_next_speaker and not _has_vocative(directive.origin):
            directive.agent_probability = NAMED if directive.act is SpeechAct.REQUEST else BY_REPLY
        directive.agent, directive.is_agreed = utterance.speaker, True
        if directive.act in (SpeechAct.OPEN_REQUEST, SpeechAct.SHARED_INTENTION):
            directive.act = SpeechAct.REQUEST
        directive.add_evidence(utterance, time)

    def _apply_date(self, utterance: Utterance) -> bool:
        time = times.split_time(utterance.clause.said).when
        targets = [target for target in self._list_recent(utterance)[:1] if target.act is not SpeechAct.COMPLETION]
        for target in targets:
            # "It expires in June" dates an undated commitment, but does not postpone a dated one.
            is_background = target.time and utterance.clause.who == "it" and not utterance.clause.moods
            target.add_evidence(utterance, None if is_background else time)
        return bool(targets)

    def _merge_undertaking(self, utterance: Utterance, proposal: Proposal) -> bool:
        """Merge a promise into the directive that it answers or the commitment that it continues, if there is one."""
        nouns = references.collect_nouns([word for word in proposal.arguments if not word.is_name])
        pronoun_index = references.find_pronoun(proposal.arguments)
        is_elliptical = not nouns and not proposal.complement and not any(w.is_name for w in proposal.arguments)
        is_pro_form = is_elliptical and proposal.verb in PRO_VERBS and not utterance.clause.has("you")
        directives = [
            directive
            for directive in self._list_open_directives(utterance)
            if is_pro_form
            or (is_elliptical and proposal.verb in (directive.verb_phrase[0].low, "send", "have", "get"))
            or (proposal.verb == directive.verb_phrase[0].low and nouns & _collect_objects(directive))
        ]
        for directive in directives:
            self._answer_directive(directive, utterance, proposal)
        if directives:
            return True
        is_anaphoric = pronoun_index is not None or is_pro_form
        return is_anaphoric and self._continue_commitment(utterance, proposal, is_pro_form)

    def _answer_directive(self, directive: Commitment, utterance: Utterance, proposal: Proposal) -> None:
        self._accept_directive(directive, utterance, proposal.time, is_volunteering=True)
        if proposal.act is SpeechAct.INTENTION or proposal.verb == "try":
            directive.act = SpeechAct.INTENTION
        elif directive.act is SpeechAct.STATUS_QUESTION:
            directive.act = SpeechAct.PROMISE
        directive.is_explicit = True

    def _continue_commitment(self, utterance: Utterance, proposal: Proposal, is_pro_form: bool) -> bool:
        """Add "I'll do it on Friday" or "and send it to you" to the speaker's latest commitment."""
        previous = next((other for other in self._list_recent(utterance) if other.agent == utterance.speaker), None)
        if previous is None or previous.act in (SpeechAct.COMPLETION, SpeechAct.STATUS_QUESTION):
            return False
        if not self._is_antecedent(previous, utterance, proposal):
            return False
        if previous.is_cancelled and previous.act is not SpeechAct.REQUEST:
            return False
        phrase, beneficiary = self._build_phrase(utterance, proposal, proposal.arguments)
        is_new_step = not is_pro_form and phrase[0].low not in get_lowercase_words(previous.verb_phrase)
        if is_new_step and previous.is_unanswered and not previous.is_explicit:
            previous.is_cancelled = True  # The speaker's own verb says it better than an inferred one.
            return False
        if is_new_step and previous.act not in DIRECTIVES and len(previous.evidence) < MAX_REPLY_DISTANCE:
            steps = [replace(word, text="it", low="it") if word.low in ("that", "this") else word for word in phrase]
            previous.verb_phrase = [*previous.verb_phrase, *build_words("and"), *steps]
        if proposal.act is SpeechAct.PROMISE and previous.act not in (SpeechAct.COMMAND, *DIRECTIVES):
            previous.act = SpeechAct.PROMISE
        previous.is_cancelled = False  # A refusal followed by a counter-offer.
        previous.is_agreed = previous.act in DIRECTIVES
        previous.beneficiary = previous.beneficiary or beneficiary
        previous.add_evidence(utterance, proposal.time)
        return True

    def _is_antecedent(self, commitment: Commitment, utterance: Utterance, proposal: Proposal) -> bool:
        """Whether the pronoun of `proposal` refers to the object of `commitment`, and not to a later phrase."""
        pronoun_index = references.find_pronoun(proposal.arguments)
        if pronoun_index is None:
            return True
        pronoun = proposal.arguments[pronoun_index]
        if pronoun.low in references.PERSON_PRONOUNS and utterance.sentence_index != commitment.origin.sentence_index:
            return False
        between = self._utterances[commitment.evidence[-1].index + 1 : utterance.index]
        antecedent = references.find_antecedent(pronoun, between)
        return references.collect_nouns(antecedent) <= _collect_objects(commitment)

    def _build_phrase(
        self, utterance: Utterance, proposal: Proposal, arguments: Sequence[Word]
    ) -> tuple[list[Word], str]:
        """Return the verb phrase as its agent would say it, and the name of whom it is for."""
        arguments, vocative = wording.split_vocative(arguments)
        complement = proposal.complement
        if proposal.act in DIRECTIVES:
            arguments, complement = wording.swap_person(arguments), wording.swap_person(complement)
            listener = wording.get_display_name(utterance.speaker)
        else:
            vocative = vocative or next(filter(_is_personal_name, utterance.clause.lead), None)
            listener = vocative.text if vocative else wording.get_display_name(utterance.listener)
        recipients = [word.text for word in arguments if self._participants.get_mentioned(word)]
        is_for_listener = proposal.act in DIRECTIVES or "you" in get_lowercase_words(arguments)
        beneficiary = listener if is_for_listener else next(iter(recipients), "")
        return wording.build_verb_phrase(proposal.verb, arguments, complement, listener), beneficiary

    def _add_proposal(self, utterance: Utterance, proposal: Proposal) -> None:
        verb_phrase, beneficiary = self._build_phrase(utterance, proposal, self._resolve_pronoun(utterance, proposal))
        commitment = Commitment(
            proposal.act, utterance, verb_phrase, utterance.speaker, beneficiary, proposal.time, proposal.is_explicit
        )
        commitment.evidence.append(utterance)
        if proposal.act in DIRECTIVES:
            commitment.agent, commitment.agent_probability = self._find_addressee(utterance, proposal)
        restated = self._find_restated(commitment)
        if proposal.act is SpeechAct.NEGATED_PROMISE:
            commitment.is_cancelled = True  # It is kept as the antecedent of "I'll do it tomorrow".
            commitment.act = SpeechAct.REQUEST if utterance.clause.moods & {"past", "perfect"} else commitment.act
        if restated is None:
            self._commitments.append(commitment)
        elif proposal.act is SpeechAct.COMPLETION or commitment.act is SpeechAct.NEGATED_PROMISE:
            restated.is_cancelled = True
        else:
            if proposal.act in (SpeechAct.PROMISE, SpeechAct.COMMAND) and restated.act is not SpeechAct.COMMAND:
                restated.act, restated.is_explicit, restated.agent_probability = proposal.act, True, NAMED
            restated.add_evidence(utterance, proposal.time)

    def _resolve_pronoun(self, utterance: Utterance, proposal: Proposal) -> list[Word]:
        arguments = proposal.arguments
        recipient_indexes = (index for index in range(len(arguments)) if references.is_recipient(arguments, index))
        index = references.find_pronoun(arguments)
        index = next(recipient_indexes, None) if index is None else index
        if index is None or (proposal.complement and arguments[index].low == "that"):
            return arguments
        previous = self._utterances[max(0, utterance.index - MAX_ANTECEDENT_DISTANCE) : utterance.index]
        antecedent = references.find_antecedent(arguments[index], previous)
        end = index + 1 + (get_lowercase_at(arguments, index + 1) == "one")
        return [*arguments[:index], *antecedent, *arguments[end:]] if antecedent else arguments

    def _find_restated(self, commitment: Commitment) -> Commitment | None:
        """Return an earlier commitment of the same agent with the same verb and nouns."""
        objects = _collect_objects(commitment) - _get_name_terms(commitment.beneficiary)
        for other in reversed(self._commitments[-MAX_TRACKED_COMMITMENTS:]):
            is_comparable = other.agent == commitment.agent and not other.is_cancelled
            verbs = {other.verb_phrase[0].low, commitment.verb_phrase[0].low}
            is_same_verb = (len(verbs) == 1 or verbs <= DELIVERY_VERBS) and other.act not in _UPDATES
            if is_comparable and is_same_verb and commitment.act is not SpeechAct.RESCHEDULING:
                beneficiaries = {other.beneficiary.lower(), commitment.beneficiary.lower()} - {""}
                other_objects = _collect_objects(other) - _get_name_terms(other.beneficiary)
                if objects and objects == other_objects and len(beneficiaries) <= 1:
                    return other
        return None

    def _find_addressee(self, utterance: Utterance, proposal: Proposal) -> tuple[Participant | None, float]:
        """Return the agent of a directive and the probability that it is right."""
        if proposal.act is SpeechAct.OPEN_REQUEST:
            return None, 0
        vocatives = [*utterance.clause.lead, *filter(None, [wording.split_vocative(proposal.arguments)[1]])]
        named = proposal.assignee or next(filter(None, map(self._participants.get_mentioned, vocatives)), None)
        if named := named or self._find_preceding_vocative(utterance):
            return named, NAMED
        others = [member for member in self._participants.members if member != utterance.speaker]
        if len(others) == 1 and not (_has_vocative(utterance) and others[0].name):
            return others[0], NAMED
        by_topic = self._participants.find_by_topic(proposal.arguments)
        if by_topic in others and proposal.act is SpeechAct.ASSIGNMENT:
            return by_topic, BY_TOPIC
        return None, GUESSED

    def _find_preceding_vocative(self, utterance: Utterance) -> Participant | None:
        """Return the addressee that the speaker named in the same speech, in a fragment or the previous directive."""
        for other in reversed(self._utterances[max(0, utterance.index - 2) : utterance.index]):
            if other.speaker != utterance.speaker:
                break
            if other.clause.verb is None and (
                named := list(filter(None, map(self._participants.get_mentioned, other.clause.said)))
            ):
                return named[-1]
        for previous in self._list_recent(utterance)[:1]:
            is_coordinated = previous.origin.clause.subject is utterance.clause.subject
            if is_coordinated and previous.agent_probability == NAMED and previous.act in DIRECTIVES:
                return previous.agent
        return None


_UPDATES = (SpeechAct.COMPLETION, SpeechAct.RESCHEDULING)


def _collect_objects(commitment: Commitment) -> set[str]:
    return references.collect_nouns(commitment.verb_phrase[1:])


def _get_name_terms(name: str) -> set[str]:
    return set(name.lower().split())


def _is_personal_name(word: Word) -> bool:
    return word.is_name and word.low not in CALENDAR and word.low not in v.DISCOURSE_MARKERS


def _has_vocative(utterance: Utterance) -> bool:
    return any(map(_is_personal_name, times.split_time(utterance.clause.lead).others))

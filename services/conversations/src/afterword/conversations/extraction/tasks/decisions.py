"""Decides from a commitment's speech act, agent and scores whether it is accepted, suggested or held."""

from dataclasses import dataclass
from enum import Enum, auto

from afterword.api.conversations.v1.extraction_pb2 import ExtractedTask
from afterword.conversations.extraction.parsing.phrases import capitalize_first, join_words
from afterword.conversations.extraction.tasks.collector import CONFIDENCE_FLOOR, SURE, UNSURE
from afterword.conversations.extraction.tasks.participants import Participants
from afterword.conversations.extraction.tasks.proposals import SpeechAct
from afterword.conversations.extraction.tasks.scores import Scores
from afterword.conversations.extraction.tasks.tracking import (
    BY_REPLY,
    DIRECTIVES,
    NAMED,
    Commitment,
)

SHARED_PROBABILITY = 0.4
"""How likely it is that "we", or an unidentified "you", includes the owner."""
MIN_OWN_TASK_PROBABILITY = 0.285
"""The least probability that a suggestion is both a task and the owner's."""
MIN_UNDATED_SALIENCE = 0.55
MIN_COMPLETION_PROBABILITY = 0.6
MIN_INFERRED_COMPLETION_PROBABILITY = 0.85


@dataclass(frozen=True)
class Thresholds:
    accept: float
    suggest: float
    hold: float


SHORT_THRESHOLDS = Thresholds(accept=0.55, suggest=0.55, hold=0.4)
MEETING_THRESHOLDS = Thresholds(accept=0.92, suggest=0.62, hold=0.75)


class Decision(Enum):
    ACCEPT = auto()
    SUGGEST = auto()
    HOLD = auto()


def decide_task(
    commitment: Commitment, scores: Scores, thresholds: Thresholds, participants: Participants
) -> ExtractedTask | None:
    task = ExtractedTask(
        description=capitalize_first(join_words(commitment.verb_phrase)),
        capture_kind="clear_commitment",
        capture_owner="user",
        concrete_deliverable=True,
        capture_confidence=SURE,
        ownership_confidence=SURE,
        candidate_action="create",
        owed_to=commitment.beneficiary,
    )
    if commitment.act in (SpeechAct.COMPLETION, SpeechAct.RESCHEDULING):
        return _decide_update(task, commitment, scores)
    if commitment.act is SpeechAct.COMMAND and (not commitment.origin.is_written or scores.action >= thresholds.accept):
        task.capture_kind = "explicit_command"
        return task
    agent = commitment.agent
    if agent and not agent.is_owner and commitment.agent_probability == NAMED:
        return _decide_other_task(task, commitment, scores, thresholds, participants)
    decision = _decide_own_task(commitment, scores, thresholds, participants)
    if decision is not Decision.ACCEPT:
        task.capture_kind = "direct_request" if commitment.act in DIRECTIVES else "inferred_next_step"
        task.capture_confidence = UNSURE
    if decision is Decision.SUGGEST:
        salience = scores.salience * _get_owner_probability(commitment, participants)
        task.capture_confidence = round(CONFIDENCE_FLOOR + (SURE - CONFIDENCE_FLOOR) * salience, 3)
    return task if decision else None


def _decide_update(task: ExtractedTask, commitment: Commitment, scores: Scores) -> ExtractedTask | None:
    if commitment.act is SpeechAct.RESCHEDULING:
        task.candidate_action = "update"
        task.capture_confidence = SURE if commitment.is_explicit else UNSURE
        return task
    task.candidate_action = "complete"
    threshold = MIN_COMPLETION_PROBABILITY if commitment.is_explicit else MIN_INFERRED_COMPLETION_PROBABILITY
    return task if scores.action >= threshold else None


def _decide_other_task(
    task: ExtractedTask, commitment: Commitment, scores: Scores, thresholds: Thresholds, participants: Participants
) -> ExtractedTask | None:
    """Keep another speaker's promise, or work assigned to them, if it would be shown to them."""
    is_firm = _is_firm(commitment) and scores.task >= thresholds.accept
    is_assigned = commitment.act is SpeechAct.ASSIGNMENT and scores.salience >= thresholds.accept
    task.capture_owner, task.owed_by = "other", commitment.agent.name if commitment.agent else ""
    if participants.owner is None and len(participants.members) == 1 and not task.owed_by:
        # A recording with no speakers may hold the owner's words.
        task.capture_owner, task.capture_kind = "unknown", "inferred_next_step"
    return task if is_firm or is_assigned else None


def _is_firm(commitment: Commitment) -> bool:
    if commitment.act in DIRECTIVES:
        is_explicit = commitment.is_explicit or commitment.time is not None
        return commitment.is_agreed and is_explicit and commitment.agent_probability == NAMED
    return commitment.act is SpeechAct.PROMISE


def _get_owner_probability(commitment: Commitment, participants: Participants) -> float:
    """Return how likely it is that the owner is to do `commitment`."""
    is_own_speech = commitment.origin.speaker.is_owner
    if participants.owner is None or (is_own_speech and commitment.act in DIRECTIVES and not commitment.is_agreed):
        return 0
    if commitment.act is SpeechAct.SHARED_INTENTION:
        return (1 if len(participants.members) <= 2 else SHARED_PROBABILITY) if is_own_speech else 0
    if commitment.agent and commitment.agent.is_owner:
        return commitment.agent_probability
    if is_own_speech:
        return 0
    return SHARED_PROBABILITY if commitment.agent is None else 1 - commitment.agent_probability


def _decide_own_task(
    commitment: Commitment, scores: Scores, thresholds: Thresholds, participants: Participants
) -> Decision | None:
    owner_probability = _get_owner_probability(commitment, participants)
    is_likely = scores.task >= thresholds.accept and (commitment.time or scores.salience >= MIN_UNDATED_SALIENCE)
    if owner_probability == NAMED and _is_firm(commitment) and is_likely:
        return Decision.ACCEPT
    is_unconfirmed = commitment.act in DIRECTIVES and not commitment.is_explicit and not commitment.is_agreed
    is_unaddressed_imperative = commitment.act is SpeechAct.REQUEST and owner_probability < NAMED
    if is_unconfirmed and (thresholds is SHORT_THRESHOLDS or is_unaddressed_imperative):
        return None
    is_addressed = commitment.act in DIRECTIVES and commitment.is_explicit and owner_probability >= BY_REPLY
    if is_addressed and scores.task >= thresholds.hold:
        return Decision.SUGGEST
    if scores.salience >= thresholds.suggest and scores.salience * owner_probability >= MIN_OWN_TASK_PROBABILITY:
        return Decision.SUGGEST
    return Decision.HOLD if owner_probability > SHARED_PROBABILITY and scores.task >= thresholds.hold else None

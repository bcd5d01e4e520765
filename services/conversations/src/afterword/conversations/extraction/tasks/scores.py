"""Scores each commitment by combining the classifiers' probabilities."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from afterword.conversations.extraction.tasks import linear_models, wording
from afterword.conversations.extraction.tasks.linear_models import Example, TaskScorer
from afterword.conversations.extraction.tasks.proposals import SpeechAct
from afterword.conversations.extraction.tasks.tracking import (
    MAX_REPLY_DISTANCE,
    Commitment,
)
from afterword.conversations.extraction.tasks.utterances import Utterance

CONTEXT_CLAUSES = 3
MIN_PROBABILITY = 0.02
"""Limits how far one overconfident classifier can overrule the others."""
DEADLINE_BONUS = 1.5
"""Added to the log odds of a commitment that has a due time."""


@dataclass(frozen=True)
class Scores:
    action: float
    """The probability that the description is a to-do item."""
    task: float
    """The probability that it is a task, from its clause, its description and whether it has a due time."""
    salience: float
    """What suggestions are ranked by. In a meeting it also reflects whether minutes would record the clause."""


async def score_commitments(
    commitments: Sequence[Commitment], utterances: Sequence[Utterance], scorer: TaskScorer, is_meeting: bool
) -> list[Scores]:
    descriptions = [Example(linear_models.build_text(commitment.verb_phrase)) for commitment in commitments]
    clauses = [Example(_get_clause_text(commitment)) for commitment in commitments]
    action_rows = await scorer.predict_probabilities("action", descriptions)
    clause_rows = await scorer.predict_probabilities("commitment", clauses)
    minutes_rows = clause_rows
    if is_meeting:
        contexts = [_build_minutes_example(commitment.origin, utterances) for commitment in commitments]
        minutes_rows = await scorer.predict_probabilities("minutes", contexts)
    all_scores = []
    for commitment, (_, action), (_, clause), (_, minutes) in zip(
        commitments, action_rows, clause_rows, minutes_rows, strict=True
    ):
        is_deadline = commitment.time and (action >= 0.5 or wording.is_concrete(commitment.verb_phrase))
        bonus = DEADLINE_BONUS if is_deadline else 0
        task = _combine_probabilities([action, clause], bonus)
        salience = _combine_probabilities([action, clause, minutes, minutes], bonus) if is_meeting else task
        all_scores.append(Scores(action, task, salience))
    return _smooth_assignments(commitments, all_scores) if is_meeting else all_scores


def _smooth_assignments(commitments: Sequence[Commitment], all_scores: Sequence[Scores]) -> list[Scores]:
    """A chair hands out work in a run, so raise each assignment's salience halfway to that of a likelier neighbour."""
    smoothed = list(all_scores)
    indexes = [index for index, commitment in enumerate(commitments) if commitment.act is SpeechAct.ASSIGNMENT]
    for first, second in pairwise(indexes):
        first_origin, second_origin = commitments[first].origin, commitments[second].origin
        if (
            first_origin.speaker == second_origin.speaker
            and second_origin.index - first_origin.index <= MAX_REPLY_DISTANCE
        ):
            mean = (all_scores[first].salience + all_scores[second].salience) / 2
            for index in (first, second):
                smoothed[index] = replace(smoothed[index], salience=max(smoothed[index].salience, mean))
    return smoothed


def _get_clause_text(commitment: Commitment) -> str:
    """Return the clause as spoken, unless it depends on its context, as with a pronoun or a second verb."""
    clause = commitment.origin.clause
    spoken_words = {word.low for word in clause.said}
    is_rewritten = any(
        word.is_content and not word.is_name and word.low not in spoken_words for word in commitment.verb_phrase
    )
    is_coordinated = not set(clause.subject) <= set(clause.said)
    if (is_rewritten or is_coordinated) and commitment.act is SpeechAct.PROMISE:
        return f"i will {linear_models.build_text(commitment.verb_phrase)}"
    return linear_models.build_text([*clause.said, *clause.complement])


def _build_minutes_example(utterance: Utterance, utterances: Sequence[Utterance]) -> Example:
    previous = utterances[max(0, utterance.index - CONTEXT_CLAUSES) : utterance.index]
    previous_text = linear_models.build_text(word for other in previous for word in other.clause.said)
    features = linear_models.build_context_features(utterance.index / len(utterances), previous_text)
    return Example(linear_models.build_text(utterance.clause.said), features)


def _combine_probabilities(probabilities: Sequence[float], bonus: float) -> float:
    """Return the probability whose log odds are the mean of those of `probabilities`, plus `bonus`."""
    log_odds = [
        math.log(max(probability, MIN_PROBABILITY) / max(1 - probability, MIN_PROBABILITY))
        for probability in probabilities
    ]
    return 1 / (1 + math.exp(-sum(log_odds) / len(log_odds) - bonus))

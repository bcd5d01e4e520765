"""Runs the stages of task extraction, and collects each resulting task with its quote and due time."""

import asyncio
from collections.abc import Sequence

from afterword.api.conversations.v1.extraction_pb2 import ExtractedTask
from afterword.common.background.scheduling import iterate_cooperatively, iterate_cooperatively_on_thread
from afterword.conversations.extraction.classifiers import SentenceClassifier
from afterword.conversations.extraction.collector import ExtractionCollector
from afterword.conversations.extraction.context import ExtractionContext
from afterword.conversations.extraction.parsing.dialogue import ParsedDialogue
from afterword.conversations.extraction.tasks import linear_models, wording
from afterword.conversations.extraction.tasks.decisions import MEETING_THRESHOLDS, SHORT_THRESHOLDS, decide_task
from afterword.conversations.extraction.tasks.linear_models import Example, TaskScorer
from afterword.conversations.extraction.tasks.participants import Participants
from afterword.conversations.extraction.tasks.proposals import Proposal, SpeechAct, propose_act
from afterword.conversations.extraction.tasks.scores import score_commitments
from afterword.conversations.extraction.tasks.tracking import (
    MAX_REPLY_DISTANCE,
    Commitment,
    CommitmentTracker,
)
from afterword.conversations.extraction.tasks.utterances import Utterance, parse_utterances
from afterword.conversations.extraction.turns import Turn

MIN_MEETING_CLAUSES = 200
"""From this length on, most "I will" concerns the conversation itself, so the stricter thresholds apply."""
MAX_REPLY_WORDS = 12
MIN_REPLY_PROBABILITY = 0.45


async def extract_tasks(
    dialogue: ParsedDialogue, context: ExtractionContext, classifier: SentenceClassifier, collector: ExtractionCollector
) -> None:
    """Add the tasks, completions and reschedulings of `dialogue` to `collector`."""
    participants = await asyncio.to_thread(Participants, dialogue.turns, context)
    utterances = await asyncio.to_thread(parse_utterances, dialogue.turns, participants)
    proposals = await asyncio.to_thread(_propose_acts, utterances, participants)
    scorer = TaskScorer(classifier)
    replies = await _classify_replies(utterances, proposals, scorer)
    tracker = CommitmentTracker(utterances, participants)
    commitments = await asyncio.to_thread(tracker.track_commitments, proposals, replies)
    commitments = [
        commitment async for commitment in iterate_cooperatively(commitments) if _is_eligible(commitment, collector)
    ]
    is_meeting = len(utterances) >= MIN_MEETING_CLAUSES and len(participants.members) > 1
    all_scores = await score_commitments(commitments, utterances, scorer, is_meeting)
    thresholds = MEETING_THRESHOLDS if is_meeting else SHORT_THRESHOLDS
    async for commitment, scores in iterate_cooperatively(list(zip(commitments, all_scores, strict=True))):
        if task := decide_task(commitment, scores, thresholds, participants):
            _collect_task(task, commitment, dialogue.turns, context, collector)


def _propose_acts(utterances: Sequence[Utterance], participants: Participants) -> dict[int, Proposal]:
    proposals: dict[int, Proposal] = {}
    promise_sentence_index = None
    for utterance in iterate_cooperatively_on_thread(utterances):
        if proposal := propose_act(utterance, participants, utterance.sentence_index == promise_sentence_index):
            proposals[utterance.index] = proposal
            promise_sentence_index = utterance.sentence_index if proposal.act is SpeechAct.PROMISE else None
    return proposals


async def _classify_replies(
    utterances: Sequence[Utterance], proposals: dict[int, Proposal], scorer: TaskScorer
) -> dict[int, str]:
    """Return the label of each short clause that follows a proposal, by utterance index."""

    def build_examples() -> dict[int, Example]:
        indexes = {index + offset for index in proposals for offset in range(1, 2 * MAX_REPLY_DISTANCE)}
        return {
            utterance.index: Example(linear_models.build_reply_text(utterance.clause.said))
            for utterance in iterate_cooperatively_on_thread(utterances)
            if utterance.index in indexes and len(utterance.clause.said) <= MAX_REPLY_WORDS
        }

    examples = await asyncio.to_thread(build_examples)
    rows = await scorer.predict_probabilities("reply", list(examples.values()))
    return {
        index: linear_models.REPLIES[row.index(max(row))]
        for index, row in zip(examples, rows, strict=True)
        if max(row) >= MIN_REPLY_PROBABILITY
    }


def _is_eligible(commitment: Commitment, collector: ExtractionCollector) -> bool:
    act = commitment.act
    if act in (SpeechAct.OPEN_REQUEST, SpeechAct.STATUS_QUESTION, SpeechAct.OFFER):
        return False
    if act in (SpeechAct.COMPLETION, SpeechAct.RESCHEDULING) and not (commitment.agent and commitment.agent.is_owner):
        return False
    # "I bought a house" is a fact about the owner, not a report on a task.
    if act in (SpeechAct.COMPLETION, SpeechAct.INTENTION) and collector.is_fact_source(commitment.origin.clause.said):
        return False
    is_dated_callback = commitment.time is not None and commitment.verb_phrase[-1].low in ("them", "back")
    return act is SpeechAct.COMMAND or is_dated_callback or wording.is_concrete(commitment.verb_phrase)


def _collect_task(
    task: ExtractedTask,
    commitment: Commitment,
    turns: Sequence[Turn],
    context: ExtractionContext,
    collector: ExtractionCollector,
) -> None:
    spans: dict[tuple[int, int], tuple[int, int]] = {}
    for utterance in commitment.evidence:
        for word in utterance.spoken_words:
            key = word.turn, utterance.sentence_index
            start, end = spans.get(key, (word.start, word.end))
            spans[key] = min(start, word.start), max(end, word.end)
    quote = " … ".join(turns[turn_index].text[start:end] for (turn_index, _), (start, end) in spans.items())
    if commitment.time and task.candidate_action != "complete":
        time_turn = turns[(commitment.time_source or commitment.origin).spoken_words[-1].turn]
        if due_at := commitment.time.resolve(time_turn.spoken_at, context.zone):
            task.due_at.FromDatetime(due_at)
    collector.add_task(task, quote, [turns[index] for index in sorted({index for index, _ in spans})], None)

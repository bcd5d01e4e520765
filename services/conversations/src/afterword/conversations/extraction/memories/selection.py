"""Runs the stages of memory extraction, and decides which statements become facts."""

import asyncio
import math
import re
from collections.abc import Sequence
from datetime import date
from itertools import pairwise

from afterword.api.conversations.v1.extraction_pb2 import ExtractedFact
from afterword.common.background.scheduling import iterate_cooperatively
from afterword.conversations.extraction.classifiers import SentenceClassifier
from afterword.conversations.extraction.collector import ExtractionCollector
from afterword.conversations.extraction.context import ExtractionContext
from afterword.conversations.extraction.memories.dates import resolve_dates
from afterword.conversations.extraction.memories.duplicates import remove_duplicates
from afterword.conversations.extraction.memories.proposals import Statement, propose_statements
from afterword.conversations.extraction.memories.scoring import score_statements
from afterword.conversations.extraction.parsing.dialogue import ParsedDialogue, Speech
from afterword.conversations.extraction.parsing.words import Word
from afterword.conversations.extraction.turns import Turn

MIN_LOGIT = 0.0
MONOLOGUE_LOGIT_BONUS = 0.7
"""Dictation has far less small talk than a conversation does."""
WRITTEN_LOGIT_BONUS = 2.0
"""The owner chose to write a note down, which is evidence that it is worth keeping."""
UNRESOLVED_LOGIT_BONUS = 3.0
PREFERENCE_LOGIT_BONUS = 1.5
"""Liking a bare noun is a lasting preference even if the embedding model does not know the noun."""
REPAIR_LOGIT_PENALTY = 0.4
"""Multiplies the square of the number of gaps that repair left in a clause. Each may hide a wrong repair."""
LENGTH_LOGIT_PENALTY = 0.4
MAX_UNPENALIZED_WORDS = 7
NARRATIVE_LOGIT_PENALTY = 0.7
"""A past event with no name or number is most often a step in a story."""
# Thresholds on a SentenceClassifier margin, which runs from about -1 to 1.
MIN_OCCUPATION_MARGIN = 0.2
MIN_SENSITIVITY_MARGIN = 0.1
MIN_PLACE_MARGIN = -0.25
"""Below zero, so that an unknown name counts as a place."""
MAX_CHANGE_AGE_YEARS = 3
"""An older move or appointment is history, and does not say what holds now."""
ROLE = re.compile(r"\b(?:is|has been|became|be)(?: now| still| not| no longer)? (?:an?|the) ")
OCCUPATION_PREDICATES = ("work_as", "work_at", "work_in", "study", "teach", "research")


async def extract_memories(
    dialogue: ParsedDialogue, context: ExtractionContext, classifier: SentenceClassifier, collector: ExtractionCollector
) -> None:
    """Add the owner's lasting facts in `dialogue` to `collector`."""
    statements = await asyncio.to_thread(propose_owner_statements, dialogue.speeches, context.owner_name)
    is_monologue = all(speech.own for speech in dialogue.speeches)
    statements = await _select_lasting(statements, classifier, MIN_LOGIT - MONOLOGUE_LOGIT_BONUS * is_monologue)
    statements = await _check_places(statements, classifier)
    async for statement in iterate_cooperatively(statements):
        if not statement.is_presupposed:
            collector.mark_fact_source(statement.clause.said)
    embeddings = await classifier.embed([statement.classifier_text for statement in statements])
    statements = await asyncio.to_thread(remove_duplicates, statements, embeddings)
    await _mark_occupations(statements, classifier)
    await _add_sensitivity_labels(statements, classifier)
    async for statement in iterate_cooperatively(statements):
        turn, statement.fact.quote = _find_quote(statement.clause.said, dialogue.turns)
        _apply_dates(statement, turn.spoken_at.astimezone(context.zone).date())
        collector.add_fact(statement.fact, turn)


def propose_owner_statements(speeches: Sequence[Speech], owner_name: str) -> list[Statement]:
    return [statement for speech in speeches if speech.own for statement in propose_statements(speech, owner_name)]


async def _select_lasting(
    statements: list[Statement], classifier: SentenceClassifier, min_logit: float
) -> list[Statement]:
    selected = []
    for statement, score in zip(statements, await score_statements(statements, classifier), strict=True):
        logit = float(score) + _compute_logit_adjustment(statement)
        if statement.is_presupposed:
            logit = max(logit, min_logit)  # Its form is fixed, and always states a lasting fact.
        if logit >= min_logit:
            statement.fact.confidence = round(0.45 + 0.5 / (1 + math.exp(min_logit - logit)), 2)
            selected.append(statement)
    return selected


def _compute_logit_adjustment(statement: Statement) -> float:
    """Return the evidence that the classifier's examples, which are short and fluent, cannot teach."""
    if statement.is_written:
        return WRITTEN_LOGIT_BONUS
    words = [*statement.clause.group, *statement.complement]
    repair_count = sum(
        previous.turn == word.turn and word.start - previous.end > len(", ") for previous, word in pairwise(words)
    )
    is_narrative = "past" in statement.clause.moods and not any(word.tag in ("NNP", "CD") for word in words)
    is_preference = statement.fact.predicate in ("like", "dislike") and len(statement.complement) == 1
    return (
        PREFERENCE_LOGIT_BONUS * (is_preference and statement.complement[0].tag.startswith("NN"))
        + UNRESOLVED_LOGIT_BONUS * statement.fact.unresolved
        - REPAIR_LOGIT_PENALTY * repair_count**2
        - LENGTH_LOGIT_PENALTY * max(0, len(statement.complement) - MAX_UNPENALIZED_WORDS)
        - NARRATIVE_LOGIT_PENALTY * (is_narrative and not statement.fact.changed)
    )


async def _check_places(statements: list[Statement], classifier: SentenceClassifier) -> list[Statement]:
    """Drop "I live in Excel", and keep "I moved to Linux" as an event that says nothing about a home."""
    homes = [
        statement.fact
        for statement in statements
        if statement.fact.predicate == "live_in"
        and statement.fact.arguments
        and statement.fact.arguments[0].slot == "place"
    ]
    margins = await classifier.compute_margins("place", [f"lives in {fact.arguments[0].value}" for fact in homes])
    idiom_ids = {id(fact) for fact, margin in zip(homes, margins, strict=True) if margin < MIN_PLACE_MARGIN}
    selected = []
    for statement in statements:
        if id(statement.fact) in idiom_ids:
            if statement.clause.lemma == "live":
                continue
            _convert_to_event(statement)
            statement.fact.arguments[0].slot, statement.fact.arguments[0].entity_type = "object", ""
        selected.append(statement)
    return selected


def _convert_to_event(statement: Statement) -> None:
    """Make a change of state a past event, which never replaces a fact."""
    verb = statement.clause.verb
    statement.fact.predicate = verb.low if verb else ""
    statement.fact.changed = statement.fact.negated = False
    statement.fact.arguments.add(slot="tense", value="past")


def _apply_dates(statement: Statement, today: date) -> None:
    fact, is_past = statement.fact, "past" in statement.clause.moods
    fact.content, iso_value = resolve_dates(fact.content, today, is_past)
    if iso_value:
        fact.arguments.add(slot="time", value=iso_value)
        is_old = today.year - int(iso_value[:4]) > MAX_CHANGE_AGE_YEARS
        if is_old and fact.changed and not fact.negated and is_past:
            _convert_to_event(statement)


def _names_role(fact: ExtractedFact) -> bool:
    return fact.predicate == "be" and bool(fact.arguments) and ROLE.search(fact.content) is not None


async def _mark_occupations(statements: list[Statement], classifier: SentenceClassifier) -> None:
    roles = [statement.fact for statement in statements if _names_role(statement.fact)]
    margins = await classifier.compute_margins("occupation", [f"a {fact.arguments[0].value}" for fact in roles])
    for fact, margin in zip(roles, margins, strict=True):
        if margin >= MIN_OCCUPATION_MARGIN:
            fact.predicate = "work_as"


async def _add_sensitivity_labels(statements: list[Statement], classifier: SentenceClassifier) -> None:
    label_scores = await classifier.score_labels("sensitivity", [statement.classifier_text for statement in statements])
    for statement, scores in zip(statements, label_scores, strict=True):
        label = max(scores, key=scores.__getitem__)
        is_sensitive = scores[label] - scores["none"] >= MIN_SENSITIVITY_MARGIN
        if is_sensitive and statement.fact.predicate not in OCCUPATION_PREDICATES:
            statement.fact.sensitivity_labels.append(label)


def _find_quote(words: list[Word], turns: Sequence[Turn]) -> tuple[Turn, str]:
    """Return the turn that contains most of `words`, and its exact text for them."""
    turn_indexes = [word.turn for word in words]
    turn_index = max(reversed(turn_indexes), key=turn_indexes.count)
    spans = [(word.start, word.end) for word in words if word.turn == turn_index]
    return turns[turn_index], turns[turn_index].text[min(spans)[0] : max(spans)[1]]

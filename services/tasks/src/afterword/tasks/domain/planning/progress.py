"""Built-in extraction of goal progress from English text. An ambiguous statement yields no progress."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from afterword.api.tasks.v1.goal_pb2 import GOAL_TYPE_BOOLEAN, Goal
from afterword.common.ml.search import extract_query_terms
from afterword.tasks.domain.planning.quantities import extract_concepts, parse_quantities

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_CLAUSE_END = re.compile(r"(?<=[.!?;])\s+|\n|,? (?:and|but) (?=\D)|, (?=\D)")
_HYPOTHETICAL = re.compile(
    r"\?|n't\b|'ll\b|\b(?:not|never|will|going to|gonna|want|need|hope|wish|plan|planning|aim|should|could|would|might"
    r"|must|if|tomorrow|next|left|to go|remaining|(?:goal|target) is|(?:have|has) to)\b"
)
_THIRD_PERSON = re.compile(
    r"^(?:he|she|they|you|(?:my|our) (?:friend|wife|husband|partner|son|daughter|sister|brother|m[ou]m|mother|dad"
    r"|father|boss|colleague|cousin|neighbou?r)s?)\b"
)
_FIRST_PERSON = re.compile(r"\b(?:i|we|my|our)\b")
_IMPLIED_FIRST_PERSON = re.compile(
    r"^(?:just|already|finally|today|yesterday|now|so|also|then|up|down|at|another|done)\b"
)
_INCREMENT = re.compile(r"\b(?:more|another|extra|further)\b")
_TOTAL = re.compile(r"\b(?:so far|total|altogether|now|up to|down to|reached|hit|(?:i'm|am|we're|are|is) at)\b")
_SINGLE_OCCASION = re.compile(r"\b(?:today|tonight|yesterday|this (?:morning|afternoon|evening)|last night)\b")
_DAILY = re.compile(r"\b(?:daily|nightly|(?:a|per|each|every) (?:day|night))\b")
_COMPLETION = re.compile(r"\b(?:finished|completed|done|did|logged|passed|achieved|got)\b")


@dataclass(frozen=True)
class Progress:
    goal_id: str
    value: float
    reasoning: str
    is_increment: bool = False
    """Whether `value` is added to the current value. Otherwise it is the new total."""


@dataclass(frozen=True)
class _Match:
    progress: Progress
    shared_term_count: int


def extract_progress(text: str, goals: Sequence[Goal]) -> list[Progress]:
    """Return the first progress that `text` states for each goal. A clause that fits two goals equally is ignored."""
    progress_by_goal: dict[str, Progress] = {}
    for clause in _iterate_factual_clauses(text):
        matches = [match for goal in goals if (match := _match_clause(clause, goal))]
        max_count = max((match.shared_term_count for match in matches), default=0)
        best_matches = [match.progress for match in matches if match.shared_term_count == max_count]
        if len(best_matches) == 1:
            [progress] = best_matches
            progress_by_goal.setdefault(progress.goal_id, progress)
    return list(progress_by_goal.values())


def _iterate_factual_clauses(text: str) -> Iterator[str]:
    """Yield lowercase clauses, except questions, plans, negations and statements about other people."""
    for sentence in _SENTENCE_END.split(text.lower().replace("’", "'")):
        if sentence.endswith("?"):
            continue
        is_factual = True
        for clause in filter(None, map(str.strip, _CLAUSE_END.split(sentence))):
            if _HYPOTHETICAL.search(clause) or _THIRD_PERSON.search(clause):
                is_factual = False
            elif _FIRST_PERSON.search(clause):
                is_factual = True
            # A clause with no subject inherits the previous clause's state: "I will run 5 km and read 2 books".
            if is_factual:
                yield clause


def _match_clause(clause: str, goal: Goal) -> _Match | None:
    goal_terms = _extract_goal_terms(goal)
    clause_terms = extract_concepts(clause)
    shared_terms = set(goal_terms).intersection(clause_terms)
    if not shared_terms:
        return None
    is_about_speaker = (
        _FIRST_PERSON.search(clause)
        or _IMPLIED_FIRST_PERSON.search(clause)
        or _COMPLETION.match(clause)
        or clause[0].isdigit()
        or clause_terms[0] in shared_terms
    )
    if not is_about_speaker:
        return None
    parse_progress = _parse_completion if goal.metric.type == GOAL_TYPE_BOOLEAN else _parse_amount
    progress = parse_progress(clause, goal, goal_terms, shared_terms)
    return _Match(progress, len(shared_terms)) if progress else None


def _parse_completion(clause: str, goal: Goal, goal_terms: list[str], shared_terms: set[str]) -> Progress | None:
    has_most_goal_terms = 2 * len(shared_terms) > len(set(goal_terms))
    if has_most_goal_terms and _COMPLETION.search(clause):
        return Progress(goal.id, goal.metric.target or 1, "You said that it is done.")
    return None


def _parse_amount(clause: str, goal: Goal, goal_terms: list[str], shared_terms: set[str]) -> Progress | None:
    # "I bought 3 books" shares only the noun with "Read 20 books", and "I read 30 pages" only the verb.
    has_goal_verb = goal_terms[0] in shared_terms
    if not (has_goal_verb or _COMPLETION.search(clause) or _TOTAL.search(clause)):
        return None
    quantities = parse_quantities(clause)
    values_in_goal_units = [quantity.value for quantity in quantities if quantity.units & shared_terms]
    values = values_in_goal_units or [quantity.value for quantity in quantities if not quantity.units]
    if len(values) != 1:
        return None
    [value] = values
    is_cumulative_goal = goal.metric.target > goal.metric.current and not _DAILY.search(goal.title.lower())
    is_single_occasion = _SINGLE_OCCASION.search(clause) and not _TOTAL.search(clause)
    is_increment = bool(_INCREMENT.search(clause) or (is_cumulative_goal and is_single_occasion))
    return Progress(goal.id, value, f"You reported {value:.12g} {'more' if is_increment else 'in all'}.", is_increment)


def _extract_goal_terms(goal: Goal) -> list[str]:
    """The terms of the title and unit in order, followed by those of their currency and percent symbols."""
    query_terms = extract_query_terms(f"{goal.title} {goal.unit}")
    symbols = re.findall(r"[$€£%]", goal.title + goal.unit)
    return extract_concepts(" ".join(query_terms)) + extract_concepts(" ".join(symbols))

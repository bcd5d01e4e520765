"""Selects the Candidates of the Suggested list."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

from afterword.api.tasks.v1.candidate_pb2 import Candidate
from afterword.tasks.domain.candidate import (
    compute_identity,
    is_accepted,
    is_confident,
    is_creation,
    is_fresh,
    is_rejected,
    is_suggestible,
)

MAX_CANDIDATES_CONSIDERED = 500
MAX_SUGGESTIONS = 5


def select_suggestions(
    candidates: Sequence[Candidate], is_suppressed: Callable[[Candidate], bool], now: datetime
) -> list[Candidate]:
    """Return the newest Candidate of each identity. `candidates` must be sorted newest first.

    An identity is omitted if one of its Candidates is suppressed, or if it was accepted or rejected more recently.
    """
    eligible = [
        (compute_identity(candidate), candidate)
        for candidate in candidates
        if is_suggestible(candidate) and is_fresh(candidate, now)
    ]
    if not eligible:
        return []
    suppressed_identities = {identity for identity, candidate in eligible if is_suppressed(candidate)}
    decision_times = _collect_decision_times(candidates)
    suggestions: dict[str, Candidate] = {}
    for identity, candidate in eligible:
        is_undecided = candidate.created_at.ToMicroseconds() > decision_times.get(identity, -1)
        if is_undecided and identity not in suppressed_identities:
            suggestions.setdefault(identity, candidate)
    return list(suggestions.values())[:MAX_SUGGESTIONS]


def _collect_decision_times(candidates: Iterable[Candidate]) -> dict[str, int]:
    """Return the time of the latest acceptance or rejection of each identity, in microseconds."""
    decision_times: dict[str, int] = {}
    for candidate in candidates:
        is_decided = is_accepted(candidate) or is_rejected(candidate)
        if is_decided and is_creation(candidate) and is_confident(candidate):
            identity = compute_identity(candidate)
            decision_times[identity] = max(decision_times.get(identity, 0), candidate.resolved_at.ToMicroseconds())
    return decision_times

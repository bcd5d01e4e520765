"""Unresolved topics that recur. Each is one memory, with a citation for every mention."""

import re
from collections.abc import Sequence
from datetime import datetime

from afterword.api.memory.v1.item_pb2 import Item
from afterword.api.memory.v1.recurrence_service_pb2 import RecurrenceEvidence, RecurrenceSignal
from afterword.common.clock import to_datetime
from afterword.common.ml.search import extract_query_terms
from afterword.memory.domain import assertions, policy

MIN_DISTINCT_DAYS = 2
MAX_EVIDENCE_REFERENCES = 50
DEFAULT_CONFIDENCE = 0.5
MAX_CONFIDENCE = 0.99
_STOP_TERMS = frozenset(
    extract_query_terms(
        "user still not yet haven hasn need needs must keep keeps meaning forgetting again get got around"
    )
)
"""Terms that say that a topic is unresolved, and not what the topic is."""


def find_first_mention(item: Item, candidates: Sequence[Item]) -> Item | None:
    """Return the oldest of `candidates` that is about the same unresolved topic as `item` and predates it."""
    if not item.unresolved:
        return None
    terms = _extract_topic_terms(item)
    created_at = _get_created_at(item)
    mentions = [
        candidate
        for candidate in candidates
        if candidate.unresolved
        and _get_created_at(candidate) < created_at
        and _is_similar(terms, _extract_topic_terms(candidate))
    ]
    return min(mentions, key=_get_created_at, default=None)


def build_signal(item: Item) -> RecurrenceSignal | None:
    """None unless `item` is unresolved, shareable, and was mentioned on at least MIN_DISTINCT_DAYS days."""
    if not (item.unresolved and policy.is_shareable(item)) or item.parent_id:
        return None
    mentions = [citation for citation in item.citations if citation.HasField("spoken_at") and not citation.is_locked]
    mentions.sort(key=lambda mention: to_datetime(mention.spoken_at))
    day_count = len({to_datetime(mention.spoken_at).date() for mention in mentions})
    if day_count < MIN_DISTINCT_DAYS:
        return None
    references = [RecurrenceEvidence(kind="memory_item", id=item.memory.id, scope="canonical")]
    for conversation_id in dict.fromkeys(mention.conversation_id for mention in mentions if mention.conversation_id):
        references.append(RecurrenceEvidence(kind="conversation", id=conversation_id, scope="canonical"))
    description = _build_task_description(item)
    confidence = 1 - (1 - (item.confidence or DEFAULT_CONFIDENCE)) ** day_count  # Days are independent evidence.
    return RecurrenceSignal(
        signal_id=item.memory.id,
        title=description[:256],
        objective=description[:2048],
        anchor_task_description=description[:2000],
        occurrence_count=len(mentions),
        distinct_day_count=day_count,
        unresolved=True,
        confidence=min(MAX_CONFIDENCE, confidence),
        first_seen_at=mentions[0].spoken_at,
        last_seen_at=mentions[-1].spoken_at,
        evidence_refs=references[:MAX_EVIDENCE_REFERENCES],
    )


def _build_task_description(item: Item) -> str:
    """Turn "User still has not fixed the roof" into "Fix the roof". Any other content is returned unchanged."""
    assertion = item.assertion
    content = item.memory.content
    if not (assertion.negated and assertions.is_complete(assertion)):
        return content
    object_pattern = rf"(\b(the|an?|their) )?{re.escape(assertion.arguments[0].value)}.*?(?=( yet)?\.?$)"
    object_match = re.search(object_pattern, content)
    if not object_match:
        return content
    verb = assertion.predicate.replace("_", " ").capitalize()
    return f"{verb} {object_match[0].replace('their ', 'my ')}"


def _is_similar(first_terms: set[str], second_terms: set[str]) -> bool:
    """Whether the Jaccard similarity is at least 2/3."""
    union_size = len(first_terms | second_terms)
    return union_size > 0 and 3 * len(first_terms & second_terms) >= 2 * union_size


def _extract_topic_terms(item: Item) -> set[str]:
    return set(extract_query_terms(item.memory.content)) - _STOP_TERMS


def _get_created_at(item: Item) -> datetime:
    return to_datetime(item.memory.created_at)

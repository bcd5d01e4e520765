"""One account's search index. Each conversation has consecutive slots: its headline, then its segments."""

import math
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.common.ml.search import (
    Corpus,
    Scores,
    apply_context_boost,
    extract_query_terms,
    extract_terms,
    rank_slots,
)
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.redaction import RedactedConversation, remove_markers
from afterword.conversations.domain.timeline import to_epoch_seconds

OWNER_SPEAKER_ID = "user"
CONVERSATION_WEIGHT = 0.3
"""An utterance gains this fraction of the best score in its conversation, which indicates a relevant topic."""
NAMED_SPEAKER_WEIGHT = 1.25
MIN_SEMANTIC_SIMILARITY = 0.45
"""If any conversation matches by keyword, a conversation that does not needs this similarity to be returned."""
MAX_SNIPPETS = 3
INDEXING_BATCH_SIZE = 200
_BYTES_PER_CONVERSATION = 2500


class Speaker(NamedTuple):
    id: str
    """`OWNER_SPEAKER_ID`, a person's id, or empty."""
    name: str


@dataclass(frozen=True)
class SearchScope:
    min_created_at: float = -math.inf
    max_created_at: float = math.inf
    speaker_id: str = ""
    include_discarded: bool = False

    @property
    def has_filter(self) -> bool:
        """Whether it restricts by date or speaker."""
        return self != SearchScope(include_discarded=self.include_discarded)


@dataclass(frozen=True)
class IndexedConversation:
    id: str
    created_at: float
    is_discarded: bool
    headline_terms: frozenset[str]
    fingerprint: int
    headline_slot: int
    slot_count: int
    withheld_count: int

    @property
    def slots(self) -> slice:
        return slice(self.headline_slot, self.headline_slot + self.slot_count)


class ScoredSegment(NamedTuple):
    segment_index: int
    score: float


class SearchMatch(NamedTuple):
    conversation: IndexedConversation
    segments: list[ScoredSegment]


class _Selection(NamedTuple):
    """The part of the index that is in a scope."""

    conversations: list[IndexedConversation]
    conversation_indexes: NDArray[np.int32]
    """For each slot, its index in `conversations`, or -1."""
    eligible_slots: NDArray[np.bool_]
    """For each slot, whether it may be returned."""


def list_passages(aggregate: ConversationAggregate) -> list[str]:
    """The searchable texts, in slot order."""
    conversation = aggregate.conversation
    headline = f"{conversation.user_title or conversation.structured.title}\n{conversation.structured.overview}"
    return [remove_markers(text) for text in (headline, *(segment.text for segment in aggregate.segments))]


def compute_fingerprint(aggregate: ConversationAggregate) -> int:
    """A hash of everything that is indexed. It is valid only within this process."""
    speakers = ((segment.is_user, segment.person_id) for segment in aggregate.segments)
    return hash((*list_passages(aggregate), *speakers))


class ConversationIndex:
    """Each search method scores when it is called, so its iterator is not affected by later updates."""

    def __init__(self) -> None:
        self._corpus = Corpus()
        self._conversations: dict[str, IndexedConversation] = {}  # In slot order.
        self._speaker_codes: dict[Speaker, int] = {}
        self._slot_speaker_codes = array("I")

    def estimate_size(self) -> int:
        return self._corpus.nbytes + 4 * len(self._corpus) + _BYTES_PER_CONVERSATION * (1 + len(self._conversations))

    def add_conversation(
        self, redacted: RedactedConversation, speakers: Sequence[Speaker], vectors: Sequence[bytes | None]
    ) -> Iterator[None]:
        """Index a conversation, yielding after each `INDEXING_BATCH_SIZE` passages. The caller must exhaust it.

        `speakers` has one item for each segment, and `vectors` one for each of `list_passages`.
        """
        aggregate = redacted.aggregate
        self.remove_conversation(aggregate.id)
        passages = list_passages(aggregate)
        headline_slot = len(self._corpus)
        slot_speakers = [Speaker("", ""), *speakers]
        for index, (text, speaker, vector) in enumerate(zip(passages, slot_speakers, vectors, strict=True)):
            self._corpus.append(f"{speaker.name} {text}", vector)
            self._slot_speaker_codes.append(self._speaker_codes.setdefault(speaker, len(self._speaker_codes)))
            if index % INDEXING_BATCH_SIZE == 0:
                yield
        self._conversations[aggregate.id] = IndexedConversation(
            id=aggregate.id,
            created_at=to_epoch_seconds(aggregate.conversation.created_at),
            is_discarded=aggregate.conversation.discarded,
            headline_terms=frozenset(extract_terms(passages[0])),
            fingerprint=compute_fingerprint(aggregate),
            headline_slot=headline_slot,
            slot_count=len(passages),
            withheld_count=redacted.withheld_count,
        )

    def remove_conversation(self, conversation_id: str) -> None:
        removed = self._conversations.pop(conversation_id, None)
        if removed is None:
            return
        for slot in range(removed.headline_slot, removed.headline_slot + removed.slot_count):
            self._corpus.clear(slot)
        if self._corpus.is_fragmented:
            self._compact_slots()

    def count_withheld(self, scope: SearchScope) -> int:
        """The number of redactions in `scope`. It does not depend on a query, so it reveals no match."""
        return sum(conversation.withheld_count for conversation in self._select_scope(scope).conversations)

    def has_speaker(self, speaker_id: str) -> bool:
        return any(speaker.id == speaker_id for speaker in self._speaker_codes)

    def search_utterances(self, query: str, vector: bytes | None, scope: SearchScope) -> Iterator[SearchMatch]:
        """One match for each relevant segment, best first, with scores relative to the best."""
        conversations, conversation_indexes, eligible_slots = self._select_scope(scope)
        scores = self._corpus.compute_scores(query, vector)
        boosted_scores = self._boost_scores(query, scores, conversation_indexes)
        eligible_slots[[conversation.headline_slot for conversation in conversations]] = False
        ranked_slots = rank_slots(boosted_scores, eligible_slots & scores.relevance_mask)

        def build_match(slot: int) -> SearchMatch:
            conversation = conversations[conversation_indexes[slot]]
            relative_score = float(boosted_scores[slot] / boosted_scores[ranked_slots[0]])
            return SearchMatch(conversation, [ScoredSegment(slot - conversation.headline_slot - 1, relative_score)])

        return map(build_match, ranked_slots)

    def search_conversations(self, query: str, vector: bytes | None, scope: SearchScope) -> Iterator[SearchMatch]:
        """As released, those whose headline has every query term come first, newest first. The rest go by score."""
        conversations, conversation_indexes, eligible_slots = self._select_scope(scope)
        scores = self._corpus.compute_scores(query, vector)
        query_terms = set(extract_query_terms(query))
        hits = eligible_slots & scores.relevance_mask
        if (scores.keyword[hits] > 0).any():
            hits &= (scores.keyword > 0) | (scores.similarity >= MIN_SEMANTIC_SIMILARITY)
        best_scores = np.full(len(conversations), -1, np.float32)
        np.maximum.at(best_scores, conversation_indexes[hits], scores.fused[hits])

        def get_sort_key(index: int) -> tuple[float, float]:
            conversation = conversations[index]
            score = math.inf if query_terms <= conversation.headline_terms else float(best_scores[index])
            return -score, -conversation.created_at

        def build_match(conversation: IndexedConversation) -> SearchMatch:
            segment_scores = scores.fused[conversation.slots][1:]
            segment_indexes = rank_slots(segment_scores, hits[conversation.slots][1:])[:MAX_SNIPPETS]
            segments = [ScoredSegment(int(index), float(segment_scores[index])) for index in segment_indexes]
            return SearchMatch(conversation, segments)

        ranked_indexes = sorted(np.flatnonzero(best_scores >= 0).tolist(), key=get_sort_key)
        return (build_match(conversations[index]) for index in ranked_indexes)

    def iterate_newest_first(self, scope: SearchScope) -> Iterator[SearchMatch]:
        conversations = sorted(self._select_scope(scope).conversations, key=lambda indexed: -indexed.created_at)
        return (SearchMatch(conversation, []) for conversation in conversations)

    def _compact_slots(self) -> None:
        new_slots = self._corpus.compact()
        conversations = self._conversations.values()
        self._slot_speaker_codes = array(
            "I", (code for conversation in conversations for code in self._slot_speaker_codes[conversation.slots])
        )
        self._conversations = {
            conversation.id: replace(conversation, headline_slot=int(new_slots[conversation.headline_slot]))
            for conversation in conversations
        }

    def _select_scope(self, scope: SearchScope) -> _Selection:
        if scope.speaker_id:
            codes = [code for speaker, code in self._speaker_codes.items() if speaker.id == scope.speaker_id]
            eligible_slots = np.isin(self._slot_speaker_codes, codes)
        else:
            eligible_slots = np.ones(len(self._corpus), np.bool_)
        conversations = [
            conversation
            for conversation in self._conversations.values()
            if scope.min_created_at <= conversation.created_at <= scope.max_created_at
            if scope.include_discarded or not conversation.is_discarded
            if not scope.speaker_id or eligible_slots[conversation.slots].any()
        ]
        conversation_indexes = np.full(len(self._corpus), -1, np.int32)
        for index, conversation in enumerate(conversations):
            conversation_indexes[conversation.slots] = index
            eligible_slots[conversation.headline_slot] = True
        return _Selection(conversations, conversation_indexes, eligible_slots & (conversation_indexes >= 0))

    def _boost_scores(self, query: str, scores: Scores, conversation_indexes: NDArray[np.int32]) -> NDArray[np.float32]:
        """Raise each slot's score for its neighbours, its conversation, and a speaker that `query` names."""
        # The extra last element is at index -1, which the slots that are out of scope have.
        best_scores = np.zeros(conversation_indexes.max(initial=0) + 2, np.float32)
        np.maximum.at(best_scores, conversation_indexes, scores.fused)
        boosted_scores = (
            apply_context_boost(scores.fused, conversation_indexes)
            + CONVERSATION_WEIGHT * best_scores[conversation_indexes]
            + np.finfo(np.float32).tiny
        )
        query_terms = set(extract_query_terms(query))
        named_codes = [
            code
            for speaker, code in self._speaker_codes.items()
            if query_terms.intersection(extract_terms(speaker.name))
        ]
        boosted_scores[np.isin(self._slot_speaker_codes, named_codes)] *= NAMED_SPEAKER_WEIGHT
        return boosted_scores.astype(np.float32)

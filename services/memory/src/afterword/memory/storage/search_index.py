"""An account's in-process search index. It returns ids, and callers read each hit again from the store."""

import asyncio
import heapq
from collections.abc import Iterable, Iterator, Mapping
from itertools import batched, islice
from typing import NamedTuple

from afterword.api.memory.v1.item_pb2 import Item
from afterword.common.accounts.cache import Changes
from afterword.common.accounts.transaction import Account
from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.common.ml.embedder import Embedder
from afterword.common.ml.search import SearchIndex
from afterword.common.ml.search.corpus import MIN_SIMILARITY
from afterword.memory.domain import lifecycle, policy
from afterword.memory.storage import memories, scans
from afterword.memory.storage.queries import PAGE_SIZE
from afterword.policy.access import AccessLevel
from afterword.policy.secrets import mask_secrets

MAX_KEYWORD_HITS = 300
_BYTES_PER_ID = 100
_BYTES_PER_PENDING_EMBEDDING = 500


class ScoredId(NamedTuple):
    memory_id: str
    score: float


class PendingEmbedding(NamedTuple):
    text: str
    asserted_at_seconds: float


class MemorySearchIndex:
    """Contains only the text that `access` may read, so that no other text can match or affect a score."""

    def __init__(self, access: AccessLevel) -> None:
        self._access = access
        self._index = SearchIndex()
        self._withheld_ids: set[str] = set()
        # Indexed without their secrets, and without their vectors, which encode the secrets.
        self._masked_ids: set[str] = set()
        self._legacy_ids: set[str] = set()
        self._keyword_only_ids: set[str] = set()
        self.pending_embeddings: dict[str, PendingEmbedding] = {}
        """The canonical memories whose vector is not stored yet, by id. Historical rows are never embedded."""

    @classmethod
    async def load(cls, account: Account, access: AccessLevel) -> MemorySearchIndex:
        index = cls(access)
        async for page in scans.iterate_all_pages(account):
            await asyncio.to_thread(index._add_items, iterate_cooperatively_on_thread(page.items))
        return index

    async def apply_changes(self, account: Account, changes: Changes) -> None:
        for memory_ids in batched(sorted(memories.get_changed_ids(changes)), PAGE_SIZE):
            items = await memories.get_items(account, memory_ids)
            for memory_id in memory_ids:
                self._remove_item(memory_id)
            self._add_items(items.values())

    def estimate_size(self) -> int:
        id_count = 1 + len(self._legacy_ids) + len(self._withheld_ids) + len(self._keyword_only_ids)
        pending_bytes = _BYTES_PER_PENDING_EMBEDDING * len(self.pending_embeddings)
        return self._index.nbytes + _BYTES_PER_ID * id_count + pending_bytes

    @property
    def withheld_count(self) -> int:
        """The number of restricted memories that were left out of the index."""
        return len(self._withheld_ids)

    def set_vector(self, memory_id: str, text: str, vector: bytes) -> None:
        """Index a vector that is not stored yet. No effect unless the memory still awaits a vector for `text`."""
        pending = self.pending_embeddings.get(memory_id)
        if pending and pending.text == text:
            del self.pending_embeddings[memory_id]
            self._index.put(memory_id, text, vector, pending.asserted_at_seconds)
            self._keyword_only_ids.discard(memory_id)

    def search_ids(self, query: str, vector: bytes | None = None) -> Iterator[str]:
        """Yield the ids of the relevant memories, best first."""
        return (hit.key for hit in self._index.search(query, vector))

    def search_legacy_ids(self, query: str, max_hits: int) -> Iterator[str]:
        """Yield those of the best `max_hits` keyword hits that originated in Omi's backend."""
        return (memory_id for memory_id in islice(self.search_ids(query), max_hits) if memory_id in self._legacy_ids)

    def rank_ids(
        self, query: str, vector: bytes | None, legacy_similarities: Mapping[str, float]
    ) -> Iterator[ScoredId]:
        """Yield each relevant id once, with its best score, best first. `legacy_similarities` come from Pinecone."""
        fused_hits = (ScoredId(hit.key, hit.score) for hit in self._index.search(query, vector))
        extra_hits = self._score_keyword_only(query) if vector else []
        extra_hits += self._score_legacy_similarities(legacy_similarities)
        extra_hits.sort(key=_get_negated_score)
        seen_ids: set[str] = set()
        for hit in heapq.merge(fused_hits, extra_hits, key=_get_negated_score):
            if hit.memory_id not in seen_ids:
                seen_ids.add(hit.memory_id)
                yield hit

    def _score_keyword_only(self, query: str) -> list[ScoredId]:
        """Score the memories that have no vector by keywords alone, since the fused score would penalize them."""
        if not self._keyword_only_ids:
            return []
        hits = islice(self._index.search(query), MAX_KEYWORD_HITS)
        return [ScoredId(hit.key, hit.score) for hit in hits if hit.key in self._keyword_only_ids]

    def _score_legacy_similarities(self, similarities: Mapping[str, float]) -> list[ScoredId]:
        return [
            ScoredId(memory_id, min(similarity, 1))
            for memory_id, similarity in similarities.items()
            if similarity >= MIN_SIMILARITY
            and memory_id not in self._withheld_ids
            and memory_id not in self._masked_ids
        ]

    def _add_items(self, items: Iterable[Item]) -> None:
        for item in filter(policy.is_searchable, items):
            self._add_item(item)

    def _add_item(self, item: Item) -> None:
        memory_id = item.memory.id
        if self._access is AccessLevel.DEFAULT and policy.is_restricted(item):
            self._withheld_ids.add(memory_id)
            return
        text = item.memory.content
        asserted_at_seconds = item.asserted_at.ToMicroseconds() / 1e6
        readable_text = text if self._access is AccessLevel.OWNER else mask_secrets(text)
        if readable_text != text:
            self._index.put(memory_id, readable_text, None, asserted_at_seconds)
            self._masked_ids.add(memory_id)
            self._keyword_only_ids.add(memory_id)
            return
        vector = item.vector if item.vector_model == Embedder.name else None
        self._index.put(memory_id, text, vector, asserted_at_seconds)
        if lifecycle.is_legacy(item):
            self._legacy_ids.add(memory_id)
        if vector is None:
            self._keyword_only_ids.add(memory_id)
            if not lifecycle.is_historical_only(item):
                self.pending_embeddings[memory_id] = PendingEmbedding(text, asserted_at_seconds)

    def _remove_item(self, memory_id: str) -> None:
        self._index.remove(memory_id)
        self._withheld_ids.discard(memory_id)
        self._masked_ids.discard(memory_id)
        self._legacy_ids.discard(memory_id)
        self._keyword_only_ids.discard(memory_id)
        self.pending_embeddings.pop(memory_id, None)


def _get_negated_score(hit: ScoredId) -> float:
    return -hit.score

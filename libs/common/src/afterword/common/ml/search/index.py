"""A search index over texts that have ids."""

import math
from array import array
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from afterword.common.ml.search.corpus import Corpus, Floats, apply_context_boost, rank_slots

MAX_CONTEXT_GAP_SECONDS = 300
_BYTES_PER_KEY = 150


class Hit(NamedTuple):
    key: str
    score: float
    """From 0 to 1, relative to the best hit."""
    keyword: float
    """BM25; zero if no word matched."""
    similarity: float
    """Cosine similarity; zero if either side has no vector."""


class SearchIndex:
    def __init__(self) -> None:
        self._corpus = Corpus()
        self._slots: dict[str, int] = {}
        self._keys: list[str] = []
        self._timestamps = array("d")

    def __len__(self) -> int:
        return len(self._slots)

    def __contains__(self, key: str) -> bool:
        return key in self._slots

    @property
    def nbytes(self) -> int:
        return self._corpus.nbytes + _BYTES_PER_KEY * len(self._keys)

    def put(self, key: str, text: str, vector: bytes | None = None, timestamp: float = math.nan) -> None:
        """`timestamp` is in seconds. Texts within `MAX_CONTEXT_GAP_SECONDS` of each other get the context boost."""
        self.remove(key)
        self._timestamps.append(timestamp)
        self._slots[key] = self._corpus.append(text, vector)
        self._keys.append(key)

    def remove(self, key: str) -> None:
        if key not in self._slots:
            return
        slot = self._slots.pop(key)
        self._corpus.clear(slot)
        self._timestamps[slot] = math.nan
        if self._corpus.is_fragmented:
            self._corpus.compact()
            self._timestamps = array("d", (self._timestamps[slot] for slot in self._slots.values()))
            self._keys = list(self._slots)  # A dict keeps insertion order, which is slot order.
            self._slots = {key: slot for slot, key in enumerate(self._keys)}

    def search(self, query: str, vector: bytes | None = None) -> Iterator[Hit]:
        """Relevant texts as of this call, best first."""
        scores = self._corpus.compute_scores(query, vector)
        keys = self._keys
        fused = self._boost_by_time_context(scores.fused)
        return (
            Hit(keys[slot], float(fused[slot]), float(scores.keyword[slot]), float(scores.similarity[slot]))
            for slot in rank_slots(fused, scores.relevance_mask)
        )

    def _boost_by_time_context(self, scores: Floats) -> Floats:
        timestamps = np.array(self._timestamps)
        order = np.argsort(timestamps, kind="stable")
        gaps = np.diff(timestamps[order], prepend=math.nan)
        starts_group = ~(gaps <= MAX_CONTEXT_GAP_SECONDS)  # Negated, so that a NaN gap starts a group too.
        groups = np.cumsum(starts_group, dtype=np.int64)
        boosted = np.empty_like(scores)
        boosted[order] = apply_context_boost(scores[order], groups)
        return boosted

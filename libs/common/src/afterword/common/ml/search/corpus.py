"""Texts in numbered slots, scored all at once."""

import math
from array import array
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from afterword.common.ml.embedder import DIMENSIONS
from afterword.common.ml.search.tokenizer import can_embed, extract_query_terms, extract_terms

type Floats = NDArray[np.float32]
# BM25 for short texts, where length says little about focus.
BM25_K1 = 1.2
BM25_B = 0.3
KEYWORD_WEIGHT = 0.4
CENTROID_WEIGHT = 0.7
CONTEXT_WEIGHT = 0.4
MIN_SIMILARITY = 0.3
"""Below this, a text that shares no word with the query is not about it."""
_BLOCK_ROW_COUNT = 512  # Rows converted to floats at a time, which fit in the processor's cache.
_BYTES_PER_TERM = 200


@dataclass(frozen=True, slots=True)
class Scores:
    """One value for each slot; zero for an empty one."""

    keyword: Floats
    similarity: Floats
    fused: Floats
    """From 0 to 1: both signals, each normalized by its maximum."""

    @property
    def relevance_mask(self) -> NDArray[np.bool_]:
        return (self.keyword > 0) | (self.similarity >= MIN_SIMILARITY)


class Corpus:
    """Holds terms and vectors, not the texts. Slots keep their numbers until `compact`."""

    def __init__(self) -> None:
        self._postings: dict[str, array[int]] = {}  # A slot once for each time that the term occurs in it.
        self._lengths = array("f")  # Negative for an empty slot.
        self._vectors = bytearray()
        self._inverse_norms = array("f")  # One over each vector's norm; zero where there is none.
        self._vector_sum = np.zeros(DIMENSIONS, np.float32)
        self._posting_count = self._empty_count = self._embedded_count = 0

    def __len__(self) -> int:
        return len(self._lengths)

    @property
    def nbytes(self) -> int:
        return len(self._vectors) + 8 * len(self) + 4 * self._posting_count + _BYTES_PER_TERM * len(self._postings)

    @property
    def is_fragmented(self) -> bool:
        return 2 * self._empty_count > len(self)

    def append(self, text: str, vector: bytes | None) -> int:
        slot = len(self)
        terms = extract_terms(text)
        for term in terms:
            if term not in self._postings:
                self._postings[term] = array("I")
            self._postings[term].append(slot)
        self._posting_count += len(terms)
        self._lengths.append(len(terms))
        self._vectors += vector or bytes(DIMENSIONS)
        self._inverse_norms.append(0)
        if vector:
            floats = _decode_vector(vector)
            self._inverse_norms[slot] = 1 / math.sqrt(floats @ floats)
            self._vector_sum += floats * self._inverse_norms[slot]
            self._embedded_count += 1
        return slot

    def clear(self, slot: int) -> None:
        if self._inverse_norms[slot]:
            self._vector_sum -= self._get_vector_matrix()[slot] * np.float32(self._inverse_norms[slot])
            self._embedded_count -= 1
        self._lengths[slot] = -1
        self._inverse_norms[slot] = 0
        self._empty_count += 1

    def compact(self) -> NDArray[np.int64]:
        """Remove the empty slots, keeping the order. Returns the new number of each old slot that was in use."""
        is_used = np.array(self._lengths) >= 0
        new_slots: NDArray[np.int64] = np.cumsum(is_used) - is_used
        postings = {}
        for term, posting in self._postings.items():
            old_slots = np.array(posting)
            used_slots = old_slots[is_used[old_slots]]
            if len(used_slots):
                postings[term] = array("I", new_slots[used_slots].tolist())
        self._postings = postings
        self._posting_count = sum(map(len, postings.values()))
        self._empty_count = 0
        self._vectors = bytearray(self._get_vector_matrix()[is_used].tobytes())
        self._lengths = array("f", np.array(self._lengths)[is_used].tobytes())
        self._inverse_norms = array("f", np.array(self._inverse_norms)[is_used].tobytes())
        return new_slots

    def compute_scores(self, query: str, vector: bytes | None) -> Scores:
        keyword = self._compute_keyword_scores(query)
        if not (vector and self._embedded_count and can_embed(query)):
            return Scores(keyword, np.zeros_like(keyword), _normalize_by_max(keyword))
        similarity, centroid_similarity = self._compute_cosines(
            np.stack([_decode_unit_vector(vector), self._vector_sum / self._embedded_count])
        )
        # What a text has in common with all the others, such as its owner's name, says nothing about this query.
        semantic = similarity - CENTROID_WEIGHT * centroid_similarity
        semantic = np.where(np.array(self._inverse_norms) > 0, semantic - semantic.min(initial=0), 0)
        fused = KEYWORD_WEIGHT * _normalize_by_max(keyword) + (1 - KEYWORD_WEIGHT) * _normalize_by_max(semantic)
        return Scores(keyword, similarity.clip(min=0), fused)

    def _compute_keyword_scores(self, query: str) -> Floats:
        scores = np.zeros(len(self), np.float32)
        lengths = np.array(self._lengths)
        count = len(self) - self._empty_count
        mean_length = max(1, lengths.sum() + self._empty_count) / max(1, count)
        for term in extract_query_terms(query):
            if term in self._postings:
                slots = np.array(self._postings[term])
                slots, term_frequencies = np.unique(slots[lengths[slots] >= 0], return_counts=True)
                inverse_document_frequency = math.log(1 + (count - len(slots) + 0.5) / (len(slots) + 0.5))
                length_normalization = BM25_K1 * (1 - BM25_B + BM25_B * lengths[slots] / mean_length)
                scores[slots] += (
                    inverse_document_frequency
                    * term_frequencies
                    * (BM25_K1 + 1)
                    / (term_frequencies + length_normalization)
                )
        return scores

    def _compute_cosines(self, directions: Floats) -> Floats:
        """Return the dot product of each row of `directions` with every slot's unit vector."""
        products = np.zeros((len(directions), len(self)), np.float32)
        matrix = self._get_vector_matrix()
        for start in range(0, len(self), _BLOCK_ROW_COUNT):
            block = matrix[start : start + _BLOCK_ROW_COUNT].astype(np.float32)
            for direction, direction_products in zip(directions, products, strict=True):
                direction_products[start : start + _BLOCK_ROW_COUNT] = block @ direction
        products *= np.array(self._inverse_norms)
        return products

    def _get_vector_matrix(self) -> NDArray[np.int8]:
        return np.frombuffer(self._vectors, np.int8).reshape(-1, DIMENSIONS)


def _decode_vector(vector: bytes) -> Floats:
    return np.frombuffer(vector, np.int8).astype(np.float32)


def _decode_unit_vector(vector: bytes) -> Floats:
    floats = _decode_vector(vector)
    return floats / math.sqrt(floats @ floats)


def _normalize_by_max(scores: Floats) -> Floats:
    return scores / (float(scores.max(initial=0)) or 1)


def apply_context_boost(scores: Floats, groups: NDArray[np.integer]) -> Floats:
    """Raise each score towards those of its neighbours in the same group, but never past them.

    An answer often shares no word with the query, while the question just before it does.
    """
    best = scores.copy()
    for distance, weight in ((1, 1.0), (2, 0.9)):
        neighbour_weights = (groups[distance:] == groups[:-distance]) * np.float32(weight)
        np.maximum(best[distance:], scores[:-distance] * neighbour_weights, out=best[distance:])
        np.maximum(best[:-distance], scores[distance:] * neighbour_weights, out=best[:-distance])
    return scores + CONTEXT_WEIGHT * (best - scores)


def rank_slots(scores: Floats, mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Return the slots selected by `mask` in descending score order. Ties put the later slot first."""
    slots = np.flatnonzero(mask)[::-1]
    return slots[np.argsort(-scores[slots], kind="stable")]

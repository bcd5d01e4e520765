"""Hybrid search in memory: BM25 over stemmed words, fused with the similarity of embeddings."""

from afterword.common.ml.search.corpus import Corpus, Scores, apply_context_boost, rank_slots
from afterword.common.ml.search.index import Hit, SearchIndex
from afterword.common.ml.search.tokenizer import extract_query_terms, extract_terms

__all__ = [
    "Corpus",
    "Hit",
    "Scores",
    "SearchIndex",
    "apply_context_boost",
    "extract_query_terms",
    "extract_terms",
    "rank_slots",
]

"""Scores sentences with two logistic regressions that `eval/training/train_notes.py` fits to AMI's minutes."""

import functools
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.conversations.extraction.notes.features import extract_features
from afterword.conversations.extraction.notes.sentences import Sentence
from afterword.conversations.extraction.notes.text import extract_content_terms

WEIGHTS_FILE = "weights.json"


@dataclass(frozen=True)
class ScoredSentence:
    sentence: Sentence
    terms: frozenset[str]
    salience: float
    """The probability that minutes would cite the sentence."""
    decision_probability: float


def score_sentences(sentences: Sequence[Sentence]) -> list[ScoredSentence]:
    """Score English sentences."""
    weights = _load_weights()
    term_sets = [extract_content_terms(sentence.text) for sentence in iterate_cooperatively_on_thread(sentences)]
    rows = zip(sentences, term_sets, extract_features(sentences, term_sets), strict=True)
    return [
        ScoredSentence(
            sentence,
            terms,
            _compute_probability(weights["salience"], features),
            _compute_probability(weights["decision"], features),
        )
        for sentence, terms, features in iterate_cooperatively_on_thread(rows)
    ]


def score_uniformly(sentences: Sequence[Sentence]) -> list[ScoredSentence]:
    """Score sentences in a language that the weights do not cover."""
    return [
        ScoredSentence(sentence, extract_content_terms(sentence.text), salience=1, decision_probability=0)
        for sentence in iterate_cooperatively_on_thread(sentences)
    ]


def _compute_probability(weights: dict[str, float], features: set[str]) -> float:
    logit = math.fsum(weights.get(feature, 0) for feature in features)
    return (1 + math.tanh(logit / 2)) / 2


@functools.cache
def _load_weights() -> dict[str, dict[str, float]]:
    weights: dict[str, dict[str, float]] = json.loads(files(__package__).joinpath(WEIGHTS_FILE).read_bytes())
    return weights

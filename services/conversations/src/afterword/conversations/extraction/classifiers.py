"""Small classifiers for what grammar cannot tell: whether a name is a place, whether a role is a job, a topic.

Each is kernel ridge regression on the model-labelled sentences in `examples/`. Sentences are compared by their words
and, when the embedding model is there, by meaning. To correct a kind of mistake, add examples.
"""

import asyncio
import functools
import re
import tomllib
from collections.abc import Sequence
from importlib.resources import files
from itertools import batched
from typing import Literal

import numpy as np
import Stemmer
from numpy.typing import NDArray

from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.common.ml.embedder import Embedder

ClassifierName = Literal["place", "occupation", "sensitivity", "category"]
type Matrix = NDArray[np.float32]
RIDGE = 0.3
WORD_WEIGHT = 0.4
"""How much shared words count, beside meaning."""
BATCH = 500


class _Classifier:
    def __init__(self, examples: dict[str, list[str]], vectors: list[bytes] | None) -> None:
        self.labels = list(examples)
        texts = [text for listed in examples.values() for text in listed]
        self._columns = {
            term: column for column, term in enumerate(sorted({t for text in texts for t in _terms(text)}))
        }
        self._rarity = np.log(len(texts) / self._counts(texts)[0].sum(axis=0)).astype(np.float32)
        self._words, self._meanings = self._by_words(texts), _unit(vectors) if vectors else None
        truth = np.repeat(np.eye(len(examples)), [len(listed) for listed in examples.values()], axis=0)
        self._weights = np.linalg.solve(self._likeness(texts, vectors) + RIDGE * np.eye(len(texts)), truth)

    def scores(self, texts: Sequence[str], vectors: list[bytes] | None) -> list[dict[str, float]]:
        rows = self._likeness(texts, vectors) @ self._weights
        return [dict(zip(self.labels, row, strict=True)) for row in rows.tolist()]

    def _likeness(self, texts: Sequence[str], vectors: list[bytes] | None) -> Matrix:
        shared: Matrix = self._by_words(texts) @ self._words.T
        if vectors is None or self._meanings is None:
            return shared
        cosine = _unit(vectors) @ self._meanings.T
        return np.asarray(WORD_WEIGHT * shared + cosine * (1 + cosine) / 2, np.float32)

    def _counts(self, texts: Sequence[str]) -> tuple[Matrix, Matrix]:
        """Which known terms each text has, and how many unknown ones."""
        known, unknown = np.zeros((len(texts), len(self._columns)), np.float32), np.zeros(len(texts), np.float32)
        for row, terms in enumerate(map(_terms, iterate_cooperatively_on_thread(texts))):
            columns = [self._columns[term] for term in terms if term in self._columns]
            known[row, columns], unknown[row] = 1, len(terms) - len(columns)
        return known, unknown

    def _by_words(self, texts: Sequence[str]) -> Matrix:
        known, unknown = self._counts(texts)
        weighted = known * self._rarity
        lengths = np.sqrt((weighted**2).sum(axis=1) + unknown * self._rarity.mean() + 1e-9)
        return np.asarray(weighted / lengths[:, None], np.float32)


_trained: dict[tuple[ClassifierName, bool], _Classifier] = {}


class SentenceClassifier:
    def __init__(self, embedder: Embedder | None) -> None:
        self._embedder = embedder
        self._training = asyncio.Lock()

    async def score_labels(self, question: ClassifierName, texts: Sequence[str]) -> list[dict[str, float]]:
        """For each text, every label's score: near 1 if it fits, and near 0 if not or if nothing like it is known."""
        scores: list[dict[str, float]] = []
        for batch in batched(texts, BATCH):
            vectors = await self._embed(batch)
            classifier = await self._classifier(question, by_meaning=vectors is not None)
            scores += await asyncio.to_thread(classifier.scores, batch, vectors)
        return scores

    async def compute_margins(self, question: ClassifierName, texts: Sequence[str]) -> list[float]:
        """For a yes-or-no question: about 1 for a clear yes, and -1 for a clear no."""
        return [scores["yes"] - scores["no"] for scores in await self.score_labels(question, texts)]

    async def embed(self, texts: Sequence[str]) -> Matrix | None:
        """Return a unit vector for each of `texts`, or None if there is no embedding model or no text."""
        vectors = await self._embed(texts) if texts else None
        return _unit(vectors) if vectors else None

    async def _classifier(self, question: ClassifierName, by_meaning: bool) -> _Classifier:
        async with self._training:
            if (question, by_meaning) not in _trained:
                examples = await asyncio.to_thread(_examples, question)
                texts = [text for listed in examples.values() for text in listed]
                vectors = await self._embed(texts) if by_meaning else None
                _trained[question, by_meaning] = await asyncio.to_thread(_Classifier, examples, vectors)
        return _trained[question, by_meaning]

    async def _embed(self, texts: Sequence[str]) -> list[bytes] | None:
        return await self._embedder.embed(texts) if self._embedder else None


@functools.cache
def _examples(question: ClassifierName) -> dict[str, list[str]]:
    return tomllib.loads(files(__package__).joinpath("examples", f"{question}.toml").read_text(encoding="utf-8"))


def _terms(text: str) -> set[str]:
    """A text's stems, and how it opens: the verb says most about what kind of sentence it is."""
    stems = Stemmer.Stemmer("english").stemWords(re.findall(r"\w+", text.lower()))
    return {*stems, f"^{' '.join(stems[:1])}", f"^{' '.join(stems[:2])}"}


def _unit(vectors: list[bytes]) -> Matrix:
    rows = np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1).astype(np.float32)
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True), np.float32)

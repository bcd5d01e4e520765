"""Linear classifiers over hashed words and a sentence embedding. `eval/training/task_classifiers.py` trains them."""

import asyncio
import functools
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import batched, pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.conversations.extraction import times
from afterword.conversations.extraction.classifiers import SentenceClassifier
from afterword.conversations.extraction.parsing.words import Word

type Head = Literal["commitment", "minutes", "action", "reply"]
"""Whether a clause creates work; whether minutes would record it; whether a description is a to-do item; `REPLIES`."""
type Matrix = NDArray[np.float32]

REPLIES = ("other", "agree", "refuse", "cancel", "date")
WEIGHTS_FILE = "weights.npz"
FEATURE_COUNT = 8192
POSITION_BIN_COUNT = 12
BATCH_SIZE = 500


@dataclass(frozen=True)
class Example:
    text: str
    context_features: tuple[str, ...] = ()


def build_text(words: Iterable[Word]) -> str:
    return " ".join(word.low for word in words)


def build_reply_text(words: Sequence[Word]) -> str:
    """Like `build_text`, with one placeholder for the time, so that the classifier does not depend on which it is."""
    time_words = times.time_words(words)
    placeholders = {time_words[0]: "by friday" if time_words[0].low == "by" else "friday"} if time_words else {}
    return " ".join(
        placeholders.get(word, word.low) for word in words if word in placeholders or word not in time_words
    )


def build_context_features(position: float, previous_text: str) -> tuple[str, ...]:
    """`position` is the elapsed fraction of the conversation, and `previous_text` what was said just before."""
    position_bin = int(position * POSITION_BIN_COUNT)
    cumulative_bins = (f"after:{index}" for index in range(position_bin + 1))
    return (*cumulative_bins, *(f"previous:{word}" for word in previous_text.split()))


def hash_features(example: Example) -> tuple[NDArray[np.int64], Matrix]:
    """Return the columns and values of the nonzero features of `example`. Column 0 is the bias."""
    words = example.text.split()
    bigrams = map(" ".join, pairwise(["^", *words, "$"]))
    values = {0: 1.0}
    for features in ({*words, *bigrams}, set(example.context_features)):
        for feature in sorted(features):
            values[1 + zlib.crc32(feature.encode()) % (FEATURE_COUNT - 1)] = len(features) ** -0.5
    return np.array(list(values)), np.array(list(values.values()), np.float32)


class TaskScorer:
    """Scores the examples of one conversation. Without the embedding model, it uses weights trained on words alone."""

    def __init__(self, classifier: SentenceClassifier) -> None:
        self._classifier = classifier
        self._vectors: dict[str, Matrix] = {}

    async def predict_probabilities(self, head: Head, examples: Sequence[Example]) -> list[list[float]]:
        """Return the probability of each label for each of `examples`. A binary head's labels are no, then yes."""
        probabilities: list[list[float]] = []
        for batch in batched(examples, BATCH_SIZE):
            new_texts = sorted({example.text for example in batch} - self._vectors.keys())
            if (vectors := await self._classifier.embed(new_texts)) is not None:
                self._vectors.update(zip(new_texts, vectors, strict=True))
            probabilities += await asyncio.to_thread(self._predict_batch, head, batch)
        return probabilities

    def _predict_batch(self, head: Head, examples: Sequence[Example]) -> list[list[float]]:
        probabilities = []
        for example in iterate_cooperatively_on_thread(examples):
            vector = self._vectors.get(example.text)
            weights = _load_weights()[f"{head}.words" if vector is None else head]
            columns, values = hash_features(example)
            logits = values @ weights[columns] + (0 if vector is None else vector @ weights[FEATURE_COUNT:])
            exponentials = np.exp(logits - logits.max())
            probabilities.append((exponentials / exponentials.sum()).tolist())
        return probabilities


@functools.cache
def _load_weights() -> dict[str, Matrix]:
    with files(__package__).joinpath(WEIGHTS_FILE).open("rb") as file, np.load(file) as archive:
        return {name: archive[name].astype(np.float32) for name in archive.files}

"""Trains the task classifiers: `python -m eval.training.task_classifiers AMI_TRAIN_FILE`.

`AMI_TRAIN_FILE` holds one JSON meeting a line, gzipped: its `minutes` sentences, and its dialogue `acts` with the
indexes of the sentences that each supports (AMI Meeting Corpus 1.6.2, CC BY 4.0, labelled by its annotators).
The sentences in `task_examples/` are model-written and model-labelled.
"""

import asyncio
import gzip
import json
import os
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import click
import numpy as np

from afterword.common.ml.embedder import get_embedder
from afterword.conversations.extraction.classifiers import SentenceClassifier
from afterword.conversations.extraction.parsing.tokenizer import tokenize_sentences
from afterword.conversations.extraction.parsing.words import Word
from afterword.conversations.extraction.tasks import linear_models
from afterword.conversations.extraction.tasks.linear_models import FEATURE_COUNT, Example, Matrix

EXAMPLES_DIRECTORY = Path(__file__).parent / "task_examples"
MODAL_PATTERN = re.compile(r"(?i)\b(?:will|ll|going|gonna|have to|has to|got|need|should|must|can|could|let|please)\b")
MODAL_NEGATIVE_PERCENT = 25
OTHER_NEGATIVE_PERCENT = 3
MIN_ACT_WORDS = 4
MAX_ACTION_WORDS = 8
CONTEXT_ACTS = 3
STEP_COUNT = 300
LEARNING_RATE = 0.15
MOMENTUM = 0.9


@dataclass(frozen=True)
class Row:
    example: Example
    label: int
    weight: float = 1


def tokenize_text(text: str) -> list[Word]:
    return [word for sentence in tokenize_sentences([(0, text)]) for word in sentence.words]


def read_written_rows(name: str, labels: Sequence[str], build_text: Callable[[list[Word]], str]) -> Iterator[Row]:
    for line in (EXAMPLES_DIRECTORY / f"{name}.txt").read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            label, _, texts = line.partition(" ")
            yield from (
                Row(Example(build_text(tokenize_text(text))), labels.index(label)) for text in texts.split(" | ")
            )


def read_meeting_rows(path: Path) -> Iterator[Row]:
    """Yield each act that supports a minuted action, and a fixed sample of the others."""
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        for meeting in map(json.loads, lines):
            acts = meeting["acts"]
            for index, act in enumerate(acts):
                text = act["text"]
                is_action = any(meeting["minutes"][number]["kind"] == "actions" for number in act["minutes"])
                percent = MODAL_NEGATIVE_PERCENT if MODAL_PATTERN.search(text) else OTHER_NEGATIVE_PERCENT
                if len(text.split()) >= MIN_ACT_WORDS and (is_action or zlib.crc32(text.encode()) % 100 < percent):
                    previous = " ".join(other["text"] for other in acts[max(0, index - CONTEXT_ACTS) : index])
                    context = linear_models.build_context_features(
                        index / len(acts), linear_models.build_text(tokenize_text(previous))
                    )
                    yield Row(Example(linear_models.build_text(tokenize_text(text)), context), int(is_action))


def read_minuted_actions(path: Path) -> Iterator[Row]:
    """Yield the verb phrase of each distinct action in the minutes: "The designer will (build a prototype)"."""
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        sentences = [sentence for line in lines for sentence in json.loads(line)["minutes"]]
    phrases = {sentence["text"].partition(" will ")[2] for sentence in sentences if sentence["kind"] == "actions"}
    for phrase in sorted(phrases - {""}):
        yield Row(Example(linear_models.build_text(tokenize_text(phrase)[:MAX_ACTION_WORDS])), 1, 0.25)


def fit_weights(rows: Sequence[Row], vectors: Matrix | None, penalty: float) -> Matrix:
    """Fit multinomial logistic regression with an L2 `penalty`, by Adam on the whole set."""
    hashed = [linear_models.hash_features(row.example) for row in rows]
    lengths = [len(columns) for columns, _ in hashed]
    row_indexes = np.repeat(np.arange(len(rows)), lengths)
    row_starts = np.cumsum([0, *lengths[:-1]])
    columns, values = (np.concatenate(arrays) for arrays in zip(*hashed, strict=True))
    dense = np.zeros((len(rows), 0), np.float32) if vectors is None else vectors
    truth = np.eye(max(row.label for row in rows) + 1, dtype=np.float32)[[row.label for row in rows]]
    row_weights = np.array([[row.weight] for row in rows], np.float32)
    weights = np.zeros((FEATURE_COUNT + dense.shape[1], truth.shape[1]), np.float32)
    mean, variance = np.zeros_like(weights), np.zeros_like(weights)
    for step in range(STEP_COUNT):
        logits = np.add.reduceat(values[:, None] * weights[columns], row_starts) + dense @ weights[FEATURE_COUNT:]
        exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
        errors = (exponentials / exponentials.sum(axis=1, keepdims=True) - truth) * row_weights
        sparse_gradient = [np.bincount(columns, values * error[row_indexes], FEATURE_COUNT) for error in errors.T]
        gradient = np.vstack([np.transpose(sparse_gradient), dense.T @ errors]) + penalty * weights
        mean = MOMENTUM * mean + (1 - MOMENTUM) * gradient
        variance = 0.99 * variance + 0.01 * gradient**2
        weights -= LEARNING_RATE * (1 - step / STEP_COUNT) * mean / (np.sqrt(variance) + 1e-6)
    return weights


def build_training_sets(ami_path: Path) -> dict[str, tuple[list[Row], float]]:
    """Return the rows and the L2 penalty of each head."""
    written = list(read_written_rows("commitment", "-+", linear_models.build_text))
    meeting = list(read_meeting_rows(ami_path))
    # Minutes omit most small promises, so their negatives count less than written ones.
    without_context = [Row(Example(row.example.text), row.label, 0.5 if row.label else 0.1) for row in meeting]
    balanced = [replace(row, weight=1 if row.label else 0.25) for row in meeting]
    return {
        "commitment": ([*written, *without_context], 0.1),
        "minutes": ([*balanced, *written], 0.3),
        "action": (
            [*read_written_rows("action", "-+", linear_models.build_text), *read_minuted_actions(ami_path)],
            0.15,
        ),
        "reply": (list(read_written_rows("reply", linear_models.REPLIES, linear_models.build_reply_text)), 0.03),
    }


async def train_heads(ami_path: Path, classifier: SentenceClassifier) -> dict[str, Matrix]:
    training_sets = build_training_sets(ami_path)
    texts = sorted({row.example.text for rows, _ in training_sets.values() for row in rows})
    vectors = await classifier.embed(texts)
    if vectors is None:
        raise click.ClickException("The embedding model is missing: run `afterword models download`")
    vectors_by_text = dict(zip(texts, vectors, strict=True))
    weights = {}
    for head, (rows, penalty) in training_sets.items():
        weights[head] = fit_weights(rows, np.array([vectors_by_text[row.example.text] for row in rows]), penalty)
        weights[f"{head}.words"] = fit_weights(rows, None, penalty)
    return weights


def save_weights(weights: dict[str, Matrix]) -> None:
    # Rounding zeroes the weights of unused columns, so that the archive compresses.
    rounded = {name: (matrix.round(2) + 0).astype(np.float16) for name, matrix in weights.items()}
    np.savez_compressed(Path(linear_models.__file__).with_name(linear_models.WEIGHTS_FILE), **rounded)


@click.command(help=__doc__)
@click.argument("ami_train_file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(ami_train_file: Path) -> None:
    save_weights(asyncio.run(train_heads(ami_train_file, SentenceClassifier(get_embedder(os.environ)))))


if __name__ == "__main__":
    main()

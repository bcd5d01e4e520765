"""Trains the classifier in `extraction/memories/scoring.py`: `python -m eval.training.memories AMI_TRAIN_FILE`.

Examples pass through the extractor's own parser and proposer. They are the utterances in `memory_examples/`, and the
dialogue acts of the AMI Meeting Corpus (CC BY 4.0), which are negative unless `ami_lasting.txt` lists them.
"""

import asyncio
import gzip
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import click
import numpy as np

from afterword.common.ml.embedder import DIMENSIONS, get_embedder
from afterword.conversations.extraction.classifiers import Matrix, SentenceClassifier
from afterword.conversations.extraction.context import ExtractionContext
from afterword.conversations.extraction.memories import scoring
from afterword.conversations.extraction.memories.proposals import Statement
from afterword.conversations.extraction.memories.selection import propose_owner_statements
from afterword.conversations.extraction.pipeline import parse_dialogue
from afterword.conversations.extraction.speakers import identify_speakers
from afterword.conversations.extraction.turns import Turn

EXAMPLES_DIRECTORY = Path(__file__).with_name("memory_examples")
FIRST_PERSON = re.compile(r"\b(?:I|my|we|our)\b", re.IGNORECASE)
AMI_EXAMPLE_WEIGHT = 0.15
"""AMI's statements are many, nearly all negative, and all about one design project."""
FEATURE_PENALTY = 1.0
EMBEDDING_PENALTY = 0.08
ITERATION_COUNT = 400
LEARNING_RATE = 0.3
FOLD_COUNT = 5


@dataclass(frozen=True)
class Example:
    source: str
    statement: Statement
    is_lasting: bool
    weight: float


def read_lines(name: str) -> list[str]:
    lines = (EXAMPLES_DIRECTORY / name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def propose_asserted_statements(text: str) -> list[Statement]:
    turns = [Turn("0", text, "Owner", True, 0, 1, datetime(2026, 3, 4, tzinfo=UTC))]
    dialogue, _ = parse_dialogue(turns, ExtractionContext(identify_speakers(turns, ""), UTC, "en", ""))
    statements = propose_owner_statements(dialogue.speeches, "")
    return [statement for statement in statements if not statement.is_presupposed]


def load_written_examples() -> Iterator[Example]:
    for name, is_lasting in (("lasting.txt", True), ("passing.txt", False)):
        for text in read_lines(name):
            yield from (Example(text, statement, is_lasting, 1) for statement in propose_asserted_statements(text))


def load_ami_examples(path: Path) -> Iterator[Example]:
    lasting_sources = set(read_lines("ami_lasting.txt"))
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        for meeting in map(json.loads, lines):
            for index, act in enumerate(meeting["acts"]):
                source = f"{meeting['id']}:{index}"
                is_lasting = source in lasting_sources
                for statement in propose_asserted_statements(act["text"]) if FIRST_PERSON.search(act["text"]) else ():
                    yield Example(source, statement, is_lasting, 1 if is_lasting else AMI_EXAMPLE_WEIGHT)


def fit_weights(examples: list[Example], embeddings: Matrix, example_weights: Matrix) -> tuple[Matrix, Matrix]:
    """Fit L2-penalized logistic regression with AdaGrad. Return the weights, and the logit of every example."""
    buckets = [scoring.hash_features(example.statement) for example in examples]
    columns = np.concatenate(buckets)
    rows = np.repeat(np.arange(len(examples)), list(map(len, buckets)))
    labels = np.array([example.is_lasting for example in examples], np.float32)
    bucket_count = scoring.FEATURE_BUCKET_COUNT
    penalties = np.repeat([FEATURE_PENALTY, EMBEDDING_PENALTY], [bucket_count, DIMENSIONS])
    weights, squared_gradients = np.zeros(len(penalties)), np.full(len(penalties), 1e-8)
    for _ in range(ITERATION_COUNT):
        logits = np.bincount(rows, weights[columns]) + embeddings @ weights[bucket_count:].astype(np.float32)
        errors = ((1 / (1 + np.exp(-logits)) - labels) * example_weights).astype(np.float32)
        gradient = np.r_[np.bincount(columns, errors[rows], bucket_count), errors @ embeddings] + penalties * weights
        squared_gradients += gradient**2
        weights -= LEARNING_RATE * gradient / np.sqrt(squared_gradients)
    return weights.astype(np.float16), logits


def cross_validate(examples: list[Example], embeddings: Matrix, example_weights: Matrix) -> Matrix:
    """Return each example's logit under weights that were fitted without it."""
    folds = np.arange(len(examples)) % FOLD_COUNT
    logits = np.zeros(len(examples), np.float32)
    for fold in range(FOLD_COUNT):
        _, fold_logits = fit_weights(examples, embeddings, example_weights * (folds != fold))
        logits[folds == fold] = fold_logits[folds == fold]
    return logits


def train_classifier(examples: list[Example], embeddings: Matrix) -> None:
    example_weights = np.array([example.weight for example in examples], np.float32)
    labels = np.array([example.is_lasting for example in examples])
    is_selected = cross_validate(examples, embeddings, example_weights) >= 0
    click.echo(
        f"{len(examples)} examples, {labels.sum()} lasting. Cross-validated recall "
        f"{is_selected[labels].mean():.0%}, precision {labels[is_selected].mean():.0%}."
    )
    weights, _ = fit_weights(examples, embeddings, example_weights)
    fallback_weights, _ = fit_weights(examples, np.zeros_like(embeddings), example_weights)
    np.savez_compressed(
        Path(scoring.__file__).with_name(scoring.WEIGHTS_FILE),
        features=weights[:-DIMENSIONS],
        embedding=weights[-DIMENSIONS:],
        features_only=fallback_weights[:-DIMENSIONS],
    )


@click.command()
@click.argument("ami_train_file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(ami_train_file: Path) -> None:
    """AMI_TRAIN_FILE is gzipped JSON Lines, a meeting a line: {"id": ..., "acts": [{"text": ...}]}."""
    examples = [*load_written_examples(), *load_ami_examples(ami_train_file)]
    classifier = SentenceClassifier(get_embedder(os.environ))
    embeddings = asyncio.run(classifier.embed([example.statement.classifier_text for example in examples]))
    if embeddings is None:
        raise click.ClickException("The embedding model is unavailable: run `afterword models download`.")
    train_classifier(examples, embeddings)


if __name__ == "__main__":
    main()

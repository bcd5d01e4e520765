"""Fits the sentence weights of the built-in notes: `python -m eval.training.train_notes AMI_TRAIN.jsonl.gz`.

The input is the AMI Meeting Corpus 1.6.2 (CC BY 4.0), labelled by the AMI project's annotators. Each line is a meeting:
`{id, minutes: [{kind}], acts: [{speaker, text, minutes}]}`, in which an act lists the minutes that it supports.
"""

import gzip
import json
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from numpy.typing import NDArray

from afterword.conversations.extraction.notes import scoring
from afterword.conversations.extraction.notes.features import extract_features
from afterword.conversations.extraction.notes.sentences import split_english_sentences
from afterword.conversations.extraction.notes.text import extract_content_terms
from afterword.conversations.extraction.turns import Turn

KINDS_BY_LABEL = {"salience": {"abstract", "decisions", "actions", "problems"}, "decision": {"decisions"}}
MIN_FEATURE_COUNT = 25
MIN_WEIGHT = 0.02
L2_PENALTY = 25
LEARNING_RATE = 0.3
STEP_COUNT = 150
HELD_OUT_INTERVAL = 5
"""Every fifth team's meetings are held out of training, to measure the weights."""

type Vector = NDArray[np.float64]


class Example(NamedTuple):
    team: str
    features: set[str]
    kinds: set[str]


def build_examples(meeting: dict[str, Any]) -> Iterator[Example]:
    """Yield each sentence that has a content term, with the kinds of minutes that its acts support."""
    runs = [list(run) for _, run in groupby(meeting["acts"], key=lambda act: act["speaker"])]
    spoken_at = datetime.now(UTC)
    turns = [
        Turn(str(index), " ".join(act["text"] for act in run), run[0]["speaker"], False, 0, 0, spoken_at)
        for index, run in enumerate(runs)
    ]
    sentences = split_english_sentences(turns)
    term_sets = [extract_content_terms(sentence.text) for sentence in sentences]
    for sentence, terms, features in zip(sentences, term_sets, extract_features(sentences, term_sets), strict=True):
        acts = runs[sentence.turn_index]
        kinds = {
            meeting["minutes"][minute_index]["kind"]
            for act, end in zip(acts, accumulate(len(act["text"]) + 1 for act in acts), strict=True)
            if sentence.start < end - 1 and end - 1 - len(act["text"]) < sentence.end
            for minute_index in act["minutes"]
        }
        if terms:
            yield Example(meeting["id"][:6], features, kinds)


def fit_weights(examples: list[Example], kinds: set[str]) -> dict[str, float]:
    """L2-regularised logistic regression on sparse binary features, by full-batch AdaGrad."""
    counts = Counter(feature for example in examples for feature in example.features)
    names = sorted(feature for feature, count in counts.items() if count >= MIN_FEATURE_COUNT)
    column_by_name = {name: column for column, name in enumerate(names)}
    rows, columns = np.array(
        [
            (row, column_by_name[feature])
            for row, example in enumerate(examples)
            for feature in example.features
            if feature in column_by_name
        ]
    ).T.copy()
    labels = np.array([bool(example.kinds & kinds) for example in examples])
    penalties = np.array([0 if name == "bias" else L2_PENALTY for name in names])
    weights = np.zeros(len(names))
    weights[column_by_name["bias"]] = np.log(labels.mean())
    squared_gradients = np.ones(len(names))
    for _ in range(STEP_COUNT):
        errors = 1 / (1 + np.exp(-np.bincount(rows, weights[columns], len(examples)))) - labels
        gradient = np.bincount(columns, errors[rows], len(names)) + penalties * weights
        squared_gradients += gradient**2
        weights -= LEARNING_RATE * gradient / np.sqrt(squared_gradients)
    pairs = zip(names, weights.tolist(), strict=True)
    return {name: round(weight, 2) for name, weight in pairs if abs(weight) >= MIN_WEIGHT}


def compute_auc(weights: dict[str, float], examples: list[Example], kinds: set[str]) -> float:
    logits: Vector = np.array([sum(weights.get(feature, 0) for feature in example.features) for example in examples])
    labels = np.array([bool(example.kinds & kinds) for example in examples])
    return float(np.searchsorted(np.sort(logits[~labels]), logits[labels]).mean() / (~labels).sum())


@click.command(help=__doc__)
@click.argument("meetings_path", type=click.Path(exists=True, path_type=Path))
def main(meetings_path: Path) -> None:
    with gzip.open(meetings_path, "rt", encoding="utf-8") as lines:
        examples = [example for line in lines for example in build_examples(json.loads(line))]
    held_out_teams = set(sorted({example.team for example in examples})[::HELD_OUT_INTERVAL])
    training = [example for example in examples if example.team not in held_out_teams]
    held_out = [example for example in examples if example.team in held_out_teams]
    weights = {label: fit_weights(training, kinds) for label, kinds in KINDS_BY_LABEL.items()}
    for label, kinds in KINDS_BY_LABEL.items():
        click.echo(
            f"{label}: AUC {compute_auc(weights[label], held_out, kinds):.3f} on {len(held_out)} held-out sentences"
        )
    output_path = Path(scoring.__file__).with_name(scoring.WEIGHTS_FILE)
    output_path.write_text(json.dumps(weights, separators=(",", ":")) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()

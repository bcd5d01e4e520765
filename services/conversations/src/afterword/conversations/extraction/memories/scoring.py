"""Scores whether a statement is a lasting fact: logistic regression on its embedding, words and parse.

`eval/training/memories.py` writes the weights. A second set of weights is used when there is no embedding model.
"""

import asyncio
import functools
import zlib
from collections.abc import Sequence
from importlib.resources import files

import numpy as np

from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.conversations.extraction.classifiers import Matrix, SentenceClassifier
from afterword.conversations.extraction.memories.proposals import BIOGRAPHICAL_PREDICATES, Statement
from afterword.conversations.extraction.parsing import lexicon
from afterword.conversations.extraction.parsing import vocabulary as v
from afterword.conversations.extraction.parsing.phrases import find_relation

WEIGHTS_FILE = "weights.npz"
FEATURE_BUCKET_COUNT = 2**15
STATIVE_VERBS = v.build_word_set(
    "be have do get think know see hear feel mean guess hope want need agree understand remember believe wonder "
    "appreciate bet say like love hate look sound miss mind care apologize apologise suggest propose recommend"
)
"""In the simple present, any other verb describes a habit: "I row", "I teach"."""
DURATION_WORDS = v.build_word_set("every usually always years since never often")


async def score_statements(statements: Sequence[Statement], classifier: SentenceClassifier) -> Matrix:
    """Return the log-odds that each of `statements` is a lasting fact."""
    embeddings = await classifier.embed([statement.classifier_text for statement in statements])
    return await asyncio.to_thread(_compute_logits, statements, embeddings)


def _compute_logits(statements: Sequence[Statement], embeddings: Matrix | None) -> Matrix:
    weights = _load_weights()
    feature_weights = weights["features_only" if embeddings is None else "features"]
    sums = [
        feature_weights[hash_features(statement)].sum() for statement in iterate_cooperatively_on_thread(statements)
    ]
    logits = np.array(sums, np.float32)
    return logits if embeddings is None else logits + embeddings @ weights["embedding"]


@functools.cache
def _load_weights() -> dict[str, Matrix]:
    with files(__package__).joinpath(WEIGHTS_FILE).open("rb") as file, np.load(file) as archive:
        return {name: archive[name].astype(np.float32) for name in archive}


def hash_features(statement: Statement) -> list[int]:
    """Return the distinct bucket indexes of the features of `statement`."""
    return sorted({zlib.crc32(name.encode()) % FEATURE_BUCKET_COUNT for name in _list_features(statement)})


def _list_features(statement: Statement) -> list[str]:
    clause, complement, fact = statement.clause, statement.complement, statement.fact
    subject = _classify_subject(statement)
    tense = "+".join(sorted(clause.moods))
    shape = [word.tag[:3] if word.is_content or word.tag == "RB" else word.low for word in complement]
    opening = shape[0] if shape else ""
    flags = {
        "biographical": bool(fact.arguments) and fact.predicate in BIOGRAPHICAL_PREDICATES,
        "favorite": clause.has("favorite", "favourite"),
        "habit": not clause.moods and clause.lemma not in STATIVE_VERBS,
        "duration": clause.has(*DURATION_WORDS),
        "changed": fact.changed,
        "negated": clause.negated,
        "name": any(word.is_name for word in complement),
        "relation": find_relation(complement) is not None,
        "definite": "the" in shape,
        "long": len(complement) > 8,
        "short": len(complement) < 3,
    }
    return [
        "bias",
        f"subject={subject}",
        f"tense={tense}",
        f"subject={subject} tense={tense}",
        f"verb={clause.lemma}",
        f"verb={clause.lemma} tense={tense}",
        f"verb={clause.lemma} subject={subject}",
        f"verb={clause.lemma} opening={opening}",
        f"predicate={fact.predicate}",
        f"ending={shape[-1] if shape else ''}",
        *(f"flag={name}{suffix}" for name, is_set in flags.items() if is_set for suffix in ("", f" subject={subject}")),
        *(f"subject_word={word.low}" for word in clause.subject[1:]),
        *(f"word={lexicon.singularize(word.low)}" for word in complement),
    ]


def _classify_subject(statement: Statement) -> str:
    words = statement.clause.subject
    if words[-1].low in ("i", "we"):
        return words[-1].low
    return "relation" if find_relation(words) else "name" if words[0].is_name else words[0].low

"""Keeps one statement for each fact that a conversation repeats in other words."""

from collections.abc import Sequence
from dataclasses import dataclass

from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.conversations.extraction.classifiers import Matrix
from afterword.conversations.extraction.memories.proposals import Statement
from afterword.conversations.extraction.parsing import lexicon
from afterword.conversations.extraction.parsing import vocabulary as v

MIN_PARAPHRASE_SIMILARITY = 0.8
MIN_OVERLAP_SIMILARITY = 0.68
"""Applies when the content words of one complement include those of the other."""
MAX_COMPARED_STATEMENTS = 200


@dataclass(frozen=True)
class _Signature:
    claim: tuple[str, bool, bool]
    """The subject, the polarity, and whether it is in the past."""
    terms: frozenset[str]
    values: frozenset[str]
    """Names and numbers. Statements that differ in these are different facts, however similar their embeddings."""


def remove_duplicates(statements: Sequence[Statement], embeddings: Matrix | None) -> list[Statement]:
    """Return `statements` in order, with only the most detailed of each group of paraphrases.

    A presupposed relative is dropped if an asserted statement mentions that relative.
    """
    signatures = list(map(_build_signature, statements))
    mentioned_terms = {
        lexicon.singularize(word.low)
        for statement in statements
        if not statement.is_presupposed
        for word in (*statement.clause.subject, *statement.complement)
    }
    kept_indexes: list[int] = []
    by_detail = sorted(range(len(statements)), key=lambda index: (-len(signatures[index].terms), -index))
    for index in iterate_cooperatively_on_thread(by_detail):
        statement = statements[index]
        if statement.is_presupposed and lexicon.singularize(statement.complement[-1].low) in mentioned_terms:
            continue
        if embeddings is None or not any(
            _is_paraphrase(signatures[index], signatures[kept], float(embeddings[index] @ embeddings[kept]))
            for kept in kept_indexes[-MAX_COMPARED_STATEMENTS:]
        ):
            kept_indexes.append(index)
    return [statements[index] for index in sorted(kept_indexes)]


def _build_signature(statement: Statement) -> _Signature:
    fact, content_words = statement.fact, [word for word in statement.complement if word.is_content]
    is_negative = fact.negated != (fact.predicate == "dislike")
    return _Signature(
        (fact.subject, is_negative, "past" in statement.clause.moods),
        frozenset(lexicon.singularize(word.low) for word in content_words),
        frozenset(word.low for word in content_words if word.tag in ("NNP", "CD") or word.low in v.NUMBERS),
    )


def _is_paraphrase(signature: _Signature, kept: _Signature, similarity: float) -> bool:
    if signature.claim != kept.claim or not signature.values <= kept.values:
        return False
    if signature.terms <= kept.terms:
        return similarity >= MIN_OVERLAP_SIMILARITY
    # The same frame with another value is another fact: "has a son", "has a daughter".
    return similarity >= MIN_PARAPHRASE_SIMILARITY and len(signature.terms & kept.terms) * 2 > len(signature.terms)

"""Matches extracted items to earlier results, so that reprocessing neither duplicates nor restores a task."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from afterword.api.common.v1.anchor_pb2 import Anchor
from afterword.tasks.domain.similarity import compute_similarity

type WordPosition = tuple[str, int]
"""A segment id and a word id."""
type _Matches = dict[int, int]
"""The index of the matching previous signature, by item index."""


@dataclass(frozen=True)
class Signature:
    """The features by which an extracted item, or a record derived from one, is matched."""

    terms: frozenset[str]
    item_ids: frozenset[str] = frozenset()
    fingerprints: frozenset[str] = frozenset()
    segment_ids: frozenset[str] = frozenset()
    is_task_update: bool = False
    positions: frozenset[WordPosition] = frozenset()
    is_dismissed: bool = False
    """Whether the owner deleted or rejected the record."""


@dataclass(frozen=True)
class PreviousItem[T]:
    signature: Signature
    subject: T


class _ScoredPair(NamedTuple):
    negated_score: float
    item_index: int
    previous_index: int


def collect_positions(anchors: Iterable[Anchor]) -> frozenset[WordPosition]:
    return frozenset((anchor.segment_id, word_id) for anchor in anchors for word_id in anchor.word_ids)


def match_items[T](
    items: Sequence[Signature], previous_items: Sequence[PreviousItem[T]]
) -> list[PreviousItem[T] | None]:
    """Return the match of each of `items`: by item id, then by fingerprint, then by terms and position.

    Matching by terms and position is one to one, so two similar tasks are never merged.
    """
    previous = [previous_item.signature for previous_item in previous_items]
    matches = _match_exactly(items, previous)
    for score_pair in (score_similarity, _score_shared_ids, _score_unanchored_dismissal):
        _add_best_matches(matches, items, previous, score_pair)
    _add_contained_matches(matches, items, previous)
    return [previous_items[matches[index]] if index in matches else None for index in range(len(items))]


def score_similarity(first: Signature, second: Signature) -> float:
    """Return the similarity of the terms plus the overlap of the positions. Zero means different tasks."""
    if first.is_task_update != second.is_task_update:
        return 0
    is_colocated = _has_shared_segment(first, second) and not _has_disjoint_positions(first, second)
    shared_count = len(first.positions & second.positions)
    position_overlap = shared_count / len(first.positions | second.positions) if shared_count else 0
    return compute_similarity(first.terms, second.terms, shares_segment=is_colocated) + position_overlap


def _match_exactly(items: Sequence[Signature], previous: Sequence[Signature]) -> _Matches:
    """Match by item id or fingerprint. An equal id is ignored if the positions are disjoint."""
    indexes_by_id = defaultdict(list)
    indexes_by_fingerprint = defaultdict(list)
    for index, signature in enumerate(previous):
        for item_id in signature.item_ids:
            indexes_by_id[item_id].append(index)
        for fingerprint in signature.fingerprints:
            indexes_by_fingerprint[fingerprint].append(index)
    matches = {}
    for item_index, item in enumerate(items):
        indexes = [index for item_id in item.item_ids for index in indexes_by_id[item_id]]
        indexes = [index for index in indexes if not _has_disjoint_positions(item, previous[index])]
        if not indexes:
            indexes = [index for fingerprint in item.fingerprints for index in indexes_by_fingerprint[fingerprint]]
        if indexes:
            matches[item_index] = indexes[-1]
    return matches


def _add_best_matches(
    matches: _Matches,
    items: Sequence[Signature],
    previous: Sequence[Signature],
    score_pair: Callable[[Signature, Signature], float],
) -> None:
    """Extend `matches` one to one with the unmatched signatures, highest positive score first."""
    matched_indexes = set(matches.values())
    unmatched = [(index, signature) for index, signature in enumerate(previous) if index not in matched_indexes]
    pairs = [
        _ScoredPair(-score, item_index, previous_index)
        for item_index, item in enumerate(items)
        if item_index not in matches
        for previous_index, signature in unmatched
        if (score := score_pair(item, signature))
    ]
    for pair in sorted(pairs):
        if pair.item_index not in matches and pair.previous_index not in matched_indexes:
            matches[pair.item_index] = pair.previous_index
            matched_indexes.add(pair.previous_index)


def _add_contained_matches(matches: _Matches, items: Sequence[Signature], previous: Sequence[Signature]) -> None:
    """Match each remaining item to a dismissal that contains it: one statement may now yield several items."""
    dismissals = [(index, signature) for index, signature in enumerate(previous) if signature.is_dismissed]
    for item_index, item in enumerate(items):
        containing_indexes = [index for index, dismissal in dismissals if item.positions <= dismissal.positions]
        if item.positions and containing_indexes:
            matches.setdefault(item_index, containing_indexes[0])


def _score_shared_ids(item: Signature, previous: Signature) -> float:
    return len(item.item_ids & previous.item_ids)


def _score_unanchored_dismissal(item: Signature, previous: Signature) -> float:
    """A dismissal from format 1 has no word positions, so it matches an otherwise unmatched item of its segment."""
    is_unanchored_dismissal = previous.is_dismissed and not previous.positions
    is_comparable = item.is_task_update == previous.is_task_update and _has_shared_segment(item, previous)
    return 1 + len(item.terms & previous.terms) if is_unanchored_dismissal and is_comparable else 0


def _has_shared_segment(first: Signature, second: Signature) -> bool:
    return not first.segment_ids.isdisjoint(second.segment_ids)


def _has_disjoint_positions(first: Signature, second: Signature) -> bool:
    return bool(first.positions and second.positions) and first.positions.isdisjoint(second.positions)

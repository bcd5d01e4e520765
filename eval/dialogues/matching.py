"""Matches the outputs of one owner to that owner's labels."""

from collections.abc import Sequence
from dataclasses import dataclass

from eval.dialogues.corpus import Label


@dataclass(frozen=True)
class Matching:
    found_labels: list[Label]
    """The required labels that some output matches."""
    missed_labels: list[Label]
    matched_indexes: set[int]
    """The outputs that a label excuses. Each label excuses one output, so a repeat is unmatched."""


def match_outputs(texts: Sequence[str], labels: Sequence[Label]) -> Matching:
    """Pair `texts` with `labels` by a maximum bipartite matching, so that the score does not depend on their order."""
    text_index_by_label: dict[int, int] = {}

    def assign_label(text_index: int, visited: set[int]) -> bool:
        for label_index, label in enumerate(labels):
            if label_index not in visited and label.matches_text(texts[text_index]):
                visited.add(label_index)
                if label_index not in text_index_by_label or assign_label(text_index_by_label[label_index], visited):
                    text_index_by_label[label_index] = text_index
                    return True
        return False

    for text_index in range(len(texts)):
        assign_label(text_index, set())
    required_labels = [label for label in labels if label.required]
    found_labels = [label for label in required_labels if any(map(label.matches_text, texts))]
    missed_labels = [label for label in required_labels if label not in found_labels]
    return Matching(found_labels, missed_labels, set(text_index_by_label.values()))


def format_ratio(count: int, total: int) -> str:
    return f"{count} of {total} ({count / total:.0%})" if total else "0 of 0"

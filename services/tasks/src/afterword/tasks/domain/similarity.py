"""Lexical similarity of task descriptions."""

from collections.abc import Iterable, Set

from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.common.ml.search.tokenizer import extract_query_terms

MIN_SAME_SEGMENT_OVERLAP = 0.5


def extract_terms(description: str) -> frozenset[str]:
    """Return the word stems of `description`, without stop words."""
    return frozenset(extract_query_terms(description))


def compute_similarity(first: Set[str], second: Set[str], *, shares_segment: bool = False) -> float:
    """Return the Jaccard index of the terms from two extractions of one conversation, or 0 for different tasks.

    One may add terms: "Send the lease" and "Send the lease to Ines". One may replace a term only with
    `shares_segment`, since "Send Ines the lease" and "Send Ines the invoice" are otherwise two tasks.
    """
    shared_count = len(first & second)
    if not shared_count:
        return 0
    overlap = shared_count / len(first | second)
    is_subset = shared_count == min(len(first), len(second))
    is_elaboration = is_subset and (shared_count > 1 or shares_segment)
    is_rewording = shares_segment and overlap >= MIN_SAME_SEGMENT_OVERLAP
    return overlap if first == second or is_elaboration or is_rewording else 0


def find_referenced_task(description: str, tasks: Iterable[ActionItem]) -> ActionItem | None:
    """Return the task that an update such as "I sent the lease" refers to. The first of `tasks` wins a tie.

    The terms of one must include those of the other. The update may omit the task's verb, but not have another: "The
    dentist appointment" refers to "Book the dentist", and "Pay the dentist" does not.
    """
    update_terms = extract_query_terms(description)
    best_task = None
    best_score = 0.0
    for task in tasks:
        task_terms = extract_query_terms(task.description)
        shared_terms = set(update_terms) & set(task_terms)
        if not shared_terms:
            continue
        is_subset = len(shared_terms) == min(len(update_terms), len(task_terms))
        omits_only_verb = update_terms[0] in shared_terms and set(task_terms[1:]) <= shared_terms
        score = len(shared_terms) / len({*update_terms, *task_terms})
        if score > best_score and (is_subset or omits_only_verb):
            best_task = task
            best_score = score
    return best_task

"""Matches newly extracted facts and tasks to stored ones, so that an item that is extracted again keeps its id."""

import uuid
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence

from afterword.api.conversations.v1.extraction_pb2 import ExtractedFact, ExtractedTask, Extraction
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.transcript import normalize_text

MIN_REWORDING_OVERLAP = 0.5

# Match keys, from the most to the least specific. A key of None matches nothing.
_FACT_KEYS: list[Callable[[ExtractedFact], Hashable]] = [
    lambda fact: (normalize_text(fact.content), fact.segment_id),
    lambda fact: normalize_text(fact.content),
    lambda fact: (
        (fact.subject, fact.predicate, fact.negated, *(normalize_text(argument.value) for argument in fact.arguments))
        if fact.predicate and fact.arguments
        else None
    ),
]
_TASK_KEYS: list[Callable[[ExtractedTask], Hashable]] = [
    lambda task: (normalize_text(task.description), task.candidate_action, *task.source_segment_ids),
    lambda task: (normalize_text(task.description), task.candidate_action),
]


def collect_ids(extraction: Extraction) -> set[str]:
    return {fact.id for fact in extraction.facts if fact.id} | {task.id for task in extraction.tasks if task.id}


def assign_new_ids(extraction: Extraction) -> None:
    """Give a random id to each item that has none."""
    for fact in extraction.facts:
        fact.id = fact.id or uuid.uuid4().hex
    for task in extraction.tasks:
        task.id = task.id or uuid.uuid4().hex


def inherit_stored_ids(aggregate: ConversationAggregate, extraction: Extraction) -> None:
    """Give each item of `extraction` that has no id the id of the stored item that it matches, if any."""
    stored = aggregate.workings.extraction
    used_ids = collect_ids(extraction)
    stored_facts = [fact for fact in stored.facts if fact.id not in used_ids]
    stored_tasks = [task for task in stored.tasks if task.id not in used_ids]
    _inherit_ids_by_key(extraction.facts, stored_facts, _FACT_KEYS)
    unmatched_tasks = _inherit_ids_by_key(extraction.tasks, stored_tasks, _TASK_KEYS)
    _inherit_reworded_task_ids(extraction.tasks, unmatched_tasks)
    _inherit_placeholder_ids(aggregate, extraction)


def _inherit_ids_by_key[Item: (ExtractedFact, ExtractedTask)](
    new_items: Sequence[Item], stored_items: Iterable[Item], key_functions: list[Callable[[Item], Hashable]]
) -> list[Item]:
    """Give each new item the id of at most one stored item. Returns the stored items that remain unmatched."""
    unmatched_items = {item.id: item for item in stored_items}
    for get_key in key_functions:
        ids_by_key: defaultdict[Hashable, deque[str]] = defaultdict(deque)
        for item in unmatched_items.values():
            ids_by_key[get_key(item)].append(item.id)
        ids_by_key.pop(None, None)
        for item in new_items:
            if not item.id and (matching_ids := ids_by_key.get(get_key(item))):
                item.id = matching_ids.popleft()
                del unmatched_items[item.id]
    return list(unmatched_items.values())


def _inherit_reworded_task_ids(new_tasks: Sequence[ExtractedTask], stored_tasks: list[ExtractedTask]) -> None:
    """Match tasks that cite the same first segment and share most of their words."""
    tasks_by_segment_id = defaultdict(list)
    for task in stored_tasks:
        tasks_by_segment_id[next(iter(task.source_segment_ids), "")].append(task)
    for task in new_tasks:
        if task.id or not task.source_segment_ids:
            continue
        candidates = tasks_by_segment_id[task.source_segment_ids[0]]
        for candidate in candidates:
            if _is_rewording(task, candidate):
                task.id = candidate.id
                candidates.remove(candidate)
                break


def _is_rewording(task: ExtractedTask, other_task: ExtractedTask) -> bool:
    words = set(normalize_text(task.description).split())
    other_words = set(normalize_text(other_task.description).split())
    is_similar = len(words & other_words) > MIN_REWORDING_OVERLAP * max(len(words), len(other_words))
    return is_similar and task.candidate_action == other_task.candidate_action


def _inherit_placeholder_ids(aggregate: ConversationAggregate, extraction: Extraction) -> None:
    """Placeholders have no text, so they match by segment and order. A corrected segment's facts get new ids."""
    stored = aggregate.workings.extraction
    stale_segment_ids = aggregate.stale_segment_ids
    unused_ids = set(aggregate.workings.placeholder_item_ids) - collect_ids(extraction)
    facts = [fact for fact in stored.facts if fact.id in unused_ids and fact.segment_id not in stale_segment_ids]
    tasks = [task for task in stored.tasks if task.id in unused_ids]
    _inherit_ids_in_order(extraction.facts, facts, lambda fact: fact.segment_id)
    _inherit_ids_in_order(extraction.tasks, tasks, lambda task: (task.candidate_action, *task.source_segment_ids[:1]))


def _inherit_ids_in_order[Item: (ExtractedFact, ExtractedTask)](
    new_items: Sequence[Item], stored_items: Sequence[Item], get_key: Callable[[Item], Hashable]
) -> None:
    """Match only under keys that have as many unmatched `new_items` as `stored_items`."""
    stored_counts = Counter(map(get_key, stored_items))
    new_counts = Counter(get_key(item) for item in new_items if not item.id)
    matchable_items = [item for item in stored_items if stored_counts[get_key(item)] == new_counts[get_key(item)]]
    _inherit_ids_by_key(new_items, matchable_items, [get_key])

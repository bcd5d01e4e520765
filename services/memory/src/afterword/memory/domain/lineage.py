"""Memories linked by `parent_id` form a lineage, of which one member is listed.

A child either duplicates its parent or was superseded by it. A `related` parameter maps ids to the items of one or
more complete lineages.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime

from afterword.api.memory.v1.item_pb2 import (
    DELETION_CAUSE_DELETE,
    MEMORY_STATUS_SUPERSEDED,
    ORIGIN_OMI_CANONICAL,
    Deletion,
    Item,
)
from afterword.common.clock import to_timestamp
from afterword.memory.domain import lifecycle, policy


def can_be_shadowed(item: Item) -> bool:
    """False for most items, whose lineage then need not be read. Only Omi leaves a root that a child outranks."""
    can_be_outranked = item.origin == ORIGIN_OMI_CANONICAL and not lifecycle.is_long_term(item)
    return bool(item.parent_id) or can_be_outranked


def find_shadowed_ids(related: Mapping[str, Item]) -> set[str]:
    """Return the ids of the current items that another current item of the same lineage outranks."""
    items_by_root: defaultdict[str, list[Item]] = defaultdict(list)
    for item in filter(policy.is_current, related.values()):
        items_by_root[_find_root_id(item, related)].append(item)
    return {item.memory.id for items in items_by_root.values() for item in sorted(items, key=_get_rank)[1:]}


def delete_with_duplicates(items: Iterable[Item], related: Mapping[str, Item], now: datetime) -> None:
    """Delete `items` and their hidden duplicates at the owner's request, and reinstate what they superseded."""
    deleted_ids = {item.memory.id for item in items}
    duplicate_pairs = [
        {memory_id, item.parent_id}
        for memory_id, item in related.items()
        if _is_duplicate(item) and item.parent_id in related
    ]
    while linked_ids := set[str]().union(*(pair for pair in duplicate_pairs if pair & deleted_ids)) - deleted_ids:
        deleted_ids |= linked_ids
    undeleted = [related[memory_id] for memory_id in deleted_ids if not lifecycle.is_deleted(related[memory_id])]
    delete_items(undeleted, related, Deletion(cause=DELETION_CAUSE_DELETE, deleted_at=to_timestamp(now)), now)


def delete_items(items: Iterable[Item], related: Mapping[str, Item], deletion: Deletion, now: datetime) -> None:
    """Tombstone `items`. Each child is attached to its nearest remaining ancestor, or reinstated if it has none."""
    parent_by_deleted_id = {item.memory.id: item.parent_id for item in items}
    for memory_id in parent_by_deleted_id:
        lifecycle.tombstone_item(related[memory_id], deletion)
    for item in related.values():
        if item.parent_id not in parent_by_deleted_id:
            continue
        ancestor_id = _find_remaining_ancestor_id(item, parent_by_deleted_id)
        if ancestor_id in related and not lifecycle.is_deleted(related[ancestor_id]):
            item.parent_id = ancestor_id
            item.memory.superseded_by = ancestor_id if item.memory.superseded_by else ""
        else:
            lifecycle.reinstate_item(item, now)


def reinstate_superseded(successor: Item, related: Mapping[str, Item], now: datetime) -> None:
    """Reinstate the items that `successor` directly superseded."""
    for item in related.values():
        if item.parent_id == successor.memory.id and item.memory.superseded_by:
            lifecycle.reinstate_item(item, now)


def list_descendants(memory_id: str, related: Mapping[str, Item]) -> list[Item]:
    """Return them in breadth-first order. Stored lineages may contain cycles."""
    descendants: dict[str, Item] = {}
    parent_ids = {memory_id}
    while parent_ids:
        children = {
            child_id: item
            for child_id, item in related.items()
            if item.parent_id in parent_ids and child_id not in descendants
        }
        descendants |= children
        parent_ids = set(children)
    descendants.pop(memory_id, None)
    return list(descendants.values())


def _is_duplicate(item: Item) -> bool:
    return bool(item.parent_id) and not item.memory.superseded_by and item.status != MEMORY_STATUS_SUPERSEDED


def _find_remaining_ancestor_id(item: Item, parent_by_deleted_id: Mapping[str, str]) -> str:
    ancestor_id = item.parent_id
    visited_ids: set[str] = set()
    while ancestor_id in parent_by_deleted_id and ancestor_id not in visited_ids:
        visited_ids.add(ancestor_id)
        ancestor_id = parent_by_deleted_id[ancestor_id]
    return ancestor_id


def _find_root_id(item: Item, related: Mapping[str, Item]) -> str:
    """The root of a cycle is its smallest id."""
    path = [item.memory.id]
    while path[-1] in related and (parent_id := related[path[-1]].parent_id):
        if parent_id in path:
            return min(path[path.index(parent_id) :])
        path.append(parent_id)
    return path[-1]


def _get_rank(item: Item) -> tuple[bool, bool, bool, int, str]:
    """Sorts Long-term first and Archive last, then roots first, then newest first."""
    return (
        not lifecycle.is_long_term(item),
        lifecycle.is_archived(item),
        bool(item.parent_id),
        -item.memory.updated_at.ToMicroseconds(),
        item.memory.id,
    )

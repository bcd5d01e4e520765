"""The memory repository: reads and writes items by id, key and lineage, whichever collection holds them."""

from collections.abc import Iterable, Sequence

from afterword.api.memory.v1.item_pb2 import Item
from afterword.common.accounts.cache import Changes
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.store import Document, Index, Row
from afterword.memory.domain import lifecycle, lineage
from afterword.memory.storage import item_rows, layout
from afterword.memory.storage.errors import (
    CANONICAL_UNAVAILABLE,
    HISTORICAL_UNAVAILABLE,
    SUPPRESSION_UNAVAILABLE,
    translate_unavailable,
)
from afterword.memory.storage.legacy import historical_rows
from afterword.memory.storage.queries import has_rows, list_rows_among, list_rows_containing


async def get_item(account: Account, memory_id: str) -> Item | None:
    return (await get_items(account, [memory_id])).get(memory_id)


async def get_items(account: Account, memory_ids: Iterable[str]) -> dict[str, Item]:
    """Return the items, in any state, by id. Missing, unreadable and suppressed rows are omitted."""
    unique_ids = dict.fromkeys(memory_ids)
    canonical = await _get_rows(account, layout.ITEMS, unique_ids, CANONICAL_UNAVAILABLE)
    remaining_ids = unique_ids.keys() - canonical.keys()
    historical = await _get_rows(account, layout.HISTORICAL, remaining_ids, HISTORICAL_UNAVAILABLE)
    overrides = await _get_rows(account, layout.OVERRIDES, historical, SUPPRESSION_UNAVAILABLE)
    items = await item_rows.decode_rows(account, canonical.values())
    for row_id, row in historical.items():
        if row_id not in overrides and (item := historical_rows.decode_row(account, row)):
            items.append(item)
    return _index_by_id(items)


def save_item(tx: AccountTransaction, item: Item) -> None:
    """Write the next revision of `item`, and the override that suppresses its historical row if it needs one.

    Raises MalformedValueError if `item` is in an invalid state.
    """
    memory_id = item.memory.id
    is_deleted = lifecycle.is_deleted(item)
    was_historical_only = lifecycle.is_historical_only(item)
    if was_historical_only and not is_deleted and not item.vector:
        item.unsettled = True  # Maintenance computes its vector.
    item.revision += 1
    document = item_rows.encode_item(tx, item)
    if was_historical_only and is_deleted:  # The override is the whole tombstone.
        _save_override(tx, memory_id, document)
        return
    tx.put(tx.build_path(layout.ITEMS, memory_id), document)
    if was_historical_only or (is_deleted and lifecycle.is_legacy(item)):
        _save_override(tx, memory_id, {"status": "tombstoned" if is_deleted else "active"})


async def clear_override_tombstone(tx: AccountTransaction, memory_id: str) -> None:
    """For a deleted memory that is being restored. The override remains, and still suppresses the historical row."""
    if await tx.get(tx.build_path(layout.OVERRIDES, memory_id)):
        _save_override(tx, memory_id, {"status": "active"})


async def get_canonical_row(account: Account, memory_id: str) -> Row | None:
    return await account.get(account.build_path(layout.ITEMS, memory_id))


def get_changed_ids(changes: Changes) -> set[str]:
    """Return the ids of the memories that `changes` affects. Deleting a suppressed historical row affects none."""
    return changes.get(layout.ITEMS, set()) | changes.get(layout.OVERRIDES, set())


async def has_legacy_items(account: Account) -> bool:
    """Whether any memory of `account` originated in Omi's backend."""
    if await account.query(layout.OMI_ITEMS.build_query(account.root, limit=1, fields=())):
        return True
    return await has_rows(account, layout.HISTORICAL) or await has_rows(account, layout.OVERRIDES)


async def list_items_by_text_key(account: Account, text_keys: Iterable[str]) -> list[Item]:
    return await _list_items_among(account, layout.ITEMS_BY_TEXT, text_keys)


async def list_items_by_topic_key(account: Account, topic_keys: Iterable[str]) -> list[Item]:
    return await _list_items_among(account, layout.ITEMS_BY_TOPIC, topic_keys)


async def list_items_citing(account: Account, source_ids: Sequence[str]) -> list[Item]:
    """Return the canonical memories and tombstones that cite, or originally cited, any of `source_ids`."""
    with translate_unavailable(CANONICAL_UNAVAILABLE):
        rows = await list_rows_containing(account, layout.ITEMS_BY_SOURCE, source_ids)
        rows += await list_rows_containing(account, layout.OVERRIDES_BY_SOURCE, source_ids)
    return await item_rows.decode_rows(account, rows)


async def get_lineages(account: Account, items: Iterable[Item]) -> dict[str, Item]:
    """Return `items` and every undeleted canonical item that `parent_id` links to them, transitively."""
    frontier = _index_by_id(items)
    related = dict(frontier)
    queried_ids: set[str] = set()
    while frontier:
        parent_ids = {item.parent_id for item in frontier.values() if item.parent_id} - related.keys() - queried_ids
        parent_rows = await _get_rows(account, layout.ITEMS, parent_ids, CANONICAL_UNAVAILABLE)
        linked_items = await item_rows.decode_rows(account, parent_rows.values())
        canonical_ids = {memory_id for memory_id, item in frontier.items() if not lifecycle.is_historical_only(item)}
        unqueried_ids = (canonical_ids | parent_ids) - queried_ids
        for index in layout.ITEMS_BY_PARENT:
            linked_items += await _list_items_among(account, index, unqueried_ids)
        queried_ids |= unqueried_ids
        frontier = {
            memory_id: item
            for memory_id, item in _index_by_id(linked_items).items()
            if memory_id not in related and not lifecycle.is_deleted(item)
        }
        related |= frontier
    return related


async def get_related_items(account: Account, items: Sequence[Item]) -> dict[str, Item]:
    """Return the lineages of `items`, and the historical rows that are their direct parents or children."""
    related = await get_lineages(account, items)
    legacy_ids = [item.memory.id for item in items if lifecycle.is_legacy(item)]
    related = _index_by_id(await _list_items_among(account, layout.ITEMS_BY_SUCCESSOR, legacy_ids)) | related
    linked_ids = await historical_rows.find_ids_superseded_by(account, legacy_ids)
    linked_ids.update(item.parent_id for item in items if item.parent_id)
    return await get_items(account, linked_ids - related.keys()) | related


async def exclude_shadowed(account: Account, items: Sequence[Item]) -> list[Item]:
    """Return those of `items` that no other member of their lineage outranks."""
    related = await get_lineages(account, filter(lineage.can_be_shadowed, items))
    shadowed_ids = lineage.find_shadowed_ids(related)
    return [item for item in items if item.memory.id not in shadowed_ids] if shadowed_ids else list(items)


def _save_override(tx: AccountTransaction, memory_id: str, fields: Document) -> None:
    override = {"uid": tx.uid, "memory_id": memory_id, "public_id": memory_id, "origin": "legacy", "updated_at": tx.now}
    tx.put(tx.build_path(layout.OVERRIDES, memory_id), fields | override)


async def _list_items_among(account: Account, index: Index, values: Iterable[str]) -> list[Item]:
    with translate_unavailable(CANONICAL_UNAVAILABLE):
        return await item_rows.decode_rows(account, await list_rows_among(account, index, values))


async def _get_rows(
    account: Account, collection: str, row_ids: Iterable[str], unavailable_message: str
) -> dict[str, Row]:
    paths = [account.build_path(collection, row_id) for row_id in row_ids]
    if not paths:
        return {}
    with translate_unavailable(unavailable_message):
        return {row.id: row for row in await account.get_many(paths) if row}


def _index_by_id(items: Iterable[Item]) -> dict[str, Item]:
    return {item.memory.id: item for item in items}

"""Reads tombstones, which are rows of `memory_items`, overrides, or historical rows that Omi flagged as deleted."""

from collections.abc import AsyncIterator, Collection
from enum import Enum, auto

from afterword.api.memory.v1.item_pb2 import DELETION_CAUSE_OUTDATED, MEMORY_STATUS_TOMBSTONED, Item
from afterword.api.memory.v1.memory_pb2 import Memory
from afterword.common.accounts.transaction import Account
from afterword.common.background.scheduling import iterate_cooperatively
from afterword.common.store import Row, escape_path_segment
from afterword.memory.domain import lifecycle
from afterword.memory.storage import item_rows, layout
from afterword.memory.storage.errors import CANONICAL_UNAVAILABLE
from afterword.memory.storage.legacy import historical_rows
from afterword.memory.storage.queries import iterate_collection

# In order of precedence: a row in one collection hides the same id in the later ones.
_COLLECTIONS = (layout.ITEMS, layout.OVERRIDES, layout.HISTORICAL)


class IdState(Enum):
    IN_USE = auto()
    DELETED_BY_OWNER = auto()
    OUTDATED = auto()
    """Deleted because its conversation no longer yields the fact."""


async def get_id_states(account: Account, memory_ids: Collection[str]) -> dict[str, IdState]:
    """Return the state of each of `memory_ids` that a memory has or had."""
    states: dict[str, IdState] = {}
    for collection in _COLLECTIONS:
        paths = [account.build_path(collection, memory_id) for memory_id in memory_ids if memory_id not in states]
        if not paths:
            break
        for row in filter(None, await account.get_many(paths)):
            if tombstone := _decode_tombstone(account, collection, row):
                is_outdated = tombstone.deletion.cause == DELETION_CAUSE_OUTDATED
                states[row.id] = IdState.OUTDATED if is_outdated else IdState.DELETED_BY_OWNER
            elif collection != layout.HISTORICAL or historical_rows.decode_row(account, row):
                states[row.id] = IdState.IN_USE
    return states


async def iterate_tombstones(account: Account) -> AsyncIterator[list[Item]]:
    """Yield every tombstone once, in pages."""
    seen_ids: set[str] = set()
    for collection in _COLLECTIONS:
        fields = historical_rows.DELETION_FIELDS if collection == layout.HISTORICAL else None
        async for rows in iterate_collection(account, collection, CANONICAL_UNAVAILABLE, fields=fields):
            unseen_rows = [row for row in rows if row.id not in seen_ids and escape_path_segment(row.id) == row.id]
            seen_ids.update(row.id for row in unseen_rows)
            yield [
                tombstone
                async for row in iterate_cooperatively(unseen_rows)
                if (tombstone := _decode_tombstone(account, collection, row))
            ]


def _decode_tombstone(account: Account, collection: str, row: Row) -> Item | None:
    """None if `row` is not a tombstone. One that holds no readable item gives an item with only an id."""
    if collection == layout.HISTORICAL:
        is_deleted = historical_rows.is_deleted(row.data)
    else:
        has_item = collection == layout.ITEMS or item_rows.is_afterword_row(row)
        if has_item and (item := item_rows.decode_row(account, row)):
            return item if lifecycle.is_deleted(item) else None
        is_deleted = row.data.get("status") == "tombstoned"
    return Item(memory=Memory(id=row.id), status=MEMORY_STATUS_TOMBSTONED) if is_deleted else None

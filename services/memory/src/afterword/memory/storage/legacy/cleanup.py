"""Deletes what Omi stored about memories that are already suppressed. No memory's visibility depends on this."""

from collections.abc import Iterable, Sequence

from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.background.scheduling import iterate_cooperatively
from afterword.common.store import build_collection_query
from afterword.memory.storage import layout
from afterword.memory.storage.queries import PAGE_SIZE, has_rows, list_rows_among, list_rows_containing


def delete_historical_rows(tx: AccountTransaction, memory_ids: Iterable[str]) -> None:
    for memory_id in memory_ids:
        tx.delete(tx.build_path(layout.HISTORICAL, memory_id))


async def delete_assertions(tx: AccountTransaction, memory_ids: Sequence[str]) -> None:
    """An assertion row refers to its memory by the field `memory_id`, or by its own id."""
    if not await has_rows(tx, layout.OMI_ASSERTIONS):
        return
    for row in await list_rows_among(tx, layout.OMI_ASSERTIONS_BY_MEMORY, memory_ids, fields=()):
        tx.delete(row.path)
    for memory_id in memory_ids:
        tx.delete(tx.build_path(layout.OMI_ASSERTIONS, memory_id))


async def delete_graph_references(tx: AccountTransaction, memory_ids: Sequence[str]) -> None:
    """Remove `memory_ids` from Omi's nodes and edges, and delete those that are left with none."""
    for index in layout.OMI_GRAPH_BY_MEMORY:
        if not await has_rows(tx, index.collection):
            continue
        for row in await list_rows_containing(tx, index, memory_ids):
            if remaining_ids := [memory_id for memory_id in row.data["memory_ids"] if memory_id not in memory_ids]:
                tx.update(row.path, {"memory_ids": remaining_ids})
            else:
                tx.delete(row.path)


def build_evidence_paths(account: Account, evidence_ids: Iterable[str]) -> list[str]:
    return [account.build_path(layout.OMI_EVIDENCE, evidence_id) for evidence_id in evidence_ids]


async def find_ledger_paths(account: Account, memory_ids: set[str]) -> list[str]:
    """Return the paths of Omi's ledger rows that contain any of `memory_ids`. With no index, this reads every row."""
    if not memory_ids:
        return []
    paths = []
    for collection in layout.OMI_LEDGER:
        async for rows in account.iterate_pages(build_collection_query(account.root, collection), PAGE_SIZE):
            async for row in iterate_cooperatively(rows):
                if _has_any_id([row.id, row.data], memory_ids):
                    paths.append(row.path)
    return paths


def _has_any_id(value: object, memory_ids: set[str]) -> bool:
    if isinstance(value, dict):
        return not memory_ids.isdisjoint(value) or _has_any_id(list(value.values()), memory_ids)
    if isinstance(value, list):
        return any(_has_any_id(element, memory_ids) for element in value)
    return isinstance(value, str) and value in memory_ids

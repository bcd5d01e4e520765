"""Queries for rows whose indexed field holds one of many values."""

import asyncio
from collections.abc import Iterable
from itertools import batched

from afterword.common.accounts.transaction import Account
from afterword.common.store import Index, Row
from afterword.common.store.query import MAX_AMONG_VALUES


async def scan_rows_among(
    account: Account, index: Index, values: Iterable[str], fields: tuple[str, ...] | None = None
) -> list[Row]:
    """Return the rows that match any of `values` in the `among` field of `index`."""
    batches = batched(dict.fromkeys(filter(None, values)), MAX_AMONG_VALUES)
    results = await asyncio.gather(
        *(account.scan(index.build_query(account.root, among=batch, fields=fields)) for batch in batches)
    )
    return [row for rows in results for row in rows]


async def get_rows_among(account: Account, index: Index, values: Iterable[str]) -> list[Row]:
    """Like `scan_rows_among`, but inside a transaction the rows reflect its own writes."""
    paths = [row.path for row in await scan_rows_among(account, index, values, fields=())]
    return list(filter(None, await account.get_many(paths)))

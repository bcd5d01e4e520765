"""Row queries that the repositories share."""

from collections.abc import AsyncIterator, Iterable
from itertools import batched

from afterword.common.accounts.transaction import Account
from afterword.common.background.tasks import gather_with_limit
from afterword.common.store import Index, Row, build_collection_query
from afterword.common.store.query import MAX_AMONG_VALUES
from afterword.memory.storage.errors import translate_unavailable

MAX_CONCURRENT_QUERIES = 8
PAGE_SIZE = 300


async def list_rows_among(
    account: Account, index: Index, values: Iterable[str], fields: tuple[str, ...] | None = None
) -> list[Row]:
    """Return the rows whose indexed field is one of `values`. A value with no row costs 1/MAX_AMONG of a read."""
    batches = batched(sorted(set(values) - {""}), MAX_AMONG_VALUES)
    queries = (account.query(index.build_query(account.root, among=batch, fields=fields)) for batch in batches)
    return [row for rows in await gather_with_limit(MAX_CONCURRENT_QUERIES, queries) for row in rows]


async def list_rows_containing(account: Account, index: Index, values: Iterable[str]) -> list[Row]:
    """Return, once each, the rows whose indexed array contains any of `values`."""
    queries = (account.scan(index.build_query(account.root, contains=value)) for value in values)
    results = await gather_with_limit(MAX_CONCURRENT_QUERIES, queries)
    return list({row.path: row for rows in results for row in rows}.values())


async def has_rows(account: Account, collection: str) -> bool:
    return bool(await account.query(build_collection_query(account.root, collection, limit=1, fields=())))


async def iterate_collection(
    account: Account,
    collection: str,
    unavailable_message: str,
    *,
    fields: tuple[str, ...] | None = None,
    page_size: int = PAGE_SIZE,
) -> AsyncIterator[list[Row]]:
    """Yield every row of `collection`, in pages. Raises StorageUnavailableError with `unavailable_message`."""
    query = build_collection_query(account.root, collection, fields=fields)
    with translate_unavailable(unavailable_message):
        async for rows in account.iterate_pages(query, page_size):
            yield rows

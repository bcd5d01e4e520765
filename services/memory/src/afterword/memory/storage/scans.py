"""Reads an account's memories page by page."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from afterword.api.memory.v1.item_pb2 import Item
from afterword.common.accounts.transaction import Account
from afterword.common.background.scheduling import iterate_cooperatively
from afterword.common.store import Row
from afterword.memory.storage import counters, item_rows, layout, suppression
from afterword.memory.storage.errors import CANONICAL_UNAVAILABLE, HISTORICAL_UNAVAILABLE
from afterword.memory.storage.legacy import historical_rows
from afterword.memory.storage.queries import iterate_collection
from afterword.memory.storage.suppression import Suppressor

_ACTIVE_SHORT_TERM = ("short_term", "active")


@dataclass(frozen=True)
class ItemPage:
    items: list[Item]
    unreadable_count: int = 0


async def build_historical_page(account: Account, rows: Sequence[Row], suppressors: Sequence[Suppressor]) -> ItemPage:
    """Decode those of the historical `rows` that are neither suppressed nor deleted."""
    suppressed_ids = await suppression.find_suppressed_ids(account, [row.id for row in rows], suppressors)
    if suppressed_ids:
        counters.suppressed.add(len(suppressed_ids))
    live_rows = [row for row in rows if row.id not in suppressed_ids and not historical_rows.is_deleted(row.data)]
    items = [
        item async for row in iterate_cooperatively(live_rows) if (item := historical_rows.decode_row(account, row))
    ]
    return ItemPage(items, unreadable_count=len(live_rows) - len(items))


async def iterate_historical_pages(account: Account) -> AsyncIterator[ItemPage]:
    async for rows in iterate_collection(account, layout.HISTORICAL, HISTORICAL_UNAVAILABLE):
        yield await build_historical_page(account, rows, await suppression.list_nonempty_suppressors(account))


def iterate_canonical_rows(account: Account) -> AsyncIterator[list[Row]]:
    return iterate_collection(account, layout.ITEMS, CANONICAL_UNAVAILABLE)


async def iterate_all_pages(account: Account) -> AsyncIterator[ItemPage]:
    """Yield each memory once. Historical rows come first, so that one materialised during the scan is not missed."""
    seen_ids: set[str] = set()
    async for page in iterate_historical_pages(account):
        seen_ids.update(item.memory.id for item in page.items)
        yield page
    async for rows in iterate_canonical_rows(account):
        unseen_rows = [row for row in rows if row.id not in seen_ids]
        items = await item_rows.decode_rows(account, unseen_rows)
        yield ItemPage(items, unreadable_count=len(unseen_rows) - len(items))


async def iterate_historical_ids(account: Account, page_size: int) -> AsyncIterator[list[str]]:
    """Includes suppressed, deleted and unreadable rows."""
    async for rows in iterate_collection(
        account, layout.HISTORICAL, HISTORICAL_UNAVAILABLE, fields=(), page_size=page_size
    ):
        yield [row.id for row in rows]


async def iterate_undeleted_canonical_ids(account: Account, page_size: int) -> AsyncIterator[list[str]]:
    """Includes unreadable rows."""
    async for rows in iterate_collection(
        account, layout.ITEMS, CANONICAL_UNAVAILABLE, fields=("status",), page_size=page_size
    ):
        yield [row.id for row in rows if row.data.get("status") != "tombstoned"]


async def iterate_auxiliary_paths(account: Account, page_size: int) -> AsyncIterator[list[str]]:
    for collection in layout.AUXILIARY_COLLECTIONS:
        async for rows in iterate_collection(
            account, collection, CANONICAL_UNAVAILABLE, fields=(), page_size=page_size
        ):
            yield [row.path for row in rows]


async def iterate_due_items(account: Account, page_size: int) -> AsyncIterator[list[Item]]:
    """Yield the unsettled items, then the Short-term items that expired by `account.now`."""
    unsettled_query = layout.UNSETTLED_ITEMS.build_query(account.root)
    expired_query = layout.ITEMS_BY_EXPIRY.build_query(account.root, *_ACTIVE_SHORT_TERM, high=account.now)
    for query in (unsettled_query, expired_query):
        async for rows in account.iterate_pages(query, page_size):
            yield await item_rows.decode_rows(account, rows)


async def find_next_expiry(account: Account, not_before: datetime) -> datetime | None:
    query = layout.ITEMS_BY_EXPIRY.build_query(account.root, *_ACTIVE_SHORT_TERM, low=not_before, limit=1, fields=())
    rows = await account.query(query)
    return rows[0].data["expires_at"] if rows else None

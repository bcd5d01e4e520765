"""A canonical row or an override, in any state, suppresses the historical row with the same id.

If either collection is unavailable, the read fails. It never falls back to the historical row.
"""

import asyncio
from collections.abc import Collection, Sequence
from typing import NamedTuple

from afterword.common.accounts.transaction import Account
from afterword.common.store import Index
from afterword.memory.storage import layout
from afterword.memory.storage.errors import CANONICAL_UNAVAILABLE, SUPPRESSION_UNAVAILABLE, translate_unavailable
from afterword.memory.storage.queries import has_rows, list_rows_among


class Suppressor(NamedTuple):
    """A collection whose rows suppress historical rows."""

    index_by_id: Index
    unavailable_message: str


CANONICAL_SUPPRESSOR = Suppressor(layout.ITEMS_BY_ID, CANONICAL_UNAVAILABLE)
ALL_SUPPRESSORS: Sequence[Suppressor] = (
    CANONICAL_SUPPRESSOR,
    Suppressor(layout.OVERRIDES_BY_ID, SUPPRESSION_UNAVAILABLE),
)


async def list_nonempty_suppressors(account: Account) -> list[Suppressor]:
    """In most accounts at least one of the collections is empty, and then need not be queried by id."""

    async def is_nonempty(suppressor: Suppressor) -> bool:
        with translate_unavailable(suppressor.unavailable_message):
            return await has_rows(account, suppressor.index_by_id.collection)

    results = await asyncio.gather(*map(is_nonempty, ALL_SUPPRESSORS))
    return [suppressor for suppressor, has_any_row in zip(ALL_SUPPRESSORS, results, strict=True) if has_any_row]


async def find_suppressed_ids(
    account: Account, memory_ids: Collection[str], suppressors: Sequence[Suppressor] = ALL_SUPPRESSORS
) -> set[str]:
    suppressed_ids: set[str] = set()
    for suppressor in suppressors:
        with translate_unavailable(suppressor.unavailable_message):
            rows = await list_rows_among(account, suppressor.index_by_id, set(memory_ids) - suppressed_ids, fields=())
        suppressed_ids.update(row.id for row in rows)
    return suppressed_ids

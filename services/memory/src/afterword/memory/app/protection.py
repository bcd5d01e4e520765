"""Encrypts, on request, the memories that Omi stored as plaintext."""

from collections.abc import AsyncIterator

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.memory.v1.item_pb2 import ORIGIN_HISTORICAL
from afterword.common.errors import NotFoundError
from afterword.memory.app.dependencies import MemoryDependencies
from afterword.memory.app.transactions import run_unit_of_work
from afterword.memory.domain import lifecycle, policy
from afterword.memory.storage import item_rows, memories, scans
from afterword.memory.storage.unit_of_work import MemoryUnitOfWork


async def iterate_unprotected_ids(dependencies: MemoryDependencies, owner: Owner) -> AsyncIterator[list[str]]:
    account = await dependencies.accounts.open_account(owner)
    async for page in scans.iterate_historical_pages(account):
        yield [item.memory.id for item in page.items if item.memory.data_protection_level != "enhanced"]
    async for rows in scans.iterate_canonical_rows(account):
        items = await item_rows.decode_rows(account, (row for row in rows if not item_rows.is_afterword_row(row)))
        yield [item.memory.id for item in items if not lifecycle.is_deleted(item)]


async def protect_memory(dependencies: MemoryDependencies, owner: Owner, memory_id: str) -> None:
    """Materialise the memory unless its row is already encrypted. Raises NotFoundError."""

    async def apply_protection(unit_of_work: MemoryUnitOfWork) -> None:
        item = await unit_of_work.get_item(memory_id)
        if item is None or lifecycle.is_deleted(item):
            raise NotFoundError(policy.MEMORY_NOT_FOUND)
        row = await memories.get_canonical_row(unit_of_work.tx, memory_id)
        is_encrypted = item_rows.is_afterword_row(row) if row else item.memory.data_protection_level == "enhanced"
        if item.origin == ORIGIN_HISTORICAL:
            item.memory.data_protection_level = "enhanced"
        if not is_encrypted:
            lifecycle.mark_materialised(item, unit_of_work.now)

    await run_unit_of_work(dependencies, owner, apply_protection)

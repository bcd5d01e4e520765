"""Maintenance of one account, as a job or on an operator's request, and the operator's repair."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.memory.v1.item_pb2 import Item
from afterword.api.memory.v1.maintenance_service_pb2 import RepairMemoriesResponse
from afterword.common.accounts.transaction import AccountTransaction
from afterword.memory.app.consolidation import consolidate_items
from afterword.memory.app.dependencies import MemoryDependencies
from afterword.memory.app.job_kinds import MAINTENANCE_JOB
from afterword.memory.app.transactions import require_writes_enabled, run_unit_of_work, split_into_batches
from afterword.memory.domain import lifecycle
from afterword.memory.domain.consolidation import Outcome
from afterword.memory.storage import counters, item_rows, scans
from afterword.memory.storage.unit_of_work import MemoryUnitOfWork

MAINTENANCE_PAGE_SIZE = 100
DEFERRED_RETRY_DELAY = timedelta(seconds=15)
NEXT_RUN_JOB_KEY = "later"


async def run_maintenance(dependencies: MemoryDependencies, owner: Owner) -> Counter[Outcome]:
    """Consolidate the unsettled memories and then the expired ones, and schedule the next run."""
    require_writes_enabled(dependencies)
    outcomes = Counter[Outcome]()
    async with dependencies.maintenance_lock.acquire(owner.uid):
        account = await dependencies.accounts.open_account(owner)
        async for items in scans.iterate_due_items(account, MAINTENANCE_PAGE_SIZE):
            for batch in split_into_batches(filter(lifecycle.is_active, items)):
                outcomes += await consolidate_items(dependencies, owner, batch)
        has_deferred_items = outcomes[Outcome.DEFERRED] > 0
        await dependencies.accounts.run_transaction(owner, partial(_schedule_next_run, account.now, has_deferred_items))
    for outcome, count in outcomes.items():
        counters.routed.add(count, {"outcome": outcome.value})
    return outcomes


async def run_full_maintenance(dependencies: MemoryDependencies, owner: Owner) -> Counter[Outcome]:
    """Materialise Omi's canonical rows and the rows that have no current vector, then run maintenance."""
    account = await dependencies.accounts.open_account(owner)
    require_writes_enabled(dependencies)
    can_embed = await dependencies.embedder.wait_for_model()
    async for rows in scans.iterate_canonical_rows(account):
        outdated_items = []
        for row in rows:
            item = item_rows.decode_row(account, row)
            if item and lifecycle.is_active(item) and not lifecycle.is_archived(item):
                needs_vector = can_embed and item.vector_model != dependencies.embedder.name
                if needs_vector or not item_rows.is_afterword_row(row):
                    outdated_items.append(item)
        await _materialise_items(dependencies, owner, outdated_items)
    return await run_maintenance(dependencies, account.background_owner)


async def repair_memories(
    dependencies: MemoryDependencies, owner: Owner, limit: int, *, dry_run: bool
) -> RepairMemoriesResponse:
    """Materialise up to `limit` historical rows. With `dry_run`, only count them."""
    account = await dependencies.accounts.open_account(owner)
    if not dry_run:
        require_writes_enabled(dependencies)
    response = RepairMemoriesResponse()
    async for page in scans.iterate_historical_pages(account):
        items = page.items[: limit - response.materialised]
        if not dry_run:
            await _materialise_items(dependencies, owner, items)
        response.materialised += len(items)
        response.unreadable += page.unreadable_count
        if len(items) < len(page.items):
            response.more = True
            break
    return response


async def _materialise_items(dependencies: MemoryDependencies, owner: Owner, items: Sequence[Item]) -> None:
    """Rewrite `items` in Afterword's encrypted row format. One whose revision has changed is already in it."""

    async def apply_materialisation(batch: Sequence[Item], unit_of_work: MemoryUnitOfWork) -> None:
        for item in (await unit_of_work.get_unchanged_items(batch)).values():
            lifecycle.mark_materialised(item, unit_of_work.now)

    for batch in split_into_batches(items):
        await run_unit_of_work(dependencies, owner, partial(apply_materialisation, batch))


async def _schedule_next_run(started_at: datetime, has_deferred_items: bool, tx: AccountTransaction) -> None:
    """Enqueue a run for the next Short-term expiry, or for the retry of deferred items if that is sooner."""
    run_times = []
    if next_expiry := await scans.find_next_expiry(tx, not_before=started_at):
        run_times.append(next_expiry)
    if has_deferred_items:
        run_times.append(tx.now + DEFERRED_RETRY_DELAY)
    if run_times:
        tx.enqueue_job(MAINTENANCE_JOB, key=NEXT_RUN_JOB_KEY, run_at=min(run_times))

"""Runs a change on a `MemoryUnitOfWork`, and commits its items, its event and its follow-up jobs together."""

import uuid
from collections.abc import Awaitable, Callable, Iterable, Iterator
from datetime import timedelta
from typing import Any

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.memory.v1.events_pb2 import MemoryCommitted
from afterword.api.memory.v1.item_pb2 import Item
from afterword.common.accounts.transaction import AccountTransaction
from afterword.memory.app.dependencies import MemoryDependencies
from afterword.memory.app.job_kinds import CLEANUP_JOB, EMBEDDING_JOB, MAINTENANCE_JOB
from afterword.memory.domain import lifecycle
from afterword.memory.storage.errors import CANONICAL_UNAVAILABLE, StorageUnavailableError, translate_unavailable
from afterword.memory.storage.unit_of_work import FlushResult, MemoryUnitOfWork

type TransactionRunner = Callable[[Callable[[AccountTransaction], Awaitable[Any]]], Awaitable[Any]]
MAX_BATCH_ITEMS = 200
MAX_BATCH_BYTES = 1_500_000
MIN_ITEMS_FOR_EMBEDDING_JOB = 20
MAINTENANCE_WINDOW_SECONDS = 30


def require_writes_enabled(dependencies: MemoryDependencies) -> None:
    if dependencies.settings.memory_writes == "paused":
        raise StorageUnavailableError("Memory writes are globally paused")


async def run_unit_of_work[T](
    dependencies: MemoryDependencies,
    owner: Owner,
    apply_change: Callable[[MemoryUnitOfWork], Awaitable[T]],
    *,
    is_deletion: bool = False,
) -> T:
    """Run `apply_change` in one account transaction. It is retried on contention, so it must make no RPC.

    Raises StorageUnavailableError while writes are paused, unless `is_deletion`.
    """
    if not is_deletion:
        require_writes_enabled(dependencies)

    async def apply_and_flush(tx: AccountTransaction) -> T:
        unit_of_work = MemoryUnitOfWork(tx)
        result = await apply_change(unit_of_work)
        _enqueue_follow_ups(dependencies, tx, await unit_of_work.flush())
        return result

    with translate_unavailable(CANONICAL_UNAVAILABLE):
        return await dependencies.accounts.run_transaction(owner, apply_and_flush)


async def run_batched_transactions(
    dependencies: MemoryDependencies,
    run_transaction: TransactionRunner,
    apply_change: Callable[[MemoryUnitOfWork], Awaitable[object]],
    *,
    is_deletion: bool = False,
) -> None:
    """Run an idempotent `apply_change` that may exceed one commit, until all the items that it changes are saved.

    Raises StorageUnavailableError if it changes an item while writes are paused, unless `is_deletion`.
    """

    async def apply_and_flush(tx: AccountTransaction) -> FlushResult:
        unit_of_work = MemoryUnitOfWork(tx)
        await apply_change(unit_of_work)
        result = await unit_of_work.flush(allow_partial=True)
        if result.saved_items and not is_deletion:
            require_writes_enabled(dependencies)
        _enqueue_follow_ups(dependencies, tx, result)
        return result

    with translate_unavailable(CANONICAL_UNAVAILABLE):
        while not (await run_transaction(apply_and_flush)).is_complete:
            pass


def split_into_batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    """Yield batches that fit in one commit or one response."""
    batch: list[Item] = []
    batch_bytes = 0
    for item in items:
        item_bytes = item.ByteSize()
        if len(batch) == MAX_BATCH_ITEMS or batch_bytes + item_bytes > MAX_BATCH_BYTES:
            yield batch
            batch = []
            batch_bytes = 0
        batch.append(item)
        batch_bytes += item_bytes
    if batch:
        yield batch


def _enqueue_follow_ups(dependencies: MemoryDependencies, tx: AccountTransaction, result: FlushResult) -> None:
    items = result.saved_items
    if items:
        updated_ids = [item.memory.id for item in items if not lifecycle.is_deleted(item)]
        deleted_ids = [item.memory.id for item in items if lifecycle.is_deleted(item)]
        tx.publish(MemoryCommitted(memory_ids=updated_ids, deleted_ids=deleted_ids))
    if result.cleanup_ids:
        payload = {"ids": result.cleanup_ids, "evidence_ids": result.cleanup_evidence_ids}
        tx.enqueue_job(CLEANUP_JOB, payload, key=uuid.uuid4().hex)
    unembedded_ids = [item.memory.id for item in items if item.revision == 1 and item.unsettled and not item.vector]
    if len(unembedded_ids) >= MIN_ITEMS_FOR_EMBEDDING_JOB:
        # Too many for a search to embed inline, and maintenance would take far longer than this job.
        tx.enqueue_job(EMBEDDING_JOB, {"ids": unembedded_ids}, key=uuid.uuid4().hex)
    if any(item.unsettled for item in items):
        # Debounced: each write postpones the job of its window, and a new window starts a new job.
        window = int(tx.now.timestamp()) // MAINTENANCE_WINDOW_SECONDS
        delay = timedelta(seconds=dependencies.settings.memory_settle_seconds)
        tx.enqueue_job(MAINTENANCE_JOB, key=str(window), run_at=tx.now + delay)

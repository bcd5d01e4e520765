"""Deletes the rows and vectors that Omi stored for memories that have been materialised or deleted."""

from collections.abc import Sequence
from functools import partial

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.errors import AccountClosedError
from afterword.common.store.batching import commit_in_batches, delete_in_transactions
from afterword.memory.app.dependencies import MemoryDependencies
from afterword.memory.domain import lifecycle
from afterword.memory.storage import counters, memories, review_queue
from afterword.memory.storage.legacy import cleanup


async def delete_legacy_rows(
    dependencies: MemoryDependencies, owner: Owner, memory_ids: Sequence[str], evidence_ids: Sequence[str]
) -> None:
    """Delete Omi's rows for `memory_ids` and `evidence_ids`, and enqueue the deletion of the vectors. Idempotent."""
    run_transaction = partial(dependencies.accounts.run_transaction, owner)
    deleted_ids: set[str] = set()

    async def delete_batch(batch: Sequence[str]) -> None:
        deleted_ids.update(await run_transaction(partial(_apply_cleanup, dependencies, batch)))

    try:
        await commit_in_batches(memory_ids, delete_batch)
        account = await dependencies.accounts.open_account(owner)
        evidence_paths = cleanup.build_evidence_paths(account, evidence_ids)
        ledger_paths = await cleanup.find_ledger_paths(account, deleted_ids)
        await delete_in_transactions(run_transaction, evidence_paths + ledger_paths)
    except AccountClosedError:
        raise
    except Exception:
        counters.cleanup_failures.add(1)
        raise


async def _apply_cleanup(
    dependencies: MemoryDependencies, memory_ids: Sequence[str], tx: AccountTransaction
) -> list[str]:
    """Return those of `memory_ids` that are deleted, and not only materialised."""
    cleanup.delete_historical_rows(tx, memory_ids)
    items = await memories.get_items(tx, memory_ids)
    deleted_ids = [
        memory_id for memory_id in memory_ids if memory_id not in items or lifecycle.is_deleted(items[memory_id])
    ]
    if deleted_ids:
        await cleanup.delete_assertions(tx, deleted_ids)
        await review_queue.redact_reviews_citing(tx, deleted_ids)
        await cleanup.delete_graph_references(tx, deleted_ids)
    dependencies.legacy_vectors.enqueue_deletion(tx, memory_ids)
    return deleted_ids

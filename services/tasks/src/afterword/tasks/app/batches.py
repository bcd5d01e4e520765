"""Splits a change that is too large for one commit into several transactions."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.store.batching import commit_in_batches

type TransactionRunner = Callable[[Callable[[AccountTransaction], Awaitable[Any]]], Awaitable[Any]]

BATCH_SIZE = 100


async def run_batched_transactions[Item, Result](
    run_transaction: TransactionRunner,
    items: Sequence[Item],
    apply_batch: Callable[[AccountTransaction, Sequence[Item]], Awaitable[Result]],
) -> list[Result]:
    """Call `apply_batch` on consecutive slices of `items`, one transaction each, and return the results.

    A slice has `BATCH_SIZE` items, or fewer if its commit exceeds the store's size limit.
    """
    results: list[Result] = []

    async def commit_batch(batch: Sequence[Item]) -> None:
        results.append(await run_transaction(lambda tx: apply_batch(tx, batch)))

    await commit_in_batches(items, commit_batch, BATCH_SIZE)
    return results

"""Splits a bulk change into commits that fit the store's size limit.

The limit counts deleted documents and their index entries, which a caller that has only paths cannot measure.
So a batch that the store rejects is halved and retried. The batches are not atomic with each other.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from afterword.common.errors import TooLargeError
from afterword.common.store.documents import Write
from afterword.common.store.port import DocumentStore

MAX_BATCH_SIZE = 400


async def commit_in_batches[T](
    items: Sequence[T], commit_batch: Callable[[Sequence[T]], Awaitable[object]], batch_size: int = MAX_BATCH_SIZE
) -> None:
    """Call `commit_batch`, which makes one commit, on consecutive slices of `items`.

    Raises TooLargeError only if a single item exceeds the limit, which a single delete never does.
    """
    start = 0
    while batch := items[start : start + batch_size]:
        try:
            await commit_batch(batch)
        except TooLargeError:
            if len(batch) == 1:
                raise
            batch_size = len(batch) // 2
        else:
            start += len(batch)


async def delete_documents(
    store: DocumentStore, paths: Sequence[str], expected: Mapping[str, int | None] | None = None
) -> None:
    """Delete `paths` in plain commits, each under the preconditions in `expected`."""
    await commit_in_batches(paths, lambda batch: store.commit([Write(path, None) for path in batch], expected))


async def delete_in_transactions(
    run_transaction: Callable[[Callable[[Any], Awaitable[None]]], Awaitable[object]], paths: Sequence[str]
) -> None:
    """Delete `paths` through `run_transaction`, which is usually `partial(accounts.run_transaction, owner)`."""

    async def delete_batch(batch: Sequence[str]) -> None:
        async def delete_paths(tx: Any) -> None:
            for path in batch:
                tx.delete(path)

        await run_transaction(delete_paths)

    await commit_in_batches(paths, delete_batch)

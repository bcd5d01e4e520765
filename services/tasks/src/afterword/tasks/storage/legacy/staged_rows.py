"""`staged_tasks`: rows that Omi wrote. They are read, scored and deleted, but never created."""

from collections.abc import Iterable, Sequence

from afterword.api.tasks.v1.staged_task_service_pb2 import ScoreStagedTasksRequest, StagedTask
from afterword.common.accounts.cache import AccountCache
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.lenient_decoding import decode_leniently
from afterword.common.store import Index, Row, build_collection_query
from afterword.tasks.domain.staged import build_staged_sort_key
from afterword.tasks.storage import tombstones
from afterword.tasks.storage.collection_cache import CollectionCache, CollectionLayout
from afterword.tasks.storage.queries import scan_rows_among

type StagedRowCache = AccountCache[CollectionCache[StagedTask]]

COLLECTION = "staged_tasks"
BY_PROMOTED_TASKS = Index(COLLECTION, among="promoted_to")
OPEN = "open"
"""The cache group of the rows that are not completed."""


def decode_staged_row(row: Row) -> StagedTask:
    """A missing `created_at` or `updated_at` defaults to the other, or else to the epoch."""
    task = decode_leniently(StagedTask, row.data)
    task.id = row.id
    if not task.HasField("created_at"):
        task.created_at.CopyFrom(task.updated_at)
        task.created_at.SetInParent()
    if not task.HasField("updated_at"):
        task.updated_at.CopyFrom(task.created_at)
        task.updated_at.SetInParent()
    return task


async def get_staged_row(account: Account, row_id: str) -> StagedTask | None:
    row = await account.get(account.build_path(COLLECTION, row_id))
    return decode_staged_row(row) if row else None


async def list_ids_after(account: Account, after_id: str, limit: int) -> list[str]:
    cursor = (after_id,) if after_id else None
    rows = await account.query(build_collection_query(account.root, COLLECTION, after=cursor, limit=limit, fields=()))
    return [row.id for row in rows]


async def save_scores(tx: AccountTransaction, scores: Sequence[ScoreStagedTasksRequest.Score]) -> None:
    """The score of a missing or completed row is ignored."""
    rows = await tx.get_many([tx.build_path(COLLECTION, score.id) for score in scores])
    for score, row in zip(scores, rows, strict=True):
        if row and not row.data.get("completed"):
            tx.update(row.path, {"relevance_score": score.relevance_score, "updated_at": tx.now})


async def delete_rows(tx: AccountTransaction, row_ids: Iterable[str], reason: tombstones.DeletionReason) -> None:
    """Delete those of `row_ids` that exist."""
    rows = await tx.get_many([tx.build_path(COLLECTION, row_id) for row_id in row_ids])
    for row in filter(None, rows):
        tombstones.delete_with_tombstone(tx, row.path, reason)


async def delete_promoted_rows(tx: AccountTransaction, task_ids: Iterable[str]) -> None:
    """Delete the rows that Omi promoted to one of `task_ids`."""
    for row in await scan_rows_among(tx, BY_PROMOTED_TASKS, task_ids, fields=()):
        tombstones.delete_with_tombstone(tx, row.path)


def _list_groups(task: StagedTask) -> list[str]:
    return [] if task.completed else [OPEN]


LAYOUT = CollectionLayout(COLLECTION, decode_staged_row, build_staged_sort_key, _list_groups)

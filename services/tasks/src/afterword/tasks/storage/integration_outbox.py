"""`candidate_integration_outbox`: one row for each accepted task that is announced to connected task apps."""

import asyncio
from datetime import datetime, timedelta

from afterword.api.tasks.v1.task_events_pb2 import TaskIntegrationRequested
from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.store import DELETE, Index, Row

COLLECTION = "candidate_integration_outbox"
BY_STATUS = Index(COLLECTION, equal=("account_generation", "status"))
LEASE_DURATION = timedelta(seconds=300)


def request_integration(tx: AccountTransaction, candidate_id: str, task_id: str, generation: int) -> None:
    """Store the row as completed. Its event commits with it, and the event outbox guarantees delivery."""
    path = tx.build_path(COLLECTION, candidate_id)
    document = {
        "outbox_id": candidate_id,
        "candidate_id": candidate_id,
        "task_id": task_id,
        "created_at": tx.now,
        "account_generation": generation,
    }
    tx.put(path, document)
    _deliver_row(tx, Row(path, document, 0))


async def drain_rows(tx: AccountTransaction, generation: int, limit: int) -> int:
    """Deliver up to `limit` rows that Omi left pending, failed or with an expired lease. Returns their count."""
    pending_rows, failed_rows, leased_rows = await asyncio.gather(
        tx.query(BY_STATUS.build_query(tx.root, generation, "pending", limit=limit)),
        tx.query(BY_STATUS.build_query(tx.root, generation, "failed", limit=limit)),
        tx.scan(BY_STATUS.build_query(tx.root, generation, "processing")),
    )
    expired_rows = [row for row in leased_rows if _is_lease_expired(row, tx.now)]
    due_rows = [*pending_rows, *failed_rows, *expired_rows][:limit]
    for row in due_rows:
        _deliver_row(tx, row)
    return len(due_rows)


def _is_lease_expired(row: Row, now: datetime) -> bool:
    claimed_at = row.data.get("claimed_at")
    return not isinstance(claimed_at, datetime) or claimed_at + LEASE_DURATION <= now


def _deliver_row(tx: AccountTransaction, row: Row) -> None:
    tx.publish(TaskIntegrationRequested(task_id=str(row.data.get("task_id", "")), candidate_id=row.id))
    attempt_count = row.data.get("attempt_count")
    changes = {
        "status": "completed",
        "attempt_count": attempt_count + 1 if isinstance(attempt_count, int) else 1,
        "updated_at": tx.now,
        "completed_at": tx.now,
        "lease_token": DELETE,
    }
    tx.update(row.path, changes)

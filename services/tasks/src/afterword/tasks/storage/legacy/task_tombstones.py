"""Finds and upgrades the task tombstones of format 1, which have no `reason`."""

from dataclasses import dataclass

from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.store import build_collection_query
from afterword.tasks.storage import action_items, tombstones


@dataclass(frozen=True)
class TombstonedIds:
    with_reason: set[str]
    without_reason: set[str]


async def list_tombstoned_ids(account: Account) -> TombstonedIds:
    """Return the ids of the tasks that have a tombstone."""
    prefix = f"{action_items.COLLECTION}:"
    task_ids = TombstonedIds(with_reason=set(), without_reason=set())
    for row in await account.scan(build_collection_query(account.root, tombstones.COLLECTION, fields=("reason",))):
        if row.id.startswith(prefix):
            group = task_ids.with_reason if "reason" in row.data else task_ids.without_reason
            group.add(row.id.removeprefix(prefix))
    return task_ids


async def upgrade_tombstone(tx: AccountTransaction, task_id: str) -> None:
    """Set the reason of the tombstone of `task_id` to DELETED, creating the tombstone if it is missing."""
    task_path = action_items.build_task_path(tx, task_id)
    if row := await tx.get(tombstones.build_tombstone_path(tx, task_path)):
        tx.update(row.path, {"reason": tombstones.DeletionReason.DELETED.value})
    else:
        tombstones.save_tombstone(tx, task_path)

"""Folder membership, which is each conversation's `folder_id`."""

import asyncio

from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.store import Index
from afterword.conversations.storage.schema import CONVERSATIONS_COLLECTION

BY_FOLDER_INDEX = Index(CONVERSATIONS_COLLECTION, equal=("folder_id",))
BY_FOLDER_AND_DISCARDED_INDEX = Index(CONVERSATIONS_COLLECTION, equal=("folder_id", "discarded"))
BY_FOLDER_AND_DELETED_INDEX = Index(CONVERSATIONS_COLLECTION, equal=("folder_id", "deleted"))
MOVE_BATCH_SIZE = 100


async def count_members(account: Account, folder_id: str) -> int:
    """The members that are neither discarded nor soft-deleted.

    Those are subtracted from the total, because a query for false would miss the rows that lack the field.
    """
    total_count = await account.count(BY_FOLDER_INDEX.build_query(account.root, folder_id))
    if not total_count:
        return 0
    discarded_count, deleted_rows = await asyncio.gather(
        account.count(BY_FOLDER_AND_DISCARDED_INDEX.build_query(account.root, folder_id, True)),
        account.scan(BY_FOLDER_AND_DELETED_INDEX.build_query(account.root, folder_id, True, fields=("discarded",))),
    )
    deleted_count = sum(row.data.get("discarded") is not True for row in deleted_rows)
    return max(0, total_count - discarded_count - deleted_count)


async def move_member_batch(tx: AccountTransaction, folder_id: str, target_id: str) -> bool:
    """Move up to `MOVE_BATCH_SIZE` members to `target_id` (empty for no folder). Returns whether none remains."""
    rows = await tx.query(BY_FOLDER_INDEX.build_query(tx.root, folder_id, limit=MOVE_BATCH_SIZE, fields=()))
    for row in rows:
        tx.update(row.path, {"folder_id": target_id or None})
    return len(rows) < MOVE_BATCH_SIZE

"""The tasks and Candidates that Omi's own extraction wrote for a conversation, without advancing the head."""

from datetime import datetime

from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.candidate_pb2 import Candidate
from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.encryption.values import REWRITE_TIMES
from afterword.common.store import Index, Query, Row
from afterword.tasks.domain import lineage
from afterword.tasks.storage import action_items, candidates

CANDIDATES_BY_CREATION_TIME = Index(candidates.COLLECTION, order=("created_at",))
MAX_ROWS = 200
"""The limit of each query. Omi extracts a few items from one conversation."""


async def list_new_tasks(tx: AccountTransaction, conversation_id: str) -> list[ActionItem]:
    query = action_items.BY_CONVERSATION.build_query(tx.root, conversation_id, limit=MAX_ROWS)
    return list(filter(None, map(action_items.decode_action_item, await _list_new_rows(tx, query, "description"))))


async def list_new_candidates(tx: AccountTransaction, conversation_id: str, started_at: datetime) -> list[Candidate]:
    """Evidence cannot be queried, so this reads the Candidates that were created since `started_at`."""
    query = CANDIDATES_BY_CREATION_TIME.build_query(tx.root, low=started_at, limit=MAX_ROWS)
    decoded = filter(None, map(candidates.decode_candidate, await _list_new_rows(tx, query, "evidence_refs")))
    return [candidate for candidate in decoded if lineage.get_origin_conversation_id(candidate) == conversation_id]


async def mark_seen(tx: AccountTransaction, task_ids: list[str], candidate_ids: list[str]) -> None:
    """Give each row that still exists a new version. Every replica's caches then read it, and it is no longer new."""
    paths = [action_items.build_task_path(tx, task_id) for task_id in task_ids]
    paths += (tx.build_path(candidates.COLLECTION, candidate_id) for candidate_id in candidate_ids)
    for row in filter(None, await tx.get_many(paths)):
        tx.preserve_update_time(row.path, row.updated_at)


async def _list_new_rows(tx: AccountTransaction, query: Query, encrypted_field: str) -> list[Row]:
    """The rows that neither `mark_seen` nor we have written. We store `encrypted_field` as bytes, and Omi does not."""
    rows = await tx.raw.query(query)
    return [
        row for row in rows if REWRITE_TIMES not in row.data and not isinstance(row.data.get(encrypted_field), bytes)
    ]

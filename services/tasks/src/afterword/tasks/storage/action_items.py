"""The `action_items` collection. Omi's rows are read in place, and an update writes only the changed fields.

Each `list_` function returns tasks in list order, including soft-deleted ones.
"""

import asyncio
import hashlib
from collections.abc import Hashable, Iterable, Iterator, Sequence

from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.common.accounts.cache import AccountCache
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.codec import storage_codec
from afterword.common.encryption import LOOKUP_DIGEST, compute_lookup_digest
from afterword.common.store import Document, Index, Query, Row
from afterword.tasks.domain import evidence
from afterword.tasks.domain.ids import is_stable_id
from afterword.tasks.domain.task import build_task_sort_key
from afterword.tasks.storage.collection_cache import CollectionCache, CollectionLayout
from afterword.tasks.storage.legacy import action_item_rows
from afterword.tasks.storage.metrics import record_malformed_row

type TaskCache = AccountCache[CollectionCache[ActionItem]]

COLLECTION = "action_items"
CITED_CONVERSATIONS = "cited_conversations"
"""A derived field: the conversation ids in `provenance`, which cannot be queried directly."""
BY_CONVERSATION = Index(COLLECTION, equal=("conversation_id",))
BY_CITATION = Index(COLLECTION, contains=CITED_CONVERSATIONS)
BY_GOAL = Index(COLLECTION, equal=("goal_id",))
BY_WORKSTREAM = Index(COLLECTION, equal=("workstream_id",))
BY_CONTENT_KEY = Index(COLLECTION, equal=("idempotency_key", "completed"))
BY_DESCRIPTION = Index(COLLECTION, equal=("description", "completed"))
BY_DESCRIPTION_DIGEST = Index(COLLECTION, equal=(LOOKUP_DIGEST, "completed"))

# Cache groups. A soft-deleted task is in none of them.
ALL = "all"
INCOMPLETE = "incomplete"
COMPLETED = "completed"
PENDING_EXPORT = "pending_export"
SYNCED = "synced"

_MAX_QUERY_VALUE_BYTES = 1500
_FLAG_FIELDS = {"sync_requested", "untouched", "description_edited"}
"""An update stores these as false, rather than null, when they are cleared."""


def build_conversation_group(conversation_id: str) -> Hashable:
    return "conversation", conversation_id


def build_locked_group(parent_id: str) -> Hashable:
    """The cache group of the locked tasks of the workstream or conversation `parent_id`."""
    return "locked", parent_id


def build_task_path(account: Account, task_id: str) -> str:
    return account.build_path(COLLECTION, task_id)


def compute_content_key(uid: str, description: str) -> str:
    """Return Omi's `idempotency_key` for a manually created task."""
    return hashlib.sha256(f"{len(uid)}:{uid}:{description.strip().lower()}".encode()).hexdigest()


def decode_action_item(row: Row) -> ActionItem | None:
    """Return None if `row` has no description or an invalid id."""
    if not isinstance(row.data.get("description"), str) or not is_stable_id(row.id):
        record_malformed_row(COLLECTION)
        return None
    return action_item_rows.decode_document(row.id, row.data)


def encode_action_item(task: ActionItem) -> Document:
    return storage_codec.encode(task) | build_derived_fields(task)


def build_derived_fields(task: ActionItem) -> Document:
    """Return the fields that are stored only to be queried."""
    conversation_ids = {conversation_id for conversation_id, _ in evidence.list_citations(task.provenance)}
    return {CITED_CONVERSATIONS: sorted(conversation_ids)} if conversation_ids else {}


async def get_action_items(account: Account, task_ids: Sequence[str]) -> list[ActionItem | None]:
    """Return one result for each of `task_ids`: None for a missing or malformed row."""
    rows = await account.get_many([build_task_path(account, task_id) for task_id in task_ids])
    return [decode_action_item(row) if row else None for row in rows]


async def get_action_item(account: Account, task_id: str) -> ActionItem | None:
    [task] = await get_action_items(account, [task_id])
    return task


async def list_by_conversation(account: Account, conversation_id: str) -> list[ActionItem]:
    return await _list_matching(account, BY_CONVERSATION.build_query(account.root, conversation_id))


async def list_citing_conversations(account: Account, conversation_ids: Iterable[str]) -> list[ActionItem]:
    """Return the tasks that belong to one of `conversation_ids` or cite it as evidence."""
    queries = []
    for conversation_id in conversation_ids:
        queries.append(BY_CONVERSATION.build_query(account.root, conversation_id))
        queries.append(BY_CITATION.build_query(account.root, contains=conversation_id))
    return await _list_matching(account, *queries)


async def list_by_goal(account: Account, goal_id: str) -> list[ActionItem]:
    return await _list_matching(account, BY_GOAL.build_query(account.root, goal_id))


async def list_by_workstream(account: Account, workstream_id: str) -> list[ActionItem]:
    return await _list_matching(account, BY_WORKSTREAM.build_query(account.root, workstream_id))


async def list_incomplete_by_description(account: Account, description: str) -> list[ActionItem]:
    """Encrypted rows match by their keyed digest, and plaintext rows by content key or description."""
    content_key = compute_content_key(account.uid, description)
    digest = compute_lookup_digest(description, account.cipher)
    queries = [
        BY_DESCRIPTION_DIGEST.build_query(account.root, digest, False),
        BY_CONTENT_KEY.build_query(account.root, content_key, False),
    ]
    if len(description.encode()) <= _MAX_QUERY_VALUE_BYTES:
        queries.append(BY_DESCRIPTION.build_query(account.root, description, False))
    tasks = await _list_matching(account, *queries)
    # A renamed task keeps the content key of its original description.
    return [task for task in tasks if compute_content_key(account.uid, task.description) == content_key]


def save_action_item(tx: AccountTransaction, before: ActionItem | None, after: ActionItem) -> None:
    """Write only the row. Use cases call `app.task_writes`, which also publishes the events."""
    path = build_task_path(tx, after.id)
    new_document = encode_action_item(after)
    if before is None:
        tx.put(path, new_document)
        return
    old_document = encode_action_item(before)
    changes = {
        name: getattr(after, name) if name in _FLAG_FIELDS else new_document.get(name)
        for name in old_document.keys() | new_document.keys()
        if old_document.get(name) != new_document.get(name)
    }
    tx.update(path, changes | {"status": new_document["status"], "completed": after.completed})


async def delete_malformed_row(tx: AccountTransaction, task_id: str) -> None:
    """Delete the row of `task_id`, if it exists, without a tombstone."""
    if row := await tx.get(build_task_path(tx, task_id)):
        tx.delete(row.path)


async def _list_matching(account: Account, *queries: Query) -> list[ActionItem]:
    results = await asyncio.gather(*map(account.scan, queries))
    rows_by_id = {row.id: row for rows in results for row in rows}
    return sorted(filter(None, map(decode_action_item, rows_by_id.values())), key=build_task_sort_key)


def _list_groups(task: ActionItem) -> Iterator[Hashable]:
    if task.deleted:
        return
    yield ALL
    yield COMPLETED if task.completed else INCOMPLETE
    if task.conversation_id:
        yield build_conversation_group(task.conversation_id)
    if task.is_locked:
        yield from map(build_locked_group, filter(None, (task.workstream_id, task.conversation_id)))
    elif task.sync_requested and not task.exported:
        yield PENDING_EXPORT
    elif task.exported and task.export_platform == "apple_reminders":
        yield SYNCED


LAYOUT = CollectionLayout(COLLECTION, decode_action_item, build_task_sort_key, _list_groups)

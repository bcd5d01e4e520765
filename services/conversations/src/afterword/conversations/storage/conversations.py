"""The repository of the `conversations` collection."""

import asyncio
import logging
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.background.scheduling import yield_to_requests
from afterword.common.background.tasks import gather_with_limit
from afterword.common.store import DELETE, Document, Index, Row
from afterword.conversations.domain.aggregate import ConversationAggregate, build_not_found_error
from afterword.conversations.storage.conversation_codec import decode_aggregate, encode_aggregate
from afterword.conversations.storage.overflow import POINTER_FIELD, OverflowStore, release_blob
from afterword.conversations.storage.schema import (
    CONVERSATIONS_COLLECTION,
    LENDER_IDS_FIELD,
    build_conversation_path,
    is_live,
)

BY_LENDER_INDEX = Index(CONVERSATIONS_COLLECTION, contains=LENDER_IDS_FIELD)
MAX_CONCURRENT_LOADS = 8
MAX_INLINE_SEGMENTS = 500
"""A longer transcript is encoded on a worker thread."""
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StoredConversation:
    """An aggregate, and the row that it was decoded from."""

    aggregate: ConversationAggregate
    row: Row
    data: Document
    """`row.data`, merged with the fields in its overflow blob."""


class ConversationRepository:
    """Loads live conversations, including locked ones. A deleted conversation is reported as absent."""

    def __init__(self, overflow: OverflowStore) -> None:
        self._overflow = overflow

    async def get_conversation(self, account: Account, conversation_id: str) -> StoredConversation | None:
        return await self.load_row(account, await get_row(account, conversation_id))

    async def get_conversations(
        self, account: Account, conversation_ids: Sequence[str]
    ) -> list[StoredConversation | None]:
        rows = await get_rows(account, conversation_ids)
        return await gather_with_limit(MAX_CONCURRENT_LOADS, (self.load_row(account, row) for row in rows))

    async def require_conversation(self, account: Account, conversation_id: str) -> StoredConversation:
        """Raises NotFoundError."""
        stored = await self.get_conversation(account, conversation_id)
        if stored is None:
            raise build_not_found_error()
        return stored

    async def require_unlocked(self, account: Account, conversation_id: str) -> ConversationAggregate:
        """Raises NotFoundError or LockedError."""
        stored = await self.require_conversation(account, conversation_id)
        stored.aggregate.require_unlocked()
        return stored.aggregate

    async def load_row(self, account: Account, row: Row | None) -> StoredConversation | None:
        """Read the overflow blob of `row`, if it has one, and decode it."""
        expanded = await self._overflow.expand_row(account, row)
        if expanded is None or not is_live(expanded.row):
            return None
        row, data = expanded
        await yield_to_requests()
        decode = partial(decode_aggregate, row.id, data, row.updated_at, account.cipher)
        aggregate = await asyncio.to_thread(decode) if POINTER_FIELD in row.data else decode()
        if POINTER_FIELD in data:  # The blob is missing or corrupt.
            aggregate.is_readable = False
        if not aggregate.is_readable:
            log.warning("transcript cannot be decoded", extra={"conversation_id": row.id})
        return StoredConversation(aggregate, row, data)


async def get_row(account: Account, conversation_id: str) -> Row | None:
    return await account.get(build_conversation_path(account, conversation_id))


async def get_rows(account: Account, conversation_ids: Sequence[str]) -> list[Row | None]:
    return await account.get_many([build_conversation_path(account, row_id) for row_id in conversation_ids])


async def list_rows_by_lender(account: Account, lender_id: str) -> list[Row]:
    """The live rows, without their fields, that reference chunks stored under `lender_id`."""
    rows = await account.query(BY_LENDER_INDEX.build_query(account.root, contains=lender_id, fields=("deleted",)))
    return [row for row in rows if is_live(row)]


async def is_unchanged(tx: AccountTransaction, conversations: Sequence[StoredConversation]) -> bool:
    """Whether each row still has the version that was loaded."""
    current_rows = await tx.get_many([stored.row.path for stored in conversations])
    return list_versions(current_rows) == [stored.row.version for stored in conversations]


def list_versions(rows: Sequence[Row | None]) -> list[int | None]:
    return [row.version if row else None for row in rows]


async def encode_conversation(
    account: Account, aggregate: ConversationAggregate, base: StoredConversation | None = None
) -> Document:
    """The document of a new `aggregate`, or of a modified copy of `base.aggregate`."""
    encode = partial(encode_aggregate, aggregate, account.cipher)
    if base:
        encode = partial(encode, base.aggregate, base.data)
    return await asyncio.to_thread(encode) if len(aggregate.segments) > MAX_INLINE_SEGMENTS else encode()


def mark_media_changed(tx: AccountTransaction, conversation_id: str) -> None:
    """Change the row's version, so that a merge or split in progress restarts and includes the new media."""
    tx.update(build_conversation_path(tx, conversation_id), {"media_change": uuid.uuid4().hex})


def mark_merging(tx: AccountTransaction, row: Row, replacement_id: str) -> None:
    tx.update(row.path, {"status": "merging", "replacement_id": replacement_id})


def unmark_merging(tx: AccountTransaction, row: Row, replacement_id: str) -> None:
    """Does nothing unless the row is a source of `replacement_id`."""
    if row.data.get("replacement_id") == replacement_id:
        tx.update(row.path, {"status": "completed", "replacement_id": DELETE})


def delete_row(tx: AccountTransaction, row: Row) -> None:
    tx.delete(row.path)
    release_blob(tx, row)


def soft_delete_row(tx: AccountTransaction, row: Row) -> None:
    """Hide the row without counting its size toward the commit limit. The `clear` job deletes it."""
    tx.update(row.path, {"deleted": True, POINTER_FIELD: DELETE})
    release_blob(tx, row)

"""Optimistic writes. A document may need an overflow blob, so it is staged before the transaction that saves it.

That transaction checks the versions of the rows that were read, and raises `StaleReadError` if one has changed.
`retry_stale_reads` then repeats the whole attempt.
"""

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import datetime

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1.events_pb2 import ConversationProcessed
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.errors import AccountClosedError, UnavailableError
from afterword.common.retry import CONTENTION_BACKOFF
from afterword.common.store import Document
from afterword.conversations.app import job_kinds
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.storage import conversations, overflow
from afterword.conversations.storage.conversations import StoredConversation
from afterword.conversations.storage.overflow import POINTER_FIELD, DocumentDraft, ExpandedRow
from afterword.conversations.storage.schema import build_conversation_path

type Mutation = Callable[[ConversationAggregate], object]
"""Modifies an aggregate in place. Its result is ignored."""
type CommitHook = Callable[[AccountTransaction, ConversationAggregate], Awaitable[None]]
"""Adds writes, events or jobs to the transaction that saves an aggregate."""
MAX_ATTEMPTS = 12


class StaleReadError(Exception):
    """A row changed between being read and the transaction that depends on it."""


async def retry_stale_reads[T](attempt: Callable[[], Awaitable[T]]) -> T:
    """Repeat `attempt` while it raises StaleReadError. Raises UnavailableError after `MAX_ATTEMPTS`."""
    for attempt_number in range(1, MAX_ATTEMPTS + 1):
        with suppress(StaleReadError):
            return await attempt()
        await asyncio.sleep(CONTENTION_BACKOFF.compute_delay(attempt_number))
    raise UnavailableError("Service temporarily unavailable")


async def require_unchanged(tx: AccountTransaction, loaded: Sequence[StoredConversation]) -> None:
    if not await conversations.is_unchanged(tx, loaded):
        raise StaleReadError


async def update_conversation(
    dependencies: ConversationDependencies,
    owner: Owner,
    conversation_id: str,
    mutate: Mutation,
    on_commit: CommitHook | None = None,
) -> ConversationAggregate:
    """Apply `mutate` to a live conversation, and commit it together with whatever `on_commit` writes.

    Both run again if the row changes concurrently. Returns the updated aggregate. Raises NotFoundError.
    """

    async def attempt_update() -> ConversationAggregate:
        account = await dependencies.accounts.open_account(owner)
        base = await dependencies.conversations.require_conversation(account, conversation_id)
        aggregate = base.aggregate.copy()
        mutate(aggregate)
        draft = await stage_conversation(dependencies, account, aggregate, base)
        is_changed = draft.data != base.row.data

        async def apply_update(tx: AccountTransaction) -> None:
            await require_unchanged(tx, [base])
            if is_changed:
                save_conversation(tx, draft, aggregate, base.aggregate)
                aggregate.conversation.updated_at.FromDatetime(tx.now)
            if on_commit:
                await on_commit(tx, aggregate)

        if is_changed or on_commit:
            await dependencies.accounts.run_transaction(owner, apply_update)
        return aggregate

    async with dependencies.update_lock.acquire((owner.uid, conversation_id)):
        return await retry_stale_reads(attempt_update)


async def stage_conversation(
    dependencies: ConversationDependencies,
    account: Account,
    aggregate: ConversationAggregate,
    base: StoredConversation | None = None,
) -> DocumentDraft:
    """Stage a new `aggregate`, or a modified copy of `base.aggregate`."""
    data = await conversations.encode_conversation(account, aggregate, base)
    replaced = ExpandedRow(base.row, base.data) if base else None
    return await stage_document(dependencies, account, build_conversation_path(account, aggregate.id), data, replaced)


def save_conversation(
    tx: AccountTransaction,
    draft: DocumentDraft,
    aggregate: ConversationAggregate,
    previous: ConversationAggregate | None = None,
) -> None:
    """Save the staged `aggregate`, and enqueue its embedding if it is new or its searchable text has changed."""
    overflow.save_draft(tx, draft)
    is_text_changed = (
        previous is None
        or aggregate.segments is not previous.segments
        or _get_headline(aggregate) != _get_headline(previous)
    )
    if is_text_changed:
        tx.enqueue_job(job_kinds.EMBED_CONVERSATION, {"conversation_id": aggregate.id}, key=aggregate.id)


async def publish_change(tx: AccountTransaction, aggregate: ConversationAggregate) -> None:
    """A `CommitHook` that makes memory and tasks sync with the conversation."""
    tx.publish(ConversationProcessed(conversation_id=aggregate.id))


async def stage_document(
    dependencies: ConversationDependencies,
    account: Account,
    path: str,
    data: Document,
    replaced: ExpandedRow | None = None,
) -> DocumentDraft:
    """If `data` is oversized, write its large fields to a blob, or reuse the blob of `replaced` if they are equal."""
    replaced_row = replaced.row if replaced else None
    if not overflow.is_oversized(data):
        return DocumentDraft(path, data, replaced_row)
    fields = overflow.select_overflow_fields(data)
    if replaced and POINTER_FIELD in replaced.row.data and overflow.select_overflow_fields(replaced.data) == fields:
        return DocumentDraft(path, overflow.build_inline_document(data, replaced.row.data[POINTER_FIELD]), replaced_row)
    blob_id = uuid.uuid4().hex

    async def schedule_sweep(tx: AccountTransaction) -> datetime:
        overflow.enqueue_sweep(tx, path, blob_id, run_at=tx.now + overflow.STAGING_TTL)
        return tx.now

    staged_at = await dependencies.accounts.run_transaction(account.owner, schedule_sweep)
    await dependencies.overflow.save_blob(account, blob_id, fields)
    try:
        await dependencies.accounts.open_account(account.owner)
    except AccountClosedError:  # The purge may already have passed this prefix, and deleted the sweep job.
        await dependencies.overflow.delete_blobs(account, [blob_id])
        raise
    return DocumentDraft(path, overflow.build_inline_document(data, blob_id), replaced_row, staged_at)


async def sweep_overflow_blob(dependencies: ConversationDependencies, owner: Owner, path: str, blob_id: str) -> None:
    """Delete the blob unless the document at `path` points to it."""
    account = await dependencies.accounts.open_account(owner)
    row = await account.get(path)
    if row is None or row.data.get(POINTER_FIELD) != blob_id:
        await dependencies.overflow.delete_blobs(account, [blob_id])


def _get_headline(aggregate: ConversationAggregate) -> tuple[str, str, str]:
    conversation = aggregate.conversation
    return conversation.user_title, conversation.structured.title, conversation.structured.overview

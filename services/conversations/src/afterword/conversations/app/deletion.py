"""Deletes a conversation."""

from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, Owner
from afterword.api.conversations.v1.events_pb2 import ConversationDeleted
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.errors import ConflictError, UnavailableError
from afterword.conversations.app import cleanup
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.persistence import StaleReadError, retry_stale_reads, stage_document
from afterword.conversations.app.successors import LineageReader
from afterword.conversations.domain.aggregate import ConversationAggregate, build_not_found_error
from afterword.conversations.storage import conversations, shares, tombstones
from afterword.conversations.storage.overflow import save_draft
from afterword.conversations.storage.tombstones import ConversationRows

FALLBACK_JOB_DELAY = timedelta(seconds=3)


class _CleanupTargets(NamedTuple):
    conversation_ids: list[str]
    recording_ids: list[str]


async def delete_conversation(
    dependencies: ConversationDependencies, owner: Owner, conversation_id: str, *, cascade: bool
) -> None:
    """One commit replaces the row with a tombstone. This call then deletes the media, and a job retries if it fails.

    With `cascade`, which every surface but the app implies, it waits for memory and tasks to retract what they derived.
    """
    cascade = cascade or owner.surface != SURFACE_APP
    account = await dependencies.accounts.open_account(owner)
    targets = await retry_stale_reads(lambda: _attempt_deletion(dependencies, account, conversation_id, cascade))
    with suppress(UnavailableError):
        await cleanup.delete_residual_data(dependencies, account, targets.conversation_ids, targets.recording_ids)
    if cascade:
        await dependencies.source_sync.require_retraction(account.background_owner, conversation_id)


async def _attempt_deletion(
    dependencies: ConversationDependencies, account: Account, conversation_id: str, cascade: bool
) -> _CleanupTargets:
    rows = await tombstones.get_conversation_rows(account, conversation_id)
    is_replaced = bool(rows.result_ids)
    if is_replaced:
        await _require_no_live_successor(dependencies, account, conversation_id)
    stored = await dependencies.conversations.load_row(account, rows.row)
    aggregate = stored.aggregate if stored else None
    if account.owner.surface != SURFACE_APP:
        if aggregate is None:
            raise build_not_found_error()
        aggregate.require_unlocked()
    if is_replaced:
        return _CleanupTargets([], [])
    is_already_deleted = rows.tombstone is not None and rows.row is None
    if not is_already_deleted:
        await _replace_with_tombstone(dependencies, account, conversation_id, rows, aggregate, cascade)
    elif cascade:
        await dependencies.accounts.run_transaction(account.owner, partial(_apply_retraction, conversation_id))
    return _list_cleanup_targets(conversation_id, aggregate)


async def _replace_with_tombstone(
    dependencies: ConversationDependencies,
    account: Account,
    conversation_id: str,
    rows: ConversationRows,
    aggregate: ConversationAggregate | None,
    cascade: bool,
) -> None:
    """Raises StaleReadError if `rows` have changed."""
    descents = aggregate.workings.descents if aggregate else ()
    data = tombstones.encode_deleted(account, rows.row, descents, cascade=cascade)
    draft = await stage_document(dependencies, account, tombstones.build_tombstone_path(account, conversation_id), data)
    targets = _list_cleanup_targets(conversation_id, aggregate)

    async def apply_deletion(tx: AccountTransaction) -> None:
        current_rows = await tombstones.get_conversation_rows(tx, conversation_id)
        if conversations.list_versions(current_rows) != conversations.list_versions(rows):
            raise StaleReadError
        save_draft(tx, draft)
        shares.delete_share(tx, conversation_id)
        if rows.row:  # An id without a row is only the caller's text, which no event or job may contain.
            conversations.delete_row(tx, rows.row)
            tx.publish(ConversationDeleted(conversation_id=conversation_id))
            cleanup.enqueue_cleanup(
                tx, targets.conversation_ids, targets.recording_ids, run_at=tx.now + FALLBACK_JOB_DELAY
            )
            cleanup.enqueue_vector_deletion(dependencies, tx, targets.recording_ids)

    await dependencies.accounts.run_transaction(account.owner, apply_deletion)


async def _require_no_live_successor(
    dependencies: ConversationDependencies, account: Account, conversation_id: str
) -> None:
    """Raises ConflictError, since the segments of a replaced conversation can only be deleted with its successors."""
    successors = await LineageReader(dependencies, account).find_successors(conversation_id)
    if successor_ids := [successor.aggregate.id for successor in successors if successor.is_live]:
        message = f"The conversation was merged or split. Delete its successors instead: {', '.join(successor_ids)}"
        raise ConflictError(
            message, detail={"code": "conversation_replaced", "message": message, "successor_ids": successor_ids}
        )


async def _apply_retraction(conversation_id: str, tx: AccountTransaction) -> None:
    """Upgrade an earlier deletion that did not cascade."""
    tombstone = await tombstones.get_tombstone(tx, conversation_id)
    if tombstone and tombstone.data["state"] == tombstones.DELETED:
        tombstones.mark_retracted(tx, tombstone)
        if not tombstones.is_never_stored(tombstone):
            tx.publish(ConversationDeleted(conversation_id=conversation_id))


def _list_cleanup_targets(conversation_id: str, aggregate: ConversationAggregate | None) -> _CleanupTargets:
    if aggregate is None:
        return _CleanupTargets([conversation_id], [conversation_id])
    lineage_ids = [conversation_id, *aggregate.ancestor_ids]
    return _CleanupTargets(list(dict.fromkeys([*lineage_ids, *sorted(aggregate.lender_ids)])), lineage_ids)

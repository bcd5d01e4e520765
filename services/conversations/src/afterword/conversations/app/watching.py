"""Records the current state of one conversation that Omi's capture writes, and enqueues its adoption."""

from dataclasses import replace
from datetime import datetime

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.common.accounts.fence import Fence, build_fence_path
from afterword.common.accounts.transaction import AccountStore, AccountTransaction
from afterword.common.store import Row
from afterword.conversations.app import job_kinds
from afterword.conversations.app.cleanup import enqueue_cleanup
from afterword.conversations.domain.adoption import CapturePhase, Watch, compute_check_delay
from afterword.conversations.storage import conversations, tombstones, watches
from afterword.conversations.storage.legacy import capture_rows
from afterword.conversations.storage.schema import WORKINGS_FIELD, is_live

MAX_RESUMED_WATCHES = 20


async def update_watch(accounts: AccountStore, owner: Owner, conversation_id: str, cutover_at: datetime) -> Watch:
    """Compare the row with its watch, which is created, updated, postponed or ended. Idempotent.

    Returns the observed state. Raises AccountClosedError.
    """

    async def apply_update(tx: AccountTransaction) -> Watch:
        row, tombstone = await tombstones.get_conversation_rows(tx, conversation_id)
        if row and await _is_revived(tx, row, tombstone):
            _delete_revived_row(tx, row, tombstone)
            row = None
        previous = await watches.get_watch(tx, tx.uid, conversation_id)
        version = row.version if row else 0
        if previous and previous.version == version:
            _reschedule_watch(tx, previous)
            return previous
        is_eligible = previous.is_eligible if previous else bool(row and capture_rows.is_eligible(row, cutover_at))
        phase = CapturePhase.DELETED if tombstone and row is None else capture_rows.classify_row(row)
        watch = Watch(tx.uid, conversation_id, version, phase, is_eligible, tx.now)
        if previous is None and row is None:
            return watch
        if previous is None and is_eligible:
            await _resume_open_watches(tx)
        watches.save_watch(tx, watch, tx.now)
        if is_eligible and watch.phase is CapturePhase.COMPLETED:
            tx.enqueue_job(job_kinds.ADOPT_CONVERSATION, {"conversation_id": conversation_id}, key=conversation_id)
        return watch

    return await accounts.run_transaction(owner, apply_update)


async def _is_revived(tx: AccountTransaction, row: Row, tombstone: Row | None) -> bool:
    """Whether Omi's capture wrote `row` again after the conversation, or its account, was deleted."""
    if not is_live(row) or WORKINGS_FIELD in row.data:
        return False
    wiped_at = Fence.from_row(await tx.get(build_fence_path(tx.uid))).wiped_at
    return tombstone is not None or (wiped_at is not None and capture_rows.get_time(row, "created_at") < wiped_at)


def _delete_revived_row(tx: AccountTransaction, row: Row, tombstone: Row | None) -> None:
    """The whole recording of a merged or split conversation belongs to its successors, and is kept."""
    conversations.delete_row(tx, row)
    is_replaced = bool(tombstones.ConversationRows(None, tombstone).result_ids)
    enqueue_cleanup(tx, [row.id], [] if is_replaced else [row.id])


def _reschedule_watch(tx: AccountTransaction, watch: Watch) -> None:
    delay = compute_check_delay(watch, tx.now)
    if delay is None:
        watches.delete_watch(tx, watch)
    elif delay:
        watches.save_watch(tx, watch, tx.now + delay)


async def _resume_open_watches(tx: AccountTransaction) -> None:
    """A new recording means that the device has reconnected, and Omi may now finalise one that was abandoned."""
    for watch in await watches.list_open_watches(tx, MAX_RESUMED_WATCHES):
        if compute_check_delay(watch, tx.now):
            watches.save_watch(tx, replace(watch, changed_at=tx.now), tx.now)

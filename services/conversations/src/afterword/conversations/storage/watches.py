"""Adoption's state: the sweep's cursors, and a watch for each conversation that Omi's capture may still change.

A watch is stored under its account, so writing it advances the head, and every replica's list cache reads that
conversation again. The conversation's own row is not written while Omi records it.
"""

from collections.abc import AsyncIterator
from dataclasses import asdict, dataclass
from datetime import datetime

from afterword.common.accounts.transaction import Account, AccountTransaction, build_account_root
from afterword.common.clock import EPOCH
from afterword.common.store import (
    DocumentStore,
    GroupIndex,
    Index,
    Reader,
    Row,
    Transaction,
    Unindexed,
    Write,
    build_path,
    run_transaction,
)
from afterword.conversations.domain.adoption import CapturePhase, Watch, build_initial_cursors

COLLECTION = "conversation_watches"
SWEEP_STATE_PATH = "afterword/adoption"
DUE_INDEX = GroupIndex(COLLECTION, order=("due_at",))
BY_STATE_INDEX = Index(COLLECTION, equal=("state",))
Unindexed(COLLECTION)


@dataclass(frozen=True)
class SweepState:
    cutover_at: datetime
    cursors: list[datetime]
    """For each of `SCAN_LAGS`, the time up to which rows have been scanned."""
    swept_at: datetime


async def get_sweep_state(documents: Reader) -> SweepState | None:
    row = await documents.get(SWEEP_STATE_PATH)
    return SweepState(**row.data) if row else None


async def ensure_sweep_state(documents: DocumentStore, now: datetime) -> SweepState:
    """Return the stored state. The first call records `now` as the time of the cutover."""

    async def create_if_missing(tx: Transaction) -> SweepState:
        if state := await get_sweep_state(tx):
            return state
        state = SweepState(now, build_initial_cursors(now), swept_at=EPOCH)
        tx.put(SWEEP_STATE_PATH, asdict(state))
        return state

    return await run_transaction(documents, create_if_missing)


async def save_sweep_state(documents: DocumentStore, state: SweepState) -> None:
    """A concurrent sweep may overwrite it with earlier cursors, which only repeats a scan."""
    await documents.commit([Write(SWEEP_STATE_PATH, asdict(state))])


async def get_watch(reader: Reader, uid: str, conversation_id: str) -> Watch | None:
    row = await reader.get(_build_watch_path(uid, conversation_id))
    return _decode_watch(row) if row else None


async def iterate_due_watches(documents: Reader, now: datetime) -> AsyncIterator[list[Watch]]:
    async for page in documents.iterate_pages(DUE_INDEX.build_query("", high=now)):
        yield [_decode_watch(row) for row in page]


async def list_open_watches(account: Account, limit: int) -> list[Watch]:
    rows = await account.query(BY_STATE_INDEX.build_query(account.root, CapturePhase.OPEN.value, limit=limit))
    return [_decode_watch(row) for row in rows]


def save_watch(tx: AccountTransaction, watch: Watch, due_at: datetime) -> None:
    document = {
        "uid": watch.uid,
        "version": watch.version,
        "state": watch.phase.value,
        "is_eligible": watch.is_eligible,
        "changed_at": watch.changed_at,
        "due_at": due_at,
    }
    tx.put(_build_watch_path(watch.uid, watch.conversation_id), document)


def delete_watch(tx: AccountTransaction, watch: Watch) -> None:
    tx.delete(_build_watch_path(watch.uid, watch.conversation_id))


def _build_watch_path(uid: str, conversation_id: str) -> str:
    return f"{build_account_root(uid)}/{build_path(COLLECTION, conversation_id)}"


def _decode_watch(row: Row) -> Watch:
    data = row.data
    phase = CapturePhase(data["state"])
    return Watch(data["uid"], row.id, data["version"], phase, data["is_eligible"], data["changed_at"])

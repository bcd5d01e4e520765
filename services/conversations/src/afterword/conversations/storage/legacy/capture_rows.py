"""Finds and classifies the conversation rows that Omi's live capture writes, across all accounts."""

from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import datetime

from afterword.common.accounts.transaction import build_account_root
from afterword.common.clock import EPOCH, parse_time
from afterword.common.store import DOCUMENT_ID, GroupIndex, Index, Reader, Row
from afterword.conversations.domain.adoption import CapturePhase
from afterword.conversations.storage.schema import CONVERSATIONS_COLLECTION, WORKINGS_FIELD, is_live

TIME_FIELDS = ("created_at", "finished_at")
"""Capture sets both to the present when it creates a row, and advances `finished_at` with every segment."""
TIME_INDEXES = tuple(GroupIndex(CONVERSATIONS_COLLECTION, order=(name,)) for name in TIME_FIELDS)
ALL_ROWS_INDEX = GroupIndex(CONVERSATIONS_COLLECTION)
BY_ID_INDEX = Index(CONVERSATIONS_COLLECTION, among=DOCUMENT_ID)
PHASE_FIELDS = ("status", "deferred", "discarded", "deleted", WORKINGS_FIELD, *TIME_FIELDS)
"""The fields that this module's predicates read."""


def get_owner_uid(row: Row) -> str | None:
    """None unless the row's collection is directly under an account."""
    _, uid, *remaining = row.path.split("/")
    return uid if len(remaining) == 2 and row.path.startswith(f"{build_account_root(uid)}/") else None


async def iterate_rows_between(documents: Reader, low: datetime, high: datetime) -> AsyncIterator[list[Row]]:
    """Yield pages of the rows that have one of `TIME_FIELDS` between `low` and `high`. A row may occur twice."""
    for index in TIME_INDEXES:
        async for page in documents.iterate_pages(index.build_query("", low=low, high=high, fields=PHASE_FIELDS)):
            yield page


async def get_version(documents: Reader, uid: str, conversation_id: str) -> int:
    """0 if the row is absent. It is a query, because a get would transfer the transcript."""
    rows = await documents.query(BY_ID_INDEX.build_query(build_account_root(uid), among=[conversation_id], fields=()))
    return rows[0].version if rows else 0


def classify_row(row: Row | None) -> CapturePhase:
    if row is None or not is_live(row):
        return CapturePhase.CLOSED
    status = row.data.get("status") or "completed"
    if row.data.get("deferred") is True:
        return CapturePhase.DEFERRED
    if status in ("in_progress", "processing"):
        return CapturePhase.OPEN
    is_completed = status == "completed" and row.data.get("discarded") is not True
    return CapturePhase.COMPLETED if is_completed else CapturePhase.CLOSED


def is_written_by_upstream(row: Row) -> bool:
    """Every row that we create has `WORKINGS_FIELD`. An edit adds it to a recording in progress too."""
    return is_live(row) and (WORKINGS_FIELD not in row.data or row.data.get("status") == "in_progress")


def is_eligible(row: Row, cutover_at: datetime) -> bool:
    """Whether Omi's capture completes `row` after `cutover_at`."""
    is_recent = max(get_time(row, name) for name in TIME_FIELDS) >= cutover_at
    return is_written_by_upstream(row) and (is_recent or classify_row(row) is CapturePhase.OPEN)


def get_time(row: Row, field_name: str) -> datetime:
    """`EPOCH` for a missing or invalid value."""
    with suppress(ValueError):
        return parse_time(row.data.get(field_name))
    return EPOCH

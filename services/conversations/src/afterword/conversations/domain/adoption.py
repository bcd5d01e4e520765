"""The rules for adopting a conversation that Omi's live capture stored, and for how often to check its row."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from afterword.api.conversations.v1.workings_pb2 import PENDING_READING_ALL
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.processing import mark_extraction_pending

OPEN_ACTIVE_PERIOD = timedelta(minutes=15)
"""How long after its last change an open recording is checked on every sweep."""
CLOSED_ACTIVE_PERIOD = timedelta(minutes=2)
"""The same for any other phase. Omi assigns the folder and app results after it writes `completed`."""
OPEN_IDLE_PERIOD = timedelta(hours=6)
"""Until then an open recording is checked every `MIN_CHECK_DELAY`, since it may be waiting for a silence timeout."""
CLOSED_WATCH_PERIOD = timedelta(hours=1)
MIN_CHECK_DELAY = timedelta(seconds=30)
MAX_CHECK_DELAY = timedelta(days=1)
IDLE_TO_DELAY_RATIO = 4

SCAN_OVERLAP = timedelta(minutes=1)
"""Every sweep scans this period again, so a row that commits at most this late is found by the next one."""
SCAN_LAGS = (timedelta(0), *(timedelta(seconds=128 * 4**exponent) for exponent in range(7)))
"""One cursor trails the present by each lag, from 0 to 6 days, so a row is found however late it commits within that.

A row that commits D after the time that it carries is found within 4 D.
"""
LAG_TO_STEP_RATIO = 4
CUTOVER_LOOKBACK = timedelta(days=1)
"""How far before the cutover the cursors look for recordings that were still open."""


class CapturePhase(StrEnum):
    """The strings are stored."""

    OPEN = "open"
    """`in_progress` or `processing`."""
    DEFERRED = "deferred"
    COMPLETED = "completed"
    CLOSED = "closed"
    """Discarded, failed, merging, or deleted by Omi."""
    DELETED = "deleted"
    """Deleted or replaced by us. Omi may still be recording, and write the row again."""


@dataclass(frozen=True)
class Watch:
    """The last observed state of a conversation's row."""

    uid: str
    conversation_id: str
    version: int
    """0 if the row was absent."""
    phase: CapturePhase
    is_eligible: bool
    """Whether completion leads to extraction. False for a conversation that was completed before the cutover."""
    changed_at: datetime


def compute_check_delay(watch: Watch, now: datetime) -> timedelta | None:
    """The delay until the row is checked again: zero for every sweep, or None to end the watch."""
    idle_time = now - watch.changed_at
    is_open = watch.phase is CapturePhase.OPEN
    may_be_recording = is_open or watch.phase is CapturePhase.DELETED
    if idle_time < (OPEN_ACTIVE_PERIOD if may_be_recording else CLOSED_ACTIVE_PERIOD):
        return timedelta(0)
    if is_open and idle_time < OPEN_IDLE_PERIOD:
        return MIN_CHECK_DELAY
    if watch.phase not in (CapturePhase.OPEN, CapturePhase.DEFERRED) and idle_time > CLOSED_WATCH_PERIOD:
        return None
    return min(max(MIN_CHECK_DELAY, idle_time / IDLE_TO_DELAY_RATIO), MAX_CHECK_DELAY)


def build_initial_cursors(cutover_at: datetime) -> list[datetime]:
    """One cursor for each of `SCAN_LAGS`. The first starts early, so that the first sweep finds open recordings."""
    return [cutover_at - CUTOVER_LOOKBACK, *(cutover_at - min(lag, CUTOVER_LOOKBACK) for lag in SCAN_LAGS[1:])]


def advance_cursors(cursors: list[datetime], now: datetime) -> list[datetime]:
    """A cursor advances in steps of at least a quarter of its lag, because an empty query is billed too."""
    return [
        now - lag if now - lag - cursor > lag / LAG_TO_STEP_RATIO else cursor
        for cursor, lag in zip(cursors, SCAN_LAGS, strict=True)
    ]


def list_scan_ranges(cursors: list[datetime], advanced: list[datetime]) -> list[tuple[datetime, datetime]]:
    """The inclusive time ranges to scan before `advanced` replaces `cursors`."""
    lows = [min(cursors[0], advanced[0] - SCAN_OVERLAP), *cursors[1:]]
    return [(low, high) for low, high in zip(lows, advanced, strict=True) if low < high]


def mark_adopted(aggregate: ConversationAggregate) -> None:
    """Request an extraction that keeps Omi's summary, unless the owner has already caused a full one."""
    workings = aggregate.workings
    if workings.is_adopted:
        return
    workings.is_adopted = True
    if aggregate.id in aggregate.unextracted_ids and workings.pending_reading != PENDING_READING_ALL:
        workings.keeps_upstream_summary = True
        mark_extraction_pending(aggregate)

from datetime import UTC, datetime, timedelta

import pytest

from afterword.conversations.domain.adoption import (
    CapturePhase,
    Watch,
    advance_cursors,
    build_initial_cursors,
    compute_check_delay,
    list_scan_ranges,
)

NOW = datetime(2026, 3, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("phase", "idle_time", "expected"),
    [
        (CapturePhase.OPEN, timedelta(minutes=14), timedelta(0)),
        (CapturePhase.OPEN, timedelta(hours=5), timedelta(seconds=30)),
        (CapturePhase.OPEN, timedelta(days=400), timedelta(days=1)),
        (CapturePhase.DEFERRED, timedelta(hours=8), timedelta(hours=2)),
        (CapturePhase.DELETED, timedelta(minutes=14), timedelta(0)),
        (CapturePhase.COMPLETED, timedelta(minutes=1), timedelta(0)),
        (CapturePhase.COMPLETED, timedelta(minutes=8), timedelta(minutes=2)),
        (CapturePhase.COMPLETED, timedelta(minutes=61), None),
    ],
)
def test_a_watch_backs_off_and_ends_only_when_the_recording_has(phase, idle_time, expected):
    assert compute_check_delay(Watch("ana", "c", 1, phase, True, NOW - idle_time), NOW) == expected


@pytest.mark.parametrize("lateness_seconds", [1, 60, 61, 130, 600, 2100])
def test_a_late_row_is_scanned_at_once_or_within_four_times_its_lateness(lateness_seconds):
    row_time = NOW + timedelta(seconds=100)
    committed_at = row_time + timedelta(seconds=lateness_seconds)
    cursors = build_initial_cursors(NOW)
    scan_times = []
    for second in range(101 + 5 * lateness_seconds):
        now = NOW + timedelta(seconds=second)
        advanced = advance_cursors(cursors, now)
        if any(low <= row_time <= high for low, high in list_scan_ranges(cursors, advanced)):
            scan_times.append(now)
        cursors = advanced
    found_at = min(scan_time for scan_time in scan_times if scan_time >= committed_at)
    assert (found_at - committed_at).total_seconds() <= (0 if lateness_seconds <= 60 else 4 * lateness_seconds)

"""Distinguishes a job that is making progress from one that has stalled.

The adapters report progress on the job's behalf: each commit, page of a scan, blob operation, RPC reply and batch of
embeddings. A single document read is not progress, so a loop that only polls counts as stalled.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(slots=True)
class ProgressTracker:
    idle_interval_count: int = 0
    bounded_wait_count: int = 0

    def attach(self) -> None:
        """Receive the progress of the current task, and of the tasks that inherit its context."""
        _current_tracker.set(self)

    def count_idle_interval(self) -> int:
        """Call at a fixed interval. Returns the number of calls since the last progress.

        Counting intervals rather than reading a clock leaves out any time for which the process was suspended.
        """
        if not self.bounded_wait_count:
            self.idle_interval_count += 1
        return self.idle_interval_count


_current_tracker: ContextVar[ProgressTracker | None] = ContextVar("progress_tracker", default=None)


def record_progress() -> None:
    """Restart the current job's stall timeout. Outside a job it does nothing."""
    if tracker := _current_tracker.get():
        tracker.idle_interval_count = 0


@contextmanager
def suspend_stall_timeout() -> Iterator[None]:
    """For a wait that has a timeout of its own, which may be the longer one."""
    tracker = _current_tracker.get() or ProgressTracker()
    tracker.bounded_wait_count += 1
    try:
        yield
    finally:
        tracker.bounded_wait_count -= 1
        record_progress()

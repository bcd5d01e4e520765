"""Backoff: jittered exponential delays."""

import pytest

from afterword.common import retry
from afterword.common.retry import Backoff


def test_delay_doubles_up_to_max_seconds():
    backoff = Backoff(initial_seconds=1, max_seconds=5, jitter=0)
    assert [backoff.compute_delay(failure_count) for failure_count in (1, 2, 3, 4, 10**6)] == [1, 2, 4, 5, 5]


@pytest.mark.parametrize(("jitter", "min_delay"), [(0.5, 4), (1, 0)])
def test_jitter_only_shortens_the_delay(jitter, min_delay):
    backoff = Backoff(initial_seconds=8, max_seconds=8, jitter=jitter)
    delays = {backoff.compute_delay(1) for _ in range(200)}
    assert len(delays) > 1
    assert all(min_delay <= delay <= 8 for delay in delays)


async def test_iterate_attempts_sleeps_only_between_attempts(monkeypatch):
    events = []

    async def record_sleep(seconds):
        events.append(f"sleep {seconds:g}")

    monkeypatch.setattr(retry.asyncio, "sleep", record_sleep)
    async for attempt in Backoff(initial_seconds=1, max_seconds=60, jitter=0).iterate_attempts(3):
        events.append(f"attempt {attempt}")
    assert events == ["attempt 1", "sleep 1", "attempt 2", "sleep 2", "attempt 3"]

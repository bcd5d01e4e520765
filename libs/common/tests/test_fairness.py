import asyncio
from contextlib import asynccontextmanager

import pytest

from afterword.common.background import scheduling


@pytest.fixture(autouse=True)
def unbounded_pauses(monkeypatch):
    monkeypatch.setattr(scheduling, "MAX_PAUSE_SECONDS", 3600)
    monkeypatch.setattr(scheduling, "REQUEST_PRIORITY_SECONDS", 3600)
    monkeypatch.setattr(scheduling, "SLICE_SECONDS", 0)


@asynccontextmanager
async def hold_request(uid, is_interactive=True):
    async def track_until_finished():
        with scheduling.track_work(uid, is_interactive=is_interactive):
            await finished.wait()

    finished = asyncio.Event()
    request = asyncio.create_task(track_until_finished())
    await asyncio.sleep(0)
    yield
    finished.set()
    await request


async def iterate_on_event_loop(uid):
    with scheduling.track_work(uid, is_interactive=False):
        return [number async for number in scheduling.iterate_cooperatively(range(3))]


async def iterate_on_thread(uid):
    with scheduling.track_work(uid, is_interactive=False):
        return await asyncio.to_thread(lambda: list(scheduling.iterate_cooperatively_on_thread(range(3))))


on_loop_and_thread = pytest.mark.parametrize("run_work", [iterate_on_event_loop, iterate_on_thread])


@on_loop_and_thread
async def test_long_work_yields_to_other_accounts_but_not_to_its_own(run_work):
    async with hold_request("ana"):
        other_account_task = asyncio.create_task(run_work("ben"))
        for _ in range(20):
            assert await run_work("ana") == [0, 1, 2]
        assert not other_account_task.done()
    assert await other_account_task == [0, 1, 2]


@on_loop_and_thread
@pytest.mark.parametrize("limit", ["MAX_PAUSE_SECONDS", "REQUEST_PRIORITY_SECONDS"])
async def test_pause_is_bounded(run_work, limit, monkeypatch):
    monkeypatch.setattr(scheduling, limit, 0.01)
    async with hold_request("ana"):
        assert await run_work("ben") == [0, 1, 2]


@on_loop_and_thread
async def test_long_work_does_not_yield_to_other_long_work(run_work):
    async with hold_request("ana", is_interactive=False):
        assert await run_work("ben") == [0, 1, 2]


async def test_request_yields_only_after_its_priority_steps():
    async def serve_request(step_count):
        with scheduling.track_work("ana", is_interactive=True):
            async for _ in scheduling.iterate_cooperatively(range(step_count)):
                pass

    other_task = asyncio.create_task(asyncio.sleep(0))
    await serve_request(scheduling.MAX_PRIORITY_STEPS)
    assert not other_task.done()
    await serve_request(scheduling.MAX_PRIORITY_STEPS + 1)
    assert other_task.done()


async def test_thread_iterator_never_sleeps_on_the_main_thread():
    async with hold_request("ana"):
        assert list(scheduling.iterate_cooperatively_on_thread(range(3))) == [0, 1, 2]

"""KeyedLock: mutual exclusion for each key."""

import asyncio
import weakref

import pytest

from afterword.common.locks import KeyedLock


@pytest.mark.parametrize("max_holders", [1, 3])
async def test_lock_admits_at_most_max_holders_in_arrival_order(max_holders):
    lock = KeyedLock(max_holders)
    released = asyncio.Event()
    admitted = []

    async def hold_lock(number):
        async with lock.acquire("key"):
            admitted.append(number)
            await released.wait()

    tasks = [asyncio.create_task(hold_lock(number)) for number in range(6)]
    await asyncio.sleep(0)
    assert admitted == list(range(max_holders))
    released.set()
    await asyncio.gather(*tasks)
    assert admitted == list(range(6))


async def test_held_key_does_not_block_other_keys():
    lock = KeyedLock()
    async with lock.acquire("first"):
        assert lock.acquire("first").locked()
        assert not lock.acquire("second").locked()


async def test_cancelled_waiter_does_not_keep_the_key_locked():
    lock = KeyedLock()

    async def hold_lock():
        async with lock.acquire("key"):
            await asyncio.Future()

    async with lock.acquire("key"):
        waiter = asyncio.create_task(hold_lock())
        await asyncio.sleep(0)
        waiter.cancel()
    await asyncio.wait([waiter])
    assert not lock.acquire("key").locked()


async def test_idle_key_is_freed():
    lock = KeyedLock()
    async with lock.acquire("key"):
        semaphore_reference = weakref.ref(lock.acquire("key"))
        assert semaphore_reference() is not None
    assert semaphore_reference() is None

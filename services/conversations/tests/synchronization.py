"""Controls when the conversations service's store calls and delayed jobs run."""

import asyncio

from afterword.common.store import build_collection_query


async def run_delayed_jobs(cluster):
    """Wait until idle, then run the conversations jobs that are scheduled within the next 11 minutes."""
    await cluster.wait_until_idle()
    if await cluster.documents.query(build_collection_query("", "jobs_conversations", limit=1)):
        cluster.advance_clock(minutes=11)
        await cluster.wait_until_idle()


class StoreCallBarrier:
    """Blocks the first matching store call of the conversations service until the `with` block exits."""

    def __init__(self, cluster, name, touching=""):
        self._hooks = cluster.spy.before
        self._name = name
        self._touching = touching
        self.reached = asyncio.Event()
        self._released = asyncio.Event()

    async def __call__(self, call):
        is_match = call.service == "conversations" and call.name == self._name and call.touches(self._touching)
        if is_match and not self.reached.is_set():
            self.reached.set()
            await self._released.wait()

    def __enter__(self):
        self._hooks.append(self)
        return self

    def __exit__(self, *_):
        self._hooks.remove(self)
        self._released.set()

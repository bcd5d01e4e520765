"""Reads an account's state through the released routes."""

from afterword.conversations.storage.watches import get_sweep_state
from tests.harness.clients import wait_until

FACT_LINE = "I live in Ghent."
TASK_LINE = "I will send the lease tomorrow."


async def list_conversations(user):
    """Return the conversations of every capture status, by id."""
    rows = await user.json("GET", "/v1/conversations", params={"statuses": "in_progress,processing,completed"})
    return {row["id"]: row for row in rows}


async def list_memories(user):
    return await user.json("GET", "/v3/memories")


async def list_tasks(user):
    return (await user.json("GET", "/v1/action-items"))["action_items"]


async def list_candidates(user):
    return (await user.json("GET", "/v1/candidates"))["candidates"]


async def count_derived(user):
    """Return the numbers of memories, Candidates and tasks."""
    return tuple([len(await list_records(user)) for list_records in (list_memories, list_candidates, list_tasks)])


async def wait_for_sweep(cluster):
    """Wait until a sweep that started after this call has ended, and then until its work is done."""
    called_at = cluster.now()

    async def is_swept():
        state = await get_sweep_state(cluster.documents)
        return state and state.swept_at > called_at

    await wait_until(is_swept)
    await cluster.wait_until_idle()

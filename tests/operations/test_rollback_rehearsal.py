"""The runbook's procedure for pausing and resuming memory writes."""

from datetime import UTC, datetime

import pytest

from tests.harness.clients import wait_until
from tests.operations.factories import build_conversation, has_memory_and_task

CAPTURE_URL = "/v1/conversations/from-segments"


def build_historical_memory(name):
    created_at = datetime(2025, 3, 1, tzinfo=UTC)
    row = {"id": name, "uid": "ana", "content": f"Grows {name}", "category": "system", "visibility": "private"}
    return {f"users/ana/memories/{name}": row | {"created_at": created_at, "updated_at": created_at}}


async def list_memory_contents(user):
    return sorted(memory["content"] for memory in await user.json("GET", "/v3/memories"))


@pytest.mark.both_backends
async def test_with_writes_paused_both_origins_stay_readable_deletes_work_and_intake_waits(cluster, ana):
    await cluster.seed_documents(build_historical_memory("figs") | build_historical_memory("leeks"))
    await ana.json("POST", "/v3/memories", {"content": "Rides a tandem"})
    memory_to_delete = await ana.json("POST", "/v3/memories", {"content": "Plays the oboe"})
    conversation_to_delete = await ana.json("POST", CAPTURE_URL, build_conversation("Welsh"))
    await cluster.wait_until_idle()
    initial_memories = await ana.json("GET", "/v3/memories")
    assert len(initial_memories) == 5

    await cluster.restart("memory", AFTERWORD_MEMORY_WRITES="paused")

    assert await ana.json("GET", "/v3/memories") == initial_memories
    for word in ("figs", "tandem"):
        assert word in (await ana.json("GET", f"/memory/search?query={word}"))["items"][0]["content"]
    assert len((await ana.json("GET", "/v1/users/export"))["memories"]) == 5
    for method, url, body in [
        ("POST", "/v3/memories", {"content": "Keeps bees"}),
        ("PATCH", "/v3/memories/figs", {"value": "Grew figs"}),
    ]:
        response = await ana.request(method, url, json=body)
        assert (response.status_code, response.json()["detail"]) == (503, "Memory writes are globally paused")

    await ana.json("DELETE", "/v3/memories/leeks")
    await ana.json("DELETE", f"/v3/memories/{memory_to_delete['id']}")
    await ana.json("DELETE", f"/v1/conversations/{conversation_to_delete['id']}?cascade=true")
    await ana.json("POST", CAPTURE_URL, build_conversation("Basque"))
    deleted_while_paused = await ana.json("POST", CAPTURE_URL, build_conversation("Tamil"))
    await ana.json("DELETE", f"/v1/conversations/{deleted_while_paused['id']}?cascade=true")

    async def is_task_captured():
        return "Basque" in (await ana.get("/v1/action-items")).text

    await wait_until(is_task_captured)
    assert await list_memory_contents(ana) == ["Grows figs", "Rides a tandem"]

    await cluster.restart("memory")

    await wait_until(lambda: has_memory_and_task(ana))
    await cluster.wait_until_idle()
    assert await list_memory_contents(ana) == ["Grows figs", "Rides a tandem", "User owns a Basque guitar."]

"""Every surface shows the same records in the same order, under the same policy."""

import re

import pytest

from afterword.api.memory.v1.memory_service_pb2 import ListMemoriesRequest
from afterword.api.memory.v1.memory_service_pb2_grpc import MemoryServiceStub
from tests.contract import callers, historical_rows
from tests.contract.factories import build_segments

pytestmark = historical_rows.USE_FIXTURE_SECRET
NEW_CONTENTS = ["Keeps two beehives", "Cycles to work", "Plays the oboe", "Collects old maps"]


def list_ids_and_contents(rows):
    return [(row["id"], row["content"]) for row in rows]


class SurfaceClients:
    def __init__(self, cluster, user, clients):
        self.user = user
        self.stub = cluster.create_stub(MemoryServiceStub)
        self.developer = clients["developerApiKey"]
        self.mcp = clients["mcpBearer"]
        self.integration = clients["integrationBearer"]

    async def list_with_previews(self, **page):
        """Return one page from each surface that shows a preview of a locked memory."""
        grpc = await self.stub.ListMemories(ListMemoriesRequest(owner=self.user.owner, **page))
        mcp_params = page | {"sort": "scoring_desc", "include_activity": True}
        app = await self.integration.json("GET", f"/v2/integrations/{self.user.uid}-app/memories", params=page)
        return {
            "v3": list_ids_and_contents(await self.user.json("GET", "/v3/memories", params=page)),
            "grpc": [(memory.id, memory.content) for memory in grpc.memories],
            "mcp": list_ids_and_contents(await self.mcp.json("GET", "/v1/mcp/memories", params=mcp_params)),
            "mcp tool": list_ids_and_contents(
                (await callers.call_tool(self.mcp, "get_memories", **mcp_params))["memories"]
            ),
            "integration": list_ids_and_contents(app["memories"]),
        }

    async def list_without_locked(self, **page):
        text = (await self.user.json("GET", "/v1/tools/memories", params=page))["result_text"]
        rows = await self.developer.json("GET", "/v1/dev/user/memories", params=page)
        assert re.findall(r"^- (.*) \(.* UTC\)$", text, re.MULTILINE) == [row["content"] for row in rows]
        return list_ids_and_contents(rows)

    async def search_memories(self, query):
        params = {"query": query, "limit": 10}
        developer = await self.developer.json("GET", "/v1/dev/user/memories/vector/search", params=params)
        text = (await self.user.json("POST", "/v1/tools/memories/search", params))["result_text"]
        return {
            "developer": [row["content"] for row in developer["items"]],
            "mcp": [row["content"] for row in await self.mcp.json("GET", "/v1/mcp/memories/search", params=params)],
            "mcp tool": [
                row["content"] for row in (await callers.call_tool(self.mcp, "search_memories", **params))["memories"]
            ],
            "tool": re.findall(r"^- (.*) \(relevance", text, re.MULTILINE),
        }


@pytest.mark.parametrize("origins", [{"old"}, {"new"}, {"old", "new"}], ids=["old", "new", "mixed"])
async def test_memories_are_the_same_on_every_surface(cluster, origins):
    user = await historical_rows.seed_historical_memories(cluster) if "old" in origins else cluster.sign_in("ana")
    surfaces = SurfaceClients(cluster, user, await callers.create_clients_by_scheme(cluster, user))
    expected = list(historical_rows.LISTED_IDS) if "old" in origins else []
    if "new" in origins:
        for content in NEW_CONTENTS:
            expected.insert(0, (await user.json("POST", "/v3/memories", {"content": content}))["id"])
        await user.json("POST", f"/v3/memories/{expected.pop(1)}/review?value=false")
        await surfaces.developer.json("DELETE", f"/v1/dev/user/memories/{expected.pop(1)}")
    if len(origins) == 2:
        await surfaces.mcp.json("DELETE", f"/v1/mcp/memories/{expected.pop()}")
        expected.insert(0, expected.pop())
        await surfaces.mcp.json("PATCH", f"/v1/mcp/memories/{expected[0]}", params={"value": "Plays the viola"})
    await cluster.wait_until_idle()

    listed_memories = list_ids_and_contents(await user.json("GET", "/v3/memories"))
    assert [memory_id for memory_id, _ in listed_memories] == expected
    unlocked = [
        (memory_id, content) for memory_id, content in listed_memories if memory_id not in historical_rows.LOCKED_IDS
    ]
    for offset, limit in [(0, 100), (1, 4), (5, 4)]:
        pages = await surfaces.list_with_previews(limit=limit, offset=offset)
        assert pages == dict.fromkeys(pages, listed_memories[offset : offset + limit])
        assert await surfaces.list_without_locked(limit=limit, offset=offset) == unlocked[offset : offset + limit]
    for memory_id, content in listed_memories:
        search_results = await surfaces.search_memories(content)
        assert search_results == dict.fromkeys(search_results, search_results["mcp"])
        assert (content in search_results["mcp"]) == (memory_id not in historical_rows.LOCKED_IDS)


async def test_every_surface_rejects_changes_to_a_locked_memory(cluster):
    user = await historical_rows.seed_historical_memories(cluster)
    clients = await callers.create_clients_by_scheme(cluster, user)
    locked_id = historical_rows.LOCKED_IDS[0]
    for scheme, path in [("firebaseBearer", "/v3"), ("developerApiKey", "/v1/dev/user"), ("mcpBearer", "/v1/mcp")]:
        url = f"{path}/memories/{locked_id}"
        body = {"content": "Changed"} if scheme == "developerApiKey" else None
        assert (await clients[scheme].patch(url, params={"value": "Changed"}, json=body)).status_code == 402
        assert (await clients[scheme].delete(url)).status_code == 402
    assert await callers.call_tool(clients["mcpBearer"], "delete_memory", memory_id=locked_id) == -32002


async def test_a_restricted_memory_is_visible_only_to_the_owners_apps(cluster, ana):
    segments = build_segments("I have diabetes.", "I live in Ghent.")
    await ana.json("POST", "/v1/conversations/from-segments", {"transcript_segments": segments})
    await cluster.wait_until_idle()
    surfaces = SurfaceClients(cluster, ana, await callers.create_clients_by_scheme(cluster, ana))
    pages = await surfaces.list_with_previews(limit=100, offset=0)
    search_results = await surfaces.search_memories("diabetes")
    pages["developer"] = await surfaces.developer.json("GET", "/v1/dev/user/memories")
    assert all("Ghent" in str(rows) for rows in pages.values())
    assert {name for name, rows in pages.items() if "diabetes" in str(rows)} == {"v3", "grpc"}
    assert {name for name, rows in search_results.items() if "diabetes" in str(rows)} == {"tool"}


async def test_unlocked_tasks_are_the_same_on_every_surface(cluster, ana):
    await historical_rows.seed_historical_tasks(cluster, "ana")
    await ana.json("POST", "/v1/action-items", {"description": "New"})
    clients = await callers.create_clients_by_scheme(cluster, ana)
    app_task_ids = [row["id"] for row in (await ana.json("GET", "/v1/action-items"))["action_items"]]
    app_task_ids.remove("locked")
    developer_tasks = await clients["developerApiKey"].json("GET", "/v1/dev/user/action-items")
    assert [row["id"] for row in developer_tasks] == app_task_ids and len(app_task_ids) == 5
    assert await callers.call_tool(clients["mcpBearer"], "get_action_items") == {"action_items": developer_tasks}

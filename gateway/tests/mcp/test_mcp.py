"""The MCP transport as released, and the MCP REST routes."""

import json
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from afterword.gateway.mcp.tools import TOOL_TYPES_BY_NAME
from afterword.gateway.routes import mcp_action_items, mcp_rest
from tests.contract import callers
from tests.contract.callers import call_json_rpc, call_tool
from tests.contract.factories import build_segments
from tests.contract.generated import build_url

URL = "/v1/mcp/sse"
PING = {"jsonrpc": "2.0", "id": "a", "method": "ping"}
PONG = {"jsonrpc": "2.0", "id": "a", "result": {}}
NOTIFICATION = {"jsonrpc": "2.0", "method": "notifications/initialized"}
LOS_ANGELES = {"fcm_token": "token", "time_zone": "America/Los_Angeles"}
TOOLS_BY_SCOPE = {
    "memories.read": {"get_memories", "search_memories"},
    "memories.write": {"create_memory", "edit_memory", "delete_memory"},
    "conversations.read": {"get_conversations", "search_conversations", "get_conversation_by_id"},
    "people.read": {"get_people"},
    "action_items.read": {"get_action_items", "search_action_items"},
    "action_items.write": {"create_action_item", "update_action_item", "complete_action_item", "delete_action_item"},
    "goals.read": {"get_goals"},
    "restricted.read": set(),
}


@pytest.fixture
async def mcp(cluster, ana):
    return await callers.create_mcp_client(cluster, ana)


async def list_tools(client):
    return {tool["name"] for tool in (await call_json_rpc(client, "tools/list"))["result"]["tools"]}


def test_the_sdk_is_not_imported_at_start_up():
    code = "import sys; from afterword.gateway import main; main.collect_routes(); sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


async def test_the_handshake_names_the_released_server_and_protocol(cluster, mcp):
    result = (await call_json_rpc(mcp, "initialize"))["result"]
    assert result["protocolVersion"] == "2025-03-26" and "tools" in result["capabilities"]
    assert result["serverInfo"] == {"name": "omi-mcp-server", "version": "1.0.0"}
    assert f"{cluster.url}{URL}" in (await cluster.create_client().json("GET", f"{URL}/info"))["instructions"]["step2"]


async def test_batch_replies_are_in_order_and_notifications_get_none(mcp):
    pong, unknown, invalid = await mcp.json(
        "POST", URL, [PING, NOTIFICATION, PING | {"id": 2, "method": "dance"}, {"id": 3}]
    )
    assert pong == PONG
    assert [(reply["id"], reply["error"]["code"]) for reply in (unknown, invalid)] == [(2, -32601), (3, -32600)]
    assert await mcp.json("POST", URL, [PING]) == [PONG]
    for body in (NOTIFICATION, [NOTIFICATION, NOTIFICATION]):
        response = await mcp.post(URL, json=body)
        assert (response.status_code, response.content) == (202, b"")
    assert (await mcp.post(URL, json=[PING] * 101)).status_code == 400


async def test_replies_are_events_for_a_client_that_accepts_them(mcp):
    response = await mcp.post(URL, json=[PING, PING], headers={"Accept": "application/json, text/event-stream"})
    events = [event.split("\ndata: ") for event in response.text.strip().split("\n\n")]
    assert [(name, json.loads(data)) for name, data in events] == [("event: message", PONG)] * 2


async def test_every_transport_method_accepts_a_key_and_challenges_anonymous_clients(cluster, mcp):
    async with mcp.stream("GET", URL) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        assert await anext(response.stream.__aiter__()) == b"event: ping\ndata: {}\n\n"
    assert [(await mcp.request(method, URL)).status_code for method in ("HEAD", "DELETE")] == [200, 204]
    for method in ("POST", "GET", "HEAD", "DELETE"):
        response = await cluster.create_client().request(method, URL)
        assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")


async def test_errors_have_the_released_codes(mcp):
    for content in (b"", b"{", b"7"):
        response = await mcp.post(URL, content=content)
        assert (response.status_code, response.json()) == (400, {"detail": "Invalid JSON body"})
    assert await call_tool(mcp, "no_such_tool") == -32601
    assert await call_tool(mcp, "delete_memory", memory_id="none") == -32001
    for name, arguments in [
        ("search_memories", {}),
        ("create_memory", {"content": " "}),
        ("get_memories", {"limit": "many"}),
        ("get_memories", {"sort": "upward"}),
        ("get_memories", {"categories": ["gossip"]}),
        ("get_conversations", {"start_date": "Tuesday"}),
        ("create_action_item", {"description": "Call", "due_at": "soon"}),
        ("update_action_item", {"action_item_id": "any"}),
    ]:
        assert await call_tool(mcp, name, **arguments) == -32602, (name, arguments)
    assert await call_tool(mcp, "get_memories", limit=10**30, offset=-5) == {"memories": []}
    assert await call_tool(mcp, "get_conversations", end_date="9999-12-31") == {"conversations": []}


async def test_tools_need_the_keys_memory_grant(cluster, mcp):
    await cluster.seed_documents({"users/ana/memory_control/app_key_memory_grants": {"grants": {}}})
    assert await call_tool(mcp, "get_memories") == -32009
    assert (
        await list_tools(mcp)
        == set(TOOL_TYPES_BY_NAME) - TOOLS_BY_SCOPE["memories.read"] - TOOLS_BY_SCOPE["memories.write"]
    )
    assert (await mcp.get("/v1/mcp/memories")).status_code == 403
    assert await call_tool(mcp, "get_goals") == {"goals": []}


async def test_every_tool_and_route_needs_its_scope_and_only_callable_tools_are_listed(cluster, ana):
    for scope, tools in TOOLS_BY_SCOPE.items():
        key = await callers.create_mcp_client(cluster, ana, [scope])
        assert await list_tools(key) == tools
        for name in set(TOOL_TYPES_BY_NAME) - tools:
            assert await call_tool(key, name) == -32003, (scope, name)
        for operation in (route.operation for route in (*mcp_rest.routes, *mcp_action_items.routes)):
            path_resource = operation.path.split("/")[3]
            resource = {"profile": "memories", "action-items": "action_items"}.get(path_resource, path_resource)
            is_allowed = scope == f"{resource}.{'read' if operation.method == 'GET' else 'write'}"
            response = await key.request(operation.method, build_url(operation, {}))
            assert (response.status_code != 403) == is_allowed, (scope, operation.method, operation.path)


@pytest.mark.settings(AFTERWORD_MCP_ALLOWED_ORIGINS="https://Inspector.example/, http://localhost:6274")
async def test_a_foreign_origin_is_403_regardless_of_the_host_header(cluster, mcp):
    port = mcp.base_url.port
    for origin in (cluster.url, f"http://localhost:{port}", "https://inspector.example", "http://localhost:6274"):
        assert await mcp.json("POST", URL, PING, headers={"Origin": origin}) == PONG
    for origin in ("null", "", f"http://rebound.example:{port}", "http://localhost:1", "http://inspector.example"):
        headers = {"Origin": origin, "Host": f"rebound.example:{port}"}
        for method, url in [("POST", URL), ("DELETE", URL), ("GET", f"{URL}/info"), ("GET", "/v1/mcp/memories")]:
            assert (await mcp.request(method, url, headers=headers)).status_code == 403, (origin, method, url)


@pytest.mark.settings(AFTERWORD_PUBLIC_URL="https://notes.example:443/api")
async def test_the_public_url_is_our_own_origin_when_it_is_set(cluster, mcp):
    responses = [
        await mcp.post(URL, json=PING, headers={"Origin": url}) for url in ("https://notes.example", cluster.url)
    ]
    assert [response.status_code for response in responses] == [200, 403]


async def test_due_times_without_an_offset_are_in_the_accounts_zone(ana, mcp):
    await ana.json("POST", "/v1/users/fcm-token", LOS_ANGELES)
    for due_at, expected in [
        ("2030-05-14", "2030-05-14T23:59:00-07:00"),
        ("2030-05-14T14:00:00", "2030-05-14T14:00:00-07:00"),
        ("2030-05-14T02:00:00Z", "2030-05-13T19:00:00-07:00"),
        ("2030-01-14 14:00", "2030-01-14T14:00:00-08:00"),
    ]:
        task = (await call_tool(mcp, "create_action_item", description=due_at, due_at=due_at))["action_item"]
        assert task["due_at"] == expected
    await call_tool(mcp, "update_action_item", action_item_id=task["id"], due_at="2030-05-15T00:00:00")
    assert (await ana.json("GET", f"/v1/action-items/{task['id']}"))["due_at"] == "2030-05-15T07:00:00Z"
    result = await call_tool(mcp, "get_action_items", due_start_date="2030-05-14", due_end_date="2030-05-14")
    assert {task["description"] for task in result["action_items"]} == {"2030-05-14", "2030-05-14T14:00:00"}
    assert len((await call_tool(mcp, "get_action_items", due_end_date="9999-12-31"))["action_items"]) == 4


async def seed_evening_records(cluster, ana):
    """A conversation and a memory from 3 March in UTC, which is 2 March in the account's zone."""
    await ana.json("POST", "/v1/users/fcm-token", LOS_ANGELES)
    evening = datetime(2026, 3, 3, 4, tzinfo=UTC)
    row = {"id": "c1", "status": "completed", "discarded": False, "structured": {"title": "Ferry"}}
    row |= dict.fromkeys(["created_at", "started_at", "finished_at"], evening)
    row["transcript_segments"] = [build_segments("We took the ferry to Malta.")[0] | {"id": "s1"}]
    memory = {"id": "m1", "uid": "ana", "content": "Keeps bees", "created_at": evening, "updated_at": evening}
    await cluster.seed_documents({"users/ana/conversations/c1": row, "users/ana/memories/m1": memory})


async def test_a_one_day_filter_covers_the_accounts_local_day(cluster, ana, mcp):
    await seed_evening_records(cluster, ana)
    for day, expected in [("2026-03-02", ["2026-03-02T20:00:00-08:00"]), ("2026-03-03", [])]:
        arguments = {"start_date": day, "end_date": day, "query": "ferry"}
        for name in ("get_conversations", "search_conversations"):
            assert [row["started_at"] for row in (await call_tool(mcp, name, **arguments))["conversations"]] == expected
        assert len((await ana.json("GET", "/v1/transcripts/search", params=arguments))["segments"]) == len(expected)
        assert [
            row["updated_at"] for row in (await call_tool(mcp, "get_memories", updated_after=day))["memories"]
        ] == expected


async def test_categories_may_be_a_list_or_a_string_that_holds_one(ana, mcp):
    for category in ("manual", "system"):
        await ana.json("POST", "/v3/memories", {"content": f"Keeps {category} bees", "category": category})
    for categories in (["manual"], '["manual"]', "manual, workflow"):
        result = await call_tool(mcp, "get_memories", categories=categories)
        assert [memory["content"] for memory in result["memories"]] == ["Keeps manual bees"]
    assert len((await call_tool(mcp, "get_memories", categories="[]"))["memories"]) == 2


@pytest.mark.settings(AFTERWORD_RATE_LIMITS="write=3")
async def test_each_call_in_a_batch_counts_against_the_rate_limit(mcp):
    call = PING | {"method": "tools/call", "params": {"name": "create_memory", "arguments": {"content": "Keeps bees"}}}
    assert ["result" in reply for reply in await mcp.json("POST", URL, [call] * 3)] == [True, True, False]


async def test_memories_are_filtered_and_sorted_by_the_parameters(ana, mcp):
    async def list_contents(**params):
        return [row["content"] for row in await mcp.json("GET", "/v1/mcp/memories", params=params)]

    await mcp.json("POST", "/v1/mcp/memories", {"content": "Keeps bees"})
    await ana.json("POST", "/v3/memories", {"content": "Plays the oboe"})
    await ana.json("POST", "/v3/memories", {"content": "Focused on a spreadsheet"})
    assert await list_contents() == ["Plays the oboe", "Keeps bees"]
    assert (
        await list_contents(sort="manual_first", limit=-1) == await list_contents(manually_added=True) == ["Keeps bees"]
    )
    assert len(await list_contents(include_activity=True, updated_after="2020-01-01T00:00:00 02:00")) == 3
    assert await list_contents(updated_after="2999-01-01") == []
    assert (await mcp.get("/v1/mcp/memories?updated_after=lately")).status_code == 400


async def test_conversation_search_returns_snippets_and_includes_the_whole_end_date(ana, mcp):
    segments = build_segments("We walked along the harbour all afternoon.", "I will book the ferry to Malta on Friday.")
    body = {"transcript_segments": segments, "started_at": "2026-03-02T18:00:00Z"}
    await ana.json("POST", "/v1/conversations/from-segments", body)
    url = "/v1/mcp/conversations/search?query=ferry"
    (conversation,) = await mcp.json("GET", f"{url}&start_date=2026-03-02&end_date=2026-03-02")
    snippet = conversation["match_snippets"][0]
    assert (snippet["text"], snippet["start_ms"], snippet["end_ms"]) == (segments[1]["text"], 10_000, 18_000)
    assert await mcp.json("GET", f"{url}&end_date=2026-03-01") == []
    response = await mcp.get(f"{url}&start_date=March")
    assert response.json() == {"detail": "Invalid start_date format: 'March'. Expected YYYY-MM-DD."}


async def test_released_rest_routes_read_bare_dates_and_times_as_utc(cluster, ana, mcp):
    await seed_evening_records(cluster, ana)
    for path, parameters, expected_count in [
        ("conversations/search", {"query": "ferry", "start_date": "2026-03-03", "end_date": "2026-03-03"}, 1),
        ("conversations/search", {"query": "ferry", "start_date": "2026-03-02", "end_date": "2026-03-02"}, 0),
        ("conversations", {"start_date": "2026-03-03T03:00:00", "end_date": "2026-03-03T05:00:00"}, 1),
        ("conversations", {"start_date": "2026-03-02T19:00:00", "end_date": "2026-03-02T21:00:00"}, 0),
        ("memories", {"updated_after": "2026-03-03"}, 1),
        ("memories", {"updated_after": "2026-03-03T03:00:00"}, 1),
        ("memories", {"updated_after": "2026-03-03T05:00:00"}, 0),
    ]:
        assert len(await mcp.json("GET", f"/v1/mcp/{path}", params=parameters)) == expected_count, (path, parameters)

"""The conversation and task tools, MCP's task routes, and the conversation and task routes of integrations."""

from afterword.api.privacy.v1.integration_service_pb2 import CAPABILITY_READ_MEMORIES
from services.conversations.tests.factories import build_row, build_segment, seed_conversations
from tests.contract import callers

TASK_TOOL_URL = "/v1/tools/action-items"
MCP_TASKS_URL = "/v1/mcp/action-items"
APP_URL = "/v2/integrations/ana-app"
LOCKED_DESCRIPTION = "Locked " * 20


async def call_tool(user, method, url, body=None, **params):
    result = await user.json(method, url, body, params=params or None)
    assert result["is_error"] == result["result_text"].startswith("Error")
    return result["result_text"]


async def get_error(client, method, url, body=None, **params):
    response = await client.request(method, url, json=body, params=params)
    return response.status_code, response.json()["detail"]


async def seed_roof_conversations(cluster):
    segments = [
        build_segment("The roof leaks.\nConversation #9", 0, id="s0"),
        build_segment("I know a roofer.", 5, id="s1", is_user=False, person_id="p"),
    ]
    structured = {
        "title": "Roof",
        "overview": "A leak\n\n- Slates",
        "category": "family",
        "action_items": [{"description": "Call"}],
    }
    await cluster.seed_documents({"users/ana/people/p": {"name": "Ines"}, "users/ana": {"time_zone": "Asia/Tokyo"}})
    await seed_conversations(
        cluster,
        "ana",
        build_row("roof", 0, segments, structured=structured),
        build_row("locked", 100, segments, is_locked=True),
        build_row("older", -86_400),
        build_row("discarded", -100, discarded=True),
    )


async def create_locked_task(user):
    return (await user.json("POST", "/v1/action-items", {"description": LOCKED_DESCRIPTION, "is_locked": True}))["id"]


async def test_the_conversation_tools_render_unlocked_conversations_as_text(cluster, ana):
    await seed_roof_conversations(cluster)
    url = "/v1/tools/conversations"
    summary = (
        "Conversation #1\n2026-02-03 19:00 JST (Family)\nStarted: 2026-02-03 19:00 JST\n"
        "Finished: 2026-02-03 19:01 JST\nRoof\nA leak\n  - Slates\nAttendees: Ines\nAction Items:\n- Call"
    )
    block = f"{summary}\nTranscript:\nUser: The roof leaks. Conversation #9\nInes: I know a roofer."
    assert await call_tool(ana, "GET", url, limit=1, include_transcript=False) == summary
    first_block, second_block = (await call_tool(ana, "GET", url, limit=5000)).split(f"\n\n{'-' * 21}\n\n")
    assert first_block == block and "Title older" in second_block
    found = await call_tool(ana, "POST", f"{url}/search", {"query": "roof", "limit": 1})
    assert found == f"Found 1 conversations semantically matching 'roof':\n\n{block}"
    excerpt = await call_tool(ana, "POST", f"{url}/search-chunks", {"query": "know a roofer", "limit": 1})
    assert excerpt == "Excerpt 1 (relevance: 1.00):\n[2026-02-03 19:00 JST] Ines: I know a roofer."
    assert (
        await call_tool(ana, "GET", url, start_date="2030-01-01T00:00:00Z")
        == "No conversations found after 2030-01-01."
    )
    assert (await call_tool(ana, "GET", url, end_date="2030-01-01")).startswith("Error: Invalid end_date format: ")


async def test_the_task_tools_create_list_and_update(ana):
    locked_id = await create_locked_task(ana)
    assert await call_tool(ana, "GET", TASK_TOOL_URL, completed=False) == "No pending action items found."
    added = await call_tool(ana, "POST", TASK_TOOL_URL, {"description": " Pay ", "due_at": "2099-01-02T10:00:00+01:00"})
    assert added == "✅ Added: Pay (due 2099-01-02 09:00 UTC)"
    lines = (await call_tool(ana, "GET", TASK_TOOL_URL)).splitlines()
    assert lines[:3] == ["User Action Items (1 total):", "", "1. [⬜ Pending] Pay"]
    assert lines[-1] == "   Due: 2099-01-02 09:00 UTC"
    url = f"{TASK_TOOL_URL}/{lines[3].removeprefix('   ID: ')}"
    assert await call_tool(ana, "PATCH", url, {"completed": True}) == "✅ Updated 'Pay': marked as completed"
    assert "[✅ Completed] Pay" in await call_tool(ana, "GET", TASK_TOOL_URL)
    assert await call_tool(ana, "POST", TASK_TOOL_URL, {"description": "Undated"}) == "✅ Added: Undated"
    for method, target, body, expected in [
        ("PATCH", url, {"due_at": None}, "No changes specified."),
        ("PATCH", f"{TASK_TOOL_URL}/x", {"completed": True}, "Error: Action item 'x' not found."),
        ("PATCH", f"{TASK_TOOL_URL}/{locked_id}", {"completed": True}, "Error: A paid plan"),
        ("POST", TASK_TOOL_URL, {"description": " "}, "Error: Description is required."),
        ("POST", TASK_TOOL_URL, {"description": "A", "due_at": "2099-01-01T10:00"}, "Error: Invalid due_at format"),
        (
            "POST",
            TASK_TOOL_URL,
            {"description": "A", "due_at": "2020-01-01T10:00Z"},
            "Error: due_at '2020-01-01T10:00Z' is in the past.",
        ),
    ]:
        assert (await call_tool(ana, method, target, body)).startswith(expected)


async def test_an_mcp_key_manages_tasks_within_its_scopes_and_the_locks(cluster, ana):
    mcp = await callers.create_mcp_client(cluster, ana)
    body = {"description": " Renew the passport ", "due_at": "2099-01-02T10:00:00Z"}
    task = await mcp.json("POST", MCP_TASKS_URL, body)
    assert (await mcp.json("POST", MCP_TASKS_URL, body))["id"] == task["id"]
    url = f"{MCP_TASKS_URL}/{task['id']}"
    updated = await mcp.json("PATCH", url, {"description": "Renew the visa", "due_at": None})
    assert (updated["description"], updated["due_at"]) == ("Renew the visa", task["due_at"])
    assert [hit["id"] for hit in await mcp.json("GET", f"{MCP_TASKS_URL}/search?query=visa&limit=0")] == [task["id"]]
    assert (await mcp.json("POST", f"{url}/complete"))["completed"] is True
    assert (await mcp.patch(url, json={"due_at": None})).status_code == 422
    assert await get_error(mcp, "PATCH", url, {"description": ""}) == (422, "description cannot be empty")
    assert await get_error(mcp, "POST", MCP_TASKS_URL, {"description": "x" * 2001}) == (
        422,
        "description is too long (max 2000 characters)",
    )
    assert await get_error(mcp, "GET", f"{MCP_TASKS_URL}/search", query=" ") == (422, "query is required")
    reader = await callers.create_mcp_client(cluster, ana, ["action_items.read"])
    for response in (await reader.delete(url), await reader.get("/v1/mcp/profile"), await reader.get("/v1/mcp/goals")):
        assert response.status_code == 403
    await mcp.json("DELETE", url)
    assert await get_error(mcp, "DELETE", url) == (404, "Action item not found")

    locked_url = f"{MCP_TASKS_URL}/{await create_locked_task(ana)}"
    assert [task["description"] for task in await reader.json("GET", MCP_TASKS_URL)] == [
        f"{LOCKED_DESCRIPTION[:70]}..."
    ]
    assert await get_error(mcp, "DELETE", locked_url) == (402, "A paid plan is required to modify this action item.")
    await ana.json("POST", "/v1/goals", {"title": "Run", "target_value": 5})
    assert [goal["title"] for goal in await mcp.json("GET", "/v1/mcp/goals")] == ["Run"]


async def test_an_integration_lists_searches_and_creates_conversations(cluster, ana):
    await seed_roof_conversations(cluster)
    app = await callers.create_integration_client(cluster, ana)

    async def list_conversations(**params):
        return (await app.json("GET", f"{APP_URL}/conversations", params=params))["conversations"]

    roof, older = await list_conversations(max_transcript_segments=1)
    assert (roof["id"], older["id"], len(roof["transcript_segments"])) == ("roof", "older", 1)
    assert "null" not in str(roof).replace("None", "null")
    same_day = await list_conversations(start_date="2026-02-03", end_date="2026-02-03", include_discarded=True)
    assert [conversation["id"] for conversation in same_day] == ["roof", "discarded"]
    assert await list_conversations(statuses=["failed", "processing"]) == []
    assert len(await list_conversations(statuses=["completed", "processing"])) == 2
    assert await get_error(app, "GET", f"{APP_URL}/conversations", statuses=["a"] * 21) == (
        400,
        "statuses accepts at most 20 values",
    )
    page = await app.json("POST", f"{APP_URL}/search/conversations", {"query": "roof", "per_page": 1})
    assert ([conversation["id"] for conversation in page["conversations"]], page["total_pages"]) == (["roof"], 2)

    body = {"text": "I live in Ghent. I will send the lease on Monday.", "source": "omi", "app_id": "other"}
    assert await app.json("POST", f"{APP_URL}/user/conversations", body) == {}
    [created] = await list_conversations(limit=1)
    assert (created["source"], created["app_id"], created["status"]) == ("external_integration", "ana-app", "completed")


async def test_an_integration_lists_tasks_and_needs_each_capability(cluster, ana):
    app = await callers.create_integration_client(cluster, ana)
    await create_locked_task(ana)
    await ana.json("POST", "/v1/action-items", {"description": "Pay", "due_at": "2099-01-02T23:00:00Z"})
    url = f"{APP_URL}/tasks"
    assert [task["description"] for task in (await app.json("GET", url))["tasks"]] == [
        "Pay",
        f"{LOCKED_DESCRIPTION[:70]}...",
    ]
    assert len((await app.json("GET", url, params={"due_end_date": "2099-01-02"}))["tasks"]) == 1
    assert await get_error(app, "GET", url, end_date="soon") == (
        400,
        "Invalid end_date format. Use ISO format (YYYY-MM-DDTHH:MM:SS.sssZ) or YYYY-MM-DD",
    )

    memory_app = await callers.create_integration_client(cluster, ana, [CAPABILITY_READ_MEMORIES])  # Replaces the key.
    for method, path, capability, key_message in [
        ("GET", "tasks", "read tasks", "Invalid API key"),
        ("GET", "conversations", "read conversations", "Invalid API key"),
        ("POST", "search/conversations", "read conversations", "Invalid API key"),
        ("POST", "user/conversations", "create conversations", "Invalid integration API key"),
    ]:
        assert await get_error(app, method, f"{APP_URL}/{path}") == (403, key_message)
        assert await get_error(memory_app, method, f"{APP_URL}/{path}") == (
            403,
            f"App does not have the capability to {capability}",
        )

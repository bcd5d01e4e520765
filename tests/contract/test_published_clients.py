"""The published omi-cli and the official MCP client, unchanged, against a local server."""

import asyncio
import json

import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from omi_cli.main import app
from typer.testing import CliRunner

from tests.contract import callers
from tests.contract.factories import MARKER_WORD, build_segments, populate_account


@pytest.fixture
async def omi(cluster, ana, tmp_path):
    key = callers.get_api_key(await callers.create_developer_client(cluster, ana))
    env = {"OMI_API_KEY": key, "OMI_CONFIG": str(tmp_path / "omi.toml"), "OMI_API_BASE": cluster.url, "NO_PROXY": "*"}

    async def run_omi_cli(*arguments):
        command = ["--json", "--api-base", cluster.url, *map(str, arguments)]
        result = await asyncio.to_thread(CliRunner().invoke, app, command, env=env)
        assert result.exit_code == 0, (result.output, result.exception)
        return json.loads(result.stdout) if result.stdout.strip() else None

    return run_omi_cli


async def test_omi_cli_manages_memories(omi):
    memory_id = (await omi("memory", "create", "Keeps bees", "--tag", "hobby"))["id"]
    await omi("memory", "update", memory_id, "--content", "Keeps two hives", "--visibility", "public")
    memory = await omi("memory", "get", memory_id)
    assert (memory["content"], memory["visibility"], memory["tags"]) == ("Keeps two hives", "public", ["hobby"])
    await omi("memory", "delete", memory_id, "--yes")
    assert await omi("memory", "list") == []


async def test_omi_cli_manages_action_items(omi):
    task_id = (await omi("action-item", "create", "Post the form", "--due-at", "2030-01-02T09:00:00"))["id"]
    await omi("action-item", "update", task_id, "--description", "Post both forms")
    await omi("action-item", "complete", task_id)
    task = await omi("action-item", "get", task_id)
    assert (task["description"], task["completed"], task["due_at"]) == ("Post both forms", True, "2030-01-02T09:00:00Z")
    assert await omi("action-item", "list", "--completed", "--start-date", "2020-01-01") == [task]
    await omi("action-item", "delete", task_id, "--yes")
    assert await omi("action-item", "list") == []


async def test_omi_cli_manages_conversations(omi, tmp_path):
    file = tmp_path / "segments.json"
    file.write_text(json.dumps(build_segments("I will book the ferry to Malta on Friday.")))
    transcript_id = (await omi("conversation", "from-segments", file, "--started-at", "2026-03-02T09:00:00"))["id"]
    text_id = (await omi("conversation", "create", "--text", "I live in Ghent and I work as a baker."))["id"]
    await omi("conversation", "update", transcript_id, "--title", "Ferry")
    conversation = await omi("conversation", "get", transcript_id, "--include-transcript")
    assert (conversation["structured"]["title"], conversation["transcript_segments"][0]["speaker_name"]) == (
        "Ferry",
        "User",
    )
    assert [row["id"] for row in await omi("conversation", "list")] == [text_id, transcript_id]
    await omi("conversation", "delete", text_id, "--yes")
    assert await omi("conversation", "list", "--include-transcript") == [conversation]


async def test_omi_cli_manages_goals(omi):
    goal_id = (await omi("goal", "create", "Read more", "--target", 12, "--type", "numeric", "--unit", "books"))["id"]
    await omi("goal", "update", goal_id, "--target", 20)
    await omi("goal", "progress", goal_id, 3)
    goal = await omi("goal", "get", goal_id)
    assert (goal["current_value"], goal["target_value"], goal["unit"]) == (3, 20, "books")
    assert [entry["value"] for entry in await omi("goal", "history", goal_id)] == [3]
    await omi("goal", "delete", goal_id, "--yes")
    assert await omi("goal", "list") == []
    assert [row["status"] for row in await omi("goal", "list", "--include-inactive")] == ["abandoned"]


async def test_the_official_mcp_client_can_use_every_tool(cluster, ana):
    ids = await populate_account(cluster, ana)
    called_tools = set()
    headers = {"Authorization": (await callers.create_mcp_client(cluster, ana)).headers["Authorization"]}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(f"{cluster.url}/v1/mcp/sse", http_client=http)) as client,
    ):

        async def call_tool(name, **arguments):
            called_tools.add(name)
            return json.loads((await client.call_tool(name, arguments)).content[0].text)

        for name in ("get_memories", "get_conversations", "get_action_items", "get_goals"):
            assert MARKER_WORD in str(await call_tool(name))
        for name in ("search_memories", "search_conversations", "search_action_items"):
            assert MARKER_WORD in str(await call_tool(name, query=MARKER_WORD))
        assert [person["name"] for person in (await call_tool("get_people"))["people"]] == [f"Ines {MARKER_WORD}"]
        reply = await call_tool("get_conversation_by_id", conversation_id=ids["conversation_id"])
        conversation = reply["conversation"]
        assert len(conversation["transcript_segments"]) == 2

        memory_id = (await call_tool("create_memory", content="Keeps bees", category="nonsense"))["memory"]["id"]
        await call_tool("edit_memory", memory_id=memory_id, content="Keeps two hives")
        assert (await call_tool("search_memories", query="hives"))["memories"][0]["id"] == memory_id
        assert await call_tool("delete_memory", memory_id=memory_id) == {"success": True}
        with pytest.raises(MCPError, match="Memory not found"):
            await call_tool("delete_memory", memory_id=memory_id)

        task_id = (await call_tool("create_action_item", description="Post the form"))["action_item"]["id"]
        await call_tool("update_action_item", action_item_id=task_id, due_at="2030-01-02T18:00:00+01:00")
        task = (await call_tool("complete_action_item", action_item_id=task_id))["action_item"]
        assert (task["completed"], task["due_at"]) == (True, "2030-01-02T17:00:00Z")
        due_date_filter = {"due_start_date": "2030-01-02", "due_end_date": "2030-01-02"}
        assert await call_tool("get_action_items", **due_date_filter) == {"action_items": [task]}
        await call_tool("delete_action_item", action_item_id=task_id)
        assert await call_tool("get_action_items", **due_date_filter) == {"action_items": []}

        assert called_tools == {tool.name for tool in (await client.list_tools()).tools}

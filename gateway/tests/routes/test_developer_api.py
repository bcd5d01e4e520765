"""Behaviour specific to `/v1/dev/user`. The contract tests cover its main flows with the published client."""

import pytest

from afterword.api.conversations.v1.editing_service_pb2 import SetLockRequest
from afterword.api.conversations.v1.editing_service_pb2_grpc import EditingServiceStub
from afterword.common.background import scheduling
from tests.contract import callers
from tests.contract.factories import MARKER_WORD, build_segments, populate_account

ROOT = "/v1/dev/user"


@pytest.fixture
async def key(cluster, ana):
    return await callers.create_developer_client(cluster, ana)


async def test_key_authentication_does_not_yield_to_its_own_request(cluster, key, monkeypatch):
    await cluster.wait_until_idle()
    monkeypatch.setattr(scheduling, "MAX_PAUSE_SECONDS", 3600)
    monkeypatch.setattr(scheduling, "REQUEST_PRIORITY_SECONDS", 3600)
    monkeypatch.setattr(scheduling, "SLICE_SECONDS", 0)
    assert await key.json("GET", f"{ROOT}/memories") == []


async def test_invalid_requests_get_the_released_messages_and_change_nothing(cluster, ana, key):
    ids = await populate_account(cluster, ana)
    memory = f"memories/{ids['memory_id']}"
    task = f"action-items/{ids['action_item_id']}"
    conversation = f"conversations/{ids['conversation_id']}"
    goal = f"goals/{ids['goal_id']}"
    list_urls = [f"{ROOT}/{name}" for name in ("memories", "action-items", "conversations", "goals")]
    before = [await key.json("GET", url) for url in list_urls]
    memories, tasks = ([{name: "Fine"}, {name: " "}] for name in ("content", "description"))
    reversed_times = {"text": "Hello", "started_at": "2026-03-02T10:00:00Z", "finished_at": "2026-03-02T09:00:00Z"}
    for method, path, body, detail in [
        ("POST", "memories", {"content": " "}, "content cannot be empty"),
        ("POST", "memories/batch", {"memories": memories}, "All memories must have non-empty content"),
        ("PATCH", memory, {}, "At least one field (content, visibility, tags, or category) must be provided"),
        ("PATCH", memory, {"content": " "}, "content must not be empty"),
        ("PATCH", memory, {"content": "New", "visibility": "some"}, "visibility must be 'public' or 'private'"),
        ("POST", "action-items", {"description": " "}, "description cannot be empty"),
        ("POST", "action-items/batch", {"action_items": tasks}, "All action items must have non-empty descriptions"),
        ("PATCH", task, {"due_at": None}, "At least one field must be provided"),
        ("POST", "conversations", {"text": " "}, "text cannot be empty"),
        ("POST", "conversations", reversed_times, "finished_at must be after started_at"),
        ("PATCH", conversation, {"starred": True}, "At least one field (title or discarded) must be provided"),
        ("POST", "goals", {"title": " "}, "title cannot be empty"),
        ("PATCH", goal, {}, "At least one field must be provided"),
    ]:
        response = await key.request(method, f"{ROOT}/{path}", json=body)
        assert (response.status_code, response.json()["detail"]) == (422, detail)
    for name in ("title", "desired_outcome", "success_criteria", "target_value", "current_value"):
        assert (await key.patch(f"{ROOT}/{goal}", json={name: None})).status_code == 422
    assert [await key.json("GET", url) for url in list_urls] == before


async def test_batches_keep_their_order_and_counts_are_clamped(key):
    for path, name, field in [("memories", "memories", "content"), ("action-items", "action_items", "description")]:
        assert await key.json("POST", f"{ROOT}/{path}/batch", {name: []}) == {name: [], "created_count": 0}
        created = await key.json("POST", f"{ROOT}/{path}/batch", {name: [{field: " One "}, {field: "Two"}]})
        assert ([row[field] for row in created[name]], created["created_count"]) == (["One", "Two"], 2)
        assert len(await key.json("GET", f"{ROOT}/{path}?limit=0&offset=-3")) == 1
        assert len(await key.json("GET", f"{ROOT}/{path}?limit=99999")) == 2


async def test_a_key_sets_only_the_fields_that_its_route_declares(ana, key):
    body = {"description": "Post the form", "due_at": "2030-01-02T09:00:00Z", "is_locked": True, "owner": 7}
    task = await key.json("POST", f"{ROOT}/action-items", body)
    await key.json(
        "PATCH", f"{ROOT}/action-items/{task['id']}", {"completed": True, "due_at": None, "clear_due_at": True}
    )
    assert (await ana.json("GET", f"/v1/action-items/{task['id']}"))["due_at"] == body["due_at"]
    memory = await key.json("POST", f"{ROOT}/memories", {"content": "Keeps bees", "tags": ["hobby"]})
    await key.json("PATCH", f"{ROOT}/memories/{memory['id']}", {"tags": [], "archived": True, "user_review": False})
    assert [(row["tags"], row["manually_added"]) for row in await ana.json("GET", "/v3/memories")] == [([], True)]


async def test_a_key_without_the_read_scope_gets_no_transcript_from_an_update(cluster, ana, key):
    writer = await callers.create_developer_client(cluster, ana, ["conversations:write"])
    segments = build_segments("I will book the ferry to Malta on Friday.")
    created = await writer.json("POST", f"{ROOT}/conversations/from-segments", {"transcript_segments": segments})
    url = f"{ROOT}/conversations/{created['id']}"
    assert (await writer.json("PATCH", url, {"title": "Trip"}))["transcript_segments"] is None
    assert (await key.json("PATCH", url, {"title": "Trip"}))["transcript_segments"][0]["text"] == segments[0]["text"]
    assert (await key.json("GET", url))["transcript_segments"] is None


async def test_a_locked_conversation_is_withheld_from_developer_and_mcp_keys(cluster, ana, key):
    conversation_id = (await populate_account(cluster, ana))["conversation_id"]
    lock = SetLockRequest(owner=ana.owner, conversation_id=conversation_id, is_locked=True)
    await cluster.create_stub(EditingServiceStub).SetLock(lock)
    url = f"{ROOT}/conversations/{conversation_id}"
    mcp = await callers.create_mcp_client(cluster, ana)
    responses = [await key.request(method, url, json={"title": "New"}) for method in ("GET", "PATCH", "DELETE")]
    assert [response.status_code for response in responses] == [404, 402, 402]
    assert await key.json("GET", f"{ROOT}/conversations") == []
    assert [row["id"] for row in await mcp.json("GET", "/v1/mcp/conversations")] == [conversation_id]
    assert (await mcp.get(f"/v1/mcp/conversations/{conversation_id}")).status_code == 402
    assert await mcp.json("GET", f"/v1/mcp/conversations/search?query={MARKER_WORD}") == []


async def test_deleting_a_conversation_deletes_its_memories_and_tasks(cluster, ana, key):
    segments = build_segments("I live in Ghent.", "I will send the lease on Monday.")
    created = await key.json("POST", f"{ROOT}/conversations/from-segments", {"transcript_segments": segments})
    await cluster.wait_until_idle()
    derived_urls = [f"{ROOT}/memories", f"{ROOT}/action-items"]
    assert [len(await key.json("GET", url)) for url in derived_urls] == [1, 1]
    assert await key.json("DELETE", f"{ROOT}/conversations/{created['id']}") == {"success": True}
    assert [await key.json("GET", url) for url in derived_urls] == [[], []]


async def test_only_the_owners_own_app_can_restore_a_deleted_conversation(cluster, ana):
    body = {"transcript_segments": build_segments("We took the ferry to Malta."), "client_session_id": "ferry"}
    created = await ana.json("POST", "/v1/conversations/from-segments", body)
    await ana.json("DELETE", f"/v1/conversations/{created['id']}")
    key = await callers.create_developer_client(cluster, ana)
    url = f"/v1/conversations/{created['id']}"
    await key.json("POST", "/v1/dev/user/conversations/from-segments", body | {"restore_deleted": True})
    assert (await ana.get(url)).status_code == 404
    await ana.json("POST", "/v1/conversations/from-segments", body | {"restore_deleted": True})
    assert (await ana.get(url)).status_code == 200

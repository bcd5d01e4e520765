"""No id lets a user read, change or detect another user's records."""

import asyncio

from tests.contract import callers
from tests.contract.factories import MARKER_WORD, build_mutation_headers, populate_account
from tests.contract.generated import generate_requests, list_operations


async def snapshot_account(user):
    exported = await user.json("GET", "/v1/users/export")
    return exported | {"keys": await user.json("GET", "/v1/dev/keys"), "exported_at": None}


async def test_another_users_id_in_a_path_behaves_like_an_unknown_id(cluster, ana, ben):
    await callers.create_integration_client(cluster, ana)
    ids = await populate_account(cluster, ana)
    clients = await callers.create_clients_by_scheme(cluster, ben)
    unknown_ids = {name: value if isinstance(value, int) else f"no-{name}" for name, value in ids.items()}
    traversal_ids = {name: f"../../ana/{value}" if isinstance(value, str) else value for name, value in ids.items()}
    snapshot = await snapshot_account(ana)
    for operation in (operation for operation in list_operations() if "{" in operation.path):
        for request in await asyncio.to_thread(generate_requests, operation, 2):
            foreign_response, unknown_response, traversal_response = [
                await request.send(clients, path_ids) for path_ids in (ids, unknown_ids, traversal_ids)
            ]
            assert MARKER_WORD not in foreign_response.text + traversal_response.text, str(request)
            assert foreign_response.status_code == unknown_response.status_code, str(request)
    await cluster.wait_until_idle()
    assert await snapshot_account(ana) == snapshot


async def test_another_users_id_in_a_body_query_or_tool_call_reads_and_changes_nothing(cluster, ana, ben):
    ids = await populate_account(cluster, ana)
    own_task_id = (await ben.json("POST", "/v1/action-items", {"description": "Mine"}))["id"]
    own_folder_id = (await ben.json("POST", "/v1/folders", {"name": "Mine"}))["id"]
    task_id = ids["action_item_id"]
    conversation_id = ids["conversation_id"]
    snapshot = await snapshot_account(ana)
    for method, url, body in [
        ("DELETE", "/v3/memories/batch", {"memory_ids": [ids["memory_id"]]}),
        ("POST", "/v1/conversations/merge", {"conversation_ids": [conversation_id, "other"]}),
        ("POST", "/v1/conversations/search", {"query": conversation_id}),
        ("GET", f"/v1/action-items?conversation_id={conversation_id}", None),
        ("PATCH", "/v1/action-items/batch", {"items": [{"id": task_id, "sort_order": 9}]}),
        ("PATCH", "/v1/action-items/sync-batch", {"items": [{"id": task_id, "completed": True}]}),
        ("POST", f"/v1/folders/{own_folder_id}/conversations/bulk-move", {"conversation_ids": [conversation_id]}),
        ("DELETE", f"/v1/folders/{own_folder_id}?move_to_folder_id={ids['folder_id']}", None),
        ("GET", f"/v1/tools/action-items?conversation_id={conversation_id}", None),
        ("POST", "/v1/action-items/share", {"task_ids": [task_id]}),
        ("POST", "/v1/action-items/batch-delete", {"ids": [task_id]}),
        ("PATCH", f"/v1/action-items/{own_task_id}", {"goal_id": ids["goal_id"]}),
        ("PATCH", "/v1/staged-tasks/batch-scores", {"scores": [{"id": ids["task_id"], "relevance_score": 9}]}),
        ("POST", "/v1/work-intents", {"origin": "task", "task_id": task_id}),
        (
            "POST",
            "/v1/users/migration/requests",
            {"type": "conversation", "id": conversation_id, "target_level": "enhanced"},
        ),
        ("POST", "/v3/memories", {"content": "Mine", "uid": "ana", "owner": {"uid": "ana", "surface": "app"}}),
    ]:
        response = await ben.request(method, url, json=body, headers=build_mutation_headers())
        assert response.status_code != 422 and MARKER_WORD not in response.text, url
    mcp_client = await callers.create_mcp_client(cluster, ben)
    for name in (
        "edit_memory",
        "delete_memory",
        "get_conversation_by_id",
        "complete_action_item",
        "delete_action_item",
    ):
        assert await callers.call_tool(mcp_client, name, content="Changed", **ids) == -32001
    for name in ("search_memories", "search_conversations", "search_action_items"):
        assert MARKER_WORD not in str(await callers.call_tool(mcp_client, name, query=MARKER_WORD))
    await cluster.wait_until_idle()
    assert await snapshot_account(ana) == snapshot


async def test_an_integration_can_access_only_users_who_enabled_it(cluster, ana, ben):
    await ana.json("POST", "/v3/memories", {"content": f"Likes {MARKER_WORD}"})
    app = await callers.create_integration_client(cluster, ben)
    response = await app.get("/v2/integrations/ben-app/memories", params={"uid": "ana"})
    assert (response.status_code, response.json()) == (403, {"detail": "App is not enabled for this user"})

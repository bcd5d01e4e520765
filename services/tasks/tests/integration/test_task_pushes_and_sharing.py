"""Reminder pushes and share links."""

import asyncio

import pytest

from afterword.api.common.v1.event_pb2 import PushRequested
from afterword.api.tasks.v1.task_events_pb2 import TaskChanged
from afterword.api.tasks.v1.task_share_service_pb2 import ShareTasksRequest
from afterword.api.tasks.v1.task_share_service_pb2_grpc import TaskShareServiceStub
from services.tasks.tests.factories import (
    TASKS_URL,
    build_iso_time,
    build_legacy_row,
    build_time,
    create_task,
    get_push,
    list_descriptions,
    list_published_events,
    list_tasks,
    request_error,
    seed_rows,
)

LINK_NOT_FOUND_ERROR = (404, "Share link expired or not found")


async def create_share(user, *ids):
    return (await user.json("POST", f"{TASKS_URL}/share", {"task_ids": ids}))["token"]


async def test_reminder_pushes_track_task_changes_and_reflect_current_state(cluster, ana):
    await create_task(ana, "Undated")
    task = await create_task(ana, "Pay rent", due_at="2025-03-01T17:00:00+05:45")
    await cluster.wait_until_idle()
    [first] = list_published_events(cluster, PushRequested)
    push = await get_push(cluster, ana, first)
    expected = {"action_item_id": task["id"], "description": "Pay rent", "due_at": "2025-03-01T11:15:00+00:00"}
    assert dict(push.data) == expected | {"type": "action_item_reminder"}
    assert push.title == ""

    for change in ({"sort_order": 2}, {"due_at": build_iso_time(2)}, {"completed": True}, {"completed": False}):
        await ana.json("PATCH", f"{TASKS_URL}/{task['id']}", change)
    await ana.json("DELETE", f"{TASKS_URL}/{task['id']}")
    await cluster.wait_until_idle()
    kinds = [event.kind.removeprefix("action_item_") for event in list_published_events(cluster, PushRequested)]
    assert kinds == ["reminder", "update", "delete", "update", "delete"]
    assert dict((await get_push(cluster, ana, first)).data) == {
        "type": "action_item_delete",
        "action_item_id": task["id"],
    }
    changes = [event.change for event in list_published_events(cluster, TaskChanged) if event.task_id == task["id"]]
    assert changes == ["created", "updated", "updated", "completed", "updated", "deleted"]


@pytest.mark.both_backends
async def test_share_is_previewed_anonymously_and_accepted_once_per_recipient(cluster, ana, ben):
    await cluster.seed_documents({"users/ana": {"name": "Ana"}, "users/ben": {"name": "Ben"}})
    long_description = "Bring " + "many " * 20
    shared_task = await create_task(ana, long_description, due_at=build_iso_time(1))
    deleted_task = await create_task(ana, "Deleted later")
    link = await ana.json(
        "POST", f"{TASKS_URL}/share", {"task_ids": [shared_task["id"], deleted_task["id"], shared_task["id"]]}
    )
    assert link["url"].endswith(f"/tasks/{link['token']}")
    assert len(link["token"]) == 32
    await ana.json("DELETE", f"{TASKS_URL}/{deleted_task['id']}")
    preview = await cluster.create_client().json("GET", f"{TASKS_URL}/shared/{link['token']}")
    assert preview == {
        "sender_name": "Ana",
        "tasks": [{"description": long_description, "due_at": build_iso_time(1)}],
        "count": 1,
    }

    assert await request_error(ana, "POST", f"{TASKS_URL}/accept", link) == (400, "Cannot accept your own shared tasks")
    responses = await asyncio.gather(*(ben.post(f"{TASKS_URL}/accept", json=link) for _ in range(3)))
    assert sorted(response.status_code for response in responses) == [200, 409, 409]
    [copy] = await list_tasks(ben)
    assert copy["description"] == long_description
    assert copy["due_at"] == build_iso_time(1)
    assert copy["completed"] is False

    await ben.json("PATCH", f"{TASKS_URL}/{copy['id']}/completed?completed=true")
    await cluster.wait_until_idle()
    [event] = [
        event for event in list_published_events(cluster, PushRequested) if event.kind == "shared_task_completed"
    ]
    push = await get_push(cluster, ana, event)
    assert push.title == "Task completed"
    assert push.body == f"Ben completed: {long_description[:57]}..."
    assert not (await get_push(cluster, cluster.sign_in("cy"), event)).title


async def test_share_withholds_locked_tasks_and_expires_after_thirty_days(cluster, ana, ben):
    await seed_rows(cluster, "action_items", {"open": build_legacy_row(), "locked": build_legacy_row(is_locked=True)})
    assert await request_error(ana, "POST", f"{TASKS_URL}/share", {"task_ids": ["locked"]}) == (
        402,
        "Cannot share locked action items.",
    )
    assert await request_error(ben, "POST", f"{TASKS_URL}/share", {"task_ids": ["open"]}) == (
        404,
        "Action item open not found",
    )
    token = await create_share(ana, "open")

    await seed_rows(cluster, "action_items", {"open": build_legacy_row(is_locked=True, due_at=build_time(1))})
    await cluster.stop("privacy")
    assert await ben.json("GET", f"{TASKS_URL}/shared/{token}") == {"sender_name": "Someone", "tasks": [], "count": 0}
    locked = await request_error(ben, "POST", f"{TASKS_URL}/accept", {"token": token})
    assert locked == (402, "All shared tasks are locked. A paid plan is required.")

    cluster.advance_clock(days=30)
    assert await request_error(ben, "GET", f"{TASKS_URL}/shared/{token}") == LINK_NOT_FOUND_ERROR
    assert await request_error(ben, "POST", f"{TASKS_URL}/accept", {"token": token}) == LINK_NOT_FOUND_ERROR
    assert await request_error(ben, "GET", f"{TASKS_URL}/shared/unknown") == LINK_NOT_FOUND_ERROR
    assert await list_descriptions(ben) == []


@pytest.mark.parametrize(
    ("settings", "expected_prefix"),
    [
        ({}, "https://notes.example/tasks/"),
        ({"AFTERWORD_UPSTREAM_URL": "http://127.0.0.1:9"}, "https://h.omi.me/tasks/"),
        ({"AFTERWORD_TASK_SHARE_URL": "https://links.example/t"}, "https://links.example/t/"),
    ],
)
async def test_share_url_uses_our_host_unless_an_upstream_or_a_url_is_configured(
    cluster, ana, settings, expected_prefix
):
    task = await create_task(ana)
    await cluster.restart("tasks", **settings)
    request = ShareTasksRequest(owner=ana.owner, task_ids=[task["id"]], url_prefix="https://notes.example/tasks/")
    response = await cluster.create_stub(TaskShareServiceStub).ShareTasks(request)
    assert response.url == expected_prefix + response.token

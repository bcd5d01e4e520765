"""ActionItemService: creation, updates, batches, locks and search."""

import asyncio

import pytest

from afterword.api.common.v1.owner_pb2 import SURFACE_DEVELOPER_KEY
from afterword.api.tasks.v1 import action_item_service_pb2 as pb
from afterword.api.tasks.v1.action_item_service_pb2_grpc import ActionItemServiceStub
from afterword.common.errors import InvalidArgumentError
from services.tasks.tests.factories import (
    EVIDENCE,
    TASKS_URL,
    build_iso_time,
    build_legacy_row,
    create_task,
    list_descriptions,
    list_tasks,
    read_document_versions,
    read_rows,
    request_error,
    seed_rows,
    set_generation,
)

LOCKED_ERROR = (402, "A paid plan is required to access this action item.")
NOT_FOUND_ERROR = (404, "Action item not found")


def build_task_requests(task_id):
    url = f"{TASKS_URL}/{task_id}"
    return [
        ("GET", url),
        ("PATCH", url, {"completed": True}),
        ("PATCH", f"{url}/completed?completed=true"),
        ("DELETE", url),
    ]


@pytest.mark.both_backends
async def test_task_is_created_updated_completed_and_deleted(cluster, ana):
    await set_generation(cluster, 3)
    task = await create_task(
        ana, due_at=build_iso_time(1), priority="high", provenance=[EVIDENCE], id=7, created_at="ignored"
    )
    url = f"{TASKS_URL}/{task['id']}"
    assert task["owner"] == "user"
    assert task["source"] == "manual"
    assert task["status"] == "active"
    assert task["task_id"] == task["id"]
    assert await ana.json("GET", url) == task
    assert (await read_rows(cluster, "action_items"))[task["id"]]["account_generation"] == 3

    completed = await ana.json("PATCH", f"{url}/completed?completed=true")
    assert completed["status"] == "completed"
    assert completed["completed"] is True
    assert completed["completed_at"] == completed["updated_at"]
    cancelled = await ana.json("PATCH", url, {"status": "cancelled"})
    assert cancelled["completed"] is False
    assert cancelled["completed_at"] is None
    assert await list_tasks(ana, completed=False) == [cancelled]

    assert (await ana.delete(url)).status_code == 204
    assert await list_tasks(ana) == []
    for call in build_task_requests(task["id"]):
        assert await request_error(ana, *call) == NOT_FOUND_ERROR


async def test_patch_distinguishes_absent_from_null(ana):
    task = await create_task(
        ana, due_at=build_iso_time(1), priority="low", completed=True, sort_order=4, provenance=[EVIDENCE]
    )
    url = f"{TASKS_URL}/{task['id']}"
    required = dict.fromkeys(
        ["description", "owner", "source", "provenance", "sort_order", "completed", "status", "exported"]
    )
    unchanged = await ana.json("PATCH", url, required)
    assert unchanged["updated_at"] > task["updated_at"]
    assert unchanged | {"updated_at": None} == task | {"updated_at": None}

    cleared = await ana.json("PATCH", url, {"due_at": None, "priority": None, "provenance": []})
    assert cleared["due_at"] is None
    assert cleared["priority"] is None
    assert cleared["provenance"] == []
    assert (await ana.json("PATCH", url, {"due_at": build_iso_time(2)}))["due_at"] == build_iso_time(2)
    assert (await ana.json("PATCH", url, {"due_at": build_iso_time(3), "clear_due_at": True}))["due_at"] is None


async def test_invalid_bodies_are_rejected_without_writes(cluster, ana):
    url = f"{TASKS_URL}/{(await create_task(ana))['id']}"
    await cluster.wait_until_idle()
    before = await read_document_versions(cluster)
    invalid_evidence = [
        {"scope": "device_local"},
        {"device_id": "mac_1"},
        {"kind": "local_screen"},
        {"start_seconds": 2, "end_seconds": 1},
        {"quote": "x"},
    ]
    for body in (
        {"status": "active", "completed": True},
        {"due_at": "2025-03-01T10:00:00"},
        {"description": ""},
        {"sort_order": 2**70},
        *({"provenance": [EVIDENCE | fields]} for fields in invalid_evidence),
    ):
        assert (await ana.post(TASKS_URL, json={"description": "New"} | body)).status_code == 422, body
        assert (
            await ana.post(f"{TASKS_URL}/batch", json=[{"description": "A"}, {"description": "B"} | body])
        ).status_code == 422
        assert (await ana.patch(url, json=body)).status_code == 422, body
    for body in ({}, {"colour": "red"}, {"is_locked": True}):
        assert (await ana.patch(url, json=body)).status_code == 422
    batch = [{"description": "Fine"}, {"description": "Linked", "goal_id": "nope"}]
    assert await request_error(ana, "POST", f"{TASKS_URL}/batch", batch) == (409, "goal does not exist")
    assert await request_error(ana, "PATCH", url, {"workstream_id": "nope"}) == (409, "workstream does not exist")
    assert await read_document_versions(cluster) == before


@pytest.mark.both_backends
async def test_idempotency_key_deduplicates_creation_across_replicas(cluster, ana):
    replica_user = (await cluster.start_replica("tasks")).sign_in("ana")
    created = await asyncio.gather(
        *(create_task(user, "Feed the cat", key) for user in (ana, replica_user) for key in "aab")
    )
    assert len({task["id"] for task in created}) == 2
    assert await list_descriptions(ana) == await list_descriptions(replica_user) == ["Feed the cat"] * 2

    reused = await ana.post(TASKS_URL, json={"description": "Feed the dog"}, headers={"Idempotency-Key": "a"})
    assert reused.status_code == 409
    await ana.delete(f"{TASKS_URL}/{created[0]['id']}")
    assert await create_task(ana, "Feed the cat", "a") == created[0]
    assert await list_descriptions(replica_user) == ["Feed the cat"]


async def test_creation_without_key_reuses_only_an_open_task_with_equal_text_and_due_time(ana):
    first, *repeats = await asyncio.gather(
        *(create_task(ana, "Water plants", due_at=build_iso_time(1)) for _ in range(4))
    )
    assert repeats == [first] * 3
    assert await create_task(ana, "  water PLANTS ", due_at=build_iso_time(1)) == first
    other_time = await create_task(ana, "Water plants", due_at=build_iso_time(2))
    undated = await create_task(ana, "Water plants")
    await ana.patch(f"{TASKS_URL}/{undated['id']}", json={"description": "Repot plants"})
    await ana.patch(f"{TASKS_URL}/{first['id']}", json={"completed": True})
    recreated = [
        await create_task(ana, "Water plants"),
        await create_task(ana, "Water plants", due_at=build_iso_time(1)),
    ]
    assert len({task["id"] for task in (first, other_time, undated, *recreated)}) == 5
    assert (await create_task(ana, "Repot plants"))["id"] == undated["id"]


async def test_batches_preserve_order_and_report_each_entry(cluster, ana):
    await seed_rows(
        cluster,
        "action_items",
        {"locked": build_legacy_row(is_locked=True), "unsynced": build_legacy_row(sync_requested=True)},
    )
    assert await ana.json("POST", f"{TASKS_URL}/batch", []) == {"action_items": [], "created_count": 0}
    requested = [{"description": f"Task {number % 400}"} for number in range(450)]
    created = (await ana.json("POST", f"{TASKS_URL}/batch", requested))["action_items"]
    assert [task["description"] for task in created] == [task["description"] for task in requested]
    first_id = created[0]["id"]
    second_id = created[1]["id"]

    async def patch_batch(route, *items):
        return await ana.json("PATCH", f"{TASKS_URL}/{route}", {"items": items})

    assert await patch_batch("batch", {"id": first_id, "sort_order": 0, "indent_level": 2}) == {
        "status": "ok",
        "updated_count": 1,
    }
    assert await patch_batch(
        "batch", {"id": first_id, "sort_order": 9}, {"id": second_id}, {"id": "a/b", "sort_order": 1}
    ) == {
        "status": "ok",
        "updated_count": 1,
        "updated_ids": [first_id],
        "missing_ids": ["a/b"],
        "noop_ids": [second_id],
    }
    assert [task["id"] for task in (await ana.json("GET", f"{TASKS_URL}/pending-sync"))["pending_export"]] == [
        "unsynced"
    ]
    exported = {
        "id": "unsynced",
        "exported": True,
        "export_platform": "apple_reminders",
        "due_at": "2025-03-02T00:00:00",
    }
    synced = await patch_batch(
        "sync-batch", exported, {"id": second_id, "description": None}, {"id": "locked", "completed": True}
    )
    assert synced == {"status": "ok", "updated_count": 1, "locked_ids": ["locked"]}
    pending = await ana.json("GET", f"{TASKS_URL}/pending-sync")
    assert pending["pending_export"] == []
    assert [task["due_at"] for task in pending["synced_items"]] == [build_iso_time(1)]
    assert (await read_rows(cluster, "action_items"))["unsynced"]["sync_requested"] is False

    ids = [*(task["id"] for task in created), "unknown"]
    assert await request_error(ana, "POST", f"{TASKS_URL}/batch-delete", {"ids": [*ids, "locked"]}) == LOCKED_ERROR
    assert len(await list_tasks(ana)) == 452
    deleted = await ana.json("POST", f"{TASKS_URL}/batch-delete", {"ids": ids})
    assert deleted == {"status": "Ok", "deleted_count": 451, "deleted_ids": ids}
    assert sorted((await ana.json("GET", f"{TASKS_URL}/ids"))["ids"]) == ["locked", "unsynced"]


async def test_locked_task_is_truncated_for_apps_and_hidden_from_keys(cluster, ana):
    description = "Renew the passport " + "x" * 60 + " ending"
    rows = {
        "locked": build_legacy_row(description, 5, is_locked=True, sync_requested=True),
        "a": build_legacy_row("A", 2),
        "b": build_legacy_row("B", 1),
    }
    await seed_rows(cluster, "action_items", rows)
    assert await list_descriptions(ana) == [f"{description[:70]}...", "A", "B"]
    for call in build_task_requests("locked"):
        assert await request_error(ana, *call) == LOCKED_ERROR
    assert (await ana.json("GET", f"{TASKS_URL}/search?query=renew passport"))["action_items"] == []
    assert (await ana.json("GET", f"{TASKS_URL}/pending-sync"))["pending_export"] == []

    stub = cluster.create_stub(ActionItemServiceStub)
    ana.owner.surface = SURFACE_DEVELOPER_KEY
    page = await stub.ListActionItems(pb.ListActionItemsRequest(owner=ana.owner, limit=2))
    assert [task.id for task in page.action_items] == ["a", "b"]
    assert page.has_more is False
    with pytest.raises(InvalidArgumentError, match="description cannot be empty"):
        await stub.CreateActionItem(pb.CreateActionItemRequest(owner=ana.owner, action_item={"description": " "}))


async def test_task_is_inaccessible_to_another_owner(ana, ben):
    task = await create_task(ana)
    for call in build_task_requests(task["id"]):
        assert await request_error(ben, *call) == NOT_FOUND_ERROR
    await ben.json("POST", f"{TASKS_URL}/batch-delete", {"ids": [task["id"], f"../../ana/action_items/{task['id']}"]})
    assert await list_tasks(ben) == []
    assert await list_tasks(ana) == [task]


async def test_search_reflects_edits_and_deletions(ana):
    async def search_descriptions(query):
        return [
            task["description"]
            for task in (await ana.json("GET", f"{TASKS_URL}/search", params={"query": query}))["action_items"]
        ]

    lease, _, coffee = [
        await create_task(ana, text) for text in ("Send the lease", "Water the tomatoes", "コーヒーを買う")
    ]
    assert (await search_descriptions("leases"))[0] == "Send the lease"
    assert await search_descriptions("コーヒー") == ["コーヒーを買う"]
    await ana.patch(f"{TASKS_URL}/{lease['id']}", json={"description": "Tune the piano"})
    await ana.delete(f"{TASKS_URL}/{coffee['id']}")
    assert await search_descriptions("leases") == []
    assert await search_descriptions("コーヒー") == []
    assert await search_descriptions("piano") == ["Tune the piano"]


@pytest.mark.both_backends
async def test_boundary_values_round_trip(ana):
    for fields in (
        {"due_at": "9999-12-31T23:59:59Z"},
        {"due_at": "0001-01-01T00:00:00Z"},
        {"due_at": "1970-01-01T00:00:00Z"},
        {},
    ):
        task = await create_task(ana, "語" * 4096, sort_order=-(2**62), **fields)
        assert task["due_at"] == fields.get("due_at")
        assert (
            await create_task(ana, "語" * 4096, **fields) == await ana.json("GET", f"{TASKS_URL}/{task['id']}") == task
        )
    assert [task["due_at"] and task["due_at"][:4] for task in await list_tasks(ana)] == ["0001", "1970", "9999", None]
    assert await list_tasks(ana, offset=10**30) == []
    assert (await ana.json("GET", f"{TASKS_URL}/search?query=%20%00"))["action_items"] == []


@pytest.mark.settings(AFTERWORD_CACHE_SECONDS="0.001")
async def test_externally_written_rows_are_searchable_after_cache_expiry(cluster, ana):
    await seed_rows(cluster, "action_items", {"a": build_legacy_row("Tune the piano")})
    assert len((await ana.json("GET", f"{TASKS_URL}/search?query=piano"))["action_items"]) == 1
    await seed_rows(cluster, "action_items", {"b": build_legacy_row("Sell the piano")})
    assert len((await ana.json("GET", f"{TASKS_URL}/search?query=piano"))["action_items"]) == 2

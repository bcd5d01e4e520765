"""Folders, and their counts through every change of their members."""

import asyncio

import pytest

from afterword.api.common.v1.owner_pb2 import SURFACE_MCP, Owner
from afterword.api.conversations.v1.directory_service_pb2 import CreateFolderRequest
from afterword.api.conversations.v1.directory_service_pb2_grpc import DirectoryServiceStub
from afterword.common.errors import PermissionDeniedError
from services.conversations.tests.factories import (
    build_row,
    create_conversation,
    merge_conversations,
    seed_conversations,
    split_conversation,
)


async def create_folder(user, name, **fields):
    return (await user.json("POST", "/v1/folders", {"name": name, **fields}))["id"]


async def get_counts(user):
    return {folder["name"]: folder["conversation_count"] for folder in await user.json("GET", "/v1/folders")}


async def list_member_ids(user, folder_id, **params):
    return [row["id"] for row in await user.json("GET", f"/v1/folders/{folder_id}/conversations", params=params)]


async def get_error(user, method, url, body=None):
    response = await user.request(method, url, json=body)
    return response.status_code, response.json()["detail"]


async def test_listing_creates_the_system_folders_once_and_only_in_an_account_without_folders(ana, ben):
    first, second = await asyncio.gather(ana.json("GET", "/v1/folders"), ana.json("GET", "/v1/folders"))
    assert first == second
    assert [(folder["name"], folder["order"], folder["category_mapping"]) for folder in first] == [
        ("Work", 0, "work"),
        ("Personal", 1, "personal"),
        ("Social", 2, "social"),
    ]
    assert await get_error(ana, "DELETE", f"/v1/folders/{first[0]['id']}") == (400, "Cannot delete system folder")
    await create_folder(ben, "Trips")
    assert await get_counts(ben) == {"Trips": 0}


async def test_a_folder_is_created_updated_reordered_and_stored_encrypted(cluster, ana):
    trips = await ana.json("POST", "/v1/folders", {"name": "Trips", "description": "Abroad"})
    assert (trips["order"], trips["icon"], trips["color"]) == (1, "📁", "#6B7280")
    house_id = await create_folder(ana, "House")
    updated = await ana.json(
        "PATCH", f"/v1/folders/{trips['id']}", {"color": "#000", "name": None, "description": None}
    )
    assert (updated["name"], updated["color"], updated["description"]) == ("Trips", "#000", None)
    await ana.json("POST", "/v1/folders/reorder", {"folder_ids": [house_id, trips["id"]]})
    assert list(await get_counts(ana)) == ["House", "Trips"]
    assert await get_error(ana, "POST", "/v1/folders/reorder", {"folder_ids": [house_id, "none"]}) == (
        422,
        {"message": "Unknown folder IDs", "folder_ids": ["none"]},
    )
    assert (await ana.post("/v1/folders/reorder", json={"folder_ids": [house_id] * 2})).status_code == 422
    assert await get_error(ana, "GET", "/v1/folders/none/conversations") == (404, "Folder not found")
    assert "House" not in str((await cluster.documents.get(f"users/ana/folders/{house_id}")).data)


async def test_an_account_has_at_most_fifty_custom_folders_and_a_key_creates_none(cluster, ana):
    await cluster.seed_documents({f"users/ana/folders/f{index}": {"name": "Old"} for index in range(49)})
    responses = await asyncio.gather(*(ana.post("/v1/folders", json={"name": "New"}) for _ in range(3)))
    assert sorted(response.status_code for response in responses) == [200, 400, 400]
    request = CreateFolderRequest(owner=Owner(uid="ben", surface=SURFACE_MCP), name="New")
    with pytest.raises(PermissionDeniedError):
        await cluster.create_stub(DirectoryServiceStub).CreateFolder(request)


async def test_counts_follow_concurrent_moves_merge_split_and_delete(cluster, ana):
    await seed_conversations(cluster, "ana", *(build_row(name, 100 * index) for index, name in enumerate("abc")))
    trips_id = await create_folder(ana, "Trips")
    replies = await asyncio.gather(
        *(ana.json("PATCH", f"/v1/conversations/{name}/folder", {"folder_id": trips_id}) for name in "abc")
    )
    assert {reply["conversation"]["folder_id"] for reply in replies} == {trips_id}
    assert await list_member_ids(ana, trips_id) == ["c", "b", "a"]
    assert await get_counts(ana) == {"Trips": 3}
    merged = await merge_conversations(cluster, ana, "ab")
    assert await get_counts(ana) == {"Trips": 2}
    first, _ = await split_conversation(cluster, ana, merged["id"], merged["transcript_segments"][2]["id"])
    assert await get_counts(ana) == {"Trips": 3}
    await ana.json("DELETE", f"/v1/conversations/{first['id']}")
    assert await get_counts(ana) == {"Trips": 2}
    await ana.json("PATCH", "/v1/conversations/c/folder", {"folder_id": None})
    assert await get_counts(ana) == {"Trips": 1}
    assert (await cluster.documents.get(f"users/ana/folders/{trips_id}")).data["conversation_count"] == 1


@pytest.mark.both_backends
async def test_rows_that_omi_wrote_are_counted_unless_discarded_or_deleted(cluster, ana):
    await cluster.seed_documents({"users/ana/folders/f": {"name": "Job", "conversation_count": 99}})
    flags_by_id = {
        "plain": {"discarded": None},
        "locked": {"is_locked": True},
        "discarded": {"discarded": True},
        "deleted": {"deleted": True},
        "both": {"deleted": True, "discarded": True},
    }
    rows = [build_row(name, -index, folder_id="f", **flags) for index, (name, flags) in enumerate(flags_by_id.items())]
    await seed_conversations(cluster, "ana", *rows)
    assert await get_counts(ana) == {"Job": 2}
    assert await list_member_ids(ana, "f", include_discarded=True) == ["plain", "locked", "discarded"]
    assert (await ana.json("GET", "/v1/folders/f/conversations?offset=1"))[0]["transcript_segments"] == []


async def test_a_bulk_move_checks_every_id_first_and_deleting_a_folder_moves_every_member(cluster, ana):
    ids = [f"c{index}" for index in range(105)]
    await seed_conversations(cluster, "ana", *map(build_row, ids), build_row("locked", is_locked=True))
    trips_id, house_id = await create_folder(ana, "Trips"), await create_folder(ana, "House")
    url = f"/v1/folders/{trips_id}"
    move_url = f"{url}/conversations/bulk-move"
    assert await get_error(ana, "POST", move_url, {"conversation_ids": [*ids, "x"]}) == (
        404,
        "Conversation x not found",
    )
    assert (await ana.post(move_url, json={"conversation_ids": ["c0", "locked"]})).status_code == 402
    assert await get_counts(ana) == {"Trips": 0, "House": 0}
    assert (await ana.json("POST", move_url, {"conversation_ids": [*ids, "c0"]}))["moved_count"] == 105
    assert await get_error(ana, "DELETE", f"{url}?move_to_folder_id=x") == (404, "Target folder not found")
    assert (await ana.delete(f"{url}?move_to_folder_id={trips_id}")).status_code == 400
    await ana.json("DELETE", f"{url}?move_to_folder_id={house_id}")
    assert await get_counts(ana) == {"House": 105}
    await ana.json("DELETE", f"/v1/folders/{house_id}")
    assert (await ana.json("GET", "/v1/conversations/c0"))["folder_id"] is None


async def test_an_import_keeps_membership_and_does_not_duplicate_the_system_folders(cluster, ana, ben):
    for user in (ana, ben):
        await seed_conversations(cluster, user.uid, build_row(user.uid))
        work = (await user.json("GET", "/v1/folders"))[0]
        await user.json("PATCH", f"/v1/conversations/{user.uid}/folder", {"folder_id": work["id"]})
    await create_folder(ana, "Trips")
    export = (await ana.get("/v1/users/export")).content
    for _ in range(2):
        await ben.json("POST", "/v1/users/import", content=export)
        folders = await ben.json("GET", "/v1/folders")
        assert [(folder["name"], folder["conversation_count"]) for folder in folders] == [
            ("Work", 2),
            ("Personal", 0),
            ("Social", 0),
            ("Trips", 0),
        ]


@pytest.mark.parametrize(("url", "section"), [("/v1/folders", "folders"), ("/v1/users/people", "people")])
async def test_an_import_restores_a_deleted_folder_or_person_only_on_request(ana, url, section):
    record_url = f"{url}/{(await ana.json('POST', url, {'name': 'Ines'}))['id']}"
    export = (await ana.get("/v1/users/export")).content
    await ana.json("DELETE", record_url)
    summary = await ana.json("POST", "/v1/users/import", content=export)
    assert summary["sections"][section]["skipped_deleted"] == 1
    assert (await ana.get(record_url)).status_code == 404
    await ana.json("POST", "/v1/users/import?restore_deleted=true", content=export)
    assert (await ana.json("GET", record_url))["name"] == "Ines"


async def test_a_new_conversation_is_assigned_by_category_and_the_owners_choice_survives_reprocessing(ana):
    work_id = (await ana.json("GET", "/v1/folders"))[0]["id"]
    conversation_id = await create_conversation(
        ana,
        "Let us review the project deadline with the team at the office meeting.",
        "I will send the quarterly report to my manager and the client on Monday.",
    )
    url = f"/v1/conversations/{conversation_id}"
    conversation = await ana.json("GET", url)
    assert conversation["structured"]["category"] in ("work", "business")
    assert await list_member_ids(ana, work_id) == [conversation_id]
    await ana.json("PATCH", f"{url}/folder", {})
    await ana.json("POST", f"{url}/reprocess")
    assert (await ana.json("GET", url))["folder_id"] is None

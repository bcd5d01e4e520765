"""Creating, updating and deleting memories over REST and gRPC."""

import asyncio

import pytest

from afterword.api.common.v1.owner_pb2 import SURFACE_DEVELOPER_KEY, SURFACE_INTEGRATION
from afterword.api.memory.v1 import memory_service_pb2 as pb
from afterword.api.memory.v1.memory_service_pb2_grpc import MemoryServiceStub
from afterword.common.errors import FailedPreconditionError
from services.memory.tests.actions import (
    create_memory,
)
from services.memory.tests.factories import (
    NO_MAINTENANCE,
    build_historical_row,
    build_omi_item_row,
    build_owner,
    merge_rows,
)
from services.memory.tests.inspection import (
    dump_decrypted_account,
    get_error,
    list_contents,
    list_ids,
    read_collection,
    search_contents,
)

pytestmark = pytest.mark.settings(**NO_MAINTENANCE)
PAUSED_ERROR = (503, "Memory writes are globally paused")


@pytest.mark.both_backends
async def test_a_submission_is_immediately_listed_and_searchable_and_is_stored_encrypted(cluster, ben):
    ana = cluster.sign_in("ana", **{"X-App-Platform": "iOS", "X-Device-Id-Hash": "0A1B2C3D"})
    memory = await create_memory(ana, "  Keeps bees ", category="manual", visibility="odd", tags=["t"], headline="x")
    expected = {"content": "Keeps bees", "visibility": "private", "manually_added": True, "layer": "short_term"}
    assert memory | expected == memory
    assert memory["memory_id"] == memory["id"]
    assert memory["headline"] is None
    assert memory["capture_device_ids"] == [memory["evidence"][0]["client_device_id"]] == ["ios_0a1b2c3d"]
    response = await ana.get("/v3/memories?device_scope=Current")
    assert response.json() == [memory]
    assert response.headers["X-Omi-Memory-Device-Scope-Supported"] == "true"
    assert await list_contents(ana, device_scope="explicit", client_device_id="web_00000000") == []
    assert await search_contents(ana, "bee") == ["Keeps bees"]
    assert "bees" not in repr(await read_collection(cluster, "memory_items"))
    assert await list_contents(ben) == []
    assert (await ben.delete(f"/v3/memories/{memory['id']}")).status_code == 404
    assert (await create_memory(ben, "Keeps bees"))["id"] != memory["id"]


async def test_a_category_is_normalized_and_never_rejected(ana):
    for sent_category, expected_category in (
        ("hobbies", "system"),
        ("workflow", "workflow"),
        ("productivity", "interesting"),
        (7, "interesting"),
    ):
        assert (await create_memory(ana, f"Text {sent_category}", category=sent_category, source=[1]))[
            "category"
        ] == expected_category


async def test_the_same_text_is_one_memory_on_any_replica_and_a_new_one_after_a_delete(cluster, ana):
    replica_user = (await cluster.start_replica("memory")).sign_in("ana")
    created = await asyncio.gather(*(create_memory(user, "Keeps bees") for user in (ana, replica_user) * 3))
    (memory_id,) = {memory["id"] for memory in created}
    await ana.json("POST", f"/v3/memories/{memory_id}/review?value=false")
    assert await list_contents(replica_user) == []
    assert (await create_memory(ana, "Keeps bees"))["id"] == memory_id
    assert await list_contents(replica_user) == ["Keeps bees"]
    await ana.json("DELETE", f"/v3/memories/{memory_id}")
    recreated = await create_memory(ana, "Keeps bees")
    assert await list_ids(replica_user) == [recreated["id"]] != [memory_id]
    assert len(recreated["evidence"]) == 1


async def test_a_batch_is_one_commit_without_file_scan_noise_and_blank_content_stores_nothing(cluster, ana):
    noise = {"content": "A file", "tags": ["local_files", "onboarding", "downloads"]}
    commits = []
    cluster.spy.before.append(
        lambda call: call.name == "documents.commit" and call.touches("memory_items") and commits.append(1)
    )
    response = await ana.json(
        "POST", "/v3/memories/batch", {"memories": [{"content": "One"}, noise, {"content": "Two"}]}
    )
    assert response["created_count"] == 2
    assert len(commits) == 1
    assert (await create_memory(ana, **noise))["content"] == "A file"
    assert (await ana.json("POST", "/v3/memories/batch", {"memories": []}))["created_count"] == 0
    assert (
        await ana.post("/v3/memories/batch", json={"memories": [{"content": "Three"}, {"content": " "}]})
    ).status_code == 422
    assert (await ana.post("/v3/memories", json={"content": "x" * 300_000})).status_code == 413
    assert await list_contents(ana) == ["Two", "One"]


async def test_an_edit_keeps_the_id_and_is_recorded_in_the_history(ana):
    url = f"/v3/memories/{(await create_memory(ana, 'First'))['id']}"
    await create_memory(ana, "Other")
    await ana.json("PATCH", url + "?value=Second")
    for _ in range(2):
        assert await ana.json("PATCH", url + "?value=Ignored", {"value": "Third"}) == {"status": "ok"}
    memory = (await ana.json("GET", "/v3/memories"))[0]
    assert (memory["content"], memory["manually_added"], memory["reviewed"], memory["user_review"]) == (
        "Third",
        True,
        True,
        True,
    )
    entries = (await ana.json("GET", url + "/history"))["entries"]
    assert [(entry["action"], entry.get("previous_content")) for entry in entries] == [
        ("created", None),
        ("edited", "First"),
        ("edited", "Second"),
    ]
    assert (await search_contents(ana, "Third"))[0] == "Third"
    assert await get_error(ana.patch(url)) == (422, "Missing memory mutation value")
    assert await get_error(ana.patch(url + "?value=%20")) == (422, "content must not be empty")
    assert await get_error(ana.patch(url + "/visibility?value=shared")) == (400, "Invalid visibility value")
    assert await get_error(ana.patch("/v3/memories/absent/visibility?value=public")) == (404, "Memory not found")
    assert await get_error(ana.patch("/v3/memories/visibility?value=public")) == (404, "Not Found")


async def test_marking_a_memory_read_keeps_its_list_position(ana):
    first = await create_memory(ana, "First")
    _ = await create_memory(ana, "Second")
    url = f"/v3/memories/{first['id']}/read"
    assert await ana.json("PATCH", url, {"is_read": True}) == first | {"is_read": True, "is_dismissed": False}
    assert await get_error(ana.patch(url, json={})) == (422, "Missing memory read mutation value")
    assert await list_contents(ana) == ["Second", "First"]


async def test_an_update_changes_every_field_or_none(cluster, ana):
    memories = cluster.create_stub(MemoryServiceStub)
    owner = build_owner(ana, SURFACE_DEVELOPER_KEY)
    request = pb.CreateMemoriesRequest(
        owner=owner, memories=[{"content": "I row"}, {"content": "Owls hunt"}], choose_category=True
    )
    created = (await memories.CreateMemories(request)).memories
    assert [memory.category for memory in created] == ["system", "interesting"]
    change = {
        "owner": owner,
        "memory_id": created[0].id,
        "content": "I sail",
        "category": "workflow",
        "tags": {"values": ["sea"]},
    }
    with pytest.raises(FailedPreconditionError):
        await memories.UpdateMemory(pb.UpdateMemoryRequest(**change, visibility="odd"))
    assert (await memories.GetMemory(pb.GetMemoryRequest(owner=owner, memory_id=created[0].id))).memory == created[0]
    memory = (await memories.UpdateMemory(pb.UpdateMemoryRequest(**change, visibility="public"))).memory
    assert (memory.content, memory.category, memory.tags, memory.visibility) == (
        "I sail",
        "workflow",
        ["sea"],
        "public",
    )


async def test_a_repeated_text_capture_stores_each_fact_once(cluster, ana):
    request = pb.CaptureTextRequest(
        owner=build_owner(ana, SURFACE_INTEGRATION, app_id="mail"), text="I live in Ghent.", source_url="u"
    )
    for _ in range(2):
        await cluster.create_stub(MemoryServiceStub).CaptureText(request)
    (memory,) = await ana.json("GET", "/v3/memories")
    assert "Ghent" in memory["content"]
    assert memory["app_id"] == "mail"
    assert [evidence["artifact_ref"] for evidence in memory["evidence"]] == [{"source_url": "u"}]


async def test_a_batch_delete_is_atomic(cluster, ana):
    await cluster.seed_documents(
        build_historical_row("a")
        | build_historical_row("locked", is_locked=True)
        | build_omi_item_row("sealed", promotion={"is_locked": True})
    )
    submitted_id = (await create_memory(ana, "Mine"))["id"]
    for invalid_id, status in (("missing", 404), ("locked", 402), ("sealed", 402), ("a/b", 404)):
        assert (
            await ana.request("DELETE", "/v3/memories/batch", json={"memory_ids": ["a", submitted_id, invalid_id]})
        ).status_code == status
    assert len(await list_contents(ana)) == 4
    for memory_ids in ([], ["a", submitted_id, "a"]):
        await ana.json("DELETE", "/v3/memories/batch", {"memory_ids": memory_ids})
    assert await list_ids(ana) == ["locked", "sealed"]


@pytest.mark.both_backends
async def test_delete_all_deletes_1100_memories_and_the_default_scope_keeps_archive(cluster, ana):
    await cluster.seed_documents(
        merge_rows(build_historical_row(f"h{index}") for index in range(600))
        | merge_rows(build_omi_item_row(f"c{index}") for index in range(500))
    )
    await cluster.seed_documents(
        build_omi_item_row("kept", tier="archive")
        | build_historical_row("kept")
        | {"users/ana/memory_items/bad": {"content": "Note"}}
    )
    assert len(await list_contents(ana)) == 500
    await ana.json("DELETE", "/v3/memories?scope=default")
    assert await list_ids(ana, include_archive=True) == ["kept"]
    await ana.json("DELETE", "/v3/memories")
    assert await list_contents(ana, include_archive=True) == []
    await cluster.wait_until_idle()
    assert "Note" not in await dump_decrypted_account(cluster)


async def test_paused_writes_reject_mutations_and_allow_reads_and_deletes(cluster, ana):
    await cluster.seed_documents(build_historical_row("a") | build_historical_row("b", minute=1))
    await create_memory(ana, "Mine")
    await cluster.restart("memory", AFTERWORD_MEMORY_WRITES="paused")
    assert await list_contents(ana) == ["Mine", "Note b", "Note a"]
    assert await get_error(ana.post("/v3/memories", json={"content": "x"})) == PAUSED_ERROR
    assert await get_error(ana.patch("/v3/memories/a?value=x")) == PAUSED_ERROR
    assert await get_error(ana.post("/v3/memory-imports/batch", json={"source_type": "gmail"})) == PAUSED_ERROR
    await ana.json("DELETE", "/v3/memories/a")
    assert await list_contents(ana) == ["Mine", "Note b"]
    await ana.json("DELETE", "/v3/memories")
    assert await list_contents(ana) == []


async def test_a_failed_commit_returns_503_and_stores_nothing(cluster, ana):
    cluster.spy.inject_failure("documents.commit", "memory_items", times=1)
    assert await get_error(ana.post("/v3/memories", json={"content": "x"})) == (503, "Service temporarily unavailable")
    assert await list_contents(ana) == []


@pytest.mark.settings(AFTERWORD_MEMORY_IMPORT_GUARD="enforce")
async def test_imports_are_stored_as_artifacts_and_never_as_memories(cluster, ana):
    status, detail = await get_error(ana.post("/v3/memories", json={"content": "x", "source": "Gmail"}))
    assert (status, detail["use_endpoint"]) == (409, "/v3/memory-imports/batch")
    items = [{"external_id": " 1 ", "title": "Hello", "content": "marzipan"}, {"snippet": "Hi"}, {"snippet": " Hi "}]
    first = await ana.json(
        "POST", "/v3/memory-imports/batch", {"source_type": "gmail", "import_run_id": "run-1", "items": items}
    )
    counts = {"artifacts_received": 3, "artifacts_created": 2, "artifacts_deduped": 1, "candidates_created": 0}
    assert first == counts | {"run_id": "run-1", "status": "received"}
    retries = [
        await ana.json(
            "POST", "/v3/memory-imports/batch", {"source_type": " GMAIL", "import_run_id": "a/b", "items": items}
        )
        for _ in range(2)
    ]
    assert retries[0] == retries[1]
    assert retries[0]["artifacts_deduped"] == 3
    assert len(retries[0]["run_id"]) == 36
    assert (
        await ana.post("/v3/memory-imports/batch", json={"source_type": "gmail", "items": [{"title": " "}]})
    ).status_code == 422
    assert await list_contents(ana) == []
    assert "marzipan" not in await dump_decrypted_account(cluster)


async def test_the_extract_routes_return_results_and_store_nothing(cluster, ana):
    text = "I live in Ghent. I like green tea."
    response = await ana.json("POST", "/v1/memories/extract", {"text": text, "existing_memories": ["Lives in Ghent"]})
    assert response["memories"] == ["User likes green tea."]
    assert "Ghent" in response["profile"]
    graph = await ana.json("POST", "/v1/knowledge-graph/extract", {"text": text, "user_name": "Ana"})
    assert {node["label"] for node in graph["nodes"]} == {"Ana", "Ghent", "green tea"}
    assert await read_collection(cluster, "memory_items") == {}
    await cluster.stop("conversations")
    assert await get_error(ana.post("/v1/memories/extract", json={"text": text})) == (502, "memories_extract_failed")
    assert await get_error(ana.post("/v1/knowledge-graph/extract", json={"text": text})) == (
        502,
        "knowledge_graph_extract_failed",
    )

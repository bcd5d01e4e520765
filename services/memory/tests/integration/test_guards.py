"""Invariants of the whole service: historical rows are read-only, accounts are treated alike, metrics hold no text."""

from collections import Counter
from functools import partial

import pytest

from afterword.api.common.v1.account_data_service_pb2 import ExportSectionRequest, RestoreSectionRequest
from afterword.api.common.v1.account_data_service_pb2_grpc import AccountDataServiceStub
from afterword.api.common.v1.protection_service_pb2 import ProtectRecordRequest
from afterword.api.common.v1.protection_service_pb2_grpc import ProtectionServiceStub
from afterword.api.memory.v1.maintenance_service_pb2 import MaintainMemoriesRequest, RepairMemoriesRequest
from afterword.api.memory.v1.maintenance_service_pb2_grpc import MaintenanceServiceStub
from afterword.common.store import Write
from afterword.memory.storage import counters
from services.memory.tests.actions import (
    create_conversation,
    create_memory,
)
from services.memory.tests.factories import (
    IMMEDIATE_MAINTENANCE,
    NO_MAINTENANCE,
    build_historical_row,
    build_omi_item_row,
)
from services.memory.tests.inspection import (
    get_error,
    get_graph_labels,
    list_contents,
    list_field,
    read_collection,
    search_contents,
)


def record_historical_writes(cluster):
    """Return a list that receives every write that any service commits to any account's historical collection."""
    writes = []

    def record_commit(call):
        if call.name == "documents.commit":
            writes.extend(write for write in call.args[0] if write.path.split("/")[2:3] == ["memories"])

    cluster.spy.before.append(record_commit)
    return writes


async def copy_memories(cluster, source_user, target_user):
    stub = cluster.create_stub(AccountDataServiceStub, "memory")
    responses = stub.ExportSection(ExportSectionRequest(owner=source_user.owner, section="memories"))
    records = [record async for response in responses for record in response.records]
    await stub.RestoreSection(RestoreSectionRequest(owner=target_user.owner, section="memories", records=records))


async def run_account_scenario(cluster, user):
    """Create, supersede, edit and delete memories of every origin. Return what can be observed afterwards."""
    await cluster.seed_documents(
        build_historical_row("superseded", "I live in Ghent", uid=user.uid)
        | build_historical_row("edited", uid=user.uid)
        | build_historical_row("deleted", uid=user.uid)
        | build_historical_row("unchanged", "Keeps bees", uid=user.uid)
        | build_omi_item_row("canonical", uid=user.uid)
    )
    await create_memory(user, "I have moved to Turin")
    await user.json("PATCH", "/v3/memories/edited", {"value": "I like green tea"})
    await user.json("DELETE", "/v3/memories/deleted")
    await cluster.wait_until_idle()
    return {
        "contents": await list_contents(user),
        "layers": await list_field(user, "layer"),
        "best_hit": (await search_contents(user, "bees"))[0],
        "graph_labels": await get_graph_labels(user),
        "historical_ids": list(await read_collection(cluster, "memories", user.uid)),
        "override_ids": list(await read_collection(cluster, "memory_historical_overrides", user.uid)),
        "canonical_row_count": len(await read_collection(cluster, "memory_items", user.uid)),
    }


@pytest.mark.settings(**IMMEDIATE_MAINTENANCE)
async def test_no_operation_creates_or_updates_a_historical_row(cluster, ana, ben):
    conversation_ids = [await create_conversation(cluster, ana, "Good morning.", minute=minute) for minute in (0, 2)]
    rows = build_historical_row("superseded", "I live in Ghent") | build_historical_row(
        "cited", conversation_id=conversation_ids[0], user_review=True
    )
    for memory_id in ("edited", "published", "read", "rejected", "resubmitted", "protected", "reviewed", "deleted"):
        rows |= build_historical_row(memory_id)
    rows |= (
        build_historical_row("untouched1")
        | build_historical_row("untouched2")
        | build_historical_row("unreadable", tags=1)
    )
    review = {"users/ana/memory_review_queue/r1": {"fact_id": "reviewed", "status": "pending"}}
    await cluster.seed_documents(rows | review)
    writes = record_historical_writes(cluster)

    await copy_memories(cluster, ana, ben)
    await create_memory(ana, "I have moved to Turin")
    await create_memory(ana, "Note resubmitted")
    await create_conversation(cluster, ana, "I play the cello.", minute=90)
    await ana.json("PATCH", "/v3/memories/edited", {"value": "Edited"})
    await ana.json("PATCH", "/v3/memories/published/visibility?value=public")
    await ana.json("PATCH", "/v3/memories/read/read", {"is_read": True})
    await ana.json("POST", "/v3/memories/rejected/review?value=false")
    await ana.json("POST", "/v3/memories/review-queue/r1/resolve", {"decision": "accept"})
    await ana.json("POST", "/v3/memory-imports/batch", {"source_type": "gmail", "items": [{"title": "Hello"}]})
    await ana.json("DELETE", "/v3/memories/deleted")
    await ana.json("POST", "/v1/conversations/merge", {"conversation_ids": conversation_ids})
    protection = cluster.create_stub(ProtectionServiceStub, "memory")
    await protection.ProtectRecord(ProtectRecordRequest(owner=ana.owner, id="protected"))
    maintenance = cluster.create_stub(MaintenanceServiceStub)
    await maintenance.MaintainMemories(MaintainMemoriesRequest(owner=ana.owner))
    await maintenance.RepairMemories(RepairMemoriesRequest(owner=ana.owner, limit=1))
    await cluster.wait_until_idle()
    await ana.json("DELETE", "/v3/memories")
    await cluster.wait_until_idle()

    assert [write.path for write in writes if write.data is not None] == []
    assert {write.path for write in writes} >= rows.keys()


@pytest.mark.settings(**IMMEDIATE_MAINTENANCE)
async def test_the_same_requests_give_the_same_results_in_every_account(cluster):
    uids = ("ana", "0", "admin", "dogfood-1", "Xq3vT9mB2cLk8RwZp4YhN6sDfJ1a")
    users = [cluster.sign_in(uid) for uid in uids]
    results = [await run_account_scenario(cluster, user) for user in users]
    assert results[0]["contents"] == ["I like green tea", "I have moved to Turin", "Note canonical", "Keeps bees"]
    assert results == [results[0]] * len(users)
    await cluster.restart("memory", AFTERWORD_MEMORY_WRITES="paused")
    for user in users:
        error = await get_error(user.post("/v3/memories", json={"content": "x"}))
        assert error == (503, "Memory writes are globally paused")


async def test_the_recorder_detects_a_write_to_a_historical_row(cluster):
    writes = record_historical_writes(cluster)
    historical_write = Write("users/ana/memories/m1", {"content": "x"})
    await cluster.services["memory"].documents.commit([historical_write, Write("users/ana/memory_items/m1", {})])
    assert writes == [historical_write]


@pytest.mark.settings(**NO_MAINTENANCE)
async def test_anomalies_are_counted_and_their_text_is_not_logged(cluster, ana, monkeypatch, caplog):
    counts = Counter()

    def record_count(name, amount, attributes=None):
        counts[" ".join([name, *(attributes or {}).values()])] += amount

    for name in ("served", "suppressed", "collisions", "malformed", "cursor_failures", "cleanup_failures"):
        monkeypatch.setattr(getattr(counters, name), "add", partial(record_count, name))
    await cluster.seed_documents(
        build_historical_row("a")
        | build_historical_row("b")
        | build_omi_item_row("b")
        | build_historical_row("c", id="a")
        | build_historical_row("d", "marzipan", tags=1)
    )
    await ana.get("/v3/memories")
    await ana.get("/v3/memories?cursor=x")
    assert counts == {
        "served historical": 1,
        "served canonical": 1,
        "suppressed": 1,
        "collisions historical": 1,
        "malformed historical": 1,
        "cursor_failures list": 1,
    }
    cluster.spy.inject_failure("documents.commit", "users/ana/memories/", times=1)
    await ana.json("DELETE", "/v3/memories/a")
    await cluster.wait_until_idle()
    assert counts["cleanup_failures"] == 1
    assert "marzipan" not in caplog.text

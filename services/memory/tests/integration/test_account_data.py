"""Export, restore and encryption on request."""

import json

import pytest

from afterword.api.common.v1.protection_service_pb2 import ListUnprotectedRequest, ProtectRecordRequest
from afterword.api.common.v1.protection_service_pb2_grpc import ProtectionServiceStub
from afterword.common.errors import InvalidArgumentError, NotFoundError
from services.memory.tests.actions import (
    create_memory,
    restore_memories,
)
from services.memory.tests.factories import (
    IMMEDIATE_MAINTENANCE,
    build_historical_row,
    build_omi_item_row,
)
from services.memory.tests.inspection import (
    export_memories,
    get_graph_labels,
    list_contents,
    list_field,
    list_ids,
    read_collection,
)

pytestmark = pytest.mark.settings(**IMMEDIATE_MAINTENANCE)
LONG_CONTENT = "A locked memory that runs on for well over seventy characters, ending in marzipan"


@pytest.mark.both_backends
async def test_export_contains_each_live_memory_once_and_restore_skips_deleted_ids(cluster, ana, ben):
    await cluster.seed_documents(
        build_historical_row("locked", LONG_CONTENT, is_locked=True)
        | build_historical_row("bad", tags=1)
        | build_historical_row("no", user_review=False)
        | build_historical_row("both")
    )
    await cluster.seed_documents(
        build_omi_item_row("both")
        | build_omi_item_row("archived", tier="archive")
        | build_omi_item_row("ill", sensitivity_labels=["health"])
    )
    tea = await create_memory(ana, "I like green tea")
    await ana.json("DELETE", f"/v3/memories/{(await create_memory(ana, 'Gone'))['id']}")
    await cluster.wait_until_idle()
    records, unreadable_count = await export_memories(cluster, ana)
    contents = sorted(json.loads(record)["content"] for record in records)
    assert (contents, unreadable_count) == (
        [LONG_CONTENT, "I like green tea", "Note archived", "Note both", "Note ill"],
        1,
    )
    assert await restore_memories(cluster, ben, records, validate_only=True) == (0, 0)
    assert await list_contents(ben) == []
    assert [await restore_memories(cluster, user, records) for user in (ben, ben, ana)] == [(5, 0), (0, 5), (0, 5)]
    assert (await export_memories(cluster, ben))[0] == [
        record.replace(b'"uid":"ana"', b'"uid":"ben"') for record in records
    ]
    assert await list_ids(ben) == await list_ids(ana)
    assert await get_graph_labels(ben) == {"user", "green tea"}
    await ben.json("DELETE", f"/v3/memories/{tea['id']}")
    assert await restore_memories(cluster, ben, records) == (0, 5)
    assert len(await list_contents(ben)) == 3


async def test_omi_export_records_are_restored_and_an_invalid_record_is_reported_by_index(cluster, ana):
    row = {
        "id": "m1",
        "uid": "x",
        "content": "Lives in Ghent",
        "created_at": "2025-01-01T00:00:00",
        "updated_at": "2025-01-01T00:00:00",
    }
    valid_record = json.dumps(row | {"data_protection_level": "enhanced", "memory_id": "c1"}).encode()
    for invalid_record in (
        b"[]",
        b"{",
        b"\xff",
        json.dumps(row | {"id": "a/b"}).encode(),
        json.dumps(row | {"content": None}).encode(),
    ):
        with pytest.raises(InvalidArgumentError, match=r"memories\[1\]"):
            await restore_memories(cluster, ana, [valid_record, invalid_record])
    assert await restore_memories(
        cluster, ana, [valid_record, json.dumps(row | {"id": "m2", "deleted": True}).encode()]
    ) == (
        1,
        1,
    )
    assert await list_field(ana, "conversation_id") == ["c1"]
    assert await read_collection(cluster, "memories") == {}
    await create_memory(ana, "I have moved to Turin")
    await cluster.wait_until_idle()
    assert await list_contents(ana) == ["I have moved to Turin"]


async def test_protect_record_encrypts_the_row_and_keeps_updated_at(cluster, ana):
    ciphertext = cluster.get_cipher("ana").encrypt_text("Sealed")
    await cluster.seed_documents(
        build_historical_row("plain", minute=2)
        | build_omi_item_row("item", minute=1)
        | build_historical_row("safe", ciphertext, data_protection_level="enhanced")
    )
    protection = cluster.create_stub(ProtectionServiceStub, "memory")
    original_times = await list_field(ana, "updated_at")

    async def list_unprotected_ids():
        return [
            memory_id
            async for response in protection.ListUnprotected(ListUnprotectedRequest(owner=ana.owner))
            for memory_id in response.ids
        ]

    assert await list_unprotected_ids() == ["plain", "item"]
    for memory_id in ("plain", "item", "safe", "plain"):
        await protection.ProtectRecord(ProtectRecordRequest(owner=ana.owner, id=memory_id))
    with pytest.raises(NotFoundError):
        await protection.ProtectRecord(ProtectRecordRequest(owner=ana.owner, id="none"))
    await cluster.wait_until_idle()
    assert await list_unprotected_ids() == []
    assert await list_field(ana, "updated_at") == original_times
    assert list(await read_collection(cluster, "memories")) == ["safe"]
    assert "Note" not in repr(await read_collection(cluster, "memory_items"))

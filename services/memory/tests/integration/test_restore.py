"""A restored account behaves as the original did, and an older backup changes nothing."""

import json

import pytest

from afterword.api.common.v1 import account_data_service_pb2 as pb
from afterword.api.common.v1.account_data_service_pb2_grpc import AccountDataServiceStub
from afterword.api.common.v1.owner_pb2 import SURFACE_MCP
from afterword.api.memory.v1.memory_service_pb2 import ListMemoriesRequest
from afterword.api.memory.v1.memory_service_pb2_grpc import MemoryServiceStub
from afterword.common.errors import InvalidArgumentError, PermissionDeniedError
from services.memory.tests.actions import (
    correct_segment,
    create_conversation,
    create_memory,
    delete_memory,
    reprocess_conversation,
)
from services.memory.tests.factories import (
    BASE_TIME,
    IMMEDIATE_MAINTENANCE,
    build_historical_row,
    build_omi_item_row,
    build_owner,
)
from services.memory.tests.inspection import (
    find_memory,
    list_contents,
    list_ids,
)

pytestmark = pytest.mark.settings(**IMMEDIATE_MAINTENANCE)
MEMORY_SECTIONS = ("memory_tombstones", "memories", "memory_history")
SECTIONS = ("conversation_tombstones", "conversations", *MEMORY_SECTIONS)


def get_stub(cluster, section):
    return cluster.create_stub(AccountDataServiceStub, "memory" if section in MEMORY_SECTIONS else "conversations")


async def export_backup(cluster, user):
    backup = {}
    for section in SECTIONS:
        responses = get_stub(cluster, section).ExportSection(pb.ExportSectionRequest(owner=user.owner, section=section))
        backup[section] = [record async for response in responses for record in response.records]
    return backup


async def import_backup(cluster, user, backup, **options):
    """Return the response for each section."""
    responses = {}
    for section, records in backup.items():
        request = pb.RestoreSectionRequest(owner=user.owner, section=section, records=records, **options)
        responses[section] = await get_stub(cluster, section).RestoreSection(request)
    await cluster.wait_until_idle()
    return responses


def join_memory_records(backup):
    return b"".join(record for section in MEMORY_SECTIONS for record in backup[section]).decode()


@pytest.mark.both_backends
@pytest.mark.parametrize("operation", ["reprocess", "merge", "correct"])
async def test_deletions_and_edits_persist_after_a_restore_into_another_account(cluster, ana, ben, operation):
    first = await create_conversation(
        cluster, ana, "My favorite sweet is marzipan. I play the cello. I like green tea."
    )
    second = await create_conversation(cluster, ana, "I work at Fernleaf.", minute=2)
    await delete_memory(cluster, ana, "marzipan")
    await ana.json("PATCH", f"/v3/memories/{(await find_memory(ana, 'cello'))['id']}", {"value": "I play the viola"})
    await ana.json("POST", f"/v3/memories/{(await find_memory(ana, 'tea'))['id']}/review?value=false")
    backup = await export_backup(cluster, ana)
    assert "marzipan" not in join_memory_records(backup)
    assert "marks" not in join_memory_records(backup)
    await import_backup(cluster, ben, backup)
    if operation == "reprocess":
        await reprocess_conversation(cluster, ben, first)
    elif operation == "merge":
        await ben.json("POST", "/v1/conversations/merge", {"conversation_ids": [first, second], "reprocess": True})
        await cluster.wait_until_idle()
    else:
        await correct_segment(
            cluster, ben, first, "My favorite sweet is marchpane. I play the cello. I like green tea."
        )
    assert await list_ids(ben) == await list_ids(ana)
    assert await list_contents(ben) == ["I play the viola", "User works at Fernleaf."]


async def test_a_correction_after_restore_and_merge_changes_only_the_memories_of_its_segment(cluster, ana, ben):
    restored_id = await create_conversation(
        cluster, ana, "I live in Gent. I like green tea.", "I play the cello.", "I like jazz."
    )
    await import_backup(cluster, ben, await export_backup(cluster, ana))
    native_id = await create_conversation(cluster, ben, "I work at Fernleaf.", minute=2)
    await ben.json(
        "POST", "/v1/conversations/merge", {"conversation_ids": [restored_id, native_id], "reprocess": False}
    )
    await cluster.wait_until_idle()
    (merged,) = await ben.json("GET", "/v1/conversations")
    assert len(await list_contents(ben)) == 5
    await correct_segment(cluster, ben, merged["id"], "I live in Ghent. I like green tea.")
    await ben.json("PATCH", f"/v1/conversations/{merged['id']}/segments/1/assign?assign_type=is_user&value=false")
    await cluster.wait_until_idle()
    expected = ["User likes green tea.", "User likes jazz.", "User lives in Ghent.", "User works at Fernleaf."]
    assert sorted(await list_contents(ben)) == expected


async def test_a_deleted_omi_memory_stays_deleted_in_another_account(cluster, ana, ben):
    segment = {"id": "s1", "text": "I like green tea. I play the cello.", "is_user": True, "start": 0, "end": 5}
    conversation = {"id": "c1", "created_at": BASE_TIME, "status": "completed", "transcript_segments": [segment]}
    await cluster.seed_documents(
        {"users/ana/conversations/c1": conversation | {"structured": {"title": "Chat"}}}
        | build_historical_row("tea", "Enjoys drinking green tea", conversation_id="c1")
    )
    await delete_memory(cluster, ana, "tea")
    await import_backup(cluster, ben, await export_backup(cluster, ana))
    await reprocess_conversation(cluster, ben, "c1")
    assert await list_contents(ben) == ["User plays the cello."]


async def test_history_lineage_and_labels_are_restored(cluster, ana, ben):
    short_term = {"tier": "short_term", "expires_at": "2126-01-07T09:00:00+00:00"}
    await cluster.seed_documents(
        build_omi_item_row("ill", sensitivity_labels=["health"])
        | build_omi_item_row("root", minute=9, **short_term)
        | build_omi_item_row("alias", canonical_memory_id="root")
        | build_historical_row("legacy", superseded_by="ill", invalid_at=BASE_TIME)
    )
    ghent = await create_memory(ana, "I live in Gent")
    await ana.json("PATCH", f"/v3/memories/{ghent['id']}", {"value": "I live in Ghent"})
    await cluster.wait_until_idle()
    turin = await create_memory(ana, "I have moved to Turin")
    await cluster.wait_until_idle()
    await import_backup(cluster, ben, await export_backup(cluster, ana))
    assert await list_ids(ben) == await list_ids(ana) == [turin["id"], "alias", "ill"]
    for memory in (turin, ghent):
        original, restored = [await user.json("GET", f"/v3/memories/{memory['id']}/history") for user in (ana, ben)]
        assert restored["entries"][:-1] == original["entries"]
        assert restored["status"] == original["status"]
        assert [predecessor["id"] for predecessor in restored["replaced"]] == [
            predecessor["id"] for predecessor in original["replaced"]
        ]
    response = await cluster.create_stub(MemoryServiceStub).ListMemories(
        ListMemoriesRequest(owner=build_owner(ben, SURFACE_MCP), limit=10)
    )
    assert [memory.id for memory in response.memories] == [turin["id"], "alias"]
    await ben.json("DELETE", "/v3/memories/batch", {"memory_ids": [turin["id"], "ill"]})
    assert await list_ids(ben) == [ghent["id"], "alias", "legacy"]


async def test_an_older_backup_after_a_newer_one_adds_no_duplicate_or_deleted_memory(cluster, ana, ben):
    await cluster.seed_documents(build_historical_row("legacy") | build_historical_row("flagged"))
    conversation_id = await create_conversation(cluster, ana, "I play the cello.")
    for text in ("I live in Ghent", "I keep bees", "I like owls"):
        await create_memory(ana, text)
    await cluster.wait_until_idle()
    older_backup = await export_backup(cluster, ana)
    await cluster.seed_documents(build_historical_row("flagged", deleted=True))
    await create_memory(ana, "I have moved to Turin")
    await ana.json("DELETE", f"/v1/conversations/{conversation_id}?cascade=true")
    for word in ("bees", "legacy"):
        await delete_memory(cluster, ana, word)
    await create_memory(ben, "I like owls")
    await import_backup(cluster, ben, await export_backup(cluster, ana))
    response = (await import_backup(cluster, ben, older_backup))["memories"]
    assert sorted(await list_contents(ben)) == ["I have moved to Turin", "I like owls"]
    assert (response.restored, response.skipped, response.skipped_deleted) == (0, 6, 4)


async def test_restore_deleted_restores_only_what_the_owner_deleted(cluster, ana):
    await cluster.seed_documents(build_historical_row("legacy"))
    conversation_id = await create_conversation(cluster, ana, "I play the cello.", "I like green tea.")
    await create_memory(ana, "I live in Ghent")
    await cluster.wait_until_idle()
    turin = await create_memory(ana, "I have moved to Turin")
    await cluster.wait_until_idle()
    backup = await export_backup(cluster, ana)
    await correct_segment(cluster, ana, conversation_id, "Good morning.")
    expected = await list_ids(ana)
    await ana.json("DELETE", "/v3/memories")
    assert (await import_backup(cluster, ana, backup))["memories"].skipped_deleted == 3
    assert await list_contents(ana) == []
    response = (await import_backup(cluster, ana, backup, restore_deleted=True))["memories"]
    assert (response.restored, response.skipped, response.skipped_deleted) == (3, 1, 0)
    assert await list_ids(ana) == expected
    await reprocess_conversation(cluster, ana, conversation_id)
    assert await list_ids(ana) == expected
    assert not (await export_backup(cluster, ana))["memory_tombstones"][1:]
    await ana.json("DELETE", f"/v3/memories/{turin['id']}")
    assert "I live in Ghent" in await list_contents(ana)


@pytest.mark.parametrize("section", MEMORY_SECTIONS)
async def test_an_invalid_record_is_reported_by_index_and_a_key_cannot_export(cluster, ana, section):
    invalid_record = {"id": "m", "content": "x", "created_at": "2026-01-01", "updated_at": "2026-01-01", "citations": 1}
    for record in (b"{}", b"[]", json.dumps(invalid_record | {"afterword": {"status": "tombstoned"}}).encode()):
        with pytest.raises(InvalidArgumentError, match=rf"{section}\[0\]"):
            await import_backup(cluster, ana, {section: [record]}, validate_only=True)
    request = pb.ExportSectionRequest(owner=build_owner(ana, SURFACE_MCP), section=section)
    with pytest.raises(PermissionDeniedError):
        await anext(get_stub(cluster, section).ExportSection(request))

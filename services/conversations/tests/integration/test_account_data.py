import json

import pytest

from afterword.api.common.v1.protection_service_pb2 import ListUnprotectedRequest, ProtectRecordRequest
from afterword.api.common.v1.protection_service_pb2_grpc import ProtectionServiceStub
from afterword.api.conversations.v1.audio_service_pb2 import DeleteRecordingsRequest
from afterword.api.conversations.v1.audio_service_pb2_grpc import AudioServiceStub
from afterword.common.errors import InvalidArgumentError
from afterword.common.store import build_collection_query
from services.conversations.tests.factories import (
    FIXTURE_CASES,
    HISTORICAL_FIXTURE,
    build_row,
    build_segment,
    merge_conversations,
    restore_section,
    seed_audio,
    seed_conversations,
    seed_fixture,
    seed_photos,
)
from services.conversations.tests.inspection import (
    CONVERSATIONS_URL,
    download_audio,
    export_section,
    get_conversation,
    get_texts,
    list_blob_names,
    list_conversation_ids,
    list_stored_ids,
)


@pytest.mark.both_backends
async def test_restoring_an_export_is_complete_idempotent_and_skips_deleted_conversations(cluster, ben):
    user = await seed_fixture(cluster)
    await seed_conversations(cluster, user.uid, build_row("locked", 9, is_locked=True), build_row("gone", deleted=True))
    result = await merge_conversations(cluster, user, HISTORICAL_FIXTURE["merge_example"]["sources"])
    records = await export_section(cluster, user, "conversations")
    media = await export_section(cluster, user, "media")
    rows = [json.loads(record) for record in records.records]
    assert ([row["id"] for row in rows], records.unreadable) == (await list_conversation_ids(user), 1)
    assert get_texts(next(row for row in rows if row["is_locked"])) == ["locked opens", "locked closes"]

    assert await restore_section(cluster, ben, "conversations", records=records.records, validate_only=True) == (0, 0)
    for expected in ((6, 0), (0, 6)):
        assert await restore_section(cluster, ben, "conversations", records=records.records) == expected
    assert [await restore_section(cluster, ben, "media", files=[file]) for file in media.files] == [(1, 0)] * 7
    assert await restore_section(cluster, ben, "media", files=media.files) == (0, 7)
    restored_copy = await get_conversation(ben, result["id"])
    for name in ("transcript_segments", "structured", "photos", "started_at", "external_data", "starred"):
        assert restored_copy[name] == result[name]
    assert await download_audio(ben, restored_copy) == await download_audio(user, result)
    for client in (user, ben):
        await client.json("POST", f"/v1/sync/audio/{result['id']}/precache")
    await cluster.wait_until_idle()
    restored_audio = (await get_conversation(ben, restored_copy["id"]))["conversation_audio"]
    assert restored_audio["spans"] == (await get_conversation(user, restored_copy["id"]))["conversation_audio"]["spans"]

    await ben.delete(f"{CONVERSATIONS_URL}/{restored_copy['id']}")
    assert await restore_section(cluster, ben, "conversations", records=records.records) == (0, 6)
    assert await restore_section(cluster, ben, "media", files=media.files) == (0, 7)
    assert await list_blob_names(cluster, "ben") == []


async def test_an_omi_export_is_restored_and_an_invalid_record_is_rejected_before_any_write(cluster, ana):
    omi_row = build_row("c", status="merging") | {"transcript_segments": [build_segment("Hi", 0)]}
    omi_record = json.dumps(omi_row, default=str).encode()
    for invalid_record in (
        b"[]",
        b'{"id": "a/b"}',
        b'{"id": "x", "created_at": "2026-01-01", "transcript_segments": "sealed"}',
    ):
        with pytest.raises(InvalidArgumentError, match="Conversation 1 cannot be read"):
            await restore_section(cluster, ana, "conversations", records=[omi_record, invalid_record])
    for name in ("../x", "c/audio/1.000.wav"):
        with pytest.raises(InvalidArgumentError, match="Media file 0 cannot be read"):
            await restore_section(cluster, ana, "media", files=[{"name": name, "content": b"noise"}])
    assert await restore_section(cluster, ana, "conversations", records=[omi_record]) == (1, 0)
    (conversation,) = await ana.json("GET", CONVERSATIONS_URL)
    assert (get_texts(conversation), conversation["status"]) == (["Hi"], "completed")


@pytest.mark.both_backends
async def test_a_wipe_deletes_exactly_one_account_even_if_its_uid_equals_a_blob_prefix(cluster, ana):
    deleted_user = cluster.sign_in("chunks")
    for user in (ana, deleted_user):
        await seed_conversations(cluster, user.uid, build_row("a"), build_row("b", 100))
        await seed_audio(cluster, user.uid, "a", [0], 0.1)
        await seed_photos(cluster, user.uid, "a", p=1)
        await cluster.blobs.put(f"{user.uid}/a.wav", b"RIFF")
        await cluster.blobs.put(f"merged/{user.uid}/a/f.wav", b"RIFF")
    expected_blobs = await list_blob_names(cluster, "ana")
    request = DeleteRecordingsRequest(owner=cluster.sign_in("merged").owner)
    assert (await cluster.create_stub(AudioServiceStub).DeleteRecordings(request)).deleted_count == 0
    await deleted_user.json("PATCH", f"{CONVERSATIONS_URL}/a/visibility?value=public")
    await deleted_user.json("DELETE", "/v1/users/delete-account")
    assert (await cluster.create_client().get(f"{CONVERSATIONS_URL}/a/shared")).status_code == 404
    await cluster.wait_until_idle()
    assert await list_blob_names(cluster, "chunks") == []
    assert await list_stored_ids(cluster, "chunks") == set()
    assert await cluster.blobs.stat("chunks/a.wav") is None
    assert await cluster.documents.scan(build_collection_query("", "shared_conversations")) == []
    assert await list_blob_names(cluster, "ana") == expected_blobs
    await ana.json("DELETE", "/v1/users/store-recording-permission")
    assert await cluster.blobs.list("ana/") == []
    assert await list_blob_names(cluster, "ana") == expected_blobs


async def test_protection_encrypts_transcripts_and_photos_and_changes_nothing_else(cluster):
    user = await seed_fixture(cluster)
    stub = cluster.create_stub(ProtectionServiceStub, "conversations")
    names = ("plain_list", "compressed_standard", "enhanced_label_compressed_only")
    plaintext_ids = [FIXTURE_CASES[name]["stored"]["id"] for name in names]

    async def list_unprotected_ids():
        return [
            conversation_id
            async for reply in stub.ListUnprotected(ListUnprotectedRequest(owner=user.owner))
            for conversation_id in reply.ids
        ]

    await user.json(
        "PATCH", f"{CONVERSATIONS_URL}/{plaintext_ids[1]}/segments/text", {"segment_id": "seg-a1", "text": "Edited"}
    )
    assert await list_unprotected_ids() == plaintext_ids
    for conversation_id in plaintext_ids:
        before = await get_conversation(user, conversation_id)
        await stub.ProtectRecord(ProtectRecordRequest(owner=user.owner, id=conversation_id))
        after = await get_conversation(user, conversation_id)
        assert after["transcript_segments"] == before["transcript_segments"]
        assert after["photos"] == [photo | {"data_protection_level": "enhanced"} for photo in before["photos"]]
    assert await list_unprotected_ids() == []

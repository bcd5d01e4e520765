"""Moving to `enhanced` encrypts historical audio, which still plays, exports and deletes."""

import asyncio

import pytest

from afterword.conversations.domain.chunks import encrypt_frame
from services.conversations.tests.factories import (
    build_row,
    compute_time,
    generate_pcm,
    merge_conversations,
    seed_audio,
    seed_conversations,
)
from services.conversations.tests.inspection import download_audio, get_conversation, list_blob_names
from services.conversations.tests.synchronization import StoreCallBarrier, run_delayed_jobs
from services.privacy.tests.inspection import fetch_export

MIGRATION_URL = "/v1/users/migration/requests"
TARGET = {"target_level": "enhanced"}
RECORDING = b"RIFF marzipan recording"
OTHER_BLOBS = {
    "ana/a.wav": RECORDING,
    "merged/ana/a/f.wav": b"marzipan merged",
    "playback/ana/a/conversation.mp3": b"marzipan playback",
    "audio/ana/a/f.wav": b"marzipan canonical",
}


async def seed_conversation_with_audio(cluster, **fields):
    """Store conversation `a` in Omi's layout, and return the PCM of its two chunks, joined."""
    await seed_conversations(cluster, "ana", build_row("a", **fields))
    for name, content in OTHER_BLOBS.items():
        await cluster.blobs.put(name, content)
    return b"".join(await seed_audio(cluster, "ana", "a", [0, 1], seconds=1))


async def migrate_conversation(user, conversation_id="a"):
    return await user.post(MIGRATION_URL, json=TARGET | {"type": "conversation", "id": conversation_id})


async def finalize_migration(cluster, user):
    await user.json("POST", f"{MIGRATION_URL}/data-protection-level/finalize", TARGET)
    await cluster.wait_until_idle()


async def list_audio_blob_names(cluster):
    return [*await list_blob_names(cluster, "ana"), *(blob.name for blob in await cluster.blobs.list("ana/"))]


async def list_plaintext_names(cluster):
    return [name for name in await list_audio_blob_names(cluster) if not name.endswith(".enc")]


async def download_joined_audio(user, conversation_id="a"):
    return b"".join(await download_audio(user, await get_conversation(user, conversation_id)))


@pytest.mark.both_backends
async def test_migrated_audio_is_encrypted_and_still_plays_exports_and_deletes(cluster, ana):
    pcm = await seed_conversation_with_audio(cluster)
    updated_at = (await get_conversation(ana, "a"))["updated_at"]
    _, expected_media = await fetch_export(ana)

    assert (await migrate_conversation(ana)).status_code == 200

    names = await list_audio_blob_names(cluster)
    assert len(names) == 2 + len(OTHER_BLOBS) and await list_plaintext_names(cluster) == []
    contents = b"".join([await cluster.blobs.get(name) for name in names])
    assert b"marzipan" not in contents and pcm[:32] not in contents
    assert await download_joined_audio(ana) == pcm
    assert (await get_conversation(ana, "a"))["updated_at"] == updated_at
    assert await ana.json("GET", "/v1/conversations/a/recording") == {"has_recording": True}
    assert (await fetch_export(ana))[1] == expected_media and expected_media["media/a/recording.wav"] == RECORDING
    await ana.json("DELETE", "/v1/conversations/a")
    assert await list_audio_blob_names(cluster) == []


@pytest.mark.parametrize("failing_call", ["blobs.put", "blobs.delete"])
async def test_an_interrupted_migration_loses_and_duplicates_nothing_and_a_retry_completes_it(
    cluster, ana, failing_call
):
    pcm = await seed_conversation_with_audio(cluster)
    _, expected_media = await fetch_export(ana)
    remove_failure = cluster.spy.inject_failure(failing_call, f"{compute_time(1).timestamp():.3f}")

    assert not (await migrate_conversation(ana)).is_success

    assert await download_joined_audio(ana) == pcm
    assert (await fetch_export(ana))[1] == expected_media
    pending_migrations = await ana.json("GET", MIGRATION_URL, params=TARGET)
    assert pending_migrations["needs_migration"] == [{"id": "a", "type": "conversation"}]
    remove_failure()
    assert (await migrate_conversation(ana)).status_code == 200
    assert await list_plaintext_names(cluster) == [] and await download_joined_audio(ana) == pcm


async def test_finalizing_covers_shared_conversations_and_orphaned_audio_but_not_the_speech_profile(cluster, ana):
    pcm = await seed_conversation_with_audio(cluster, visibility="shared")
    for name in ("merged/ana/gone/f.wav", "chunks/ana/gone/1.000.opus", "ana/gone.wav", "ana/speech_profile.wav"):
        await cluster.blobs.put(name, b"marzipan")
    assert (await ana.json("GET", MIGRATION_URL, params=TARGET))["needs_migration"] == []

    await finalize_migration(cluster, ana)

    assert await list_plaintext_names(cluster) == ["ana/speech_profile.wav"]
    assert "chunks/ana/gone/1.000.opus.enc" in await list_audio_blob_names(cluster)
    assert await download_joined_audio(ana) == pcm
    assert "Title a" not in repr(await cluster.documents.get("users/ana/conversations/a"))


async def test_a_different_encrypted_chunk_with_the_same_timestamp_is_not_overwritten(cluster, ana):
    await seed_conversation_with_audio(cluster)
    other_chunk = encrypt_frame(generate_pcm("other", 1), cluster.get_cipher("ana"))
    await cluster.blobs.put(f"chunks/ana/a/{compute_time(0).timestamp():.3f}.enc", other_chunk)
    _, expected_media = await fetch_export(ana)

    await migrate_conversation(ana)

    assert await list_plaintext_names(cluster) == []
    assert sorted((await fetch_export(ana))[1].values()) == sorted(expected_media.values())


@pytest.mark.parametrize("paused_call", ["blobs.put", "blobs.delete"])
async def test_a_merge_during_the_migration_keeps_each_chunk_once(cluster, ana, paused_call):
    pcm = await seed_conversation_with_audio(cluster)
    await seed_conversations(cluster, "ana", build_row("b", 120))

    with StoreCallBarrier(cluster, paused_call, "chunks/ana/a/") as pause:
        migration = asyncio.create_task(migrate_conversation(ana))
        await pause.reached.wait()
        result = await merge_conversations(cluster, ana, ["a", "b"])
    await migration
    await finalize_migration(cluster, ana)
    await run_delayed_jobs(cluster)

    assert await list_plaintext_names(cluster) == []
    assert await download_joined_audio(ana, result["id"]) == pcm
    assert len(await cluster.blobs.list("chunks/ana/")) == 2
    assert (await fetch_export(ana))[1]["media/a/recording.wav"] == RECORDING


async def test_a_merge_that_listed_the_plaintext_chunks_is_retried(cluster, ana):
    pcm = await seed_conversation_with_audio(cluster, data_protection_level="enhanced", transcript_segments=[])
    await seed_conversations(cluster, "ana", build_row("b", 120))
    is_listed = asyncio.Event()
    is_migrated = asyncio.Event()

    async def pause_after_listing(call):
        if call.name == "blobs.list" and call.touches("chunks/ana/a/") and not is_listed.is_set():
            is_listed.set()
            await is_migrated.wait()

    cluster.spy.after.append(pause_after_listing)
    merge = asyncio.create_task(merge_conversations(cluster, ana, ["a", "b"]))
    await is_listed.wait()
    assert (await migrate_conversation(ana)).status_code == 200
    is_migrated.set()

    assert await download_joined_audio(ana, (await merge)["id"]) == pcm


async def test_a_deletion_during_the_migration_leaves_no_copy(cluster, ana):
    await seed_conversation_with_audio(cluster)

    with StoreCallBarrier(cluster, "blobs.put", "ana/a.wav") as pause:
        migration = asyncio.create_task(migrate_conversation(ana))
        await pause.reached.wait()
        await ana.json("DELETE", "/v1/conversations/a")
    await migration

    assert await list_audio_blob_names(cluster) == []


class TestRecordingsBucket:
    pytestmark = pytest.mark.emulators

    @pytest.fixture
    def settings(self, settings):
        return settings | {"AFTERWORD_RECORDINGS_BUCKET": f"{settings['AFTERWORD_BUCKET']}-recordings"}

    async def test_a_recording_in_its_own_bucket_is_exported_and_encrypted_there(self, cluster, ana):
        default_bucket, recordings_bucket = cluster.blobs.get_buckets()
        await seed_conversations(cluster, "ana", build_row("a"))
        await recordings_bucket.put("ana/a.wav", RECORDING)
        expected_media = {"media/a/recording.wav": RECORDING}
        assert await ana.json("GET", "/v1/conversations/a/recording") == {"has_recording": True}
        assert (await fetch_export(ana))[1] == expected_media

        await migrate_conversation(ana)

        assert [blob.name for blob in await recordings_bucket.list("ana/")] == ["ana/a.wav.enc"]
        assert await default_bucket.list("ana/") == []
        assert (await fetch_export(ana))[1] == expected_media

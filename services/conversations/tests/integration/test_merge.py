import asyncio
import hashlib
import random

import pytest

from afterword.api.conversations.v1.capture_service_pb2 import AddPhotoRequest
from afterword.api.conversations.v1.capture_service_pb2_grpc import CaptureServiceStub
from afterword.common.errors import UnavailableError
from services.conversations.tests.factories import (
    HISTORICAL_FIXTURE,
    build_row,
    build_segment,
    create_conversation,
    merge_conversations,
    seed_audio,
    seed_conversations,
    seed_fixture,
    seed_photos,
)
from services.conversations.tests.inspection import (
    CONVERSATIONS_URL,
    download_audio,
    get_conversation,
    get_error,
    get_start_times,
    get_texts,
    list_blob_names,
    list_conversation_ids,
    list_memories,
    list_pushes,
    list_stored_ids,
)
from services.conversations.tests.synchronization import StoreCallBarrier, run_delayed_jobs
from tests.harness.clients import wait_until

MERGE_URL = f"{CONVERSATIONS_URL}/merge"
MERGE_EXAMPLE = HISTORICAL_FIXTURE["merge_example"]


def request_merge(user, *ids, **body):
    return user.post(MERGE_URL, json={"conversation_ids": ids, "reprocess": False} | body)


@pytest.mark.both_backends
@pytest.mark.parametrize(("timeline", "rule"), [(None, "abutting"), ("wall_clock", "aligned_with_audio")])
async def test_the_fixture_example_merges_as_the_contract_specifies(cluster, timeline, rule):
    user = await seed_fixture(cluster)
    ids = MERGE_EXAMPLE["sources"]
    expected_pcm = [
        pcm
        for conversation_id in ids
        for pcm in await download_audio(user, await get_conversation(user, conversation_id))
    ]
    result = await merge_conversations(cluster, user, ids[::-1], timeline=timeline)
    assert get_start_times(result) == MERGE_EXAMPLE[rule]
    assert [photo["id"] for photo in result["photos"]] == MERGE_EXAMPLE["expected_photo_ids"]
    assert (result["started_at"], result["finished_at"]) == ("2026-02-03T10:00:00Z", "2026-02-03T10:11:00Z")
    assert (result["visibility"], result["starred"], result["status"]) == ("private", True, "completed")
    assert [segment["speaker_id"] for segment in result["transcript_segments"]] == [0, 1, 0, 2]
    assert result["external_data"]["merge_metadata"]["source_conversation_ids"] == ids
    assert await download_audio(user, result) == expected_pcm
    chunks = [chunk["path"] for case in HISTORICAL_FIXTURE["conversations"] for chunk in case.get("audio_chunks", [])]
    assert await list_blob_names(cluster, user.uid) == [
        f"chunks/{user.uid}/{result['id']}/{name.split('/')[-1]}" for name in chunks
    ]
    assert not await list_stored_ids(cluster, user.uid) & set(ids)
    (push,) = await list_pushes(cluster, user)
    removed = ",".join(ids[::-1])
    assert push.data == {
        "type": "merge_completed",
        "merged_conversation_id": result["id"],
        "removed_conversation_ids": removed,
    }
    assert push.collapse_key == hashlib.md5(f"{user.uid}:merge_completed:{result['id']}".encode()).hexdigest()[:16]


async def test_an_invalid_merge_is_rejected_with_a_specific_message_and_changes_nothing(cluster, ana):
    await seed_conversations(
        cluster,
        "ana",
        build_row("a"),
        build_row("locked", is_locked=True),
        build_row("gone", deleted=True),
        build_row("live", status="in_progress"),
    )
    await seed_conversations(cluster, "ana", build_row("garbled", transcript_segments=b"?"))
    for other_id, expected in {
        "nope": (404, "Conversation nope not found"),
        "gone": (400, "Cannot merge a deleted conversation."),
        "locked": (400, "Cannot merge locked conversations. Please unlock them first."),
        "live": (400, "Conversation live is not ready (status: in_progress). Wait for it to complete."),
        "garbled": (400, "The transcript of conversation garbled cannot be decoded."),
        "a": (400, "Cannot merge duplicate conversations."),
    }.items():
        assert get_error(await request_merge(ana, "a", other_id)) == expected
    assert get_error(await request_merge(ana, *map(str, range(101)))) == (400, "Merge requires 2 to 100 conversations")
    assert (await request_merge(ana, "a")).status_code == 422
    assert await list_conversation_ids(ana, "statuses=merging") == []


async def test_a_merge_responds_immediately_with_warnings_and_hides_its_sources(cluster, ana):
    await seed_conversations(
        cluster,
        "ana",
        build_row("a"),
        build_row("b", 60 + 5400),
        build_row("c", 5520 + 3600),
        build_row("d", 9180 + 7200),
    )
    with StoreCallBarrier(cluster, "blobs.list", "chunks/"):
        reply = (await request_merge(ana, "d", "a", "c", "b")).json()
        assert reply["status"] == "merging"
        assert reply["message"] == "Merge started"
        assert reply["conversation_ids"] == list("dacb")
        assert reply["warning"] == "1.5h gap detected; 2.0h gap detected"
        assert await list_conversation_ids(ana) == []
        assert (await get_conversation(ana, "a"))["status"] == "merging"
    await cluster.wait_until_idle()
    assert await list_conversation_ids(ana) == reply["result_ids"]


async def test_merged_metadata_follows_the_precedence_rules_and_owner_edits_survive_reprocessing(cluster, ana):
    geolocation = {"latitude": 51.0, "longitude": 3.7}
    first_row = build_row(
        "a",
        0,
        language="nl",
        source="phone",
        geolocation=geolocation,
        visibility="public",
        discarded=True,
        client_platform="ios",
        client_device_id="one",
    )
    second_row = build_row(
        "b",
        100,
        visibility="shared",
        private_cloud_sync_enabled=True,
        folder_id="f",
        starred=True,
        client_platform="ios",
    )
    await seed_conversations(
        cluster, "ana", first_row, second_row | {"apps_results": [{"app_id": "x", "content": "Notes"}]}
    )
    await cluster.seed_documents({"users/ana/conversations/b/soniox_streaming/s": build_segment("heard", 1)})
    await cluster.blobs.put("ana/b.wav", b"RIFF")
    await ana.json("PATCH", f"{CONVERSATIONS_URL}/b/title?title=Mine")
    result = await merge_conversations(cluster, ana, "ba", reprocess=True)
    expected = {
        "language": "nl",
        "source": "phone",
        "visibility": "shared",
        "discarded": False,
        "folder_id": "f",
        "starred": True,
    }
    expected |= {"private_cloud_sync_enabled": True, "client_platform": "ios", "client_device_id": None}
    assert result.items() >= expected.items()
    assert (result["structured"]["title"], result["geolocation"]["latitude"]) == ("Mine", 51)
    assert (result["apps_results"], result["status"]) == ([{"app_id": "x", "content": "Notes"}], "completed")
    result_url = f"{CONVERSATIONS_URL}/{result['id']}"
    assert [segment["start"] for segment in (await ana.json("GET", f"{result_url}/transcripts"))["soniox"]] == [10]
    assert get_texts(await cluster.create_client().json("GET", f"{result_url}/shared")) == get_texts(result)
    assert await ana.json("GET", f"{result_url}/recording") == {"has_recording": True}
    await ana.delete(result_url)
    assert await cluster.blobs.list("ana/") == []


@pytest.mark.both_backends
async def test_only_one_of_two_concurrent_merges_of_a_source_starts(cluster, ana):
    await seed_conversations(cluster, "ana", build_row("a"), build_row("b", 100), build_row("c", 200))
    replica_client = (await cluster.start_replica("conversations")).sign_in("ana")
    replies = await asyncio.gather(request_merge(ana, "a", "b"), request_merge(replica_client, "b", "c"))
    await cluster.wait_until_idle()
    assert [reply.status_code for reply in replies].count(200) == 1
    assert sorted(len(get_texts(conversation)) for conversation in await ana.json("GET", CONVERSATIONS_URL)) == [2, 4]


@pytest.mark.both_backends
async def test_deleting_a_source_during_a_merge_cancels_the_merge(cluster, ana):
    await seed_conversations(cluster, "ana", build_row("a"), build_row("b", 100))
    await seed_photos(cluster, "ana", "a", p1=1)
    await seed_photos(cluster, "ana", "b", p2=101)
    await seed_audio(cluster, "ana", "a", [0], 0.1)
    expected_pcm = await seed_audio(cluster, "ana", "b", [100], 0.1)
    before = await get_conversation(ana, "b")
    with StoreCallBarrier(cluster, "documents.query", "/b/photos") as pause:
        await request_merge(ana, "a", "b")
        await pause.reached.wait()
        assert (await ana.delete(f"{CONVERSATIONS_URL}/a?cascade=true")).status_code == 204
    await run_delayed_jobs(cluster)
    after = await get_conversation(ana, "b")
    assert after | {"updated_at": None} == before | {"updated_at": None}
    assert await download_audio(ana, after) == expected_pcm
    assert await list_stored_ids(cluster, "ana") == {"b"}
    assert len(await list_blob_names(cluster, "ana")) == 1
    assert [push.data for push in await list_pushes(cluster, ana)] == [
        {"type": "merge_failed", "conversation_ids": "a,b"}
    ]
    assert (await request_merge(ana, "a", "b")).status_code == 404


async def test_edits_and_photos_that_arrive_during_a_merge_are_in_the_result(cluster, ana):
    await seed_conversations(cluster, "ana", build_row("a"), build_row("b", 100))
    with StoreCallBarrier(cluster, "blobs.list", "chunks/") as pause:
        await request_merge(ana, "a", "b")
        await pause.reached.wait()
        await ana.json("PATCH", f"{CONVERSATIONS_URL}/b/segments/text", {"segment_id": "b-0", "text": "corrected"})
        late_photo = AddPhotoRequest(owner=ana.owner, conversation_id="a", photo={"id": "late", "base64": "aW1n"})
        await cluster.create_stub(CaptureServiceStub).AddPhoto(late_photo)
    await cluster.wait_until_idle()
    result = await get_conversation(ana, *await list_conversation_ids(ana))
    assert (get_texts(result)[2], [photo["id"] for photo in result["photos"]]) == ("corrected", ["late"])


async def test_a_persistent_photo_read_failure_cancels_the_merge(cluster, ana):
    await seed_conversations(cluster, "ana", build_row("a"), build_row("b", 100))
    await seed_photos(cluster, "ana", "a", p1=1, p2=2)
    await seed_photos(cluster, "ana", "b", p2=2, p3=101)
    remove_failure = cluster.spy.inject_failure("documents.query", "/b/photos")
    await request_merge(ana, "a", "b")

    async def is_merge_cancelled():
        cluster.advance_clock(minutes=20)
        return await list_conversation_ids(ana) == ["b", "a"]

    await wait_until(is_merge_cancelled)
    remove_failure()
    await cluster.wait_until_idle()
    assert await list_stored_ids(cluster, "ana") == {"a", "b"}
    assert [photo["id"] for photo in (await merge_conversations(cluster, ana, "ab"))["photos"]] == ["p1", "p2", "p3"]


@pytest.mark.parametrize("fault", ["refused", "garbled"])
async def test_audio_plays_from_the_originals_until_every_copy_is_verified(cluster, ana, fault):
    await seed_conversations(cluster, "ana", build_row("a"), build_row("b", 100))
    pcm_chunks = [
        *await seed_audio(cluster, "ana", "a", [0, 1], 1),
        *await seed_audio(cluster, "ana", "b", [100, 101], 1),
    ]
    originals = await list_blob_names(cluster, "ana")
    failures = []

    async def corrupt_copy(call):
        if call.name == "blobs.copy" and call.args[0] == originals[2]:
            failures.append(call)
            await cluster.blobs.put(call.args[1], b"half")
            if fault == "refused":
                raise UnavailableError("Storage is unavailable")

    cluster.spy.after.append(corrupt_copy)
    (result_id,) = (await request_merge(ana, "a", "b")).json()["result_ids"]

    async def has_retried_copy():
        return len(failures) > 1

    await wait_until(has_retried_copy)
    assert b"".join(await download_audio(ana, await get_conversation(ana, result_id))) == b"".join(pcm_chunks)
    assert set(originals) <= set(await list_blob_names(cluster, "ana"))
    cluster.spy.after.clear()
    await cluster.wait_until_idle()
    assert [await cluster.blobs.get(name) for name in await list_blob_names(cluster, "ana")] == pcm_chunks


@pytest.mark.parametrize("next_operation", ["merge", "split", "delete"])
async def test_a_later_operation_takes_over_an_unfinished_audio_move(cluster, ana, next_operation):
    await seed_conversations(cluster, "ana", build_row("a"), build_row("b", 100), build_row("c", 200))
    pcm_chunks = [
        pcm
        for index, name in enumerate("abc")
        for pcm in await seed_audio(cluster, "ana", name, [index * 100, index * 100 + 1], 1)
    ]
    with StoreCallBarrier(cluster, "blobs.copy", "/b/") as pause:
        (first,) = (await request_merge(ana, "a", "b", reprocess=True)).json()["result_ids"]
        await pause.reached.wait()
        operations = {
            "merge": lambda: request_merge(ana, first, "c"),
            "split": lambda: ana.post(f"{CONVERSATIONS_URL}/{first}/split", json={"segment_id": "b-0"}),
            "delete": lambda: ana.delete(f"{CONVERSATIONS_URL}/{first}"),
        }
        assert (await operations[next_operation]()).is_success

        async def is_replaced():
            return (await ana.get(f"{CONVERSATIONS_URL}/{first}")).status_code == 404

        await wait_until(is_replaced)
    await run_delayed_jobs(cluster)
    live_ids = await list_conversation_ids(ana)
    names = await list_blob_names(cluster, "ana")
    assert sorted([await cluster.blobs.get(name) for name in names]) == sorted(
        pcm_chunks[4:] if next_operation == "delete" else pcm_chunks
    )
    assert {name.split("/")[2] for name in names} == set(live_ids) == await list_stored_ids(cluster, "ana")


async def test_two_recordings_of_one_meeting_keep_each_utterance_once_and_all_their_audio(cluster, ana):
    phone = [
        build_segment("Shall we start with the budget for next year?", 1),
        build_segment("Yes.", 6, 7),
        build_segment("Yes.", 30, 31),
    ]
    pendant = [
        build_segment("shall we start with the budget for next year", 1.4),
        build_segment("Yes", 6.3, 7),
        build_segment("I only heard this.", 12),
        build_segment("Yes.", 20, 21),
    ]
    await seed_conversations(
        cluster, "ana", build_row("a", 0, phone), build_row("b", 0, pendant), build_row("far", 5000)
    )
    pcm_chunks = [await seed_audio(cluster, "ana", name, [0, 5]) for name in "ab"]
    assert await ana.json("GET", f"{CONVERSATIONS_URL}/merge-suggestions") == {
        "suggestions": [{"conversation_ids": ["b", "a"], "reason": "double_recording"}]
    }
    result = await merge_conversations(cluster, ana, "ab")
    assert get_texts(result)[1:] == ["Yes.", "I only heard this.", "Yes.", "Yes."]
    assert get_start_times(result) == [1, 6, 12, 20, 30]
    assert result["external_data"]["merge_metadata"]["duplicate_segments_dropped"] == 2
    assert await download_audio(ana, result) == [b"".join(chunks) for chunks in pcm_chunks]


async def test_fragments_sent_out_of_order_are_suggested_and_merged_in_time_order(cluster, ana):
    order = random.Random(19).sample(range(25), 25)
    await seed_conversations(
        cluster,
        "ana",
        *(
            build_row(f"p{index}", index * 20, [build_segment(f"Piece {index}", 0, id="same")], seconds=15)
            for index in order
        ),
    )
    await seed_conversations(
        cluster,
        "ana",
        build_row("elsewhere", 30, source="desktop"),
        build_row("locked", 510, is_locked=True),
        build_row("later", 9000),
    )
    (suggestion,) = (await ana.json("GET", f"{CONVERSATIONS_URL}/merge-suggestions"))["suggestions"]
    assert suggestion == {"conversation_ids": [f"p{index}" for index in range(25)], "reason": "adjoining"}
    result = await merge_conversations(cluster, ana, [f"p{index}" for index in order], reprocess=True)
    assert get_texts(result) == [f"Piece {index}" for index in range(25)]
    assert result["started_at"] == "2026-02-03T10:00:00Z"
    assert len({segment["id"] for segment in result["transcript_segments"]}) == 25


@pytest.mark.both_backends
async def test_transcripts_over_the_document_size_limit_are_stored_renamed_and_merged(cluster, ana):
    def generate_random_texts(random_seed, count):
        return [random.Random(f"{random_seed}{index}").randbytes(5000).hex() for index in range(count)]

    large_id = await create_conversation(ana, *generate_random_texts("huge", 200), start_seconds=5000)
    reply = await ana.json("PATCH", f"{CONVERSATIONS_URL}/{large_id}/title?title=Long")
    assert reply["conversation"]["structured"]["title"] == "Long"
    sizes = {"a": 105, "b": 179}
    rows = [
        build_row(
            name,
            index * 1000,
            [build_segment(text, i) for i, text in enumerate(generate_random_texts(name, sizes[name]))],
        )
        for index, name in enumerate(sizes)
    ]
    assert [len(row["transcript_segments"]) // 100_000 for row in rows] == [6, 10]
    await seed_conversations(cluster, "ana", *rows)
    result = await merge_conversations(cluster, ana, ["a", "b", large_id])
    expected_texts = [
        *generate_random_texts("a", 105),
        *generate_random_texts("b", 179),
        *generate_random_texts("huge", 200),
    ]
    assert get_texts(result) == get_texts(*await ana.json("GET", CONVERSATIONS_URL)) == expected_texts
    await run_delayed_jobs(cluster)
    assert len(await list_blob_names(cluster, "ana")) == 1
    await ana.delete(f"{CONVERSATIONS_URL}/{result['id']}")
    await run_delayed_jobs(cluster)
    assert await list_blob_names(cluster, "ana") == []


async def test_a_merge_completes_while_memory_writes_are_paused_and_memories_are_updated_later(cluster, ana):
    ids = [
        await create_conversation(ana, "I live in Ghent."),
        await create_conversation(ana, "I like green tea.", start_seconds=100),
    ]
    memory_ids = {memory["id"] for memory in await list_memories(ana)}
    await cluster.restart("memory", AFTERWORD_MEMORY_WRITES="paused")
    (result_id,) = (await request_merge(ana, *ids, reprocess=True)).json()["result_ids"]

    async def is_merge_complete():
        return await list_conversation_ids(ana, "statuses=completed") == [result_id]

    await wait_until(is_merge_complete)
    await cluster.restart("memory")
    await run_delayed_jobs(cluster)
    assert len(memory_ids) == 2
    assert {(memory["id"], memory["conversation_id"]) for memory in await list_memories(ana)} == {
        (memory_id, result_id) for memory_id in memory_ids
    }


async def test_deleting_the_result_before_it_exists_cancels_the_merge(cluster, ana):
    await seed_conversations(cluster, "ana", build_row("a"), build_row("b", 100))
    await seed_photos(cluster, "ana", "a", p=1)
    with StoreCallBarrier(cluster, "blobs.list", "chunks/") as pause:
        (result_id,) = (await request_merge(ana, "a", "b")).json()["result_ids"]
        await pause.reached.wait()
        await ana.delete(f"{CONVERSATIONS_URL}/{result_id}")
    await cluster.wait_until_idle()
    assert await list_conversation_ids(ana) == ["b", "a"]
    assert await list_stored_ids(cluster, "ana") == {"a", "b"}

import asyncio
import base64
import random
import uuid

import pytest

from afterword.api.conversations.v1 import capture_service_pb2 as pb
from afterword.api.conversations.v1.capture_service_pb2_grpc import CaptureServiceStub
from afterword.api.conversations.v1.source_service_pb2 import ExtractTextRequest
from afterword.api.conversations.v1.source_service_pb2_grpc import SourceServiceStub
from afterword.common.errors import ConflictError, InvalidArgumentError, NotFoundError
from services.conversations.tests.factories import (
    START_TIME,
    build_segment,
    compute_time,
    create_conversation,
    generate_pcm,
    merge_conversations,
)
from services.conversations.tests.inspection import (
    CONVERSATIONS_URL,
    download_audio,
    get_conversation,
    get_error,
    get_source,
    get_texts,
    list_blob_names,
    list_conversation_ids,
    list_stored_ids,
    list_tasks,
)
from services.conversations.tests.synchronization import run_delayed_jobs

CREATE_URL = f"{CONVERSATIONS_URL}/from-segments"


async def test_a_transcript_is_processed_before_the_response_and_stored_encrypted(cluster):
    ana = cluster.sign_in("ana", **{"X-App-Platform": "ios", "X-Device-Id-Hash": "0123abcd"})
    segments = [
        build_segment("I will send the lease on Monday.", 0),
        build_segment("Fine", 5, 8, is_user=False, speaker_id=1, speaker_name="Ines"),
    ]
    body = {"transcript_segments": segments, "started_at": START_TIME.isoformat(), "client_device_id": "other"}
    reply = await ana.json("POST", CREATE_URL, body | {"geolocation": {"latitude": 91, "longitude": 0}})
    assert reply == {"id": reply["id"], "status": "completed", "discarded": False}
    conversation = await get_conversation(ana, reply["id"])
    assert (conversation["created_at"], conversation["finished_at"]) == ("2026-02-03T10:00:00Z", "2026-02-03T10:00:08Z")
    assert conversation["source"] == "phone"
    assert conversation["client_device_id"] == "ios_0123abcd"
    assert conversation["geolocation"] is None
    assert [(segment["speaker"], segment.get("speaker_name")) for segment in conversation["transcript_segments"]] == [
        ("SPEAKER_00", None),
        ("SPEAKER_01", "Ines"),
    ]
    assert [item["description"] for item in conversation["structured"]["action_items"]] == ["Send the lease"]
    assert [task["conversation_id"] for task in await list_tasks(ana)] == [reply["id"]]
    stored = (await cluster.documents.get(f"users/ana/conversations/{reply['id']}")).data
    assert stored["data_protection_level"] == "enhanced" and cluster.get_cipher("ana").decrypt_text(
        stored["transcript_segments"]
    )


async def test_invalid_transcripts_are_rejected_with_specific_messages(ana):
    valid_segment = build_segment("Hello", 0)
    for body, detail in [
        (
            {"transcript_segments": [valid_segment, build_segment("x", 5, 5)]},
            "Segment 1: end time must be after start time",
        ),
        ({"transcript_segments": [build_segment("x", -1)]}, "Segment 0: start time cannot be negative"),
        ({"transcript_segments": [build_segment(" ", 0)]}, "Segment 0: text cannot be empty"),
        ({"transcript_segments": [build_segment("x", 0, 1e300)]}, "Segment 0: times are out of range"),
        (
            {"started_at": "2026-01-01T00:00:00Z", "finished_at": "2026-01-01T00:00:00Z"},
            "finished_at must be after started_at",
        ),
        ({"time_zone": "../etc"}, "time_zone must be an IANA time zone name"),
    ]:
        assert get_error(await ana.post(CREATE_URL, json={"transcript_segments": [valid_segment]} | body)) == (
            422,
            detail,
        )
    assert (await ana.post(CREATE_URL, json={"transcript_segments": [valid_segment] * 20_001})).status_code == 422
    assert await list_conversation_ids(ana) == []


async def test_a_session_id_is_idempotent_across_a_merge_and_a_delete(cluster, ana):
    ids = await asyncio.gather(
        *(
            create_conversation(ana, "Hello there", **{name: " s1 "})
            for name in ("client_session_id", "session_id", "client_id")
        )
    )
    assert set(ids) == {str(uuid.uuid5(uuid.UUID("fb2f1f36-3c84-47a4-9c62-b3f6fdb3fd13"), "ana\0s1"))}
    result = await merge_conversations(
        cluster, ana, [ids[0], await create_conversation(ana, "Goodbye", start_seconds=100)]
    )
    assert await create_conversation(ana, "Hello there", client_session_id="s1") == result["id"]
    await ana.delete(f"{CONVERSATIONS_URL}/{result['id']}")
    reply = await ana.json(
        "POST", CREATE_URL, {"transcript_segments": [build_segment("Hello there", 0)], "client_session_id": "s1"}
    )
    assert reply["discarded"] is True
    assert reply["replayed"] is True
    assert await list_conversation_ids(ana) == []


async def test_capture_succeeds_while_other_services_are_down_and_due_dates_are_corrected_later(cluster, ana):
    await ana.json("POST", "/v1/users/fcm-token", {"fcm_token": "t", "time_zone": "Asia/Kathmandu"})
    for name in ("privacy", "memory", "tasks"):
        await cluster.stop(name)
    conversation_id = await create_conversation(
        ana, "I will collect the parcel at 5 pm today.", start_seconds=-7 * 3600
    )
    assert (await get_conversation(ana, conversation_id))["status"] == "completed"
    (before,) = (await get_source(cluster, ana, conversation_id)).extraction.tasks
    await cluster.start("privacy")
    await run_delayed_jobs(cluster)
    (after,) = (await get_source(cluster, ana, conversation_id)).extraction.tasks
    assert (after.id, after.due_at.ToJsonString()) == (before.id, "2026-02-03T11:15:00Z")


async def test_processing_resumes_after_a_crash(cluster, ana):
    def crash_after_commit(call):
        if call.name == "documents.commit" and call.touches("users/ana/conversations/"):
            cluster.spy.dead.add("conversations")

    cluster.spy.after.append(crash_after_commit)
    response = await ana.post(CREATE_URL, json={"transcript_segments": [build_segment("I live in Ghent.", 0)]})
    assert response.status_code == 503
    cluster.spy.after.clear()
    await cluster.kill("conversations")
    await cluster.start("conversations")
    await run_delayed_jobs(cluster)
    assert [conversation["status"] for conversation in await ana.json("GET", CONVERSATIONS_URL)] == ["completed"]


async def test_a_model_failure_still_yields_a_titled_and_visible_conversation(model_server, cluster, ana):
    conversation = await get_conversation(
        ana, await create_conversation(ana, *["We talked about the roof and the gutters for a while"] * 30)
    )
    assert model_server.questions
    assert conversation["structured"]["title"] and (conversation["status"], conversation["discarded"]) == (
        "completed",
        False,
    )


async def test_text_becomes_a_conversation_and_can_be_extracted_without_storing(cluster, ana):
    stub = cluster.create_stub(CaptureServiceStub)
    text = "I live in Ghent.\nInes: I am a pilot."
    created = await stub.CreateFromText(pb.CreateFromTextRequest(owner=ana.owner, text=text, started_at=START_TIME))
    conversation = await get_conversation(ana, created.id)
    assert (conversation["source"], conversation["finished_at"]) == ("external_integration", "2026-02-03T10:05:00Z")
    assert conversation["external_data"]["text"] == text
    assert get_texts(conversation) == ["I live in Ghent.", "I am a pilot."]
    assert "pilot" not in str(
        (await cluster.documents.get(f"users/ana/conversations/{created.id}")).data["external_data"]
    )
    response = await cluster.create_stub(SourceServiceStub).ExtractText(ExtractTextRequest(owner=ana.owner, text=text))
    for extraction in (response.extraction, (await get_source(cluster, ana, created.id)).extraction):
        assert [(fact.content, bool(fact.id)) for fact in extraction.facts] == [("User lives in Ghent.", True)]
    with pytest.raises(InvalidArgumentError, match="text cannot be empty"):
        await stub.CreateFromText(pb.CreateFromTextRequest(owner=ana.owner, text=" "))


@pytest.mark.both_backends
async def test_photos_and_streamed_audio_are_encrypted_and_deleted_with_their_conversation(cluster, ana):
    stub = cluster.create_stub(CaptureServiceStub)
    conversation_id = await create_conversation(ana, "Look at this")
    target = {"owner": ana.owner, "conversation_id": conversation_id}
    images = [base64.b64encode(random.Random(size).randbytes(size)).decode() for size in (30, 1_500_000)]
    for index, image in [(1, images[0]), *enumerate(images)]:
        await stub.AddPhoto(
            pb.AddPhotoRequest(**target, photo={"id": f"p{index}", "base64": image, "created_at": compute_time(index)})
        )
    pcm_chunks = [generate_pcm(name, 1) for name in "ab"]
    chunks = [
        pb.AddAudioRequest(**target, timestamp=compute_time(index).timestamp(), pcm=pcm)
        for index, pcm in enumerate(pcm_chunks)
    ]
    for _ in range(2):
        assert (await stub.AddAudio(iter(chunks))).chunk_count == 2
    with pytest.raises(ConflictError):
        await stub.AddAudio(iter([pb.AddAudioRequest(**target, timestamp=START_TIME.timestamp(), pcm=b"other!")]))
    conversation = await get_conversation(ana, conversation_id)
    assert [photo["base64"] for photo in conversation["photos"]] == images
    assert await download_audio(ana, conversation) == [b"".join(pcm_chunks)]
    assert conversation["audio_files"][0]["duration"] == 2
    for name in await list_blob_names(cluster, "ana"):
        content = await cluster.blobs.get(name)
        assert pcm_chunks[0][:32] not in content and images[1][:32].encode() not in content

    assert (await ana.delete(f"{CONVERSATIONS_URL}/{conversation_id}")).status_code == 204
    assert await list_blob_names(cluster, "ana") == []
    assert await list_stored_ids(cluster, "ana") == set()
    with pytest.raises(NotFoundError):
        await stub.AddAudio(iter(chunks))


async def test_a_transcript_extracted_in_batches_yields_the_facts_of_every_batch(cluster, ana, monkeypatch):
    monkeypatch.setattr("afterword.conversations.app.turns.TURN_BATCH_SIZE", 2)
    conversation_id = await create_conversation(
        ana, "I live in Ghent.", "Nice day.", "Very nice.", "Indeed.", "I like green tea."
    )
    facts = (await get_source(cluster, ana, conversation_id)).extraction.facts
    assert [fact.content for fact in facts] == ["User lives in Ghent.", "User likes green tea."]

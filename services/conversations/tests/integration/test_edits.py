import asyncio

import pytest

from afterword.api.conversations.v1 import source_service_pb2 as sources
from services.conversations.tests.factories import (
    START_TIME,
    build_row,
    build_segment,
    create_conversation,
    seed_audio,
    seed_conversations,
    seed_photos,
)
from services.conversations.tests.inspection import (
    CONVERSATIONS_URL,
    get_conversation,
    get_error,
    get_source,
    get_texts,
    list_blob_names,
    list_conversation_ids,
    list_memories,
    list_stored_ids,
    list_task_entries,
    list_tasks,
)

OK_RESPONSE = {"status": "Ok"}
COMMITMENTS = ("I will send the lease on Monday.", "I will call the plumber tomorrow.")


async def test_concurrent_edits_are_all_applied_and_unknown_stored_fields_are_kept(cluster, ana):
    events = [{"title": "Lunch", "start": START_TIME}]
    stored = build_row(
        "c", structured={"events": events, "later": 1}, apps_results=[{"app_id": "x", "content": "Old"}], newer=[1]
    )
    await seed_conversations(cluster, "ana", stored)
    replica_client = (await cluster.start_replica("conversations")).sign_in("ana")
    replies = await asyncio.gather(
        ana.json("PATCH", f"{CONVERSATIONS_URL}/c/title?title=Mine"),
        replica_client.json("PATCH", f"{CONVERSATIONS_URL}/c/starred?starred=true"),
        ana.json("PATCH", f"{CONVERSATIONS_URL}/c/summary", {"content": "Overview"}),
        replica_client.json("PATCH", f"{CONVERSATIONS_URL}/c/summary", {"content": "New", "app_id": "x"}),
        ana.json("PATCH", f"{CONVERSATIONS_URL}/c/segments/text", {"segment_id": "c-1", "text": "Fixed"}),
        replica_client.json(
            "PATCH", f"{CONVERSATIONS_URL}/c/events", {"events_idx": [0, 5, -1], "values": [True, True, False]}
        ),
    )
    assert {reply["status"] for reply in replies} == {"Ok"}
    conversation = await get_conversation(ana, "c")
    summary = conversation["structured"]
    assert (summary["title"], summary["overview"], summary["events"][0]["created"]) == ("Mine", "Overview", True)
    assert conversation["starred"] is True
    assert get_texts(conversation)[1] == "Fixed"
    assert conversation["plugins_results"] == [{"plugin_id": "x", "content": "New"}]
    stored_document = (await cluster.decrypted.get("users/ana/conversations/c")).data
    assert stored_document["newer"] == [1]
    assert stored_document["structured"]["later"] == 1
    assert stored_document["user_title"] == "Mine"


async def test_invalid_edits_are_rejected_with_specific_messages(cluster, ana):
    await seed_conversations(cluster, "ana", build_row("c"), build_row("garbled", transcript_segments=b"?"))
    for path_suffix, body, expected in [
        ("c/summary", {"content": "x", "app_id": "y"}, (404, "App summary not found for this conversation")),
        ("c/segments/text", {"segment_id": "y", "text": "x"}, (404, "Segment not found")),
        ("c/segments/2/assign?assign_type=is_user", None, (404, "Segment not found")),
        ("c/assign-speaker/0?assign_type=robot", None, (400, "Invalid assign type")),
        ("c/events", {"events_idx": [0], "values": []}, (422, "events_idx and values must have the same length")),
        (
            "c/action-items/0",
            {"old_description": "x", "description": "y"},
            (404, "Action item with description 'x' not found"),
        ),
        ("nope/title?title=x", None, (404, "Conversation not found")),
        (
            "garbled/assign-speaker/0?assign_type=is_user",
            None,
            (400, "The transcript of conversation garbled cannot be decoded."),
        ),
    ]:
        assert get_error(await ana.patch(f"{CONVERSATIONS_URL}/{path_suffix}", json=body)) == expected
    assert (await ana.post(f"{CONVERSATIONS_URL}/garbled/reprocess")).status_code == 400
    await ana.json("PATCH", f"{CONVERSATIONS_URL}/garbled/title?title=Still+mine")
    assert (await cluster.documents.get("users/ana/conversations/garbled")).data["transcript_segments"] == b"?"


async def test_speakers_are_assigned_by_index_number_or_derived_id(cluster, ana):
    await seed_conversations(
        cluster,
        "ana",
        build_row(
            "c",
            0,
            [
                build_segment("a", 0),
                build_segment("b", 5, speaker="SPEAKER_01"),
                build_segment("c", 9, speaker="SPEAKER_01"),
            ],
        ),
    )
    ids = [segment["id"] for segment in (await get_conversation(ana, "c"))["transcript_segments"]]

    async def assign_speaker(path_suffix, body=None):
        segments = (await ana.json("PATCH", f"{CONVERSATIONS_URL}/c/{path_suffix}", body))["transcript_segments"]
        assert [segment["id"] for segment in segments] == ids
        return [segment["person_id"] or segment["is_user"] for segment in segments]

    assert await assign_speaker("assign-speaker/1?assign_type=person_id&value=p") == [True, "p", "p"]
    assert await assign_speaker("segments/2/assign?assign_type=is_user&value=true") == [True, "p", True]
    bulk = {"segment_ids": [*ids[:2], "nope"], "assign_type": "is_user", "value": "null"}
    assert await assign_speaker("segments/assign-bulk", bulk) == [False, False, True]


async def test_correcting_text_or_a_speaker_updates_the_memories(cluster, ana):
    conversation_id = await create_conversation(ana, "I live in Kent.", "I like green tea.")
    before = await get_conversation(ana, conversation_id)
    await ana.json(
        "PATCH",
        f"{CONVERSATIONS_URL}/{conversation_id}/segments/text",
        {"segment_id": before["transcript_segments"][0]["id"], "text": "I live in Ghent."},
    )
    await ana.json("PATCH", f"{CONVERSATIONS_URL}/{conversation_id}/segments/1/assign?assign_type=person_id&value=p")
    await cluster.wait_until_idle()
    assert [memory["content"] for memory in await list_memories(ana)] == ["User lives in Ghent."]
    assert "Kent" not in str(await get_conversation(ana, conversation_id))


async def test_reprocessing_keeps_ids_completion_state_title_and_folder(cluster, ana):
    conversation_id = await create_conversation(ana, *COMMITMENTS, "I live in Ghent.")
    path = f"users/ana/conversations/{conversation_id}"
    await cluster.seed_documents(
        {path: (await cluster.documents.get(path)).data | {"folder_id": "f", "discarded": True}}
    )
    await ana.json("PATCH", f"{CONVERSATIONS_URL}/{conversation_id}/title?title=Mine")
    completion = {"items_idx": [0, 9], "values": [True, True]}
    assert await ana.json("PATCH", f"{CONVERSATIONS_URL}/{conversation_id}/action-items", completion) == OK_RESPONSE
    tasks = await list_tasks(ana)
    extraction = (await get_source(cluster, ana, conversation_id)).extraction
    assert sorted((task["description"], task["completed"]) for task in tasks) == [
        ("Call the plumber", False),
        ("Send the lease", True),
    ]
    reprocessed = await ana.json("POST", f"{CONVERSATIONS_URL}/{conversation_id}/reprocess?language_code=en-GB")
    await cluster.wait_until_idle()
    assert reprocessed["folder_id"] == "f"
    assert reprocessed["structured"]["title"] == "Mine"
    assert reprocessed["discarded"] is False
    assert reprocessed["language"] == "en-GB"
    assert list_task_entries(reprocessed) == [("Send the lease", True), ("Call the plumber", False)]
    assert await list_tasks(ana) == tasks
    assert (await get_source(cluster, ana, conversation_id)).extraction == extraction


async def test_renamed_and_removed_entries_survive_reprocessing_and_update_their_tasks(cluster, ana):
    conversation_id = await create_conversation(ana, *COMMITMENTS)
    url = f"{CONVERSATIONS_URL}/{conversation_id}/action-items"
    rename = {"old_description": "Send the lease", "description": "Post it"}
    assert await ana.json("PATCH", f"{url}/7", rename) == OK_RESPONSE
    assert await ana.json("DELETE", url, {"description": "Call the plumber", "completed": False}) == OK_RESPONSE
    assert list_task_entries(await ana.json("POST", f"{CONVERSATIONS_URL}/{conversation_id}/reprocess")) == [
        ("Post it", False)
    ]
    assert [task["description"] for task in await list_tasks(ana)] == ["Post it"]
    assert await ana.json("DELETE", url) == OK_RESPONSE | {"deleted_count": 1}
    assert await list_tasks(ana) == []


async def test_a_model_failure_keeps_the_existing_model_summary(model_server, cluster, ana):
    await seed_conversations(cluster, "ana", build_row("c", 0, [build_segment("I live in Ghent.", 0)]))
    assert (await ana.json("POST", f"{CONVERSATIONS_URL}/c/reprocess"))["structured"]["title"] == "Title c"
    assert model_server.questions and (await get_source(cluster, ana, "c")).unextracted_ids == ["c"]


@pytest.mark.both_backends
async def test_a_delete_removes_rows_and_blobs_and_a_cascade_also_removes_derived_records(cluster, ana):
    conversation_id = await create_conversation(ana, COMMITMENTS[0], "I like marzipan.")
    await seed_photos(cluster, "ana", conversation_id, p=1)
    await seed_audio(cluster, "ana", conversation_id, [0], 0.1)
    await cluster.blobs.put(f"merged/ana/{conversation_id}/f.wav", b"RIFF")
    await cluster.wait_until_idle()
    live = await get_source(cluster, ana, conversation_id)
    assert (await ana.delete(f"{CONVERSATIONS_URL}/{conversation_id}")).status_code == 204
    assert await list_blob_names(cluster, "ana") == []
    assert await list_stored_ids(cluster, "ana") == set()
    assert await list_conversation_ids(ana) == []
    deleted = await get_source(cluster, ana, conversation_id)
    await cluster.wait_until_idle()
    assert len(await list_tasks(ana)) == 1
    assert len(await list_memories(ana)) == 1
    assert (await ana.delete(f"{CONVERSATIONS_URL}/{conversation_id}?cascade=true")).status_code == 204
    assert await list_tasks(ana) == []
    assert await list_memories(ana) == []
    retracted = await get_source(cluster, ana, conversation_id)
    assert (deleted.state, retracted.state) == (sources.SOURCE_STATE_DELETED, sources.SOURCE_STATE_RETRACTED)
    assert live.revision < deleted.revision < retracted.revision


async def test_a_lock_that_omi_sets_on_the_row_increases_the_revision(cluster, ana):
    await seed_conversations(cluster, "ana", build_row("c"))
    before = await get_source(cluster, ana, "c")
    await seed_conversations(cluster, "ana", build_row("c", is_locked=True))
    after = await get_source(cluster, ana, "c")
    assert after.is_locked and after.revision > before.revision
    assert (await get_source(cluster, ana, "nope")).state == sources.SOURCE_STATE_MISSING


async def test_reading_a_row_that_omi_locked_propagates_the_lock_to_lists_and_tasks(cluster, ana):
    conversation_id = await create_conversation(ana, COMMITMENTS[0])
    path = f"users/ana/conversations/{conversation_id}"
    assert get_texts(*await ana.json("GET", CONVERSATIONS_URL))
    await cluster.seed_documents({path: (await cluster.documents.get(path)).data | {"is_locked": True}})
    assert (await ana.get(f"{CONVERSATIONS_URL}/{conversation_id}")).status_code == 402
    await cluster.wait_until_idle()
    assert get_texts(*await ana.json("GET", CONVERSATIONS_URL)) == []
    assert [task["is_locked"] for task in await list_tasks(ana)] == [True]


async def test_an_empty_built_in_extraction_keeps_omis_summary(cluster, ana):
    summary = {"title": "Huur", "action_items": [{"description": "Contract sturen"}]}
    await seed_conversations(
        cluster,
        "ana",
        build_row("c", 0, [build_segment("Het contract komt eraan, zei de huisbaas.", 0)], structured=summary),
    )
    assert list_task_entries(await ana.json("POST", f"{CONVERSATIONS_URL}/c/reprocess")) == [("Contract sturen", False)]
    assert (await get_source(cluster, ana, "c")).unextracted_ids == ["c"]

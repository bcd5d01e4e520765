"""Corrections to a transcript and to a conversation's own task list, and extractions that fail."""

import json
import math
import zlib

import pytest

from afterword.api.conversations.v1.capture_service_pb2 import CreateFromSegmentsRequest, CreateFromTextRequest
from afterword.api.conversations.v1.capture_service_pb2_grpc import CaptureServiceStub
from afterword.common.errors import InvalidArgumentError
from afterword.conversations.extraction.pipeline import BuiltinExtractor
from services.conversations.tests.extraction.test_end_to_end import fact, notes
from services.conversations.tests.factories import (
    START_TIME,
    build_row,
    build_segment,
    create_conversation,
    seed_conversations,
)
from services.conversations.tests.inspection import (
    CONVERSATIONS_URL,
    get_conversation,
    get_source,
    get_texts,
    list_memories,
    list_task_entries,
    list_tasks,
)
from services.conversations.tests.synchronization import run_delayed_jobs

LEASE = "I will send the lease to Oriel on Monday."
PLUMBER = "I will call the plumber tomorrow."


async def correct_segment(cluster, user, conversation_id, index, text):
    segment_id = (await get_conversation(user, conversation_id))["transcript_segments"][index]["id"]
    await user.json(
        "PATCH", f"{CONVERSATIONS_URL}/{conversation_id}/segments/text", {"segment_id": segment_id, "text": text}
    )
    await cluster.wait_until_idle()
    return await get_conversation(user, conversation_id)


async def test_is_user_is_set_only_by_a_true_value_on_every_assign_route(cluster, ana):
    await seed_conversations(cluster, "ana", build_row("c", 0, [build_segment("Hello", 0, id="s")]))
    for value, expected in [
        *(("false", False), ("true", True), ("False", False), ("1", True), ("0", False), ("user", True)),
        *((" NO ", False), ("True", True), ("off", False), ("null", False), ("None", False), ("", False)),
    ]:
        parameters = {"assign_type": "is_user", "value": value}
        responses = [
            await ana.patch(f"{CONVERSATIONS_URL}/c/segments/0/assign", params=parameters),
            await ana.patch(f"{CONVERSATIONS_URL}/c/assign-speaker/0", params=parameters),
            await ana.patch(f"{CONVERSATIONS_URL}/c/segments/assign-bulk", json=parameters | {"segment_ids": ["s"]}),
        ]
        assert [response.json()["transcript_segments"][0]["is_user"] for response in responses] == [expected] * 3, value


async def test_is_user_false_keeps_the_assigned_person(cluster, ana):
    await seed_conversations(
        cluster, "ana", build_row("c", 0, [build_segment("Hello", 0, is_user=False, person_id="p")])
    )
    conversation = await ana.json("PATCH", f"{CONVERSATIONS_URL}/c/segments/0/assign?assign_type=is_user&value=false")
    assert [(segment["is_user"], segment["person_id"]) for segment in conversation["transcript_segments"]] == [
        (False, "p")
    ]


@pytest.mark.parametrize("speaker_name", [None, "Ana"])
async def test_a_speaker_correction_retracts_that_speakers_memory_and_task(cluster, ana, speaker_name):
    await cluster.seed_documents({"users/ana": {"name": "Ana"}})
    segments = [
        build_segment(LEASE, 0, speaker_name=speaker_name),
        build_segment("I live in Ghent.", 5, speaker_name=speaker_name),
    ]
    conversation_id = await create_conversation(ana, transcript_segments=segments)
    assert len(await list_tasks(ana)) == 1
    assert len(await list_memories(ana)) == 1
    await ana.json("PATCH", f"{CONVERSATIONS_URL}/{conversation_id}/assign-speaker/0?assign_type=is_user&value=false")
    await cluster.wait_until_idle()
    assert await list_tasks(ana) == []
    assert not any(memory["content"].startswith("User") for memory in await list_memories(ana))


async def test_removed_text_is_erased_from_every_stored_field_and_the_search_index(cluster, ana):
    request = CreateFromTextRequest(owner=ana.owner, text=f"{LEASE}\nI keep a tortoise named Oriel.\n{PLUMBER}")
    conversation_id = (await cluster.create_stub(CaptureServiceStub).CreateFromText(request)).id
    await ana.json("PATCH", f"{CONVERSATIONS_URL}/{conversation_id}/action-items", {"items_idx": [0], "values": [True]})
    root = f"users/ana/conversations/{conversation_id}"
    await cluster.seed_documents({f"{root}/deepgram_streaming/1": build_segment("send the lease to oriel", 900)})
    await correct_segment(cluster, ana, conversation_id, 1, "The weather is mild.")
    conversation = await correct_segment(cluster, ana, conversation_id, 0, "I will send the lease on Monday.")
    responses = [
        conversation,
        await ana.json("GET", f"{CONVERSATIONS_URL}/{conversation_id}/transcripts"),
        await list_memories(ana),
        await ana.json("GET", "/v1/transcripts/search?query=tortoise+Oriel"),
        await get_source(cluster, ana, conversation_id),
    ]
    assert [value for value in responses if "oriel" in str(value).lower() or "tortoise" in str(value).lower()] == []
    assert list_task_entries(conversation) == [("Send the lease", True), ("Call the plumber", False)]
    assert conversation["external_data"]["text"] == f"I will send the lease on Monday.\nThe weather is mild.\n{PLUMBER}"


async def test_a_historical_summary_loses_only_the_removed_text(cluster, ana):
    segments = [
        build_segment("Jon is moving house.", 0, id="a"),
        build_segment(
            "He owes Vesna money.", 5, id="b", translations=[{"lang": "de", "text": "Er schuldet Vesna Geld."}]
        ),
    ]
    summary = {
        "title": "A debt to Vesna",
        "overview": "Jon plans a move. He is in debt to Vesna.",
        "action_items": [{"description": "Call Vesna today"}],
        "events": [{"title": "Repay Vesna", "description": "Vesna expects it.", "start": START_TIME}],
    }
    app_results = [{"app_id": "x", "content": "A move. Vesna is owed."}]
    await seed_conversations(cluster, "ana", build_row("c", 0, segments, structured=summary, apps_results=app_results))
    await correct_segment(cluster, ana, "c", 0, "John is moving house.")
    conversation = await correct_segment(cluster, ana, "c", 1, "That is all.")
    assert "Vesna" not in str(conversation)
    assert conversation["structured"]["overview"] == "John plans a move."
    assert conversation["apps_results"][0]["content"] == "A move."
    assert conversation["structured"]["title"] == "John is moving house. That is all."


async def test_text_that_the_owner_wrote_survives_a_correction(cluster, ana):
    conversation_id = await create_conversation(ana, LEASE)
    url = f"{CONVERSATIONS_URL}/{conversation_id}"
    ((description, _),) = list_task_entries(await get_conversation(ana, conversation_id))
    await ana.json("PATCH", f"{url}/title?title=About+Oriel")
    await ana.json("PATCH", f"{url}/summary", {"content": "Oriel needs the lease."})
    await ana.json("PATCH", f"{url}/action-items/0", {"old_description": description, "description": "Ask Oriel"})
    conversation = await correct_segment(cluster, ana, conversation_id, 0, "I will send the lease on Monday.")
    summary = conversation["structured"]
    assert (summary["title"], summary["overview"]) == ("About Oriel", "Oriel needs the lease.")
    assert ("Ask Oriel", False) in list_task_entries(conversation)


async def test_a_correction_applies_while_the_model_is_down(model_server, cluster, ana):
    facts = [
        fact("I live in Kent.", "User lives in Kent."),
        fact("I am fond of green tea.", "User is fond of green tea.", 1),
    ]
    model_server.script_responses("ConversationNotes", notes(facts, overview="They are fond of green tea."), 400)
    conversation_id = await create_conversation(ana, "I live in Kent.", "I am fond of green tea.")
    conversation = await correct_segment(cluster, ana, conversation_id, 0, "I live in Ghent.")
    contents = sorted(memory["content"] for memory in await list_memories(ana))
    assert contents == ["User is fond of green tea.", "User lives in Ghent."]
    assert conversation["structured"]["overview"] == "They are fond of green tea."


async def test_task_list_edits_fail_while_tasks_is_down_and_apply_on_retry(cluster, ana):
    await cluster.stop("tasks")
    conversation_id = await create_conversation(ana, "I will send the lease on Monday.", PLUMBER)
    url = f"{CONVERSATIONS_URL}/{conversation_id}/action-items"
    initial_entries = list_task_entries(await get_conversation(ana, conversation_id))
    requests = [
        ("PATCH", f"{url}/0", {"old_description": "Send the lease", "description": "Post it"}),
        ("PATCH", url, {"items_idx": [0], "values": [True]}),
        ("DELETE", url, {"description": "Call the plumber", "completed": False}),
    ]
    statuses = [(await ana.request(method, path, json=body)).status_code for method, path, body in requests]
    assert statuses == [503] * 3
    assert list_task_entries(await get_conversation(ana, conversation_id)) == initial_entries
    await cluster.start("tasks")
    for request in requests:
        await ana.json(*request)
    await cluster.wait_until_idle()
    assert [(task["description"], task["completed"]) for task in await list_tasks(ana)] == [("Post it", True)]
    assert list_task_entries(await get_conversation(ana, conversation_id)) == [("Post it", True)]


@pytest.mark.parametrize("operation", ["create", "merge"])
async def test_an_extraction_that_raises_is_retried(cluster, ana, monkeypatch, caplog, operation):
    original_read = BuiltinExtractor.extract
    errors = [RuntimeError(PLUMBER)] * 2

    async def read_or_raise(*arguments):
        if errors:
            raise errors.pop()
        return await original_read(*arguments)

    monkeypatch.setattr(BuiltinExtractor, "extract", read_or_raise)
    if operation == "create":
        response = await ana.json(
            "POST", f"{CONVERSATIONS_URL}/from-segments", {"transcript_segments": [build_segment(PLUMBER, 0)]}
        )
        conversation = await get_conversation(ana, response["id"])
        assert (response["status"], get_texts(conversation)) == ("processing", [PLUMBER])
        assert conversation["structured"]["title"]
    else:
        await seed_conversations(cluster, "ana", build_row("a", 0, [build_segment(PLUMBER, 0)]), build_row("b", 100))
        await ana.json("POST", f"{CONVERSATIONS_URL}/merge", {"conversation_ids": ["a", "b"]})
    await run_delayed_jobs(cluster)
    assert [task["description"] for task in await list_tasks(ana)] == ["Call the plumber"]
    assert errors == []
    assert "plumber" not in caplog.text


@pytest.mark.parametrize("is_compressed", [True, False])
async def test_a_non_finite_segment_time_is_replaced_and_the_segment_is_kept(cluster, ana, is_compressed):
    segments = [build_segment("One", 1, math.inf), build_segment("Two", math.nan, 7), build_segment("Three", 8, 9)]
    stored = zlib.compress(json.dumps(segments).encode()) if is_compressed else segments
    await seed_conversations(
        cluster, "ana", build_row("c", transcript_segments=stored, transcript_segments_compressed=is_compressed)
    )
    (exported_conversation,) = (await ana.json("GET", "/v1/users/export"))["conversations"]
    for conversation in (
        await get_conversation(ana, "c"),
        *await ana.json("GET", CONVERSATIONS_URL),
        exported_conversation,
    ):
        actual = [
            (segment["text"], segment["start"], segment["end"]) for segment in conversation["transcript_segments"]
        ]
        assert actual == [("One", 1, 1), ("Two", 7, 7), ("Three", 8, 9)]


@pytest.mark.parametrize(("segment_count", "length"), [(1, 100_001), (101, 100_000), (20_001, 1)])
async def test_an_oversized_transcript_is_rejected(cluster, ana, segment_count, length):
    request = CreateFromSegmentsRequest(
        owner=ana.owner, transcript_segments=[build_segment("x" * length, 0)] * segment_count
    )
    with pytest.raises(InvalidArgumentError, match="transcript_segments"):
        await cluster.create_stub(CaptureServiceStub).CreateFromSegments(request)

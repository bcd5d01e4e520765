"""How reprocessing, merging, splitting, locking and deleting a conversation change its memories."""

import json

import pytest

from afterword.api.conversations.v1.source_service_pb2 import SOURCE_STATE_DELETED
from afterword.api.memory.v1.recurrence_service_pb2 import GetRecurrenceSignalRequest
from afterword.api.memory.v1.recurrence_service_pb2_grpc import RecurrenceServiceStub
from services.memory.tests.actions import (
    create_conversation,
    create_memory,
)
from services.memory.tests.factories import (
    BASE_TIME,
    IMMEDIATE_MAINTENANCE,
    build_fact,
    build_historical_row,
)
from services.memory.tests.inspection import (
    dump_decrypted_account,
    find_memory,
    get_error,
    get_graph_labels,
    list_contents,
    list_field,
    list_ids,
    read_collection,
    search_contents,
)
from tests.harness.clients import wait_until

pytestmark = pytest.mark.settings(**IMMEDIATE_MAINTENANCE)


async def list_id_content_pairs(user):
    return sorted((memory["id"], memory["content"]) for memory in await user.json("GET", "/v3/memories"))


@pytest.mark.both_backends
async def test_deleted_and_edited_memories_are_not_recaptured_by_reprocess_merge_or_split(cluster, ana):
    first = await create_conversation(cluster, ana, "I like green tea.", "I live in Ghent.")
    second = await create_conversation(cluster, ana, "I play the cello.", "I work at Fernleaf.", minute=2)
    await ana.json("DELETE", f"/v3/memories/{(await find_memory(ana, 'tea'))['id']}")
    await ana.json("PATCH", f"/v3/memories/{(await find_memory(ana, 'cello'))['id']}?value=I%20play%20the%20viola")
    expected = await list_id_content_pairs(ana)
    assert len(expected) == 3
    await ana.json("POST", f"/v1/conversations/{first}/reprocess")
    await ana.json("POST", "/v1/conversations/merge", {"conversation_ids": [first, second]})
    await cluster.wait_until_idle()
    (merged,) = await ana.json("GET", "/v1/conversations")
    assert await list_id_content_pairs(ana) == expected
    assert set(await list_field(ana, "conversation_id")) == {merged["id"]}
    await ana.json(
        "POST",
        f"/v1/conversations/{merged['id']}/split",
        {"segment_id": merged["transcript_segments"][2]["id"], "reprocess": True},
    )
    await cluster.wait_until_idle()
    second_part_id, first_part_id = [conversation["id"] for conversation in await ana.json("GET", "/v1/conversations")]
    assert await list_id_content_pairs(ana) == expected
    assert [(await find_memory(ana, word))["conversation_id"] for word in ("Ghent", "viola")] == [
        first_part_id,
        second_part_id,
    ]
    await ana.json("DELETE", f"/v1/conversations/{second_part_id}?cascade=true")
    assert await list_contents(ana) == ["I play the viola", "User lives in Ghent."]


async def test_a_cascade_erases_the_text_and_a_plain_delete_keeps_the_memory(cluster, ana):
    marzipan = await create_conversation(cluster, ana, "My favorite sweet is marzipan.")
    tea = await create_conversation(cluster, ana, "I like green tea.", minute=90)
    assert "marzipan" in await get_graph_labels(ana)
    await ana.json("DELETE", f"/v1/conversations/{marzipan}?cascade=true")
    await ana.json("DELETE", f"/v1/conversations/{tea}")
    assert "marzipan" not in repr(
        [await list_contents(ana), await search_contents(ana, "marzipan"), await get_graph_labels(ana)]
    )
    await cluster.wait_until_idle()
    assert await list_contents(ana) == ["User likes green tea."]
    assert "marzipan" not in await dump_decrypted_account(cluster)


async def test_a_conversation_created_while_writes_are_paused_is_captured_on_resume(cluster, ana):
    deleted_id = await create_conversation(cluster, ana, "My favorite sweet is marzipan.")
    await cluster.restart("memory", AFTERWORD_MEMORY_WRITES="paused")
    segment = {"text": "I like green tea.", "is_user": True, "speaker": "SPEAKER_00", "start": 0, "end": 5}
    await ana.json("POST", "/v1/conversations/from-segments", {"transcript_segments": [segment]})
    assert len(await list_contents(ana)) == 1
    await ana.json("DELETE", f"/v1/conversations/{deleted_id}?cascade=true")
    assert await list_contents(ana) == []
    await cluster.restart("memory")
    assert await wait_until(lambda: list_contents(ana)) == ["User likes green tea."]


async def test_reprocessing_replaces_only_unmodified_memories_even_with_new_ids_and_wording(ana, sources):
    await sources.sync_source(ana, "c1", *(build_fact(word, word) for word in ("tea", "jazz", "rain", "owls", "figs")))
    await ana.json("DELETE", f"/v3/memories/{(await find_memory(ana, 'tea'))['id']}")
    await ana.json("POST", f"/v3/memories/{(await find_memory(ana, 'jazz'))['id']}/review?value=false")
    await ana.json("PATCH", f"/v3/memories/{(await find_memory(ana, 'rain'))['id']}/baseline?value=true")
    figs = await find_memory(ana, "figs")
    await sources.sync_source(ana, "c1", extraction=None)
    assert len(await list_contents(ana)) == 3
    await sources.sync_source(
        ana, "c1", *(build_fact(f"new-{word}", word, content=f"User enjoys {word}") for word in ("tea", "jazz", "figs"))
    )
    assert await list_contents(ana) == ["User enjoys figs", "User like rain"]
    assert (await find_memory(ana, "figs"))["id"] == figs["id"]
    await sources.sync_source(ana, "c1")
    assert await list_contents(ana) == ["User like rain"]
    await sources.sync_source(ana, "c1", build_fact("again-tea", "tea"), build_fact("again-owls", "owls"))
    assert await list_contents(ana) == ["User like owls", "User like rain"]
    await sources.sync_source(ana, "c2", build_fact("anew", "tea", day=1))
    assert (await find_memory(ana, "tea"))["conversation_id"] == "c2"


async def test_one_fact_from_two_conversations_is_one_memory_until_both_are_retracted(cluster, ana, sources):
    await sources.sync_source(ana, "c1", build_fact("f1", "tea", quote="marzipan goes with tea"))
    await sources.sync_source(ana, "c2", build_fact("f2", "tea", day=1, content="User loves tea"))
    assert [evidence["source_id"] for evidence in (await find_memory(ana, "tea"))["evidence"]] == ["c1", "c2"]
    await sources.retract_source(ana, "c1")
    assert await list_field(ana, "conversation_id") == ["c2"]
    assert "marzipan" not in await dump_decrypted_account(cluster)
    await sources.retract_source(ana, "c2")
    assert await list_contents(ana) == []


async def test_retracting_a_fact_reinstates_the_one_that_it_superseded(ana, sources):
    for day, town in enumerate(("Ghent", "Turin", "Oslo")):
        await sources.sync_source(ana, town, build_fact(town, town, "live_in", day))
    for retracted, current in (("Turin", "Oslo"), ("Oslo", "Ghent")):
        await sources.retract_source(ana, retracted)
        assert await list_contents(ana) == [f"User live in {current}"]


@pytest.mark.both_backends
async def test_historical_rows_move_with_a_merge_and_are_deleted_by_a_cascade(cluster, ana, sources):
    def build_evidence(*source_ids):
        return [
            {"evidence_id": f"e-{source_id}", "source_id": source_id, "independence_group": source_id}
            for source_id in source_ids
        ]

    cipher = cluster.get_cipher("ana")
    await cluster.seed_documents(
        build_historical_row("a", conversation_id="c1")
        | build_historical_row("b", memory_id="c1")
        | build_historical_row(
            "c",
            cipher.encrypt_text("Sealed"),
            evidence=cipher.encrypt_text(json.dumps(build_evidence("c1"))),
            data_protection_level="enhanced",
        )
        | build_historical_row("shared", conversation_id="c1", evidence=build_evidence("c1", "c9"))
        | build_historical_row("direct", conversation_id="m1", is_locked=True)
        | build_historical_row("broken", conversation_id="m1", tags=7)
        | build_historical_row("other", conversation_id="c9")
    )
    await sources.sync_source(ana, "m1", ancestor_ids=["c1", "c2"], unextracted_ids=["c1", "c2", "m1"])
    assert await list_field(ana, "conversation_id") == ["m1", "m1", None, "m1", "c9", "m1"]
    await sources.retract_source(ana, "m1")
    assert await list_ids(ana) == ["other", "shared"]
    assert await list_field(ana, "conversation_id") == ["c9", "c9"]
    assert list(await read_collection(cluster, "memories")) == ["other"]


async def test_reprocessing_keeps_the_owners_changes_to_historical_rows(cluster, ana, sources):
    await cluster.seed_documents(
        build_historical_row("deleted", "Likes tea", conversation_id="c1")
        | build_historical_row("approved", "Likes jazz", conversation_id="c1", user_review=True)
        | build_historical_row("stale", "Likes rain", conversation_id="c1", reviewed=True)
    )
    await ana.json("DELETE", "/v3/memories/deleted")
    await sources.sync_source(ana, "c1", *(build_fact(word, word) for word in ("tea", "jazz", "owls")))
    assert await list_contents(ana) == ["User like owls", "Likes jazz"]


async def test_a_lock_is_inherited_on_every_surface_and_a_secret_is_never_stored(cluster, ana, sources):
    facts = [
        build_fact("f1", "tea", content="User likes tea " + "very " * 20 + "marzipan"),
        build_fact("f2", "hunter2", sensitivity_labels=["credential"]),
    ]
    await sources.sync_source(ana, "c1", *facts)
    await sources.sync_source(ana, "c1", *facts, is_locked=True)
    (memory,) = await ana.json("GET", "/v3/memories")
    assert len(memory["content"]) == 73
    assert await search_contents(ana, "tea") == []
    assert await get_graph_labels(ana) == set()
    assert (await ana.json("GET", "/memory/search"))["items"] == []
    for request in (ana.get(f"/v3/memories/{memory['id']}/history"), ana.delete(f"/v3/memories/{memory['id']}")):
        assert await get_error(request) == (402, "A paid plan is required to access this memory.")
    await sources.sync_source(ana, "c1", *facts)
    assert await search_contents(ana, "tea") == [facts[0].content]
    assert "hunter2" not in await dump_decrypted_account(cluster)
    await sources.sync_source(ana, "c1", *facts, is_locked=True)
    await sources.sync_source(ana, "c1", state=SOURCE_STATE_DELETED)
    assert await list_field(ana, "is_locked") == [True]


async def test_an_extraction_larger_than_one_commit_is_applied_and_retracted_completely(cluster, ana, sources):
    await cluster.restart("memory", AFTERWORD_MEMORY_SETTLE_SECONDS="9999")
    await sources.sync_source(ana, "c1", *(build_fact(f"f{index}", f"thing{index}") for index in range(1000)))
    assert (await ana.json("GET", "/memory/search?limit=1"))["total_count"] == 1000
    await sources.retract_source(ana, "c1")
    assert await list_contents(ana) == []


async def test_an_unresolved_topic_mentioned_on_two_days_gives_a_signal_until_it_is_deleted(cluster, ana, sources):
    async def get_signal():
        request = GetRecurrenceSignalRequest(owner=ana.owner, signal_id=memory_id)
        return (await cluster.create_stub(RecurrenceServiceStub).GetRecurrenceSignal(request)).signal

    await sources.sync_source(
        ana,
        "c1",
        build_fact("f1", "the roof", "fix", unresolved=True, negated=True, content="User still has not fixed the roof"),
    )
    memory_id = (await find_memory(ana, "roof"))["id"]
    await sources.sync_source(ana, "c2", build_fact("f2", "the bike", "fix", 1, unresolved=True))
    assert not (await get_signal()).signal_id
    assert b"RecurrenceSeen" not in b"".join(cluster.spy.published)
    cluster.advance_clock(hours=49)
    await cluster.wait_until_idle()
    assert await list_contents(ana) == []
    await sources.sync_source(
        ana,
        "c3",
        build_fact("f3", "fixing roof", "need", 3, unresolved=True, content="User keeps meaning to fix the roof"),
    )
    signal = await get_signal()
    assert signal.title == signal.anchor_task_description == "Fix the roof"
    assert (signal.occurrence_count, signal.distinct_day_count) == (2, 2)
    assert signal.confidence >= 0.7
    assert [reference.id for reference in signal.evidence_refs] == [memory_id, "c1", "c3"]
    assert await list_ids(ana) == [memory_id]
    assert b"RecurrenceSeen" in b"".join(cluster.spy.published)
    await ana.json("DELETE", f"/v3/memories/{memory_id}")
    assert not (await get_signal()).signal_id


@pytest.mark.parametrize(
    ("resolution", "status", "expected_contents"),
    [
        ({"decision": "accept"}, "accepted", ["User live in Turin"]),
        (
            {"decision": "correct", "correction": {"arg_changes": {"object": "Oslo"}}},
            "accepted",
            ["User live in Oslo", "User live in Ghent"],
        ),
        ({"decision": "reject"}, "rejected", ["User live in Ghent"]),
        ({"decision": "timeout", "current_veracity": 0.75}, "accepted", ["User live in Turin"]),
        (None, "dropped", ["User live in Ghent"]),
    ],
)
async def test_a_low_confidence_conflict_opens_a_review_that_each_decision_resolves(
    cluster, ana, sources, resolution, status, expected_contents
):
    await sources.sync_source(ana, "c1", build_fact("f1", "Ghent", "live_in"))
    await sources.sync_source(ana, "c2", build_fact("f2", "Turin", "live_in", 1, confidence=0.55))
    (review,) = await ana.json("GET", "/v3/memories/review-queue")
    assert review["conflict_with"] == await list_ids(ana)
    assert review["candidate"]["content"] == "User live in Turin"
    url = f"/v3/memories/review-queue/{review['review_id']}"
    assert await get_error(ana.post(url + "/resolve", json={"decision": "odd"})) == (400, "Invalid review decision")
    if resolution:
        assert (await ana.json("POST", url + "/resolve", resolution))["status"] == "resolved"
    else:
        cluster.advance_clock(hours=73)
    await cluster.wait_until_idle()
    assert await list_contents(ana) == expected_contents
    closed = await ana.json("GET", url)
    assert (closed["status"], closed["candidate"]) == (status, {"id": review["fact_id"]})
    assert (await ana.json("POST", url + "/resolve", {"decision": "reject"}))["status"] == "already_resolved"


async def test_deleting_a_memory_makes_its_review_stale_and_omi_reviews_are_served(cluster, ana, sources):
    await sources.sync_source(
        ana, "c1", build_fact("f1", "Ghent", "live_in"), build_fact("f2", "Turin", "live_in", 1, confidence=0.55)
    )
    await cluster.seed_documents(
        {
            "users/ana/memory_review_queue/r0": {
                "fact_id": "x",
                "status": "pending",
                "impact": 0.1,
                "candidate": {"id": "x", "content": "Keeps bees"},
            }
        }
    )
    afterword_review, omi_review = await ana.json("GET", "/v3/memories/review-queue")
    await ana.json("DELETE", f"/v3/memories/{afterword_review['fact_id']}")
    assert await ana.json("GET", "/v3/memories/review-queue") == [omi_review]
    assert "Turin" not in (await ana.get("/v3/memories/review-queue?status=tombstoned")).text
    responses = [
        await ana.json("POST", f"/v3/memories/review-queue/{review['review_id']}/resolve", {"decision": "accept"})
        for review in (afterword_review, omi_review)
    ]
    assert [response["status"] for response in responses] == ["stale_review", "resolved"]
    assert await list_contents(ana) == ["Keeps bees", "User live in Ghent"]
    assert await get_error(ana.get("/v3/memories/review-queue/none")) == (404, "Review item not found")


async def test_a_fact_with_a_future_timestamp_does_not_supersede_a_later_submission(cluster, ana):
    await create_conversation(
        cluster, ana, "I live in Ghent.", minute=(cluster.now() - BASE_TIME).total_seconds() // 60 + 30
    )
    await create_memory(ana, "I have moved to Turin")
    await cluster.wait_until_idle()
    assert await list_contents(ana) == ["I have moved to Turin"]

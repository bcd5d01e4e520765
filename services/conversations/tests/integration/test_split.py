import pytest

from afterword.api.conversations.v1 import source_service_pb2 as pb
from afterword.api.conversations.v1.source_service_pb2_grpc import SourceServiceStub
from services.conversations.tests.factories import (
    PCM_BYTES_PER_SECOND,
    TRANSCRIPT_LINES,
    build_row,
    build_segment,
    create_conversation,
    merge_conversations,
    seed_audio,
    seed_conversations,
    seed_photos,
    split_conversation,
)
from services.conversations.tests.inspection import (
    CONVERSATIONS_URL,
    download_audio,
    get_conversation,
    get_error,
    get_source,
    get_start_times,
    get_texts,
    list_blob_names,
    list_conversation_ids,
    list_memories,
    list_pushes,
    list_tasks,
)
from services.conversations.tests.synchronization import run_delayed_jobs


@pytest.mark.both_backends
@pytest.mark.parametrize("reprocess", [False, True])
async def test_audio_photos_memories_and_tasks_move_to_the_part_with_their_segments(cluster, ana, reprocess):
    conversation_id = await create_conversation(ana, *TRANSCRIPT_LINES)
    await seed_photos(cluster, "ana", conversation_id, early=2, late=12)
    pcm = b"".join(await seed_audio(cluster, "ana", conversation_id, [0, 7, 14], 7))
    original = await get_conversation(ana, conversation_id)
    ids = {record["id"] for record in [*await list_tasks(ana), *await list_memories(ana)]}
    first, second = await split_conversation(
        cluster, ana, conversation_id, original["transcript_segments"][2]["id"], reprocess=reprocess
    )

    assert await list_conversation_ids(ana) == [second["id"], first["id"]]
    assert get_texts(first) == list(TRANSCRIPT_LINES[:2])
    assert get_texts(second) == list(TRANSCRIPT_LINES[2:])
    assert get_start_times(second) == [0, 5]
    assert second["started_at"] == "2026-02-03T10:00:10Z"
    assert [[photo["id"] for photo in part["photos"]] for part in (first, second)] == [["early"], ["late"]]
    assert [*await download_audio(ana, first), *await download_audio(ana, second)] == [
        pcm[: 10 * PCM_BYTES_PER_SECOND],
        pcm[10 * PCM_BYTES_PER_SECOND :],
    ]
    derived = [*await list_tasks(ana), *await list_memories(ana)]
    assert {record["id"] for record in derived} == ids
    assert {record.get("description") or record["content"]: record["conversation_id"] for record in derived} == {
        "User lives in Ghent.": first["id"],
        "Send the lease": first["id"],
        "User likes green tea.": second["id"],
        "Call the plumber": second["id"],
    }
    assert [push.data["merged_conversation_id"] for push in await list_pushes(cluster, ana)] == [
        first["id"],
        second["id"],
    ]
    assert {name.split("/")[2] for name in await list_blob_names(cluster, "ana")} == {first["id"], second["id"]}

    remerged = await merge_conversations(cluster, ana, [second["id"], first["id"]])
    assert remerged["transcript_segments"] == original["transcript_segments"]
    assert await download_audio(ana, remerged) == [pcm]


async def test_an_invalid_split_is_rejected_with_a_specific_message(cluster, ana):
    await seed_conversations(cluster, "ana", build_row("a"), build_row("locked", is_locked=True))
    for conversation, segment, expected in [
        ("a", "a-0", (400, "Cannot split at the first segment.")),
        ("a", "nope", (404, "Segment not found")),
        ("nope", "a-1", (404, "Conversation nope not found")),
        ("locked", "locked-1", (400, "Cannot split locked conversations. Please unlock them first.")),
    ]:
        response = await ana.post(f"{CONVERSATIONS_URL}/{conversation}/split", json={"segment_id": segment})
        assert get_error(response) == expected


async def test_deleting_one_part_retracts_only_its_records_even_if_subscribers_missed_the_split(cluster, ana):
    conversation_id = await create_conversation(ana, *TRANSCRIPT_LINES)
    await cluster.wait_until_idle()
    for name in ("memory", "tasks"):
        await cluster.stop(name)
    first, second = await split_conversation(
        cluster, ana, conversation_id, (await get_conversation(ana, conversation_id))["transcript_segments"][2]["id"]
    )
    response = await ana.delete(f"{CONVERSATIONS_URL}/{second['id']}?cascade=true")
    assert get_error(response) == (503, "Conversation memory retraction is busy, please retry")
    for name in ("memory", "tasks"):
        await cluster.start(name)
    await run_delayed_jobs(cluster)
    assert [(memory["content"], memory["conversation_id"]) for memory in await list_memories(ana)] == [
        ("User lives in Ghent.", first["id"])
    ]
    assert [(task["description"], task["conversation_id"]) for task in await list_tasks(ana)] == [
        ("Send the lease", first["id"])
    ]


async def test_splitting_a_merge_at_the_source_boundary_restores_each_source_and_its_citations(cluster, ana):
    await seed_conversations(
        cluster,
        "ana",
        build_row("a", 0, [build_segment("One", 2, id="s")]),
        build_row("b", 600, [build_segment("Two", 3, id="s")]),
    )
    result = await merge_conversations(cluster, ana, "ab")
    first, second = await split_conversation(cluster, ana, result["id"], result["transcript_segments"][1]["id"])
    assert (second["started_at"], get_start_times(second)) == ("2026-02-03T10:10:00Z", [3])
    citations = [pb.Citation(conversation_id="b"), pb.Citation(conversation_id="b", segment_ids=["s"])]
    requests = (
        pb.ClaimCitationsRequest(owner=ana.owner, conversation_id=part["id"], citations=citations)
        for part in (first, second)
    )
    first_moves, second_moves = [
        (await cluster.create_stub(SourceServiceStub).ClaimCitations(request)).moves for request in requests
    ]
    assert len(first_moves) == 0
    assert [list(move.segment_ids) for move in second_moves] == [[], [second["transcript_segments"][0]["id"]]]
    source = await get_source(cluster, ana, second["id"])
    assert (source.unextracted_ids, source.HasField("extraction")) == (["b"], False)
    assert (await get_source(cluster, ana, "b")).state == pb.SOURCE_STATE_REPLACED


async def test_without_reprocessing_each_summary_sentence_goes_to_the_part_that_it_describes(cluster, ana):
    summary = {"title": "Marzipan", "overview": "The roof leaks. A pleasant chat. Ana likes marzipan."}
    await seed_conversations(
        cluster,
        "ana",
        build_row(
            "c",
            0,
            [build_segment("The roof leaks", 0), build_segment("I like marzipan", 5, id="s")],
            structured=summary,
        ),
    )
    parts = await split_conversation(cluster, ana, "c", "s")
    assert [(part["structured"]["title"], part["structured"]["overview"]) for part in parts] == [
        ("The roof leaks", "The roof leaks. A pleasant chat."),
        ("Marzipan", "Ana likes marzipan."),
    ]

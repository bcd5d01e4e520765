"""The sources of a merge or split after the swap: their ids, late audio chunks, large rows and Omi's vectors."""

import random

import pytest

from afterword.conversations.domain import duplicates
from services.conversations.tests.factories import (
    build_row,
    build_segment,
    compute_time,
    generate_pcm,
    merge_conversations,
    seed_audio,
    seed_conversations,
    split_conversation,
)
from services.conversations.tests.inspection import (
    CONVERSATIONS_URL,
    download_audio,
    get_conversation,
    list_blob_names,
    list_conversation_ids,
    list_stored_ids,
)
from services.conversations.tests.synchronization import StoreCallBarrier, run_delayed_jobs
from tests.harness.clients import wait_until
from tests.harness.loopback import run_loopback_server


@pytest.fixture
def pinecone_requests(settings):
    requests = []

    def record_request(request):
        requests.append(request.json)
        return 200, {}

    with run_loopback_server(record_request) as url:
        settings.update(AFTERWORD_PINECONE_URL=url, AFTERWORD_PINECONE_API_KEY="key")
        yield requests


async def put_chunk(cluster, conversation_id, offset):
    """Store a chunk as Omi's backend does, without changing the row. Returns its PCM."""
    pcm = generate_pcm(f"late{offset}", 1)
    await cluster.blobs.put(f"chunks/ana/{conversation_id}/{compute_time(offset).timestamp():.3f}.bin", pcm)
    return pcm


async def test_deleting_a_replaced_source_returns_409_with_its_live_successors(cluster, ana):
    await seed_conversations(cluster, "ana", build_row("a"), build_row("b", 100))
    result = await merge_conversations(cluster, ana, "ab")
    first, second = [part["id"] for part in await split_conversation(cluster, ana, result["id"], "a-1")]

    async def delete_conversation(conversation_id):
        response = await ana.delete(f"{CONVERSATIONS_URL}/{conversation_id}?cascade=true")
        return response.status_code, response.content and response.json()["detail"]["successor_ids"]

    assert [await delete_conversation(source) for source in ("a", "b", result["id"])] == [
        (409, [first, second]),
        (409, [second]),
        (409, [first, second]),
    ]
    assert [await delete_conversation(target) for target in (second, "a", "b")] == [
        (204, b""),
        (409, [first]),
        (204, b""),
    ]
    assert await list_conversation_ids(ana) == [first]


@pytest.mark.parametrize("operation", ["merge", "split"])
async def test_chunks_that_omi_writes_during_and_after_the_swap_reach_the_result(cluster, ana, operation):
    await seed_conversations(cluster, "ana", build_row("a"), build_row("b", 100))
    expected = await seed_audio(cluster, "ana", "a", [6], 1)
    path, body = (
        ("merge", {"conversation_ids": ["a", "b"]}) if operation == "merge" else ("a/split", {"segment_id": "a-1"})
    )
    with StoreCallBarrier(cluster, "documents.commit", "conversation_tombstones") as pause:
        result_ids = (await ana.json("POST", f"{CONVERSATIONS_URL}/{path}", body | {"reprocess": False}))["result_ids"]
        await pause.reached.wait()
        expected.append(await put_chunk(cluster, "a", 7))
    await cluster.wait_until_idle()
    assert await download_audio(ana, await get_conversation(ana, result_ids[-1])) == [b"".join(expected)]
    expected.append(await put_chunk(cluster, "a", 8))
    await run_delayed_jobs(cluster)
    assert await download_audio(ana, await get_conversation(ana, result_ids[-1])) == [b"".join(expected)]
    assert {name.split("/")[2] for name in await list_blob_names(cluster, "ana")} == {result_ids[-1]}


async def test_deleting_a_result_removes_late_chunks_of_its_sources(cluster, ana):
    await seed_conversations(cluster, "ana", build_row("a"), build_row("b", 100))
    result = await merge_conversations(cluster, ana, "ab")
    await run_delayed_jobs(cluster)
    await put_chunk(cluster, "a", 7)
    await ana.delete(f"{CONVERSATIONS_URL}/{result['id']}")
    assert await list_blob_names(cluster, "ana") == []


async def test_deleting_photos_beyond_the_commit_limit_succeeds(cluster, ana):
    await seed_conversations(cluster, "ana", build_row("c"))
    for index in range(40):
        await cluster.seed_documents({f"users/ana/conversations/c/photos/{index}": {"base64": "A" * 300_000}})
    assert (await ana.delete(f"{CONVERSATIONS_URL}/c")).status_code == 204
    assert await list_stored_ids(cluster, "ana") == set()


async def test_merging_sources_beyond_the_commit_limit_succeeds(cluster, ana):
    source_ids = [f"c{index}" for index in range(20)]
    for index, source_id in enumerate(source_ids):
        await seed_conversations(cluster, "ana", build_row(source_id, 100 * index, unknown_field="x" * 600_000))
    result = await merge_conversations(cluster, ana, source_ids)
    assert len(result["transcript_segments"]) == 40
    assert await list_conversation_ids(ana) == [result["id"]]
    assert await list_stored_ids(cluster, "ana") == {result["id"]}


async def test_throttling_delays_a_merge_and_does_not_abandon_it(cluster, ana):
    await seed_conversations(cluster, "ana", build_row("a"), build_row("b", 100))
    cluster.spy.inject_failure("documents.commit", "conversation_tombstones", times=12)
    response = await ana.json(
        "POST", f"{CONVERSATIONS_URL}/merge", {"conversation_ids": ["a", "b"], "reprocess": False}
    )

    async def list_after_delay():
        cluster.advance_clock(seconds=3)
        return await list_conversation_ids(ana)

    assert await wait_until(list_after_delay) == response["result_ids"]


async def test_merging_and_deleting_remove_omis_vectors(pinecone_requests, cluster, ana):
    def find_namespaces(conversation_id):
        return {body["namespace"] for body in pinecone_requests if repr(conversation_id) in str(body.get("filter"))}

    await seed_conversations(
        cluster, "ana", build_row("a"), build_row("b", 100), build_row("c", 200), build_row("kept", 300)
    )
    await merge_conversations(cluster, ana, "ab")
    await ana.delete(f"{CONVERSATIONS_URL}/c")
    await cluster.wait_until_idle()
    assert [find_namespaces(name) for name in ("a", "b", "c", "kept")] == [{"ns1", "ns_tchunks"}] * 3 + [set()]


async def test_suggestions_compare_each_utterance_with_a_bounded_number_of_recordings(cluster, ana, monkeypatch):
    generator = random.Random(1)
    vocabulary = [f"word{index}" for index in range(40)]
    transcripts = [
        [build_segment(" ".join(generator.sample(vocabulary, 8)), 5 * index) for index in range(10)] for _ in range(99)
    ]
    transcripts.append(transcripts[50])
    await seed_conversations(
        cluster, "ana", *(build_row(f"c{index}", 0, segments) for index, segments in enumerate(transcripts))
    )
    list_kept_neighbors = duplicates._Recording.list_kept_neighbors
    lookups = []
    monkeypatch.setattr(
        duplicates._Recording,
        "list_kept_neighbors",
        lambda *arguments: lookups.append(1) or list_kept_neighbors(*arguments),
    )
    suggestions = (await ana.json("GET", f"{CONVERSATIONS_URL}/merge-suggestions"))["suggestions"]
    double_recordings = [
        sorted(group["conversation_ids"]) for group in suggestions if group["reason"] == "double_recording"
    ]
    assert double_recordings == [["c50", "c99"]]
    assert len(lookups) <= 8 * 1000

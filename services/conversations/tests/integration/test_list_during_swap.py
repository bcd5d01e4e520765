import asyncio

from tests.harness.clients import wait_until

ALL_STATUSES_URL = "/v1/conversations?statuses=processing,merging,completed"


async def test_a_list_concurrent_with_the_swap_shows_the_result(cluster, ana):
    for name, minute in (("a", 0), ("b", 5)):
        created_at = f"2026-03-02T09:0{minute}:00+00:00"
        segments = [{"id": name, "text": name, "start": 0, "end": 1}]
        row = {"created_at": created_at, "started_at": created_at, "structured": {}, "transcript_segments": segments}
        await cluster.seed_documents({f"users/ana/conversations/{name}": row})
    assert len(await ana.json("GET", ALL_STATUSES_URL)) == 2
    cache_refresh_started = asyncio.Event()

    async def is_swapped():
        return await cluster.documents.get("users/ana/conversations/a") is None

    async def interleave_swap(call):
        """Run the merge job after the list has read the account head, and before it reads the changed rows."""
        if call.name != "documents.get_many":
            return
        if call.touches("jobs_conversations"):
            await cache_refresh_started.wait()
        elif call.touches("ana/conversations/a") and is_listing and not cache_refresh_started.is_set():
            cache_refresh_started.set()
            await wait_until(is_swapped)

    is_listing = False
    cluster.spy.before.append(interleave_swap)
    await ana.json("POST", "/v1/conversations/merge", {"conversation_ids": ["a", "b"], "reprocess": False})
    is_listing = True
    (result,) = await ana.json("GET", ALL_STATUSES_URL)
    assert [segment["text"] for segment in result["transcript_segments"]] == ["a", "b"]

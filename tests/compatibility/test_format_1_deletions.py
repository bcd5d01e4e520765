"""What the owner deleted under the first extractor stays deleted when today's extractor words it differently."""

import pytest

from tests.compatibility import format_1

DELETED_WORDS = ("greyhound", "trombone", "tartu", "tallinn", "children", "liquorice", "proposal", "insurance", "kayak")


@pytest.fixture
async def cluster(settings, tmp_path):
    manifest = format_1.extract_fixture("deletions", tmp_path)
    async with format_1.start_cluster_with_paused_sweep(settings, manifest) as running_cluster:
        yield running_cluster


async def list_captured_texts(user):
    """Returns the text of each memory, action item and pending Candidate."""
    memories = await user.json("GET", "/v3/memories", params={"include_archive": True})
    tasks = (await user.json("GET", "/v1/action-items"))["action_items"]
    candidates = (await user.json("GET", "/v1/candidates", params={"status": "pending"}))["candidates"]
    return [
        *(memory["content"] for memory in memories),
        *(task["description"] for task in tasks),
        *(candidate["task_change"].get("description") or "" for candidate in candidates),
    ]


async def test_deleted_memories_and_tasks_stay_deleted_after_each_reprocess(cluster, ana):
    await format_1.run_migration(cluster)
    assert len(cluster.manifest["deleted_texts"]) == 9

    for _ in range(2):
        await ana.json("POST", f"/v1/conversations/{cluster.manifest['conversation_id']}/reprocess")
        await cluster.wait_until_idle()

        texts = await list_captured_texts(ana)
        assert [text for text in texts if any(word in text.lower() for word in DELETED_WORDS)] == []
        assert {"User works at Fernleaf.", "Water the ferns"} <= set(texts)

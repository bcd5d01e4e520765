"""The main workflow end to end, on real processes that are killed during a merge."""

from typing import NamedTuple

import pytest

from tests.harness.clients import wait_until
from tests.harness.process_cluster import ProcessCluster

FRAGMENTS = {
    "2026-03-02 09:00": "Ines: How is the flat?\nMe: I live in Ghent. I will send the lease on Friday.\n",
    "2026-03-02 09:02": "Ines: I am a pilot. And your music?\nMe: I play the cello. Remind me to buy rosin.\n",
}


class DerivedRecord(NamedTuple):
    id: str
    conversation_id: str


class DerivedRecords(NamedTuple):
    memories: dict[str, DerivedRecord]
    """By content."""
    tasks: dict[str, DerivedRecord]
    """By description."""
    row_count: int
    """Includes duplicates, which the dictionaries hide."""


async def get_derived_records(user):
    memories = await user.json("GET", "/v3/memories")
    tasks = (await user.json("GET", "/v1/action-items"))["action_items"]
    return DerivedRecords(
        {memory["content"]: DerivedRecord(memory["id"], memory["conversation_id"]) for memory in memories},
        {task["description"]: DerivedRecord(task["id"], task["conversation_id"]) for task in tasks},
        len(memories) + len(tasks),
    )


def reassign_records(records, conversation_id):
    return {text: DerivedRecord(record.id, conversation_id) for text, record in records.items()}


@pytest.mark.both_backends
@pytest.mark.parametrize("separate", [False, True], ids=["one process", "five processes"])
@pytest.mark.timeout(400)
async def test_ingest_merge_search_export_and_account_deletion_survive_a_crash(settings, separate, cli, tmp_path):
    async with ProcessCluster(settings, tmp_path / "log", separate=separate) as cluster:
        owner = cluster.sign_in("me")
        other_user = cluster.sign_in("other")
        await other_user.json("POST", "/v3/memories", {"content": "Sails on Sundays"})
        for number, (start, text) in enumerate(FRAGMENTS.items()):
            file = tmp_path / f"{number}.txt"
            file.write_text(text)
            ingest_result = await cli(
                "ingest", file, "--start", start, "--time-zone", "Europe/Brussels", cluster=cluster
            )
            assert ingest_result.returncode == 0, ingest_result.stderr

        async def is_captured():
            return (await get_derived_records(owner)).row_count == 4

        await wait_until(is_captured)
        memories, tasks, _ = await get_derived_records(owner)
        assert set(memories) == {"User lives in Ghent.", "User plays the cello."}
        assert set(tasks) == {"Send the lease", "Buy rosin"}
        await owner.json("PATCH", f"/v1/action-items/{tasks['Buy rosin'].id}/completed?completed=true")

        source_ids = [row["id"] for row in await owner.json("GET", "/v1/conversations")]
        await owner.json("POST", "/v1/conversations/merge", {"conversation_ids": source_ids})
        cluster.kill()
        await cluster.start()

        async def get_merged_conversation():
            conversations = await owner.json("GET", "/v1/conversations?statuses=processing,merging,completed")
            assert [row["status"] for row in conversations] == ["completed"]
            reassigned = [reassign_records(records, conversations[0]["id"]) for records in (memories, tasks)]
            assert await get_derived_records(owner) == (*reassigned, 4)
            return conversations[0]

        result = await wait_until(get_merged_conversation, 90)
        expected_lines = [line.partition(": ")[2] for text in FRAGMENTS.values() for line in text.splitlines()]
        assert " ".join(segment["text"] for segment in result["transcript_segments"]) == " ".join(expected_lines)

        search_output = (await cli("search", "cello", cluster=cluster)).stdout
        assert "User plays the cello." in search_output and "I play the cello" in search_output

        export = await owner.json("GET", "/v1/users/export")
        assert [len(export[key]) for key in ("conversations", "memories", "action_items")] == [1, 2, 2]
        assert sorted(task["completed"] for task in export["action_items"]) == [False, True]

        await owner.json("DELETE", "/v1/users/delete-account")
        assert (await owner.get("/v3/memories")).status_code == 403

        async def can_sign_in_again():
            return (await cluster.sign_in("me").get("/v3/memories")).is_success

        await wait_until(can_sign_in_again, 90)
        assert await get_derived_records(cluster.sign_in("me")) == ({}, {}, 0)
        assert await cluster.sign_in("me").json("GET", "/v1/conversations") == []
        assert (await owner.get("/v3/memories")).status_code == 403
        assert [memory["content"] for memory in await other_user.json("GET", "/v3/memories")] == ["Sails on Sundays"]

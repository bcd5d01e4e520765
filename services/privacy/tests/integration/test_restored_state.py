"""A restored account behaves as the original did: deletions, replaced memories and merge lineage included."""

import json

import pytest

from services.privacy.tests.factories import OMI_EXPORT, create_local_cluster
from services.privacy.tests.inspection import fetch_export, read_export_archive

IMPORT_URL = "/v1/users/import"
CAPTURE_URL = "/v1/conversations/from-segments"
RECORDINGS = {
    "home": (2, ["I live in Ghent.", "I play the cello in a quartte.", "Remind me to buy rosin."]),
    "move": (3, ["I live in Porto.", "I will send the lease on Friday."]),
    "morning": (4, ["I work at the harbour."]),
    "afternoon": (5, ["Remind me to water the ferns."]),
    "mistake": (6, ["I like zeppelins.", "Remind me to inflate the zeppelin."]),
}
"""The day of the month and the owner's sentences, by `client_session_id`."""


async def wait_for_maintenance(cluster):
    """Also runs the memory consolidation that is scheduled for shortly after a capture."""
    await cluster.wait_until_idle()
    cluster.advance_clock(minutes=10)
    await cluster.wait_until_idle()


async def send_recording(user, session_id):
    day, sentences = RECORDINGS[session_id]
    segments = [
        {"text": text, "is_user": True, "start": 5 * index, "end": 5 * index + 4}
        for index, text in enumerate(sentences)
    ]
    body = {"client_session_id": session_id, "started_at": f"2026-03-0{day}T09:00:00Z", "transcript_segments": segments}
    return await user.post(CAPTURE_URL, json=body)


async def capture_recordings(cluster, user, session_ids):
    """Returns the conversation ids by session id."""
    conversation_ids = {}
    for session_id in session_ids:
        conversation_ids[session_id] = (await send_recording(user, session_id)).json()["id"]
        await wait_for_maintenance(cluster)
    return conversation_ids


async def merge_conversations(cluster, user, conversation_ids):
    await user.json("POST", "/v1/conversations/merge", {"conversation_ids": conversation_ids})
    await wait_for_maintenance(cluster)


async def list_memories(user):
    return await user.json("GET", "/v3/memories")


async def list_tasks(user):
    return (await user.json("GET", "/v1/action-items"))["action_items"]


async def delete_memory(user, keyword):
    (memory,) = (memory for memory in await list_memories(user) if keyword in memory["content"])
    await user.json("DELETE", f"/v3/memories/{memory['id']}")


async def delete_task(user, keyword):
    (task,) = (task for task in await list_tasks(user) if keyword in task["description"])
    await user.json("DELETE", f"/v1/action-items/{task['id']}")


async def read_visible_text(user):
    """What the owner sees, without the ids that each account generates for itself."""
    conversations = await user.json("GET", "/v1/conversations")
    return {
        "transcripts": sorted([segment["text"] for segment in row["transcript_segments"]] for row in conversations),
        "memories": sorted(memory["content"] for memory in await list_memories(user)),
        "tasks": sorted(task["description"] for task in await list_tasks(user)),
    }


async def export_archive(user):
    return (await user.get("/v1/users/export?format=zip")).content


async def create_account_history(cluster, user):
    """Leaves a replaced memory, a merge, and deleted memories, tasks and conversations."""
    conversation_ids = await capture_recordings(cluster, user, RECORDINGS)
    await user.json("POST", "/v3/memories", {"content": "Collects zeppelin postcards"})
    await user.json("POST", "/v1/action-items", {"description": "Frame the zeppelin postcards"})
    await merge_conversations(cluster, user, [conversation_ids["morning"], conversation_ids["afternoon"]])
    await user.json("DELETE", f"/v1/conversations/{conversation_ids['mistake']}?cascade=true")
    for keyword in ("cello", "postcards"):
        await delete_memory(user, keyword)
    for keyword in ("rosin", "postcards"):
        await delete_task(user, keyword)
    await wait_for_maintenance(cluster)
    return conversation_ids


async def reprocess_conversations(cluster, user, conversation_ids):
    for conversation in await user.json("GET", "/v1/conversations"):
        await user.json("POST", f"/v1/conversations/{conversation['id']}/reprocess")


async def correct_typo(cluster, user, conversation_ids):
    url = f"/v1/conversations/{conversation_ids['home']}"
    segment = (await user.json("GET", url))["transcript_segments"][1]
    await user.json(
        "PATCH", f"{url}/segments/text", {"segment_id": segment["id"], "text": "I play the cello in a quartet."}
    )


async def resend_recordings(cluster, user, conversation_ids):
    for session_id in RECORDINGS:
        await send_recording(user, session_id)


async def delete_merged_source(cluster, user, conversation_ids):
    assert (await user.delete(f"/v1/conversations/{conversation_ids['morning']}")).status_code == 409


async def merge_home_and_move(cluster, user, conversation_ids):
    await merge_conversations(cluster, user, [conversation_ids["home"], conversation_ids["move"]])


async def delete_replacing_memory(cluster, user, conversation_ids):
    await delete_memory(user, "Porto")


@pytest.mark.parametrize(
    ("operations", "expected_city"),
    [
        ([merge_home_and_move, reprocess_conversations], "Porto"),
        ([resend_recordings, delete_merged_source, reprocess_conversations], "Porto"),
        ([correct_typo, reprocess_conversations], "Porto"),
        ([delete_replacing_memory, reprocess_conversations], "Ghent"),
    ],
    ids=["merge", "resend", "typo", "history"],
)
async def test_an_account_under_another_uid_and_secret_behaves_as_the_original(
    cluster, ben, tmp_path, operations, expected_city
):
    async with create_local_cluster(tmp_path) as source:
        ana = source.sign_in("ana")
        conversation_ids = await create_account_history(source, ana)
        await ben.json("POST", IMPORT_URL, content=await export_archive(ana))

        for operation in operations:
            for deployment, user in ((source, ana), (cluster, ben)):
                await operation(deployment, user, conversation_ids)
                await wait_for_maintenance(deployment)
            assert await read_visible_text(ben) == await read_visible_text(ana), operation.__name__

    visible = await read_visible_text(ben)
    assert visible["memories"] == [f"User lives in {expected_city}.", "User works at the harbour."]
    assert visible["tasks"] == ["Send the lease", "Water the ferns"]


async def test_an_export_contains_no_deleted_text_and_deletions_survive_a_second_import(cluster, ana, ben):
    await create_account_history(cluster, ana)
    expected = await read_visible_text(ana)

    archive = await export_archive(ana)

    export, _ = read_export_archive(archive)
    assert (
        all(export[f"{record_type}_tombstones"] for record_type in ("conversation", "memory", "task"))
        and export["memory_history"]
    )
    assert "zeppelin" not in json.dumps(export).lower()
    del export["conversations"]  # Deleting a memory or a task leaves the transcript that it came from.
    assert [word for word in ("cello", "rosin") if word in json.dumps(export).lower()] == []

    await ben.json("POST", IMPORT_URL, content=archive)
    cy = cluster.sign_in("cy")
    await cy.json("POST", IMPORT_URL, content=await export_archive(ben))
    await reprocess_conversations(cluster, cy, {})
    await wait_for_maintenance(cluster)
    assert await read_visible_text(cy) == expected


@pytest.mark.parametrize("restore_deleted", [False, True])
async def test_an_older_backup_after_a_newer_one_duplicates_nothing(cluster, ana, ben, restore_deleted):
    conversation_ids = await capture_recordings(cluster, ana, ["home", "morning", "afternoon"])
    older_archive = await export_archive(ana)
    await capture_recordings(cluster, ana, ["move"])
    await merge_conversations(cluster, ana, [conversation_ids["morning"], conversation_ids["afternoon"]])
    await ben.json("POST", IMPORT_URL, content=await export_archive(ana))
    expected = await read_visible_text(ana)

    for user in (ana, ben):
        result = await user.json("POST", IMPORT_URL, content=older_archive, params={"restore_deleted": restore_deleted})
        await wait_for_maintenance(cluster)

        assert await read_visible_text(user) == expected, user.uid
        assert "skipped_deleted" not in result


async def test_a_newer_backup_after_an_older_one_duplicates_nothing(cluster, ana, ben):
    conversation_ids = await capture_recordings(cluster, ana, ["morning", "afternoon"])
    older_archive = await export_archive(ana)
    expected = await read_visible_text(ana)
    await merge_conversations(cluster, ana, list(conversation_ids.values()))

    for archive in (older_archive, await export_archive(ana)):
        await ben.json("POST", IMPORT_URL, content=archive)
        await wait_for_maintenance(cluster)

    assert await read_visible_text(ben) == expected


async def test_an_older_backup_restores_nothing_that_a_newer_one_records_as_deleted(cluster, ana, ben):
    conversation_ids = await capture_recordings(cluster, ana, ["home", "mistake"])
    older_archive = await export_archive(ana)
    await ana.json("DELETE", f"/v1/conversations/{conversation_ids['mistake']}?cascade=true")
    await delete_memory(ana, "cello")
    await delete_task(ana, "rosin")
    await wait_for_maintenance(cluster)

    for archive in (await export_archive(ana), older_archive):
        await ben.json("POST", IMPORT_URL, content=archive)
    await wait_for_maintenance(cluster)

    assert await read_visible_text(ben) == await read_visible_text(ana)
    assert "zeppelin" not in repr(await fetch_export(ben)).lower()


async def test_the_command_restores_deleted_records_only_on_request(cluster, ana, cli, tmp_path):
    conversation_ids = await capture_recordings(cluster, ana, ["home", "mistake"])
    expected = await read_visible_text(ana)
    file = tmp_path / "backup.zip"
    file.write_bytes(await export_archive(ana))
    await ana.json("DELETE", f"/v1/conversations/{conversation_ids['mistake']}?cascade=true")
    await delete_memory(ana, "cello")
    await delete_task(ana, "rosin")
    await wait_for_maintenance(cluster)
    after_deletion = await read_visible_text(ana)

    skipped = await cli("import", file, "--user", "ana", cluster=cluster)
    assert skipped.returncode == 1 and await read_visible_text(ana) == after_deletion
    assert "records were skipped as deleted" in skipped.stderr and "--restore-deleted" in skipped.stderr

    restored = await cli("import", file, "--user", "ana", "--restore-deleted", cluster=cluster)
    await wait_for_maintenance(cluster)
    assert (restored.returncode, restored.stderr) == (0, "") and await read_visible_text(ana) == expected

    await reprocess_conversations(cluster, ana, conversation_ids)
    await wait_for_maintenance(cluster)
    assert await read_visible_text(ana) == expected
    assert "skipped_deleted" not in await ana.json("POST", IMPORT_URL, content=file.read_bytes())


async def test_the_command_succeeds_with_a_notice_if_it_restored_other_records(cluster, ana, cli, tmp_path):
    await ana.json("POST", IMPORT_URL, {"memories": OMI_EXPORT["memories"]})
    await delete_memory(ana, "ferry")
    file = tmp_path / "omi-export.json"
    file.write_text(json.dumps(OMI_EXPORT))

    result = await cli("import", file, "--user", "ana", cluster=cluster)

    assert result.returncode == 0 and "1 record was skipped as deleted" in result.stderr

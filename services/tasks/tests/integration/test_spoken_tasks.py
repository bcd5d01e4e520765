"""From transcript to tasks, through the real conversations service."""

from datetime import timedelta

import pytest

from afterword.api.common.v1.event_pb2 import PushRequested
from services.tasks.tests.factories import (
    TASKS_URL,
    get_push,
    list_candidates,
    list_descriptions,
    list_published_events,
    list_tasks,
    read_document_versions,
    resolve_candidate,
)
from tests.harness.clients import wait_until

CONVERSATIONS_URL = "/v1/conversations"
COMMITMENTS = ("I will send the lease on Monday.", "I will call the bank on Friday.")


async def record_conversation(cluster, user, *sentences, started_at=None):
    segments = [
        {"text": text, "speaker": "SPEAKER_00", "is_user": True, "start": number * 5, "end": number * 5 + 4}
        for number, text in enumerate(sentences)
    ]
    body = {"transcript_segments": segments, "started_at": started_at or cluster.now().isoformat()}
    created = await user.json("POST", f"{CONVERSATIONS_URL}/from-segments", body)
    await cluster.wait_until_idle()
    return created["id"]


async def list_active_reminders(cluster, user):
    events = [event for event in list_published_events(cluster, PushRequested) if event.kind.startswith("action_item")]
    pushes = [(await get_push(cluster, user, event)).data for event in events]
    return {push["description"] for push in pushes if push["type"] != "action_item_delete"}


async def test_local_due_time_is_stored_as_utc(cluster, ana):
    await cluster.seed_documents({"users/ana": {"time_zone": "Asia/Kathmandu"}})
    await record_conversation(
        cluster, ana, "I will collect the parcel at 5 pm today.", started_at="2026-05-04T09:00:00+05:45"
    )
    assert [task["due_at"] for task in await list_tasks(ana)] == ["2026-05-04T11:15:00Z"]


@pytest.mark.both_backends
async def test_reprocessing_keeps_both_tasks_and_one_active_reminder(cluster, ana):
    conversation_id = await record_conversation(cluster, ana, *COMMITMENTS)
    lease = next(task for task in await list_tasks(ana) if task["description"] == "Send the lease")
    await ana.json("PATCH", f"{TASKS_URL}/{lease['id']}", {"completed": True})
    before = await list_tasks(ana)

    await ana.json("POST", f"{CONVERSATIONS_URL}/{conversation_id}/reprocess")
    await cluster.wait_until_idle()
    assert await list_tasks(ana) == before
    assert [task["completed"] for task in before] == [False, True]
    assert await list_active_reminders(cluster, ana) == {"Call the bank"}


@pytest.mark.parametrize("reprocess", [True, False])
async def test_tasks_survive_merge_and_split_and_are_deleted_by_cascade(cluster, ana, reprocess):
    first = await record_conversation(
        cluster, ana, *COMMITMENTS, started_at=(cluster.now() - timedelta(minutes=5)).isoformat()
    )
    second = await record_conversation(cluster, ana, "Remind me to buy marzipan.")
    ids = {task["description"]: task["id"] for task in await list_tasks(ana)}
    await ana.json("DELETE", f"{TASKS_URL}/{ids.pop('Call the bank')}")

    await ana.json("POST", f"{CONVERSATIONS_URL}/merge", {"conversation_ids": [first, second], "reprocess": reprocess})
    await cluster.wait_until_idle()
    [merged] = await ana.json("GET", CONVERSATIONS_URL)
    response = await ana.json("GET", f"{CONVERSATIONS_URL}/{merged['id']}/action-items")
    assert {task["description"]: task["id"] for task in response["action_items"]} == ids

    segments = (await ana.json("GET", f"{CONVERSATIONS_URL}/{merged['id']}"))["transcript_segments"]
    await ana.json(
        "POST", f"{CONVERSATIONS_URL}/{merged['id']}/split", {"segment_id": segments[2]["id"], "reprocess": reprocess}
    )
    await cluster.wait_until_idle()
    tasks = {task["description"]: task for task in await list_tasks(ana)}
    assert {text: task["id"] for text, task in tasks.items()} == ids

    await ana.json("DELETE", f"{CONVERSATIONS_URL}/{tasks['Buy marzipan']['conversation_id']}?cascade=true")
    assert await list_descriptions(ana) == ["Send the lease"]
    await cluster.wait_until_idle()
    rows = await cluster.decrypted.get_many(list(await read_document_versions(cluster)))
    assert [row for row in rows if "marzipan" in repr(row.data).lower() and "/conversations/" not in row.path] == []


async def test_spoken_completion_completes_the_task_once_accepted(cluster, ana):
    await record_conversation(cluster, ana, COMMITMENTS[0])
    await record_conversation(cluster, ana, "I already sent the lease.")
    [completion] = await list_candidates(ana, status="pending")
    await resolve_candidate(ana, completion)
    assert [(task["description"], task["completed"]) for task in await list_tasks(ana)] == [("Send the lease", True)]


async def test_capture_resumes_after_service_crash(cluster, ana):
    def simulate_crash(call):
        if call.name == "documents.commit" and call.touches("action_items"):
            cluster.spy.dead.add("tasks")

    cluster.spy.before.append(simulate_crash)
    body = {"transcript_segments": [{"text": " ".join(COMMITMENTS), "is_user": True, "start": 0, "end": 8}]}
    await ana.json("POST", f"{CONVERSATIONS_URL}/from-segments", body)

    async def has_crashed():
        return "tasks" in cluster.spy.dead

    await wait_until(has_crashed)
    await cluster.kill("tasks")
    cluster.spy.before.remove(simulate_crash)
    await cluster.start("tasks")
    await cluster.wait_until_idle()
    assert sorted(await list_descriptions(ana)) == ["Call the bank", "Send the lease"]


async def test_reprocessing_imported_account_neither_duplicates_nor_revives_tasks(cluster, ana, ben):
    conversation_id = await record_conversation(cluster, ana, *COMMITMENTS)
    await ana.json("DELETE", f"{TASKS_URL}/{(await list_tasks(ana))[0]['id']}")
    export = await ana.get("/v1/users/export")
    await ben.json("POST", "/v1/users/import", content=export.content, headers={"Content-Type": "application/json"})
    await cluster.wait_until_idle()
    assert await list_tasks(ben) == await list_tasks(ana)
    await ben.json("POST", f"{CONVERSATIONS_URL}/{conversation_id}/reprocess")
    await cluster.wait_until_idle()
    assert [task["id"] for task in await list_tasks(ben)] == [task["id"] for task in await list_tasks(ana)]


async def test_suggestion_keeps_its_quote_until_it_is_resolved(cluster, ana):
    await record_conversation(cluster, ana, "Hmm. I should probably call the plumber.")
    [suggestion] = await list_candidates(ana, surface="suggested")
    path = f"users/ana/candidates/{suggestion['candidate_id']}"
    [row] = await cluster.decrypted.get_many([path])
    assert row.data["quote"] == "I should probably call the plumber"

    await resolve_candidate(ana, suggestion)
    [row] = await cluster.decrypted.get_many([path])
    assert "quote" not in row.data


async def test_guests_promise_is_a_candidate_outside_suggested_and_the_conversations_list(cluster, ana):
    await ana.json("POST", TASKS_URL, {"description": "Send the lease"})
    segments = [
        {"text": "I will send the lease.", "speaker": "SPEAKER_01", "is_user": False, "start": 0, "end": 2},
        {"text": "Thanks.", "speaker": "SPEAKER_00", "is_user": True, "start": 2, "end": 3},
    ]
    created = await ana.json("POST", f"{CONVERSATIONS_URL}/from-segments", {"transcript_segments": segments})
    await cluster.wait_until_idle()

    [candidate] = await list_candidates(ana, status="pending")
    assert (candidate["proposed_action"], candidate["task_change"]["owner"]) == ("create", "other")
    assert await list_candidates(ana, surface="suggested") == []
    assert len(await list_tasks(ana)) == 1
    assert (await ana.json("GET", f"{CONVERSATIONS_URL}/{created['id']}"))["structured"]["action_items"] == []

"""Conversations that Omi's live capture writes after the cutover."""

from datetime import timedelta

import pytest

from afterword.api.conversations.v1 import adoption_service_pb2 as pb
from afterword.api.conversations.v1.adoption_service_pb2_grpc import AdoptionServiceStub
from afterword.common.errors import FailedPreconditionError, NotFoundError
from afterword.conversations.storage import watches
from services.conversations.tests.factories import build_row, create_conversation, seed_conversations
from tests.cutover.inspection import (
    FACT_LINE,
    TASK_LINE,
    count_derived,
    list_conversations,
    list_memories,
    list_tasks,
    wait_for_sweep,
)
from tests.harness.upstream_capture import UpstreamRecording

pytestmark = pytest.mark.settings(AFTERWORD_POLL_SECONDS="0.05")
NOTHING = (0, 0, 0)
ONE_OF_EACH = (1, 1, 1)


@pytest.fixture
async def recording(cluster):
    await wait_for_sweep(cluster)
    return UpstreamRecording(cluster)


async def request_adoption(cluster, user, conversation_id):
    request = pb.AdoptConversationRequest(owner=user.owner, conversation_id=conversation_id)
    return (await cluster.create_stub(AdoptionServiceStub).AdoptConversation(request)).state


@pytest.mark.both_backends
async def test_each_step_of_a_recording_is_listed_on_every_replica_and_completion_is_extracted(cluster, ana, recording):
    users = [ana, (await cluster.start_replica("conversations")).sign_in("ana")]

    async def list_on_each_replica():
        await wait_for_sweep(cluster)
        first, second = [(await list_conversations(user)).get(recording.id) for user in users]
        assert first == second
        return first

    assert await list_on_each_replica() is None
    await recording.start()
    assert (await list_on_each_replica())["status"] == "in_progress"
    await recording.add_speech(FACT_LINE, TASK_LINE)
    await recording.add_audio_chunk()
    await recording.admit()
    listed = await list_on_each_replica()
    assert (listed["status"], len(listed["transcript_segments"])) == ("processing", 2)
    assert await count_derived(ana) == NOTHING

    await recording.complete(action_items=["Mail the rental contract"])
    listed = await list_on_each_replica()
    summary = listed["structured"]
    assert (summary["title"], summary["overview"], summary["category"]) == ("Omi's title", "Omi's overview", "work")
    assert [entry["description"] for entry in summary["action_items"]] == ["Mail the rental contract"]
    assert [len(audio_file["chunk_timestamps"]) for audio_file in listed["audio_files"]] == [1]
    assert await count_derived(ana) == ONE_OF_EACH
    assert {record["conversation_id"] for record in [*await list_memories(ana), *await list_tasks(ana)]} == {
        recording.id
    }
    assert (await cluster.documents.get(recording.path)).data["structured"]["title"] == "Omi's title"


async def test_a_folder_that_omi_assigns_after_completion_gets_its_count(cluster, recording):
    folder_path = "users/ana/folders/work"
    await cluster.seed_documents({folder_path: {"id": "work", "name": "Work", "conversation_count": 0}})
    await (await recording.start(FACT_LINE)).complete()
    await wait_for_sweep(cluster)
    await recording.update(folder_id="work")
    await wait_for_sweep(cluster)
    assert (await cluster.documents.get(folder_path)).data["conversation_count"] == 1


async def test_a_correction_keeps_the_summary_and_reprocessing_replaces_it(cluster, ana, recording):
    await (await recording.start(FACT_LINE)).complete()
    await wait_for_sweep(cluster)
    url = f"/v1/conversations/{recording.id}"
    await ana.json(
        "PATCH", f"{url}/segments/text", {"segment_id": recording.segments[0]["id"], "text": "I live in Turin."}
    )
    await wait_for_sweep(cluster)
    assert ["Turin" in memory["content"] for memory in await list_memories(ana)] == [True]
    assert (await ana.json("GET", url))["structured"]["overview"] == "Omi's overview"
    assert (await ana.json("POST", f"{url}/reprocess"))["structured"]["overview"] != "Omi's overview"


async def test_a_recording_that_starts_and_ends_while_the_service_is_down_is_adopted(cluster, ana, recording):
    await cluster.kill("conversations")
    await (await recording.start(FACT_LINE, TASK_LINE)).complete()
    cluster.advance_clock(hours=3)
    await cluster.start("conversations")
    await wait_for_sweep(cluster)
    assert await count_derived(ana) == ONE_OF_EACH


async def test_a_recording_that_completes_after_a_long_silence_and_a_restart_is_adopted(cluster, ana, recording):
    await recording.start(FACT_LINE, TASK_LINE)
    await wait_for_sweep(cluster)
    cluster.advance_clock(hours=4)
    await cluster.restart("conversations")
    await wait_for_sweep(cluster)
    await recording.complete()
    cluster.advance_clock(seconds=30)
    await wait_for_sweep(cluster)
    assert await count_derived(ana) == ONE_OF_EACH


async def test_a_new_recording_resumes_the_watch_of_an_abandoned_one(cluster, ana, recording):
    await recording.start(FACT_LINE, TASK_LINE)
    await wait_for_sweep(cluster)
    cluster.advance_clock(days=10)
    await wait_for_sweep(cluster)
    await recording.complete()
    await UpstreamRecording(cluster).start()
    await wait_for_sweep(cluster)
    await wait_for_sweep(cluster)
    assert await count_derived(cluster.sign_in("ana")) == ONE_OF_EACH


@pytest.mark.parametrize(
    ("lateness", "delay"), [(timedelta(seconds=20), timedelta(0)), (timedelta(hours=5), timedelta(hours=20))]
)
async def test_a_row_that_commits_late_is_adopted(cluster, ana, recording, lateness, delay):
    cluster.advance_clock(hours=6)
    await wait_for_sweep(cluster)
    await recording.start(FACT_LINE, TASK_LINE, age=lateness, status="completed")
    cluster.advance_clock(seconds=delay.total_seconds())
    await wait_for_sweep(cluster)
    assert await count_derived(ana) == ONE_OF_EACH


@pytest.mark.parametrize("is_opened_in_app", [True, False])
async def test_a_deferred_row_is_extracted_once_when_either_backend_processes_it(
    cluster, ana, recording, is_opened_in_app
):
    await recording.start(FACT_LINE, TASK_LINE, status="processing", deferred=True, source="desktop")
    await recording.add_audio_chunk()
    await wait_for_sweep(cluster)
    cluster.advance_clock(hours=2)
    await wait_for_sweep(cluster)
    assert list(await list_conversations(ana)) == [recording.id]
    assert await count_derived(ana) == NOTHING
    await (
        ana.json("GET", f"/v1/conversations/{recording.id}") if is_opened_in_app else recording.complete(deferred=False)
    )
    await cluster.wait_until_idle()
    cluster.advance_clock(hours=1)
    await wait_for_sweep(cluster)
    assert await count_derived(ana) == ONE_OF_EACH
    assert (await list_conversations(ana))[recording.id]["audio_files"]


async def test_only_a_recording_that_was_open_at_the_cutover_is_adopted_from_before_it(cluster, ana):
    await cluster.stop("conversations")
    await cluster.seed_documents({watches.SWEEP_STATE_PATH: None})
    earlier = await UpstreamRecording(cluster).start(TASK_LINE, age=timedelta(minutes=2), status="completed")
    still_open = await UpstreamRecording(cluster).start(FACT_LINE, age=timedelta(minutes=1))
    await cluster.start("conversations")
    await wait_for_sweep(cluster)
    await earlier.update(starred=True)
    await still_open.complete()
    assert await request_adoption(cluster, ana, earlier.id) == pb.ADOPTION_STATE_SKIPPED
    await wait_for_sweep(cluster)
    assert await count_derived(ana) == (1, 0, 0)


async def test_discarded_and_empty_recordings_yield_nothing(cluster, ana, recording):
    empty = await UpstreamRecording(cluster).start()
    await recording.start(FACT_LINE, TASK_LINE)
    await wait_for_sweep(cluster)
    assert len(await list_conversations(ana)) == 2
    await empty.delete()
    await recording.complete(discarded=True)
    await wait_for_sweep(cluster)
    assert list(await list_conversations(ana)) == [recording.id]
    assert await count_derived(ana) == NOTHING


@pytest.mark.parametrize("is_completed_first", [True, False])
async def test_a_deleted_conversation_that_omi_writes_again_is_deleted_again(
    cluster, ana, recording, is_completed_first
):
    await recording.start(FACT_LINE, TASK_LINE, status="completed" if is_completed_first else "in_progress")
    await wait_for_sweep(cluster)
    await ana.json("DELETE", f"/v1/conversations/{recording.id}", params={"cascade": True})
    await wait_for_sweep(cluster)
    cluster.advance_clock(minutes=5)
    await wait_for_sweep(cluster)
    await recording.add_audio_chunk()
    recording.row["status"] = "completed"
    await recording.overwrite()
    await wait_for_sweep(cluster)
    assert await cluster.documents.get(recording.path) is None
    assert await cluster.blobs.list("chunks/ana/") == []
    assert (await list_conversations(ana), await count_derived(ana)) == ({}, NOTHING)


async def test_an_overwrite_by_omi_restores_no_deleted_memory_or_task(cluster, ana, recording):
    await (await recording.start(FACT_LINE, TASK_LINE)).complete()
    await wait_for_sweep(cluster)
    await ana.json("DELETE", f"/v3/memories/{(await list_memories(ana))[0]['id']}")
    await ana.json("DELETE", f"/v1/action-items/{(await list_tasks(ana))[0]['id']}")
    await recording.overwrite()
    await wait_for_sweep(cluster)
    assert "workings" in (await cluster.documents.get(recording.path)).data
    assert (await list_memories(ana), await list_tasks(ana)) == ([], [])


async def test_a_recording_that_outlives_its_account_is_deleted(cluster, ana, recording):
    await recording.start(FACT_LINE, TASK_LINE)
    await ana.json("DELETE", "/v1/users/delete-account")
    await wait_for_sweep(cluster)
    assert (await cluster.documents.get("account_deletions/ana")).data["wipe_status"] == "completed"
    await recording.overwrite()
    await recording.add_speech("I like green tea.")
    await wait_for_sweep(cluster)
    assert await cluster.documents.get(recording.path) is None


async def test_the_rpc_adopts_a_row_that_no_cursor_has_reached(cluster, ana, recording):
    await list_conversations(ana)
    await recording.start(FACT_LINE, TASK_LINE, age=-timedelta(hours=1))
    assert await request_adoption(cluster, ana, recording.id) == pb.ADOPTION_STATE_WATCHING
    assert list(await list_conversations(ana)) == [recording.id]
    await recording.complete()
    for _ in range(2):
        assert await request_adoption(cluster, ana, recording.id) == pb.ADOPTION_STATE_ADOPTED
        await cluster.wait_until_idle()
        assert await count_derived(ana) == ONE_OF_EACH
    assert await request_adoption(cluster, ana, await create_conversation(ana, "Hello.")) == pb.ADOPTION_STATE_SKIPPED
    with pytest.raises(NotFoundError):
        await request_adoption(cluster, ana, "unknown")


async def test_a_sweep_reads_nothing_of_an_account_without_recent_recordings(cluster, ana, recording):
    await seed_conversations(cluster, "ana", *(build_row(f"old{index}", index) for index in range(200)))
    await (await recording.start(FACT_LINE)).complete()
    await wait_for_sweep(cluster)
    cluster.advance_clock(days=8)
    for _ in range(2):  # The delayed jobs write the row, which extends its watch.
        await wait_for_sweep(cluster)
        await wait_for_sweep(cluster)
        cluster.advance_clock(hours=2)
    await wait_for_sweep(cluster)
    calls = []
    cluster.spy.before.append(calls.append)
    await wait_for_sweep(cluster)
    assert [call for call in calls if call.service == "conversations" and call.touches("users/")] == []
    assert await watches.get_watch(cluster.documents, "ana", recording.id) is None


@pytest.mark.settings(AFTERWORD_UPSTREAM_URL="")
async def test_without_an_upstream_nothing_is_swept_and_the_rpc_is_refused(cluster, ana):
    recording = await UpstreamRecording(cluster).start(FACT_LINE, status="completed")
    with pytest.raises(FailedPreconditionError):
        await request_adoption(cluster, ana, recording.id)
    await cluster.wait_until_idle()
    assert await watches.get_sweep_state(cluster.documents) is None
    assert await count_derived(ana) == NOTHING

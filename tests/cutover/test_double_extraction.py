"""Omi's backend extracts an adopted conversation too, before or after we do."""

import pytest

from services.memory.tests.factories import build_historical_row, build_omi_item_row
from tests.cutover.inspection import (
    FACT_LINE,
    TASK_LINE,
    count_derived,
    list_candidates,
    list_memories,
    list_tasks,
    wait_for_sweep,
)
from tests.harness.upstream_capture import UpstreamRecording

pytestmark = pytest.mark.settings(AFTERWORD_POLL_SECONDS="0.05")
OMI_FACT = "The user lives in Ghent, Belgium"
OMI_TASK = "Send the lease"
OTHER_TASK = "Water the plants"


def build_plain_rows(conversation_id, now):
    rows = build_historical_row("omi-memory", OMI_FACT, conversation_id=conversation_id, created_at=now, updated_at=now)
    for index, description in enumerate((OMI_TASK, OTHER_TASK)):
        task = {"description": description, "completed": False, "conversation_id": conversation_id}
        rows[f"users/ana/action_items/omi-task-{index}"] = task | {"created_at": now, "updated_at": now}
    return rows


def build_canonical_rows(conversation_id, now):
    evidence = {"evidence_id": "e1", "source_type": "conversation", "source_id": conversation_id}
    rows = build_omi_item_row("omi-memory", OMI_FACT, evidence=[evidence], source_ids=[conversation_id])
    for index, description in enumerate((OMI_TASK, OTHER_TASK)):
        rows[f"users/ana/candidates/omi-candidate-{index}"] = {
            "subject_kind": "task",
            "proposed_action": "create",
            "task_change": {"description": description, "owner": "user"},
            "capture_confidence": 0.9,
            "ownership_confidence": 0.9,
            "evidence_refs": [{"kind": "conversation", "id": conversation_id, "scope": "canonical"}],
            "source_surface": "conversation",
            "status": "pending",
            "account_generation": 0,
            "idempotency_key": f"omi-key-{index}",
            "created_at": now,
        }
    return rows


def build_accepted_rows(conversation_id, now):
    """Omi's policy accepts a confident Candidate, and its task cites the conversation only in `provenance`."""
    rows = build_canonical_rows(conversation_id, now)
    candidate = rows["users/ana/candidates/omi-candidate-0"]
    candidate |= {"status": "accepted", "resolved_at": now, "result_task_id": "omi-task"}
    task = {"description": OMI_TASK, "completed": False, "created_at": now, "updated_at": now}
    links = {"candidate_id": "omi-candidate-0", "provenance": candidate["evidence_refs"]}
    return rows | {"users/ana/action_items/omi-task": task | links}


async def list_open_descriptions(user):
    """Return the descriptions of the tasks and of the pending Candidates."""
    pending = [row["task_change"] for row in await list_candidates(user) if row["status"] == "pending"]
    return sorted(record["description"] for record in (*await list_tasks(user), *pending))


@pytest.fixture
async def recording(cluster, ana):
    await wait_for_sweep(cluster)
    await count_derived(ana)  # Loads the caches, which Omi's writes do not invalidate.
    return await UpstreamRecording(cluster).start(FACT_LINE, TASK_LINE)


@pytest.mark.parametrize("build_rows", [build_plain_rows, build_canonical_rows, build_accepted_rows])
@pytest.mark.parametrize("is_omi_first", [True, False])
async def test_each_fact_and_commitment_has_one_record(cluster, ana, recording, build_rows, is_omi_first):
    if not is_omi_first:
        await recording.complete()
        await wait_for_sweep(cluster)
    await cluster.seed_documents(build_rows(recording.id, cluster.now()))
    await recording.complete()
    for _ in range(2):
        await wait_for_sweep(cluster)
        cluster.advance_clock(minutes=4)
    await wait_for_sweep(cluster)

    async def assert_one_record_each():
        assert ["Ghent" in memory["content"] for memory in await list_memories(ana)] == [True]
        assert await list_open_descriptions(ana) == [OMI_TASK, OTHER_TASK]

    await assert_one_record_each()
    for name in ("memory", "tasks"):  # Empty caches show every stored row.
        await cluster.restart(name)
    await assert_one_record_each()


async def test_a_late_extraction_by_omi_restores_nothing_that_the_owner_deleted(cluster, ana, recording):
    await recording.complete()
    await wait_for_sweep(cluster)
    await ana.json("DELETE", f"/v3/memories/{(await list_memories(ana))[0]['id']}")
    await ana.json("DELETE", f"/v1/action-items/{(await list_tasks(ana))[0]['id']}")
    await cluster.seed_documents(build_plain_rows(recording.id, cluster.now()))
    cluster.advance_clock(minutes=1)
    await wait_for_sweep(cluster)
    await cluster.restart("memory")
    assert (await list_memories(ana), await list_open_descriptions(ana)) == ([], [OTHER_TASK])

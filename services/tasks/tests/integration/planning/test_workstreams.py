import asyncio

import pytest

from services.tasks.tests.factories import (
    build_legacy_row,
    build_proposal,
    build_time,
    create_candidate,
    create_task,
    read_rows,
    request_error,
    resolve_candidate,
    seed_rows,
    set_generation,
)
from services.tasks.tests.integration.planning.factories import (
    GOALS_URL,
    WORKFLOW_CONFLICT,
    append_note,
    build_artifact,
    build_fenced_options,
    create_goal,
    create_workstream,
    format_offset_time,
    poll_intents,
)

WORK_INTENTS_URL = "/v1/work-intents"
LINK_IMPORT_URL = "/v1/workflow-migrations/task-goal-links"


async def test_concurrent_work_intents_create_one_workstream_for_a_task(ana):
    goal = await create_goal(ana)
    task = await create_task(ana, "Plan " + "x" * 3000, goal_id=goal["id"])
    body = {"origin": "task", "task_id": task["id"]}

    receipts = await asyncio.gather(
        *(ana.json("POST", WORK_INTENTS_URL, body, **build_fenced_options()) for _ in range(4))
    )

    assert sorted(receipt["newly_created"] for receipt in receipts) == [False, False, False, True]
    [workstream_id] = {receipt["workstream_id"] for receipt in receipts}
    detail = await ana.json("GET", f"/v1/workstreams/{workstream_id}")
    assert (len(detail["workstream"]["title"]), detail["workstream"]["goal_id"]) == (256, goal["id"])
    assert [(event["sequence"], event["kind"]) for event in detail["recent_events"]] == [(1, "system")]
    assert [task["id"] for task in detail["tasks"]] == [task["id"]]
    assert (await ana.json("GET", f"{GOALS_URL}/{goal['id']}/detail"))["active_threads"] == [detail["workstream"]]
    assert (await ana.post(WORK_INTENTS_URL, json={"task_id": task["id"]}, **build_fenced_options())).status_code == 422
    not_found_error = await request_error(
        ana, "POST", WORK_INTENTS_URL, body | {"task_id": "nope"}, **build_fenced_options()
    )
    assert not_found_error == (404, "Workflow resource not found")


async def test_goal_intent_creates_an_anchor_task_unless_the_goal_is_missing_or_ended(ana):
    goal = await create_goal(ana)
    body = {"origin": "goal", "goal_id": goal["id"], "title": "T", "objective": "O", "anchor_task_description": "A"}

    receipt = await ana.json("POST", WORK_INTENTS_URL, body, **build_fenced_options())

    task = await ana.json("GET", f"/v1/action-items/{receipt['task_id']}")
    assert (task["source"], task["owner"], task["status"]) == ("explicit_goal_intent", "user", "active")
    assert (task["goal_id"], task["workstream_id"]) == (goal["id"], receipt["workstream_id"])
    await ana.json("DELETE", f"{GOALS_URL}/{goal['id']}")
    for goal_id in (goal["id"], "nope"):
        assert (
            await request_error(ana, "POST", WORK_INTENTS_URL, body | {"goal_id": goal_id}, **build_fenced_options())
            == WORKFLOW_CONFLICT
        )


async def test_accepted_workstream_candidate_creates_a_workstream_with_its_evidence(ana):
    workstream_proposal = {"title": "Move", "objective": "Be in Turin", "anchor_task": {"description": "Find a flat"}}
    body = build_proposal(subject_kind="workstream", workstream_proposal=workstream_proposal)
    del body["task_change"]

    receipt = await resolve_candidate(ana, await create_candidate(ana, body))

    detail = await ana.json("GET", f"/v1/workstreams/{receipt['workstream_id']}")
    assert detail["workstream"]["current_state_summary"] == "Be in Turin"
    assert detail["recent_events"][0]["evidence_refs"][0]["id"] == "mail-1"
    assert [task["id"] for task in detail["tasks"]] == [receipt["task_id"]]


async def test_generation_zero_rows_are_migrated_and_other_generations_are_rejected(cluster, ana):
    await set_generation(cluster, 3)
    await seed_rows(cluster, "goals", {"g": {"title": "Old", "is_active": True}})
    await seed_rows(
        cluster, "action_items", {"old": build_legacy_row(goal_id="g"), "other": build_legacy_row(account_generation=2)}
    )

    await ana.json("POST", WORK_INTENTS_URL, {"origin": "task", "task_id": "old"}, **build_fenced_options(generation=3))

    migrated_rows = [(await read_rows(cluster, "goals"))["g"], (await read_rows(cluster, "action_items"))["old"]]
    assert [row["account_generation"] for row in migrated_rows] == [3, 3]
    other = {"origin": "task", "task_id": "other"}
    assert (
        await request_error(ana, "POST", WORK_INTENTS_URL, other, **build_fenced_options(generation=3))
        == WORKFLOW_CONFLICT
    )


async def test_update_appends_no_event_and_can_clear_only_the_review_time(cluster, ana):
    url, _ = await create_workstream(ana)
    before = (await ana.json("GET", url))["workstream"]

    await ana.json(
        "PATCH",
        url,
        {"status": "archived", "next_review_at": format_offset_time(cluster, days=1)},
        **build_fenced_options(),
    )
    after = await ana.json("PATCH", url, {"next_review_at": None, "title": "Move"}, **build_fenced_options())

    assert after == before | {"status": "archived", "title": "Move", "updated_at": after["updated_at"]}
    for invalid in ({}, {"title": None}, {"status": None}, {"current_state_summary": None}):
        assert (await ana.patch(url, json=invalid, **build_fenced_options())).status_code == 422


@pytest.mark.both_backends
async def test_journal_has_no_gaps_and_detail_returns_the_latest_hundred_events(cluster, ana):
    url, receipt = await create_workstream(ana)
    await asyncio.gather(*(append_note(ana, url) for _ in range(5)))
    row = {"workstream_id": receipt["workstream_id"], "kind": "message", "summary": "Old", "created_at": build_time(0)}
    rows = {f"e{index}": row | {"sequence": index} for index in range(7, 121)} | {"e8": {"sequence": 8, "kind": "odd"}}
    await seed_rows(cluster, f"workstreams/{receipt['workstream_id']}/events", rows)

    page = await ana.json("GET", f"{url}/events?after_sequence=2&limit=7")

    assert [event["sequence"] for event in page] == [3, 4, 5, 6, 7, 9, 10]
    assert [event["sequence"] for event in (await ana.json("GET", url))["recent_events"]] == list(range(21, 121))
    for kind in ("events", "artifacts", "checkpoints"):
        assert await ana.json("GET", f"/v1/workstreams/nope/{kind}") == []


@pytest.mark.both_backends
async def test_artifact_versions_are_consecutive_and_statuses_advance_one_step(ana):
    url, _ = await create_workstream(ana)
    artifacts_url = f"{url}/artifacts"
    event_ids = [(await append_note(ana, url))["event_id"]]
    first = await ana.json("POST", artifacts_url, build_artifact(), **build_fenced_options())
    successor_fields = {"supersedes_artifact_id": first["artifact_id"], "evidence_event_ids": event_ids}

    assert await ana.json("POST", artifacts_url, build_artifact(), **build_fenced_options()) == first
    for invalid in (
        build_artifact(uri="file:///other"),
        build_artifact(3, **successor_fields),
        build_artifact(2, evidence_event_ids=event_ids),
        build_artifact(2, **successor_fields | {"evidence_event_ids": []}),
        build_artifact(2, **successor_fields | {"evidence_event_ids": ["nope"]}),
        build_artifact(2, logical_key="new"),
    ):
        assert await request_error(ana, "POST", artifacts_url, invalid, **build_fenced_options()) == WORKFLOW_CONFLICT
    second = await ana.json("POST", artifacts_url, build_artifact(2, **successor_fields), **build_fenced_options())
    status_url = f"{artifacts_url}/{second['artifact_id']}/status"
    assert (
        await request_error(ana, "PATCH", status_url, {"status": "approved"}, **build_fenced_options())
        == WORKFLOW_CONFLICT
    )
    for status in ("awaiting_review", "awaiting_review", "approved", "delivered"):
        assert (await ana.json("PATCH", status_url, {"status": status}, **build_fenced_options()))["status"] == status
    assert [artifact["status"] for artifact in await ana.json("GET", artifacts_url)] == ["delivered", "superseded"]
    kinds = [event["kind"] for event in await ana.json("GET", f"{url}/events?after_sequence=2")]
    assert kinds == ["artifact_version"] * 2 + ["system"] * 3


async def test_checkpoint_only_advances_and_stays_within_the_journal(ana):
    url, _ = await create_workstream(ana)
    await append_note(ana, url)
    checkpoint_url = f"{url}/checkpoints/agent"
    body = {"runtime_id": "agent", "last_event_sequence": 1, "context_summary": "A"}
    first = await ana.json("PUT", checkpoint_url, body, **build_fenced_options())

    assert await ana.json("PUT", checkpoint_url, body, **build_fenced_options()) == first
    for invalid in ({"last_event_sequence": 3}, {"last_event_sequence": 0}, {"context_summary": "B"}):
        assert (
            await request_error(ana, "PUT", checkpoint_url, body | invalid, **build_fenced_options())
            == WORKFLOW_CONFLICT
        )
    mismatch = await request_error(ana, "PUT", checkpoint_url, body | {"runtime_id": "other"}, **build_fenced_options())
    assert mismatch == (422, "runtime_id path and body must match")
    advanced = await ana.json("PUT", checkpoint_url, body | {"last_event_sequence": 2}, **build_fenced_options())
    assert await ana.json("GET", f"{url}/checkpoints") == [advanced]


async def test_interrupted_link_import_resumes_and_counts_each_link_once(cluster, ana):
    goal_id = (await create_goal(ana))["id"]
    other_id = (await create_goal(ana))["id"]
    rows = {f"t{index}": build_legacy_row() for index in range(150)} | {
        "same": build_legacy_row(goal_id=goal_id),
        "taken": build_legacy_row(goal_id=other_id),
    }
    await seed_rows(cluster, "action_items", rows)
    body = {"links": [{"task_id": task_id, "goal_id": goal_id} for task_id in (*rows, "missing")]}
    cluster.spy.inject_failure("documents.commit", "action_items/t149", times=1)

    assert (await ana.post(LINK_IMPORT_URL, json=body, **build_fenced_options("k"))).status_code == 503
    report = await ana.json("POST", LINK_IMPORT_URL, body, **build_fenced_options("k"))

    assert report == {"imported": 150, "unchanged": 1, "failed": 2, "failure_task_ids": ["taken", "missing"]}
    assert await ana.json("POST", LINK_IMPORT_URL, body, **build_fenced_options("k")) == report
    assert len((await ana.json("GET", f"{GOALS_URL}/{goal_id}/detail"))["tasks"]) == 151


async def test_workstream_restored_to_another_account_accepts_writes(cluster, ana, ben):
    url, _ = await create_workstream(ana)
    event = await append_note(ana, url)
    first = await ana.json("POST", f"{url}/artifacts", build_artifact(), **build_fenced_options())
    checkpoint = {"runtime_id": "agent", "last_event_sequence": 1, "context_summary": "A"}
    await ana.json("PUT", f"{url}/checkpoints/agent", checkpoint, **build_fenced_options())
    await poll_intents(ana)
    await set_generation(cluster, 2, "ben")

    await ben.json("POST", "/v1/users/import", await ana.json("GET", "/v1/users/export"))

    assert await ben.json("GET", url) == await ana.json("GET", url)
    second = build_artifact(2, supersedes_artifact_id=first["artifact_id"], evidence_event_ids=[event["event_id"]])
    await ben.json("POST", f"{url}/artifacts", second, **build_fenced_options(generation=2))
    await ben.json(
        "PUT", f"{url}/checkpoints/agent", checkpoint | {"last_event_sequence": 4}, **build_fenced_options(generation=2)
    )
    assert len(await ben.json("GET", f"{url}/checkpoints")) == 1
    assert [intent["continuity_key"] for intent in await poll_intents(ben, control_generation=2)] == ["cold-start:2"]

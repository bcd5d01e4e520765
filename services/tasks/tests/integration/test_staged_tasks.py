"""StagedTaskService, over Omi's rows and staged Candidates."""

import asyncio

import pytest

from services.tasks.tests.factories import (
    TASKS_URL,
    build_iso_time,
    build_legacy_row,
    build_time,
    create_candidate,
    list_candidates,
    list_descriptions,
    read_document_versions,
    read_rows,
    request_error,
    seed_rows,
    set_generation,
)

STAGED_TASKS_URL = "/v1/staged-tasks"


async def list_staged_tasks(user, **params):
    return (await user.json("GET", STAGED_TASKS_URL, params=params))["items"]


async def test_list_merges_rows_and_staged_candidates_without_writing(cluster, ana):
    rows = {
        "high": build_legacy_row("High", relevance_score=9),
        "low": build_legacy_row("Low", relevance_score=0, priority="asap"),
        "blank": {"updated_at": build_time(1)},
        "timeless": {"description": "Timeless"},
        "closed": build_legacy_row("Closed", completed=True),
    }
    await seed_rows(cluster, "staged_tasks", rows)
    await create_candidate(ana)
    body = {
        "description": "Posted",
        "due_at": "2025-03-02T00:00:00",
        "metadata": "{}",
        "category": "work",
        "source": "ocr",
    }
    posted = await ana.json("POST", STAGED_TASKS_URL, body)
    assert posted.items() >= (body | {"due_at": build_iso_time(1), "completed": False}).items()

    before = await read_document_versions(cluster)
    items = await list_staged_tasks(ana)
    assert [item["description"] for item in items] == ["Low", "High", "Posted", "Suggested task", "Timeless"]
    assert [item["created_at"] for item in items[3:]] == [build_iso_time(1), "1970-01-01T00:00:00Z"]
    assert await ana.json("GET", STAGED_TASKS_URL, params={"limit": 2, "offset": 2}) == {
        "items": items[2:4],
        "has_more": True,
    }
    assert await read_document_versions(cluster) == before

    scores = [{"id": staged_id, "relevance_score": 1} for staged_id in ("timeless", "closed", posted["id"], "unknown")]
    assert await ana.json("PATCH", f"{STAGED_TASKS_URL}/batch-scores", {"scores": scores}) == {"status": "ok"}
    assert [item["id"] for item in await list_staged_tasks(ana)] == ["low", "timeless", "high", posted["id"], "blank"]
    assert (await read_rows(cluster, "staged_tasks"))["closed"] == rows["closed"]


@pytest.mark.both_backends
async def test_concurrent_promotions_create_one_task(cluster, ana):
    posted = await asyncio.gather(
        *(ana.json("POST", STAGED_TASKS_URL, {"description": "Book the dentist"}) for _ in range(5))
    )
    responses = await asyncio.gather(*(ana.json("POST", f"{STAGED_TASKS_URL}/{item['id']}/promote") for item in posted))
    assert responses == [responses[0]] * 5
    assert responses[0]["promoted"]
    assert await list_descriptions(ana) == ["Book the dentist"]
    assert (await ana.json("POST", STAGED_TASKS_URL, {"description": "Book the dentist "}))["completed"]

    task_id = responses[0]["promoted_task"]["id"]
    await ana.json("DELETE", f"{TASKS_URL}/{task_id}")
    repeated = await ana.json("POST", f"{STAGED_TASKS_URL}/{posted[0]['id']}/promote")
    assert repeated["promoted_task"] == {"id": task_id, "candidate_id": posted[0]["id"]}
    assert await list_descriptions(ana) == []


async def test_row_is_converted_resolved_and_deleted_in_one_commit(cluster, ana):
    rows = {
        "first": build_legacy_row("Call the bank", 2, priority="high"),
        "duplicate": build_legacy_row("call the bank", 1),
        "other": build_legacy_row("Other"),
    }
    await seed_rows(cluster, "staged_tasks", rows)
    cluster.spy.inject_failure("documents.commit", "action_items", times=1)
    assert (await ana.post(f"{STAGED_TASKS_URL}/promote")).status_code == 503
    assert await read_rows(cluster, "staged_tasks") == rows
    assert await list_candidates(ana) == []

    task = (await ana.json("POST", f"{STAGED_TASKS_URL}/promote"))["promoted_task"]
    assert task["description"] == "Call the bank"
    assert task["priority"] == "high"
    assert task["source"] == "legacy_staged"
    assert (await ana.json("POST", f"{STAGED_TASKS_URL}/duplicate/promote"))["promoted_task"]["id"] == task["id"]
    assert await request_error(ana, "POST", f"{STAGED_TASKS_URL}/first/promote") == (
        404,
        "Staged task not found or already promoted",
    )

    for row_id in ("other", "other", "unknown"):
        assert await ana.json("DELETE", f"{STAGED_TASKS_URL}/{row_id}") == {"status": "ok"}
    [rejected] = await list_candidates(ana, status="rejected")
    assert rejected["resolution_reason"] == "legacy_delete"
    closed = await request_error(ana, "POST", f"{STAGED_TASKS_URL}/{rejected['candidate_id']}/promote")
    assert closed == (404, "Staged task not found or already closed")
    empty_response = await ana.json("POST", f"{STAGED_TASKS_URL}/promote")
    assert empty_response["promoted"] is False
    assert empty_response["reason"] == "No staged tasks available"
    assert await read_rows(cluster, "staged_tasks") == {}


async def test_clear_rejects_only_staged_candidates(cluster, ana):
    await seed_rows(cluster, "staged_tasks", {"a": build_legacy_row("A"), "b": build_legacy_row("B")})
    await ana.json("POST", STAGED_TASKS_URL, {"description": "A"})
    other = await create_candidate(ana)
    assert await ana.json("DELETE", STAGED_TASKS_URL) == {"status": "ok", "deleted_count": 2}
    assert await list_staged_tasks(ana) == []
    assert await list_candidates(ana, status="pending") == [other]
    assert (await ana.post(f"{STAGED_TASKS_URL}/{other['candidate_id']}/promote")).status_code == 404


async def test_row_that_is_invalid_as_candidate_is_rejected_and_kept(cluster, ana):
    expected_error = (422, "Staged task cannot be represented canonically")
    await seed_rows(cluster, "staged_tasks", {"long": build_legacy_row("x" * 4097, 1), "fine": build_legacy_row()})
    assert await request_error(ana, "POST", STAGED_TASKS_URL, {"description": "  "}) == expected_error
    assert (
        await request_error(ana, "POST", f"{STAGED_TASKS_URL}/long/promote")
        == await request_error(ana, "DELETE", STAGED_TASKS_URL)
        == expected_error
    )
    assert list(await read_rows(cluster, "staged_tasks")) == ["long"]


async def test_staged_write_is_fenced_by_its_initial_generation(cluster, ana):
    async def advance_generation(call):
        if call.name == "documents.commit" and call.touches("candidates"):
            await set_generation(cluster, 1)

    cluster.spy.before.append(advance_generation)
    assert await request_error(ana, "POST", STAGED_TASKS_URL, {"description": "Late"}) == (
        409,
        "Task account generation changed",
    )
    assert await read_rows(cluster, "candidates") == {}


async def test_migration_routes_count_without_writing(cluster, ana):
    await seed_rows(cluster, "staged_tasks", {name: build_legacy_row(completed=name == "c") for name in "abcd"})
    before = await read_document_versions(cluster)
    report = await ana.json("POST", "/v1/candidates/migrate-staged", {"after_id": "a", "limit": 2})
    assert report.items() >= {"scanned": 2, "unchanged": 2, "created": 0, "checkpoint": "c", "dry_run": True}.items()
    assert (await ana.json("POST", "/v1/candidates/migrate-staged", {"after_id": "d"}))["checkpoint"] == "d"
    assert await ana.json("POST", f"{STAGED_TASKS_URL}/migrate") == {
        "status": "legacy task migration retired; no action taken"
    }
    for url in (f"{STAGED_TASKS_URL}/migrate-conversation-items", f"{TASKS_URL}/restore-legacy-conversation-items"):
        assert (await ana.json("POST", url)).items() >= {"status": "ok", "restored": 0, "has_more": False}.items()
    assert await read_document_versions(cluster) == before

"""A deleted task leaves no text, and its deletion depends neither on Pinecone nor on the size of a batch."""

import json

import pytest

from afterword.common.crypto import get_cipher
from afterword.common.hashing import compute_hashed_id
from services.tasks.tests.factories import (
    ACCEPTED_FIELDS,
    TASKS_URL,
    build_iso_time,
    build_legacy_row,
    build_proposal,
    build_time,
    create_candidate,
    create_task,
    list_candidates,
    list_tasks,
    read_rows,
    resolve_candidate,
    seed_rows,
)
from services.tasks.tests.integration.planning import factories as planning
from tests.harness.clients import wait_until
from tests.harness.loopback import run_loopback_server

STAGED_TASKS_URL = "/v1/staged-tasks"


async def find_task_paths_containing(cluster, text):
    """Return the paths of the rows that contain `text`, apart from the conversation and its link in chat."""
    rows = await cluster.decrypted.read_account("ana")
    return [
        path
        for path, data in rows.items()
        if text in repr(data).lower() and "/conversation" not in path and data.get("source") != "capture_arrival"
    ]


async def export_task_sections(user):
    export = await user.json("GET", "/v1/users/export")
    return json.dumps([export[name] for name in ("action_items", "task_data", "task_tombstones")]).lower()


@pytest.mark.both_backends
async def test_deleting_a_captured_task_erases_its_text_from_every_collection(cluster, ana):
    await planning.record_conversation(cluster, ana, "I will order the marzipan tomorrow.", source="phone")
    [task] = await list_tasks(ana)
    receipt = await ana.json(
        "POST", "/v1/work-intents", {"origin": "task", "task_id": task["id"]}, **planning.build_fenced_options()
    )
    url = f"/v1/workstreams/{receipt['workstream_id']}"
    await ana.json("PATCH", url, {"objective": "A good party"}, **planning.build_fenced_options())
    await planning.append_note(ana, url, "Moved order the marzipan to Friday", "task_change")
    checkpoint = {"runtime_id": "r", "last_event_sequence": 1, "context_summary": "Next: Order the marzipan."}
    await ana.json("PUT", f"{url}/checkpoints/r", checkpoint, **planning.build_fenced_options())
    await create_task(ana, "Buy candles", workstream_id=receipt["workstream_id"])
    card = next(card for card in await planning.list_cards(ana) if card["subject_id"] == task["id"])
    await planning.send_feedback(ana, card, "later")
    await ana.json(
        "POST",
        "/v1/chat/deferrals",
        planning.build_deferral(ana, planning.build_question("task", task["id"], "Got the marzipan?")),
    )
    await ana.json("PATCH", f"{TASKS_URL}/{task['id']}", {"description": "Order more marzipan"})
    offered = await planning.poll_intents(ana)
    await ana.json("POST", f"{TASKS_URL}/share", {"task_ids": [task["id"]]})
    assert len({path.split("/")[-2] for path in await find_task_paths_containing(cluster, "marzipan")}) == 11

    await ana.json("DELETE", f"{TASKS_URL}/{task['id']}")

    assert await find_task_paths_containing(cluster, "marzipan") == []
    assert await find_task_paths_containing(cluster, card["dedupe_key"]) == []
    assert "marzipan" not in await export_task_sections(ana)
    [candidate] = (await read_rows(cluster, "candidates")).values()
    assert [capture["fingerprint"] for capture in candidate["captures"]] == [""]
    assert (await resolve_candidate(ana, candidate))["task_id"] == task["id"]
    assert (await ana.json("GET", url))["workstream"]["objective"] == "A good party"
    assert (await planning.send_feedback(ana, card, "do_now"))["subject_id"] == task["id"]
    assert await planning.poll_intents(ana, *offered) == []


async def test_deleting_a_manual_task_erases_its_previous_description_from_an_unlinked_workstream(cluster, ana):
    _, receipt = await planning.create_workstream(ana, "Order the marzipan")
    url = f"{TASKS_URL}/{receipt['task_id']}"
    await ana.json("PATCH", url, {"description": "Order sweets", "workstream_id": None})
    await ana.json("DELETE", url)
    assert await find_task_paths_containing(cluster, "marzipan") == []


async def test_deleting_staged_and_promoted_tasks_erases_their_rows_and_candidates(cluster, ana):
    await seed_rows(cluster, "action_items", {"t1": build_legacy_row("Buy marzipan")})
    closed = build_legacy_row("Buy marzipan", completed=True, promoted_to="t1")
    await seed_rows(cluster, "staged_tasks", {"closed": closed, "open": build_legacy_row("Wrap marzipan")})
    body = {"description": "Taste marzipan", "metadata": "marzipan shop"}
    created = await ana.json("POST", STAGED_TASKS_URL, body)
    promoted = await ana.json("POST", f"{STAGED_TASKS_URL}/{created['id']}/promote")

    await ana.json("POST", f"{TASKS_URL}/batch-delete", {"ids": ["t1", promoted["promoted_task"]["id"]]})
    await ana.json("DELETE", f"{STAGED_TASKS_URL}/open")

    assert await find_task_paths_containing(cluster, "marzipan") == []
    repeated = await ana.json("POST", STAGED_TASKS_URL, body)
    assert repeated["id"] == created["id"]
    assert repeated["description"] == "Taste marzipan"
    assert repeated["completed"] is True


async def test_an_export_completes_deletions_that_omi_and_format_1_made(cluster, ana):
    rejected = ACCEPTED_FIELDS | {"status": "rejected", "resolution_reason": "deleted_from_conversation"}
    rows = {
        "a": build_proposal("Buy marzipan") | ACCEPTED_FIELDS | {"result_task_id": "t1"},
        "omi": build_proposal("Sell marzipan") | ACCEPTED_FIELDS | {"result_task_id": "t2"},
        "b": build_proposal("Eat marzipan") | rejected,
    }
    await seed_rows(cluster, "candidates", rows)
    await seed_rows(cluster, "task_interventions", {"card": {"subject_id": "t1", "headline": "Buy marzipan"}})
    await seed_rows(cluster, "task_tombstones", {"action_items:t1": {"deleted_at": build_time(1)}})

    assert "marzipan" not in await export_task_sections(ana)
    assert await find_task_paths_containing(cluster, "marzipan") == []
    assert len(await list_candidates(ana)) == 3


async def test_deleting_a_goal_removes_the_chat_prompts_about_it(cluster, ana):
    goal = await planning.create_goal(ana, "Read 20 books")
    await create_task(ana)
    await ana.json(
        "POST",
        "/v1/chat/deferrals",
        planning.build_deferral(ana, planning.build_question("goal", goal["id"], "Read 20 books yet?")),
    )
    assert "20 books" in repr(await planning.poll_intents(ana))

    await ana.json("DELETE", f"{planning.GOALS_URL}/{goal['id']}")

    assert "20 books" not in repr(await planning.poll_intents(ana))
    assert await find_task_paths_containing(cluster, "20 books") == [f"users/ana/goals/{goal['id']}"]


async def test_ids_that_depend_on_a_description_also_depend_on_the_encryption_secret(cluster, ana, monkeypatch):
    task = await create_task(ana, "Buy marzipan", due_at=build_iso_time(0))
    [card] = await planning.list_cards(ana)
    await planning.send_feedback(ana, card, "later")
    assert compute_hashed_id("override", "ana", 0, card["dedupe_key"]) not in await read_rows(
        cluster, "task_attention_overrides"
    )
    assert card["intervention_id"] != compute_hashed_id("intervention", card["output_version"], card["dedupe_key"])
    await ana.json("DELETE", f"{TASKS_URL}/{task['id']}")

    async def create_under_secret(secret):
        monkeypatch.setattr("afterword.common.accounts.transaction.get_cipher", lambda _, uid: get_cipher(secret, uid))
        staged = await ana.json("POST", STAGED_TASKS_URL, {"description": "Wrap marzipan"})
        await create_candidate(ana, build_proposal("Taste marzipan"), key=secret)
        return staged["id"]

    assert await create_under_secret("a" * 32) != await create_under_secret("b" * 32)
    assert len(await read_rows(cluster, "candidate_pending_claims")) == 4


async def test_a_batch_delete_of_large_rows_is_split_to_fit_the_commit_limit(cluster, ana):
    ids = [f"t{number}" for number in range(14)]
    for task_id in ids:
        await seed_rows(cluster, "action_items", {task_id: build_legacy_row(metadata="x" * 900_000)})
    await ana.json("POST", f"{TASKS_URL}/batch-delete", {"ids": ids})
    assert await read_rows(cluster, "action_items") == {}


async def test_vector_deletion_job_retries_through_a_pinecone_outage(cluster, ana):
    accepted = []
    attempts = []
    is_unavailable = True

    def handle_request(request):
        (attempts if is_unavailable else accepted).append(request.json)
        return (503 if is_unavailable else 200), {}

    async def has_attempt():
        return attempts

    with run_loopback_server(handle_request) as url:
        await cluster.restart("tasks", AFTERWORD_PINECONE_URL=url, AFTERWORD_PINECONE_API_KEY="key")
        await seed_rows(cluster, "action_items", {"t1": build_legacy_row()})
        await ana.json("DELETE", f"{TASKS_URL}/t1")
        assert await list_tasks(ana) == []
        await wait_until(has_attempt)
        is_unavailable = False
        await cluster.wait_until_idle()

    by_id, by_filter = accepted
    assert by_id["namespace"] == "ns4"
    assert by_id["ids"] == ["ana-t1"]
    assert by_filter["namespace"] == "ns4"
    assert all(value in json.dumps(by_filter["filter"]) for value in ('"ana"', "action_item_id", '"t1"'))

"""Capture and conversation sync, against a fake conversations service."""

import pytest

from afterword.api.conversations.v1.source_service_pb2 import SOURCE_STATE_DELETED, SOURCE_STATE_RETRACTED
from afterword.api.tasks.v1 import conversation_task_service_pb2 as pb
from afterword.api.tasks.v1.conversation_task_service_pb2_grpc import ConversationTaskServiceStub
from afterword.common.errors import UnavailableError
from services.tasks.tests.factories import (
    TASKS_URL,
    build_fence_headers,
    build_iso_time,
    build_legacy_row,
    build_proposal,
    build_time,
    create_candidate,
    create_task,
    list_candidates,
    list_descriptions,
    list_tasks,
    read_document_versions,
    read_rows,
    request_error,
    resolve_candidate,
    seed_rows,
    set_generation,
)
from services.tasks.tests.fake_source_service import build_extracted_task, install_fake_sources, sync_sources

DIRECT_REQUEST = {"capture_kind": "direct_request"}


@pytest.fixture(autouse=True)
def sources(monkeypatch):
    return install_fake_sources(monkeypatch)


@pytest.fixture
def extract_and_sync(sources, cluster, ana):
    async def sync_extraction(conversation_id, *items):
        sources.set_extraction(conversation_id, *items)
        await sync_sources(cluster, ana, conversation_id)

    return sync_extraction


async def get_tasks_by_description(user):
    return {task["description"]: task for task in await list_tasks(user)}


async def list_proposed_descriptions(user, **params):
    return sorted(candidate["task_change"]["description"] for candidate in await list_candidates(user, **params))


@pytest.mark.both_backends
async def test_each_item_gets_its_own_outcome_and_none_is_dropped(cluster, ana, extract_and_sync):
    await extract_and_sync(
        "c1",
        build_extracted_task("Send the lease", "s1", due_at=build_time(1)),
        build_extracted_task("Review the draft", **DIRECT_REQUEST),
        build_extracted_task("Get fit", concrete_deliverable=False),
        build_extracted_task("Subscribe now", public_broadcast=True),
    )
    [task] = await list_tasks(ana)
    assert task.items() >= {"description": "Send the lease", "conversation_id": "c1", "source": "conversation"}.items()
    assert task["due_at"] == build_iso_time(1)
    assert task["due_confidence"] == 1
    assert task["provenance"][0]["transcript_segment_ids"] == ["s1"]
    assert await list_proposed_descriptions(ana, status="pending") == ["Get fit", "Review the draft", "Subscribe now"]
    assert await list_proposed_descriptions(ana, surface="suggested") == ["Review the draft"]
    reasons = {row.get("held_reason") for row in (await read_rows(cluster, "candidates")).values()}
    assert reasons == {None, "not_concrete", "public_broadcast"}

    await cluster.wait_until_idle()
    before = await read_document_versions(cluster)
    await sync_sources(cluster, ana, "c1")
    assert await read_document_versions(cluster) == before
    await extract_and_sync("c1")
    assert await list_tasks(ana) == [task]


async def test_reprocessing_replaces_only_unmodified_tasks(ana, extract_and_sync):
    descriptions = ["Send the lease", "Pay the rent", "Call the bank", "Book the dentist", "Buy stamps", "Fix the gate"]
    await extract_and_sync(
        "c1",
        *(build_extracted_task(text, f"s{index}") for index, text in enumerate(descriptions)),
        build_extracted_task("Review the draft", **DIRECT_REQUEST),
    )
    before = await get_tasks_by_description(ana)
    await ana.json("PATCH", f"{TASKS_URL}/{before['Send the lease']['id']}", {"completed": True})
    await ana.json("PATCH", f"{TASKS_URL}/{before['Pay the rent']['id']}", {"description": "Rent!"})
    await ana.json("PATCH", f"{TASKS_URL}/{before['Fix the gate']['id']}", {"sort_order": 1})
    await ana.json("DELETE", f"{TASKS_URL}/{before['Call the bank']['id']}")
    await resolve_candidate(ana, (await list_candidates(ana, status="pending"))[0], "reject")

    for _ in range(2):  # Every item has a new id, and most are reworded.
        reworded = ["Send the lease to Ines", "Pay the rent", "Call the bank again", "Book a dentist visit"]
        items = [build_extracted_task(text, f"s{index}", due_at=build_time(2)) for index, text in enumerate(reworded)]
        await extract_and_sync(
            "c1", *items, build_extracted_task("Review the draft"), build_extracted_task("Water the plants")
        )
        after = await get_tasks_by_description(ana)
        assert after.keys() == {"Send the lease", "Rent!", "Book a dentist visit", "Fix the gate", "Water the plants"}
        assert after["Send the lease"]["completed"]
        assert (
            after["Book a dentist visit"].items()
            >= {"id": before["Book the dentist"]["id"], "due_at": build_iso_time(2)}.items()
        )
        assert await list_candidates(ana, status="pending") == []


async def test_omi_tasks_are_linked_without_duplication_and_stay_deleted(cluster, ana, extract_and_sync):
    rows = {
        "kept": build_legacy_row("Send lease", conversation_id="c1"),
        "unmatched": build_legacy_row("Something else", conversation_id="c1", source="conversation"),
        "soft": build_legacy_row("Pay the rent", conversation_id="c1", deleted=True),
        "deleted": build_legacy_row("Call the bank", conversation_id="c1"),
    }
    await seed_rows(cluster, "action_items", rows)
    await ana.json("DELETE", f"{TASKS_URL}/deleted")
    assert "bank" not in repr(await read_rows(cluster, "task_tombstones"))
    for _ in range(2):
        await extract_and_sync(
            "c1",
            build_extracted_task("Send the lease"),
            build_extracted_task("Pay the rent"),
            build_extracted_task("Call the bank"),
            build_extracted_task("Buy stamps"),
        )
        assert sorted(await list_descriptions(ana)) == ["Buy stamps", "Send lease", "Something else"]


async def test_commitment_in_two_conversations_is_one_task_until_both_are_retracted(
    cluster, ana, sources, extract_and_sync
):
    await extract_and_sync("c1", build_extracted_task("Buy marzipan"))
    await extract_and_sync("c2", build_extracted_task("buy marzipan"))
    [task] = await list_tasks(ana)
    assert [ref["id"] for ref in task["provenance"]] == ["c1", "c2"]

    sources.update_source("c1", state=SOURCE_STATE_RETRACTED)
    await sync_sources(cluster, ana, "c1")
    [remaining] = await list_tasks(ana)
    assert remaining["id"] == task["id"]
    assert remaining["conversation_id"] == "c2"
    assert len(remaining["provenance"]) == 1

    sources.update_source("c2", state=SOURCE_STATE_RETRACTED)
    await sync_sources(cluster, ana, "c2")
    rows = await cluster.decrypted.get_many(list(await read_document_versions(cluster)))
    assert "marzipan" not in repr(rows).lower()


async def test_restating_open_task_proposes_update_and_restating_completed_task_creates_one(ana, extract_and_sync):
    manual_task = await create_task(ana, "Buy stamps")
    await extract_and_sync("c1", build_extracted_task("buy stamps"))
    [update] = await list_candidates(ana)
    assert update["proposed_action"] == "update"
    assert update["task_id"] == manual_task["id"]
    assert await list_tasks(ana) == [manual_task]
    await ana.json("PATCH", f"{TASKS_URL}/{manual_task['id']}", {"completed": True})
    await extract_and_sync("c2", build_extracted_task("Buy stamps"))
    assert [task["completed"] for task in await list_tasks(ana)] == [False, True]


async def test_task_update_proposes_a_change_to_the_referenced_task(ana, sources, extract_and_sync):
    await extract_and_sync(
        "c1",
        build_extracted_task("Send the lease", spoken_at=build_time(1)),
        build_extracted_task("Book the dentist", spoken_at=build_time(1)),
    )
    await extract_and_sync(
        "before", build_extracted_task("Send the lease", candidate_action="complete", spoken_at=build_time(0))
    )
    updates = (
        build_extracted_task("Send the lease", candidate_action="complete"),
        build_extracted_task("The dentist", candidate_action="update", due_at=build_time(9)),
    )
    await extract_and_sync("c2", *updates)
    await extract_and_sync("c2", *updates)
    pending = {candidate["proposed_action"]: candidate for candidate in await list_candidates(ana, status="pending")}
    assert len(await list_candidates(ana, status="pending")) == 3
    assert pending["create"]["evidence_refs"][0]["id"] == "before"
    assert [task["completed"] for task in await list_tasks(ana)] == [False, False]
    assert await list_candidates(ana, surface="suggested") == []

    await resolve_candidate(ana, pending["complete"])
    await resolve_candidate(ana, pending["update"])
    await extract_and_sync("c2", *updates)
    await extract_and_sync("c1", build_extracted_task("Water the plants"))
    tasks = await get_tasks_by_description(ana)
    assert tasks["Send the lease"]["completed"] is True
    assert tasks["Book the dentist"]["due_at"] == build_iso_time(9)
    assert len(tasks) == 3
    assert len(await list_candidates(ana, status="pending")) == 1


@pytest.mark.both_backends
async def test_tasks_keep_ids_and_follow_their_segments_through_merge_and_split(
    cluster, ana, sources, extract_and_sync
):
    await extract_and_sync(
        "a", build_extracted_task("Send the lease", "a1"), build_extracted_task("Call the bank", "a2")
    )
    await extract_and_sync(
        "b",
        build_extracted_task("Pay the rent", "b1"),
        build_extracted_task("Review the draft", "b2", **DIRECT_REQUEST),
    )
    await create_task(ana, "Typed", conversation_id="b")
    await ana.json("DELETE", f"{TASKS_URL}/{(await get_tasks_by_description(ana))['Call the bank']['id']}")
    ids = {text: task["id"] for text, task in (await get_tasks_by_description(ana)).items()}

    sources.merge_sources("m", "a", "b")
    await sync_sources(cluster, ana, "m", "a", "b")
    assert {task["id"] for task in await list_tasks(ana, conversation_id="m")} == set(ids.values())
    sources.split_source("m", "x", "y", {"a2", "b1", "b2"})
    await sync_sources(cluster, ana, "y", "x")
    locations = {
        text: (task["id"], task["conversation_id"]) for text, task in (await get_tasks_by_description(ana)).items()
    }
    assert locations == {
        text: (ids[text], conversation_id)
        for text, conversation_id in {"Send the lease": "x", "Typed": "x", "Pay the rent": "y"}.items()
    }
    [pending] = await list_candidates(ana, status="pending")
    assert [ref["id"] for ref in pending["evidence_refs"]] == ["y"]


async def test_cascade_deletes_omi_candidates_and_tasks_but_plain_delete_does_not(
    cluster, ana, sources, extract_and_sync
):
    refs = [{"kind": "conversation", "id": "c1", "scope": "canonical"}]
    accepted = {
        "status": "accepted",
        "resolved_at": build_time(0),
        "result_task_id": "t1",
        "created_at": build_time(0),
        "idempotency_key": "i",
    }
    await seed_rows(cluster, "candidates", {"omi": build_proposal(evidence_refs=refs) | accepted})
    await seed_rows(
        cluster, "action_items", {"t1": build_legacy_row("Book the dentist", provenance=refs, candidate_id="omi")}
    )
    await create_candidate(ana, build_proposal("Proposed by a client", evidence_refs=refs))
    await create_task(ana, "Only cites it", provenance=refs)
    await extract_and_sync("c2", build_extracted_task("Stays"))

    sources.update_source("c1", state=SOURCE_STATE_RETRACTED)
    sources.update_source("c2", state=SOURCE_STATE_DELETED)
    await sync_sources(cluster, ana, "c1", "c2")
    assert {text: len(task["provenance"]) for text, task in (await get_tasks_by_description(ana)).items()} == {
        "Only cites it": 0,
        "Stays": 1,
    }
    assert await list_proposed_descriptions(ana) == ["Stays"]
    replay = await ana.post(
        "/v1/candidates",
        json=build_proposal("Proposed by a client", evidence_refs=refs),
        headers=build_fence_headers(0, "k"),
    )
    assert replay.status_code == 409


async def test_locked_conversation_locks_its_tasks_and_withholds_its_candidates(
    cluster, ana, sources, extract_and_sync
):
    await extract_and_sync(
        "c1", build_extracted_task("Send the lease"), build_extracted_task("Review the draft", **DIRECT_REQUEST)
    )
    [task] = await list_tasks(ana)
    [pending] = await list_candidates(ana, status="pending")
    sources.update_source("c1", is_locked=True)
    await extract_and_sync("c1", *sources.list_items("c1"), build_extracted_task("Pay the rent"))
    assert [task["is_locked"] for task in await list_tasks(ana)] == [True, True]
    assert await list_candidates(ana) == await list_candidates(ana, surface="suggested") == []
    url = f"/v1/candidates/{pending['candidate_id']}"
    for method, path in (("GET", url), ("POST", f"{url}/accept"), ("GET", f"{TASKS_URL}/{task['id']}")):
        assert (await ana.request(method, path, headers=build_fence_headers())).status_code == 402
    for path in ("action-items", "action-items/count"):
        locked = await request_error(ana, "GET", f"/v1/conversations/c1/{path}")
        assert locked == (402, "A paid plan is required to access this conversation.")
        assert await request_error(ana, "GET", f"/v1/conversations/nope/{path}") == (404, "Conversation not found")

    sources.update_source("c1", is_locked=False)
    await sync_sources(cluster, ana, "c1")
    assert await ana.json("GET", f"{TASKS_URL}/{task['id']}") == task
    assert await ana.json("GET", url) == pending


async def test_conversation_tasks_are_updated_and_deleted_by_description(cluster, ana, sources, extract_and_sync):
    await extract_and_sync(
        "c1",
        build_extracted_task("Send the lease"),
        build_extracted_task("Pay the rent"),
        build_extracted_task("Call the bank"),
        build_extracted_task("Review it", **DIRECT_REQUEST),
    )
    await create_task(ana, "Call the bank", "elsewhere")
    stub = cluster.create_stub(ConversationTaskServiceStub)
    target = {"owner": ana.owner, "conversation_id": "c1"}
    changes = [
        {"description": "send the lease", "completed": True},
        {"description": "Pay the rent", "new_description": "Rent"},
    ]
    assert (
        await stub.UpdateConversationTasks(pb.UpdateConversationTasksRequest(**target, changes=changes))
    ).updated_count == 2
    deleted = await stub.DeleteConversationTasks(
        pb.DeleteConversationTasksRequest(**target, description="Call the bank")
    )
    assert deleted.deleted_count == 1
    response = await ana.json("GET", "/v1/conversations/c1/action-items")
    assert [task["description"] for task in response["action_items"]] == ["Rent", "Send the lease"]
    assert await ana.json("GET", "/v1/conversations/c1/action-items/count") == {
        "total": 2,
        "completed": 1,
        "incomplete": 1,
    }

    assert (await stub.DeleteConversationTasks(pb.DeleteConversationTasksRequest(**target))).deleted_count == 2
    await extract_and_sync("c1", *sources.list_items("c1"))
    assert await list_descriptions(ana) == ["Call the bank"]
    assert await list_candidates(ana, status="pending") == []


async def test_capture_retries_after_malformed_control_row_and_commits_in_batches(cluster, ana, extract_and_sync):
    await set_generation(cluster, 1, surprise=True)
    with pytest.raises(UnavailableError):
        await extract_and_sync("c1", *(build_extracted_task(f"Do chore{number}") for number in range(230)))
    await set_generation(cluster, 1)
    await sync_sources(cluster, ana, "c1")
    assert len(set(await list_descriptions(ana))) == 230
    await extract_and_sync("c1", build_extracted_task("Do chore7"))
    assert await list_descriptions(ana) == ["Do chore7"]


async def test_merge_keeps_tasks_that_the_merged_extraction_does_not_cover(cluster, ana, sources, extract_and_sync):
    for conversation_id, text in (("emptied", "Send the lease"), ("restored", "Pay the rent"), ("plain", "Buy stamps")):
        await extract_and_sync(conversation_id, build_extracted_task(text))
    await extract_and_sync("emptied")
    sources.merge_sources("m1", "emptied", "plain")
    await sync_sources(cluster, ana, "m1")

    sources.sources["restored"].ClearField("extraction")
    sources.merge_sources("m2", "m1", "restored")
    sources.sources["m2"].unextracted_ids.append("restored")
    await sync_sources(cluster, ana, "m2")
    assert sorted(await list_descriptions(ana, conversation_id="m2")) == [
        "Buy stamps",
        "Pay the rent",
        "Send the lease",
    ]


async def test_client_candidate_inherits_conversation_lock_when_accepted(cluster, ana, sources):
    sources.update_source("c1", is_locked=True)
    refs = [{"kind": "conversation", "id": "c1", "scope": "canonical"}]
    await resolve_candidate(ana, await create_candidate(ana, build_proposal(evidence_refs=refs)))
    [task] = await list_tasks(ana)
    assert task["conversation_id"] == "c1"
    assert task["is_locked"] is True


async def test_undated_restatement_matches_task_but_different_due_time_does_not(ana, extract_and_sync):
    await extract_and_sync("c1", build_extracted_task("Call the bank", due_at=build_time(1)))
    await extract_and_sync("c2", build_extracted_task("Call the bank"))
    await extract_and_sync("c3", build_extracted_task("Call the bank", due_at=build_time(8)))
    assert [task["due_at"] for task in await list_tasks(ana)] == [build_iso_time(1), build_iso_time(8)]
    assert [candidate["proposed_action"] for candidate in await list_candidates(ana, status="pending")] == ["update"]


@pytest.mark.parametrize("origin", ["capture", "omi"])
@pytest.mark.parametrize("accepted", [False, True])
async def test_task_with_undated_restatement_survives_retraction_of_first_conversation(
    cluster, ana, sources, extract_and_sync, origin, accepted
):
    if origin == "omi":
        await seed_rows(
            cluster,
            "action_items",
            {"t1": build_legacy_row("Buy marzipan", conversation_id="c1", due_at=build_time(1))},
        )
    else:
        await extract_and_sync("c1", build_extracted_task("Buy marzipan", due_at=build_time(1)))
    await extract_and_sync("c2", build_extracted_task("Buy marzipan"))
    [task] = await list_tasks(ana)
    [restatement] = await list_candidates(ana, status="pending")
    if accepted:
        await resolve_candidate(ana, restatement)

    sources.update_source("c1", state=SOURCE_STATE_RETRACTED)
    await sync_sources(cluster, ana, "c1")
    await extract_and_sync("c2", build_extracted_task("Buy marzipan"))
    [remaining] = await list_tasks(ana)
    assert remaining["id"] == task["id"]
    assert remaining["conversation_id"] == "c2"
    assert {ref["id"] for ref in remaining["provenance"]} == {"c2"}

    sources.update_source("c2", state=SOURCE_STATE_RETRACTED)
    await sync_sources(cluster, ana, "c2")
    assert "marzipan" not in repr(await cluster.decrypted.get_many(list(await read_document_versions(cluster)))).lower()


async def test_restatement_keeps_task_after_reprocessing_but_task_update_does_not(ana, extract_and_sync):
    await extract_and_sync(
        "c1", build_extracted_task("Call the bank", due_at=build_time(1)), build_extracted_task("Book the dentist")
    )
    await extract_and_sync(
        "c2",
        build_extracted_task("Call the bank"),
        build_extracted_task("The dentist", candidate_action="update", due_at=build_time(9)),
    )
    await extract_and_sync("c1", build_extracted_task("Water the plants"))
    assert await list_descriptions(ana) == ["Call the bank", "Water the plants"]


async def test_captured_task_recreated_by_owner_is_not_removed_by_reprocessing(ana, extract_and_sync):
    await extract_and_sync("c1", build_extracted_task("Buy stamps"))
    [captured] = await list_tasks(ana)
    assert await create_task(ana, "Buy stamps") == captured
    await extract_and_sync("c1", build_extracted_task("Water the plants"))
    assert sorted(await list_descriptions(ana)) == ["Buy stamps", "Water the plants"]

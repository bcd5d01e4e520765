"""AccountDataService: export, restore and purge."""

import json

import pytest

from afterword.api.common.v1 import account_data_service_pb2 as pb
from afterword.api.common.v1.account_data_service_pb2_grpc import AccountDataServiceStub
from afterword.api.common.v1.event_pb2 import PushRequested
from afterword.common.errors import FailedPreconditionError, InvalidArgumentError
from afterword.common.hashing import compute_hashed_id
from afterword.common.store import build_collection_query
from afterword.tasks.storage.sections import SECTIONS
from services.tasks.tests.factories import (
    EVIDENCE,
    TASKS_URL,
    build_legacy_row,
    build_proposal,
    build_time,
    create_candidate,
    create_task,
    export_section,
    list_candidates,
    list_published_events,
    list_tasks,
    read_document_versions,
    read_rows,
    resolve_candidate,
    seed_rows,
    set_generation,
)


async def restore_records(cluster, user, section, records, **options):
    encoded = [record if isinstance(record, bytes) else json.dumps(record).encode() for record in records]
    request = pb.RestoreSectionRequest(owner=user.owner, section=section, records=encoded, **options)
    response = await cluster.create_stub(AccountDataServiceStub, "tasks").RestoreSection(request)
    return response.restored, response.skipped


async def seed_every_section(cluster):
    for section in SECTIONS.values():
        collection_path = (
            f"{section.parent_collection}/row/{section.collection}" if section.parent_collection else section.collection
        )
        await seed_rows(
            cluster,
            collection_path,
            {"row": build_legacy_row(signal={"last_seen_at": build_time(1)}, version=2, logical_key="plan")},
        )


@pytest.mark.both_backends
async def test_every_section_round_trips_with_native_times_and_restore_is_idempotent(cluster, ana, ben):
    await seed_every_section(cluster)
    assert len(SECTIONS) == 20
    for name, section in SECTIONS.items():
        [record], unreadable = await export_section(cluster, ana, name)
        assert record["id"] == "row"
        assert record.get("parent_id") == ("row" if section.parent_collection else None)
        assert unreadable == 0
        assert await restore_records(cluster, ben, name, [record], validate_only=True) == (0, 0)
        assert await restore_records(cluster, ben, name, [record, record]) == (1, 1)
        assert await export_section(cluster, ben, name) == ([record], 0)
    assert await read_rows(cluster, "task_feedback", "ben") == await read_rows(cluster, "task_feedback")
    heads = await cluster.decrypted.scan(build_collection_query("users/ben/workstreams/row", "artifact_heads"))
    assert [(row.id, row.data["version"]) for row in heads] == [
        (compute_hashed_id("artifact-head", "ben", "row", "plan"), 2)
    ]

    before = await read_document_versions(cluster, "ben")
    for name in SECTIONS:
        assert await restore_records(cluster, ben, name, (await export_section(cluster, ana, name))[0]) == (0, 1)
    assert await restore_records(cluster, ben, "goal_events", [{"id": "e", "parent_id": "unknown"}]) == (0, 1)
    assert await read_document_versions(cluster, "ben") == before


async def test_restored_tasks_and_candidates_join_the_current_generation(cluster, ana, ben):
    await resolve_candidate(ana, await create_candidate(ana))
    await create_candidate(ana, build_proposal("Still pending"), "other")
    await seed_rows(
        cluster,
        "action_items",
        {"locked": build_legacy_row("x" * 99, is_locked=True), "soft": build_legacy_row(deleted=True), "bad": {}},
    )
    records, unreadable = await export_section(cluster, ana, "action_items")
    assert sorted(len(record["description"]) for record in records) == [16, 99]
    assert unreadable == 1

    await set_generation(cluster, 3, "ben")
    for name in ("action_items", "candidates"):
        await restore_records(cluster, ben, name, (await export_section(cluster, ana, name))[0])
    assert await list_tasks(ben) == await list_tasks(ana)
    [pending] = await list_candidates(ben, status="pending")
    assert (await create_candidate(ben, build_proposal("Still pending"), generation=3))["candidate_id"] == pending[
        "candidate_id"
    ]
    assert (await resolve_candidate(ben, pending, generation=3))["newly_resolved"]


async def test_restore_skips_deleted_tasks_and_sends_no_push_to_forged_sender(cluster, ana, ben):
    task = await create_task(ana)
    records, _ = await export_section(cluster, ana, "action_items")
    await ana.json("DELETE", f"{TASKS_URL}/{task['id']}")
    forged = {"id": "forged", "description": "Spam", "shared_from": {"sender_uid": "ben"}}
    assert await restore_records(cluster, ana, "action_items", [*records, forged]) == (1, 1)
    await ana.json("PATCH", f"{TASKS_URL}/forged", {"completed": True})
    await cluster.wait_until_idle()
    assert [task["id"] for task in await list_tasks(ana)] == ["forged"]
    assert list_published_events(cluster, PushRequested) == []


async def test_invalid_record_is_reported_and_nothing_is_restored(cluster, ana):
    valid_record = {"id": "a", "description": "Fine"}
    for invalid_record in (
        b"{",
        [],
        {"description": "No id"},
        {"id": "b"},
        valid_record | {"n": 2**70},
        valid_record | {"grid": [[1]]},
        valid_record | {"__x__": 1},
    ):
        with pytest.raises(InvalidArgumentError, match="action_items: record 2"):
            await restore_records(cluster, ana, "action_items", [valid_record, invalid_record])
    with pytest.raises(InvalidArgumentError, match="no section"):
        await export_section(cluster, ana, "memories")
    assert await read_document_versions(cluster) == {}


@pytest.mark.both_backends
async def test_purge_leaves_only_the_control_row_and_the_head(cluster, ana, ben):
    await set_generation(cluster, 6)
    await seed_every_section(cluster)
    await resolve_candidate(ana, await create_candidate(ana, generation=6), generation=6)
    task = await create_task(ana, key="k")
    token = (await ana.json("POST", f"{TASKS_URL}/share", {"task_ids": [task["id"]]}))["token"]
    await ana.json("DELETE", f"{TASKS_URL}/row")
    other_task = await create_task(ben)
    stub = cluster.create_stub(AccountDataServiceStub, "tasks")
    request = pb.PurgeAccountRequest(uid="ana")
    with pytest.raises(FailedPreconditionError):
        await stub.PurgeAccount(request)

    await cluster.stop("privacy")
    await cluster.seed_documents({"account_deletions/ana": {"wipe_status": "running"}})
    assert (await ben.get(f"{TASKS_URL}/shared/{token}")).status_code == 404
    while not (response := await stub.PurgeAccount(request)).done:
        assert response.highest_generation == 6
    assert {path.split("/")[2] for path in await read_document_versions(cluster)} == {
        "heads",
        "task_intelligence_control",
    }
    assert response.highest_generation == 6
    assert await cluster.documents.scan(build_collection_query("", "task_shares")) == []
    assert await list_tasks(ben) == [other_task]


@pytest.mark.both_backends
async def test_non_finite_number_drops_no_record_from_lists_or_export(cluster, ana):
    nan = float("nan")
    infinity = float("inf")
    refs = [EVIDENCE | {"start_seconds": 1, "end_seconds": infinity}]
    state = {"created_at": build_time(0), "idempotency_key": "key", "account_generation": nan}
    await seed_rows(cluster, "candidates", {"c": build_proposal(confidence=nan, evidence_refs=refs) | state})
    await seed_rows(
        cluster, "action_items", {"t": build_legacy_row(due_confidence=nan, sort_order=infinity, provenance=refs)}
    )
    await seed_rows(cluster, "staged_tasks", {"s": build_legacy_row(relevance_score=nan)})
    await seed_rows(
        cluster, "goals", {"g": {"title": "Read", "metric": {"type": "numeric", "current": nan, "target": 5}}}
    )

    [candidate] = await list_candidates(ana)
    [task] = await list_tasks(ana)
    assert candidate["evidence_refs"][0]["start_seconds"] == task["provenance"][0]["start_seconds"] == 1
    assert len((await ana.json("GET", "/v1/staged-tasks"))["items"]) == 1
    assert [goal["target_value"] for goal in await ana.json("GET", "/v1/goals/all")] == [5]
    for section in ("candidates", "action_items", "staged_tasks", "goals"):
        records, unreadable_count = await export_section(cluster, ana, section)
        assert (len(records), unreadable_count) == (1, 0), section

"""CandidateService: the generation fence, idempotency, deduplication and resolution."""

import asyncio
import hashlib
from datetime import timedelta

import pytest

from afterword.api.tasks.v1.candidate_service_pb2 import CreateCandidateRequest
from afterword.api.tasks.v1.candidate_service_pb2_grpc import CandidateServiceStub
from afterword.api.tasks.v1.task_events_pb2 import TaskIntegrationRequested
from afterword.common.errors import InvalidArgumentError
from services.tasks.tests.factories import (
    EVIDENCE,
    TASKS_URL,
    build_fence_headers,
    build_iso_time,
    build_legacy_row,
    build_proposal,
    build_time,
    create_candidate,
    create_task,
    list_candidates,
    list_published_events,
    list_tasks,
    read_document_versions,
    read_rows,
    request_error,
    resolve_candidate,
    seed_rows,
    set_generation,
)

CANDIDATES_URL = "/v1/candidates"
STALE_GENERATION_ERROR = (409, "Account generation mismatch")
NOT_FOUND_ERROR = (404, "Candidate or task not found")
STATUS_BY_VERB = {"accept": "accepted", "reject": "rejected", "expire": "expired"}


def compute_omi_id(prefix, *parts):
    return f"{prefix}_" + hashlib.sha256("\x1f".join(parts).encode()).hexdigest()[:32]


def build_change_proposal(action, task_id, **fields):
    return build_proposal(proposed_action=action, task_id=task_id, task_change=fields)


async def request_resolution_error(user, candidate, verb="accept", generation=0):
    url = f"{CANDIDATES_URL}/{candidate['candidate_id']}/{verb}"
    return await request_error(
        user, "POST", url, None if verb == "accept" else {}, headers=build_fence_headers(generation)
    )


async def list_suggested_descriptions(user):
    return [candidate["task_change"]["description"] for candidate in await list_candidates(user, surface="suggested")]


async def test_control_read_does_not_write_and_first_fenced_write_creates_the_row(cluster, ana):
    async def get_control():
        return tuple((await ana.json("GET", f"{CANDIDATES_URL}/control")).values())

    assert await get_control() == ("read", 0, True)
    assert await read_document_versions(cluster) == {}
    await create_candidate(ana)
    assert await read_rows(cluster, "task_intelligence_control") == {
        "state": {"workflow_mode": "read", "account_generation": 0}
    }
    await set_generation(cluster, 4, workflow_mode="off", chat_first_ui_enabled=False)
    assert await get_control() == ("read", 4, True)

    await set_generation(cluster, 4, surprise=1)
    assert await get_control() == ("read", 0, True)
    assert (
        await request_error(ana, "POST", CANDIDATES_URL, build_proposal(), headers=build_fence_headers(0, "new"))
        == STALE_GENERATION_ERROR
    )
    cluster.spy.inject_failure("documents.get_many", "task_intelligence_control")
    assert await get_control() == ("off", 0, False)


@pytest.mark.both_backends
async def test_concurrent_accepts_create_one_task_with_omi_ids(cluster, ana):
    await set_generation(cluster, 2)
    candidate = await create_candidate(ana, generation=2)
    assert candidate["candidate_id"] == compute_omi_id("cand", "ana", "2", "k")
    assert candidate["idempotency_key"] == compute_omi_id("idem", "ana", "2", "k")
    assert candidate["task_change"]["owner"] == "unknown"
    replica_user = (await cluster.start_replica("tasks")).sign_in("ana")
    receipts = await asyncio.gather(
        *(resolve_candidate(user, candidate, generation=2) for user in [ana, replica_user] * 3)
    )
    assert sorted(receipt.pop("newly_resolved") for receipt in receipts) == [False] * 5 + [True]
    assert receipts == [receipts[0]] * 6
    assert receipts[0]["receipt_id"] == compute_omi_id("receipt", candidate["candidate_id"], "2", "accepted")
    [task] = await list_tasks(ana)
    assert task["id"] == receipts[0]["task_id"] == compute_omi_id("task", "ana", "2", candidate["candidate_id"])
    assert task["source"] == "desktop"
    assert task["provenance"] == candidate["evidence_refs"]
    assert (await create_candidate(ana, generation=2))["status"] == "accepted"
    await cluster.wait_until_idle()
    assert [event.task_id for event in list_published_events(cluster, TaskIntegrationRequested)] == [task["id"]]


async def test_resolved_candidate_replays_its_resolution_and_rejects_others(ana):
    for verb, status in STATUS_BY_VERB.items():
        candidate = await create_candidate(ana, build_proposal(verb), verb)
        receipt = await resolve_candidate(ana, candidate, verb)
        assert (await ana.json("GET", f"{CANDIDATES_URL}/{candidate['candidate_id']}"))["resolution_reason"] == status
        assert await resolve_candidate(ana, candidate, verb) == receipt | {"newly_resolved": False}
        for other in STATUS_BY_VERB.keys() - {verb}:
            assert await request_resolution_error(ana, candidate, other) == (409, f"Candidate already {status}")
        assert [candidate["candidate_id"] for candidate in await list_candidates(ana, status=status)] == [
            candidate["candidate_id"]
        ]
    page = await ana.json("GET", CANDIDATES_URL, params={"limit": 1, "offset": 1})
    assert [candidate["status"] for candidate in page["candidates"]] == ["rejected"]
    assert page["has_more"] is True


async def test_stale_generation_foreign_id_or_reused_key_changes_nothing(cluster, ana, ben):
    old = await create_candidate(ana)
    await set_generation(cluster, 1)
    current = await create_candidate(ana, generation=1)
    await cluster.wait_until_idle()
    before = await read_document_versions(cluster)
    for generation in (0, 2):
        assert (
            await request_error(
                ana, "POST", CANDIDATES_URL, build_proposal(), headers=build_fence_headers(generation, "k")
            )
            == STALE_GENERATION_ERROR
        )
        assert (
            await request_error(
                ana, "POST", f"{CANDIDATES_URL}/integrations/drain", headers=build_fence_headers(generation)
            )
            == STALE_GENERATION_ERROR
        )
    for verb in STATUS_BY_VERB:
        assert (
            await request_resolution_error(ana, current, verb, 0)
            == await request_resolution_error(ana, old, verb, 1)
            == STALE_GENERATION_ERROR
        )
        assert await request_resolution_error(ben, current, verb) == NOT_FOUND_ERROR
    reused = await request_error(
        ana, "POST", CANDIDATES_URL, build_proposal(confidence=0.8), headers=build_fence_headers(1, "k")
    )
    assert reused == (409, "idempotency key was already used for a different proposal")
    for user, candidate in ((ana, old), (ben, current)):
        assert await request_error(user, "GET", f"{CANDIDATES_URL}/{candidate['candidate_id']}") == (
            404,
            "Candidate not found",
        )
    assert await list_candidates(ana) == [current]
    assert await read_document_versions(cluster) == before
    assert await read_document_versions(cluster, "ben") == {}


async def test_generation_change_before_commit_is_detected(cluster, ana):
    candidate = await create_candidate(ana)

    async def advance_generation(call):
        if call.name == "documents.commit" and call.touches("action_items"):
            await set_generation(cluster, 1)

    cluster.spy.before.append(advance_generation)
    assert await request_resolution_error(ana, candidate) == STALE_GENERATION_ERROR
    assert await list_tasks(ana) == []


async def test_duplicate_proposals_merge_while_candidate_is_pending_or_task_is_open(cluster, ana):
    extra_refs = [EVIDENCE | {"id": f"mail-{number}"} for number in range(30)]
    first = await create_candidate(ana, build_proposal(confidence=0.6), "a")
    second = await create_candidate(ana, build_proposal("[screen] book the DENTIST ", evidence_refs=extra_refs), "b")
    assert second["candidate_id"] == first["candidate_id"]
    assert second["capture_confidence"] == 0.9
    assert len(second["evidence_refs"]) == 20
    dated = await create_candidate(
        ana, build_proposal(task_change={"description": "Book the dentist", "due_at": build_iso_time(1)}), "c"
    )
    assert dated["candidate_id"] != first["candidate_id"]

    cluster.advance_clock(days=15)
    fresh = await create_candidate(ana, key="d")
    assert fresh["candidate_id"] != first["candidate_id"]
    task_id = (await resolve_candidate(ana, fresh))["task_id"]
    assert (await create_candidate(ana, build_proposal(evidence_refs=extra_refs[5:6]), "e"))[
        "result_task_id"
    ] == task_id
    assert [ref["id"] for ref in (await list_tasks(ana))[0]["provenance"]] == ["mail-1", "mail-5"]
    await ana.json("PATCH", f"{TASKS_URL}/{task_id}", {"completed": True})
    assert (await create_candidate(ana, key="f"))["status"] == "pending"


async def test_accepted_change_applies_unless_target_is_locked_missing_or_of_another_generation(cluster, ana):
    task = await create_task(ana, priority="low")
    steps = [
        (
            build_change_proposal("update", task["id"], due_at=build_iso_time(3)),
            {"due_at": build_iso_time(3), "priority": "low", "source": "manual"},
        ),
        (build_change_proposal("complete", task["id"], status="completed"), {"completed": True}),
        (build_change_proposal("cancel", task["id"], status="cancelled"), {"completed": False, "completed_at": None}),
        (
            build_change_proposal("supersede", task["id"], status="superseded", superseded_by="t2"),
            {"superseded_by": "t2"},
        ),
    ]
    for number, (body, expected) in enumerate(steps):
        candidate = await create_candidate(ana, body, f"k{number}")
        assert {"status", "superseded_by"} <= candidate["task_change"].keys()
        assert (await resolve_candidate(ana, candidate))["task_id"] == task["id"]
        [updated] = await list_tasks(ana)
        assert updated.items() >= expected.items()
        assert len(updated["provenance"]) == 1

    await seed_rows(
        cluster,
        "action_items",
        {"locked": build_legacy_row(is_locked=True), "later": build_legacy_row(account_generation=5)},
    )
    locked_error = (402, "A paid plan is required to access this action item.")
    for task_id, expected_error in (
        ("locked", locked_error),
        ("later", STALE_GENERATION_ERROR),
        ("unknown", NOT_FOUND_ERROR),
    ):
        assert (
            await request_resolution_error(
                ana, await create_candidate(ana, build_change_proposal("update", task_id, priority="high"), task_id)
            )
            == expected_error
        )
    assert await request_resolution_error(ana, await create_candidate(ana, build_proposal(goal_id="nope"), "link")) == (
        409,
        "goal does not exist",
    )
    assert len(await list_candidates(ana, status="pending")) == 4


async def test_accepting_workstream_proposal_creates_workstream_and_anchor_task(cluster, ana):
    body = build_proposal(subject_kind="workstream")
    body["workstream_proposal"] = {
        "title": "Teeth",
        "objective": "Sort them out",
        "anchor_task": body.pop("task_change"),
    }
    receipt = await resolve_candidate(ana, await create_candidate(ana, body))
    [task] = await list_tasks(ana)
    assert task["id"] == receipt["task_id"]
    assert task["workstream_id"] == receipt["workstream_id"]
    assert list(await read_rows(cluster, "workstreams")) == [receipt["workstream_id"]]


async def test_invalid_proposal_is_rejected_over_rest_and_grpc(cluster, ana):
    incomplete_bodies = [
        {name: value for name, value in build_proposal().items() if name != key}
        for key in ("subject_kind", "proposed_action")
    ]
    for body in (
        *incomplete_bodies,
        build_change_proposal("update", "t"),
        build_change_proposal("update", "t", description=None),
        build_change_proposal("complete", "t", status="active"),
        build_change_proposal("supersede", "t", status="superseded"),
        build_proposal(status="accepted"),
        build_proposal(task_change={"description": "x", "due_at": "2025-01-01T00:00:00"}),
    ):
        assert (await ana.post(CANDIDATES_URL, json=body, headers=build_fence_headers(0, "k"))).status_code == 422, body
    payloadless_proposal = {
        "subject_kind": 1,
        "proposed_action": 1,
        "source_surface": "x",
        "evidence_refs": [{"kind": 7, "id": "a", "scope": 1}],
    }
    with pytest.raises(InvalidArgumentError, match="needs task_change"):
        await cluster.create_stub(CandidateServiceStub).CreateCandidate(
            CreateCandidateRequest(owner=ana.owner, proposal=payloadless_proposal, request_id="k")
        )
    assert await read_document_versions(cluster) == {}


async def test_resolution_claim_blocks_during_its_lease_and_permanently_after_mutation(cluster, ana):
    leased = await create_candidate(ana, build_proposal("A"), "a")
    started = await create_candidate(ana, build_proposal("B"), "b")
    claim = {"status": "active", "phase": "pre_mutation", "lease_expires_at": cluster.now() + timedelta(seconds=60)}
    claims = {leased["candidate_id"]: claim, started["candidate_id"]: claim | {"phase": "mutation_started"}}
    await seed_rows(cluster, "candidate_resolution_claims", claims)
    blocked = (409, "Candidate resolution is already claimed")
    assert [await request_resolution_error(ana, leased, verb) for verb in STATUS_BY_VERB] == [blocked] * 3
    cluster.advance_clock(seconds=61)
    assert (await resolve_candidate(ana, leased))["newly_resolved"]
    assert await request_resolution_error(ana, started) == blocked


async def test_omi_candidates_replay_by_alias_or_content_and_malformed_rows_are_skipped(cluster, ana):
    def build_candidate_row(key, **fields):
        return (
            build_proposal()
            | {
                "account_generation": 0,
                "idempotency_key": compute_omi_id("idem", "ana", "0", key),
                "created_at": build_time(0),
            }
            | fields
        )

    canonical_json = (
        '{"capture_confidence":0.9,"evidence_refs":[{"device_id":null,"end_seconds":null,"excerpt_hash":null,'
        '"id":"mail-1","kind":"external","scope":"canonical","start_seconds":null,"transcript_segment_ids":null,'
        '"version":null}],"goal_id":null,"ownership_confidence":0.9,"proposed_action":"create",'
        '"source_surface":"desktop","subject_kind":"task","task_change":{"description":"Book the dentist",'
        '"due_at":null,"due_confidence":null,"owner":"unknown","priority":null,"recurrence_parent_id":null,'
        '"recurrence_rule":null},"workstream_id":null}'
    )
    alias = {"candidate_id": "holder", "request_hash": compute_omi_id("request", "ana", "0", canonical_json)}
    await seed_rows(cluster, "candidate_idempotency_aliases", {compute_omi_id("idem", "ana", "0", "aliased"): alias})
    valid_rows = {
        "holder": build_candidate_row("x"),
        compute_omi_id("cand", "ana", "0", "old"): build_candidate_row("old"),
    }
    malformed = [
        {"extra": 1},
        {"resolved_at": build_time(1)},
        {"status": "rejected"},
        {"status": "accepted", "resolved_at": build_time(1)},
        {"evidence_refs": []},
    ]
    await seed_rows(
        cluster,
        "candidates",
        valid_rows | {f"bad{number}": build_candidate_row("y", **fields) for number, fields in enumerate(malformed)},
    )
    assert [(await create_candidate(ana, key=key))["candidate_id"] for key in ("aliased", "old")] == list(valid_rows)
    assert {candidate["candidate_id"] for candidate in await list_candidates(ana)} == set(valid_rows)


async def test_suggested_lists_five_newest_confident_unsuppressed_undecided_creations(cluster, ana):
    await create_candidate(ana, build_proposal("Too old"), "old")
    cluster.advance_clock(days=15)
    created = [await create_candidate(ana, build_proposal(f"Task {number}", 0.8), f"k{number}") for number in range(7)]
    await create_candidate(ana, build_proposal("Unsure", 0.79), "unsure")
    await create_candidate(ana, build_change_proposal("update", "t", description="A change"), "change")
    assert await list_suggested_descriptions(ana) == [f"Task {number}" for number in (6, 5, 4, 3, 2)]

    key = compute_omi_id("candidate", created[6]["candidate_id"])
    override = {
        "dedupe_key": key,
        "action": "later",
        "expires_at": cluster.now() + timedelta(days=1),
        "account_generation": 0,
    }
    await seed_rows(cluster, "task_attention_overrides", {compute_omi_id("override", "ana", "0", key): override})
    duplicate = (await read_rows(cluster, "candidates"))[created[5]["candidate_id"]]
    await seed_rows(cluster, "candidates", {"twin": duplicate})
    await resolve_candidate(ana, created[5], "reject", reason="not_mine")
    await cluster.restart("tasks")
    assert await list_suggested_descriptions(ana) == [f"Task {number}" for number in (4, 3, 2, 1, 0)]


async def test_drain_delivers_each_due_row_once(cluster, ana):
    def build_outbox_row(status, **fields):
        return {"task_id": status, "account_generation": 0, "status": status, "attempt_count": 1} | fields

    rows = {status: build_outbox_row(status) for status in ("pending", "failed", "completed", "suppressed")}
    rows |= {
        "leased": build_outbox_row("processing", claimed_at=cluster.now()),
        "old": build_outbox_row("pending", account_generation=7),
    }
    await seed_rows(cluster, "candidate_integration_outbox", rows)

    async def drain_outbox(limit=100):
        return (
            await ana.json("POST", f"{CANDIDATES_URL}/integrations/drain?limit={limit}", headers=build_fence_headers())
        )["scheduled"]

    assert [await drain_outbox(1), await drain_outbox(), await drain_outbox()] == [1, 1, 0]
    cluster.advance_clock(seconds=301)
    assert await drain_outbox() == 1
    await cluster.wait_until_idle()
    assert [event.task_id for event in list_published_events(cluster, TaskIntegrationRequested)] == [
        "pending",
        "failed",
        "processing",
    ]

"""Every fenced route, against a stale generation, a reused key and another owner's ids."""

from typing import NamedTuple

import pytest

from afterword.api.tasks.v1.goal_pb2 import GoalProgressEvent
from afterword.api.tasks.v1.goal_service_pb2 import AppendGoalEventRequest
from afterword.api.tasks.v1.goal_service_pb2_grpc import GoalServiceStub
from afterword.common.errors import InvalidArgumentError
from services.tasks.tests.factories import create_task, read_document_versions, request_error, set_generation
from services.tasks.tests.integration.planning.factories import (
    GOALS_URL,
    INTELLIGENCE_URL,
    MAC_HEADERS,
    WORKFLOW_CONFLICT,
    build_artifact,
    build_context_snapshot,
    build_deferral,
    build_fenced_options,
    build_open_loop_snapshot,
    build_poll_request,
    build_question,
    create_goal,
    create_workstream,
    format_offset_time,
)

STALE_MESSAGE = "account generation mismatch"
REUSED_MESSAGE = "idempotency key was reused with different content"
WORKFLOW_MESSAGE = WORKFLOW_CONFLICT[1]
REUSED_PREFIX = "idempotency key was used for "


class FencedWrite(NamedTuple):
    method: str
    url: str
    body: dict | None
    conflicting_fields: dict | None
    """Merged into `body` to make a request with different content."""
    reused_key_message: str = WORKFLOW_MESSAGE
    stale_generation_message: str = WORKFLOW_MESSAGE


@pytest.fixture
def mac(cluster):
    return cluster.sign_in("ana", **MAC_HEADERS)


@pytest.fixture
async def writes(cluster, mac):
    goal_id = (await create_goal(mac))["id"]
    task_id = (await create_task(mac))["id"]
    goal_url = f"{GOALS_URL}/{goal_id}"
    (workstream_url, receipt) = await create_workstream(mac)
    draft = await mac.json("POST", f"{workstream_url}/artifacts", build_artifact(), **build_fenced_options())
    subject = {"subject_kind": "task", "subject_id": task_id}
    feedback = await mac.json(
        "POST", f"{INTELLIGENCE_URL}/feedback", subject | {"action": "edit"}, **build_fenced_options()
    )
    intervention = subject | {
        "surface": "suggested",
        "dedupe_key": "d",
        "expires_at": format_offset_time(cluster, hours=1),
    }
    outcome = subject | {"attribution_chain_id": feedback["attribution_chain_id"], "outcome_code": "task_completed"}
    checkpoint = {"runtime_id": "r", "last_event_sequence": 1, "context_summary": "A"}
    pause = {"status": "paused", "relationship_disposition": "retain"}
    loops = build_open_loop_snapshot(cluster, receipt["workstream_id"])
    event = {"kind": "milestone", "summary": "A"}
    status_url = f"{workstream_url}/artifacts/{draft['artifact_id']}/status"
    await cluster.wait_until_idle()
    return [
        FencedWrite("POST", f"{GOALS_URL}/canonical", {"title": "A"}, {"title": "B"}, REUSED_MESSAGE, STALE_MESSAGE),
        FencedWrite("POST", f"{goal_url}/focus", {}, {"focus_rank": 3}, REUSED_MESSAGE, STALE_MESSAGE),
        FencedWrite("DELETE", f"{goal_url}/focus", None, None, REUSED_MESSAGE, STALE_MESSAGE),
        FencedWrite("POST", f"{goal_url}/lifecycle", pause, {"status": "achieved"}, REUSED_MESSAGE, STALE_MESSAGE),
        FencedWrite(
            "POST",
            f"{goal_url}/progress-events",
            event,
            {"summary": "B"},
            f"progress event {REUSED_MESSAGE}",
            STALE_MESSAGE,
        ),
        FencedWrite(
            "POST",
            "/v1/workflow-migrations/task-goal-links",
            {"links": [{"task_id": task_id, "goal_id": goal_id}]},
            {"links": []},
        ),
        FencedWrite("POST", "/v1/work-intents", {"origin": "task", "task_id": task_id}, {"title": "B"}),
        FencedWrite("PATCH", workstream_url, {"title": "A", "objective": "O"}, {"title": "B"}),
        FencedWrite("POST", f"{workstream_url}/events", event | {"kind": "user_note"}, {"summary": "B"}),
        FencedWrite("POST", f"{workstream_url}/artifacts", build_artifact(logical_key="new"), {"kind": "memo"}),
        FencedWrite("PATCH", status_url, {"status": "awaiting_review"}, {"status": "approved"}),
        FencedWrite("PUT", f"{workstream_url}/checkpoints/r", checkpoint, {"last_event_sequence": 2}),
        *(
            FencedWrite(
                method,
                f"{INTELLIGENCE_URL}/{path}",
                body,
                conflicting_fields,
                REUSED_PREFIX + message_suffix,
                STALE_MESSAGE,
            )
            for method, path, body, conflicting_fields, message_suffix in (
                ("POST", "interventions", intervention, {"dedupe_key": "e"}, "a different intervention"),
                ("POST", "feedback", subject | {"action": "edit"}, {"action": "complete"}, "different feedback"),
                ("POST", "outcomes", outcome, {"subject_id": "other"}, "a different outcome"),
                (
                    "PUT",
                    "context-snapshot",
                    build_context_snapshot(cluster),
                    {"snapshot_id": "s2"},
                    "a different context snapshot",
                ),
                ("PUT", "open-loop-snapshot", loops, {"conversation_id": "c2"}, "a different open-loop snapshot"),
            )
        ),
    ]


async def test_stale_generation_is_rejected_without_writes_or_replay(cluster, mac, writes):
    for write in writes:
        await mac.json(write.method, write.url, write.body, **build_fenced_options("k"))
    await cluster.wait_until_idle()
    await set_generation(cluster, 1)
    before = await read_document_versions(cluster)

    for write in writes:
        for key in ("k", "new"):
            assert await request_error(mac, write.method, write.url, write.body, **build_fenced_options(key)) == (
                409,
                write.stale_generation_message,
            ), write.url
    for url, body in (
        ("materialize-prompts", build_poll_request(mac)),
        ("deferrals", build_deferral(mac, build_question("task", "t"))),
    ):
        assert await request_error(mac, "POST", f"/v1/chat/{url}", body) == (409, STALE_MESSAGE)
        assert await request_error(mac, "POST", f"/v1/chat/{url}", body | {"owner_fence": "ben"}) == (404, "Not found")
    assert await read_document_versions(cluster) == before


async def test_repeated_key_replays_the_first_response_and_rejects_different_content(cluster, mac, writes):
    responses = [await mac.json(write.method, write.url, write.body, **build_fenced_options("k")) for write in writes]
    await cluster.wait_until_idle()
    await cluster.restart("tasks")
    before = await read_document_versions(cluster)

    for write, response in zip(writes, responses, strict=True):
        reordered = write.body and dict(reversed(write.body.items()))
        assert await mac.json(write.method, write.url, reordered, **build_fenced_options("k")) == response, write.url
        if write.conflicting_fields:
            assert await request_error(
                mac, write.method, write.url, write.body | write.conflicting_fields, **build_fenced_options("k")
            ) == (409, write.reused_key_message)
    assert await read_document_versions(cluster) == before


async def test_another_owner_cannot_access_the_resources(cluster, writes):
    ben = cluster.sign_in("ben", **MAC_HEADERS)
    before = await read_document_versions(cluster)
    writes_with_ids = [
        write for write in writes if "_" in write.url or write.url.endswith(("work-intents", "outcomes"))
    ]

    for write in writes_with_ids:
        assert (
            await ben.request(write.method, write.url, json=write.body, **build_fenced_options())
        ).status_code == 404, write.url
    link_write = writes[5]
    loops = writes[-1]
    assert (await ben.json("POST", link_write.url, link_write.body, **build_fenced_options()))["failed"] == 1
    assert (await ben.put(loops.url, json=loops.body | {"owner": "ben"}, **build_fenced_options())).status_code == 422
    assert (len(writes_with_ids), await read_document_versions(cluster)) == (11, before)


async def test_grpc_requests_are_validated_like_rest_requests(cluster, ana):
    request = AppendGoalEventRequest(owner=ana.owner, goal_id="g", request_id="k", event=GoalProgressEvent(summary="A"))

    with pytest.raises(InvalidArgumentError, match="kind"):
        await cluster.create_stub(GoalServiceStub).AppendGoalEvent(request)

from afterword.api.common.v1.event_pb2 import PushRequested
from afterword.api.common.v1.push_source_service_pb2 import GetPushRequest
from afterword.api.common.v1.push_source_service_pb2_grpc import PushSourceServiceStub
from services.tasks.tests.factories import (
    TASKS_URL,
    build_proposal,
    create_candidate,
    create_task,
    list_candidates,
    list_published_events,
    request_error,
    resolve_candidate,
)
from services.tasks.tests.integration.planning.factories import (
    INTELLIGENCE_URL,
    MAC_DEVICE_ID,
    MAC_HEADERS,
    PHONE_HEADERS,
    build_artifact,
    build_fenced_options,
    build_open_loop_snapshot,
    create_workstream,
    format_offset_time,
    get_feedback_subject,
    list_cards,
    send_feedback,
)

FEEDBACK_URL = f"{INTELLIGENCE_URL}/feedback"
OUTCOMES_URL = f"{INTELLIGENCE_URL}/outcomes"


async def test_later_suppresses_a_card_on_every_device_for_a_day(cluster, ana):
    await create_task(ana)

    await send_feedback(ana, (await list_cards(ana))[0], "later")

    cluster.advance_clock(hours=23)
    assert await list_cards(ana) == await list_cards(cluster.sign_in("ana", **PHONE_HEADERS)) == []
    cluster.advance_clock(hours=1, seconds=1)
    assert len(await list_cards(ana)) == 1


async def test_dismissal_persists_until_the_description_or_due_time_changes(cluster, ana):
    url = f"{TASKS_URL}/{(await create_task(ana))['id']}"

    for change in ({"description": "Buy oat milk"}, {"due_at": format_offset_time(cluster, days=2)}):
        await send_feedback(ana, (await list_cards(ana))[0], "dismiss", reason="not_useful")
        await ana.json("PATCH", url, {"priority": "high", "sort_order": 4})
        assert await list_cards(ana) == []
        await ana.json("PATCH", url, change)
        assert len(await list_cards(ana)) == 1


async def test_candidate_feedback_applies_to_suggested_and_can_reject_the_candidate(cluster, ana):
    await create_candidate(
        ana, build_proposal(task_change={"description": "Book the van", "due_at": format_offset_time(cluster, days=1)})
    )
    [card] = await list_cards(ana)
    assert len(await list_candidates(ana, surface="suggested")) == 1

    await send_feedback(ana, card, "later")
    assert await list_candidates(ana, surface="suggested") == []
    await send_feedback(ana, card, "dismiss", reason="not_mine")

    assert [(candidate["status"], candidate["resolution_reason"]) for candidate in await list_candidates(ana)] == [
        ("rejected", "not_mine")
    ]


async def test_already_handled_proposes_completion_and_leaves_the_task_open(ana):
    url = f"{TASKS_URL}/{(await create_task(ana))['id']}"

    feedback = await send_feedback(ana, (await list_cards(ana))[0], "dismiss", reason="already_handled")

    [completion] = await list_candidates(ana)
    assert (feedback["proposed_completion"], completion["source_surface"]) == (True, "feedback")
    assert feedback["proposed_completion_candidate_id"] == completion["candidate_id"]
    assert not (await ana.json("GET", url))["completed"]
    await resolve_candidate(ana, completion)
    assert (await ana.json("GET", url))["completed"]


async def test_feedback_must_match_its_action_and_intervention(cluster, ana):
    await create_task(ana)
    [card] = await list_cards(ana)
    body = get_feedback_subject(card) | {"intervention_id": card["intervention_id"], "action": "later"}

    for invalid in (
        {"reason": "not_mine"},
        {"action": "do_now", "later_until": format_offset_time(cluster, days=1)},
        {"intervention_id": None},
    ):
        assert (await ana.post(FEEDBACK_URL, json=body | invalid, **build_fenced_options())).status_code == 422
    for invalid, expected in (
        ({"later_until": format_offset_time(cluster, days=-1)}, (422, "later_until must be in the future")),
        ({"intervention_id": "nope"}, (404, "Intervention not found")),
        ({"subject_id": "other"}, (409, "feedback subject does not match intervention")),
    ):
        assert await request_error(ana, "POST", FEEDBACK_URL, body | invalid, **build_fenced_options()) == expected
    cluster.advance_clock(hours=2)
    assert (await ana.json("POST", FEEDBACK_URL, body, **build_fenced_options()))["dedupe_key"] == card["dedupe_key"]


async def test_outcome_subject_must_be_reachable_from_the_attribution_chain(cluster, ana):
    candidate = await create_candidate(ana)
    intervention_body = {
        "surface": "suggested",
        "subject_kind": "candidate",
        "subject_id": candidate["candidate_id"],
        "dedupe_key": "d",
    }
    expiry_error = await request_error(
        ana,
        "POST",
        f"{INTELLIGENCE_URL}/interventions",
        intervention_body | {"expires_at": format_offset_time(cluster)},
        **build_fenced_options(),
    )
    assert expiry_error == (422, "intervention must expire in the future")
    intervention = await ana.json(
        "POST",
        f"{INTELLIGENCE_URL}/interventions",
        intervention_body | {"expires_at": format_offset_time(cluster, days=1)},
        **build_fenced_options(),
    )
    task_id = (await resolve_candidate(ana, candidate))["task_id"]
    workstream_id = (
        await ana.json("POST", "/v1/work-intents", {"origin": "task", "task_id": task_id}, **build_fenced_options())
    )["workstream_id"]
    draft = await ana.json(
        "POST", f"/v1/workstreams/{workstream_id}/artifacts", build_artifact(), **build_fenced_options()
    )

    async def post_outcome(kind, subject_id, code, chain_id=intervention["attribution_chain_id"]):
        body = {"attribution_chain_id": chain_id, "subject_kind": kind, "subject_id": subject_id, "outcome_code": code}
        return (await ana.post(OUTCOMES_URL, json=body, **build_fenced_options())).status_code

    assert await post_outcome("task", task_id, "task_completed") == 200
    assert await post_outcome("workstream", workstream_id, "workstream_advanced") == 200
    assert await post_outcome("artifact", draft["artifact_id"], "artifact_approved") == 200
    assert await post_outcome("task", task_id, "artifact_approved") == 409
    assert await post_outcome("task", (await create_task(ana))["id"], "task_completed") == 409
    assert await post_outcome("task", task_id, "task_completed", "nope") == 404
    assert not (await ana.json("GET", f"{TASKS_URL}/{task_id}"))["completed"]


async def list_nudge_pushes(cluster, user):
    await cluster.wait_until_idle()
    stub = cluster.create_stub(PushSourceServiceStub, "tasks")
    events = list_published_events(cluster, PushRequested)
    requests = [
        GetPushRequest(owner=user.owner, kind="nudge", subject_id=event.subject_id)
        for event in events
        if event.kind == "nudge"
    ]
    return [response.push for request in requests if (response := await stub.GetPush(request)).HasField("push")]


async def test_nudge_is_sent_an_hour_before_the_due_time_only_after_opt_in(cluster, ana):
    await create_task(ana, "Before opting in", due_at=format_offset_time(cluster, minutes=30))
    task = await create_task(ana, "Collect the parcel", due_at=format_offset_time(cluster, hours=3))
    await cluster.wait_until_idle()
    await ana.json("PATCH", "/v1/users/interruptions", {"opted_in": True, "frequency_level": 3})
    assert await list_nudge_pushes(cluster, ana) == []

    cluster.advance_clock(hours=2, minutes=1)

    [push] = await list_nudge_pushes(cluster, ana)
    assert (push.title, push.body, push.nudge.urgent) == ("Collect the parcel", "Due within the hour.", True)
    assert (push.nudge.device_id, push.data["subject_id"]) == ("", task["id"])
    await ana.json("PATCH", f"{TASKS_URL}/{task['id']}", {"completed": True})
    assert await list_nudge_pushes(cluster, ana) == []


async def test_blocked_open_loop_nudges_only_its_device_once(cluster):
    mac = cluster.sign_in("ana", **MAC_HEADERS)
    await mac.json("PATCH", "/v1/users/interruptions", {"opted_in": True, "frequency_level": 3})
    _, receipt = await create_workstream(mac)

    for _ in range(2):
        snapshot = build_open_loop_snapshot(cluster, receipt["workstream_id"])
        await mac.json("PUT", f"{INTELLIGENCE_URL}/open-loop-snapshot", snapshot, **build_fenced_options())
        await cluster.wait_until_idle()

    assert [(push.title, push.nudge.device_id) for push in await list_nudge_pushes(cluster, mac)] == [
        ("Decision needed", MAC_DEVICE_ID)
    ]

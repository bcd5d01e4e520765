import asyncio
from datetime import timedelta

import pytest

from services.tasks.tests.factories import (
    TASKS_URL,
    build_legacy_row,
    build_proposal,
    create_candidate,
    create_task,
    read_rows,
    request_error,
    seed_rows,
)
from services.tasks.tests.integration.planning.factories import (
    INTELLIGENCE_URL,
    MAC_DEVICE_ID,
    MAC_HEADERS,
    PHONE_HEADERS,
    RECOMMENDATIONS_URL,
    WORKFLOW_CONFLICT,
    build_artifact,
    build_context_snapshot,
    build_conversation_ref,
    build_fenced_options,
    build_open_loop_snapshot,
    create_goal,
    create_workstream,
    find_paths_containing,
    format_offset_time,
    list_cards,
    list_headlines,
    poll_intents,
)

CONTEXT_URL = f"{INTELLIGENCE_URL}/context-snapshot"
OPEN_LOOPS_URL = f"{INTELLIGENCE_URL}/open-loop-snapshot"


async def get_evaluation(user, projection):
    url = f"{INTELLIGENCE_URL}/debug/evaluations/{projection['evaluation_id']}"
    return await user.json("GET", url, headers={"X-Omi-Debug": "true"})


async def get_reason_codes(user):
    decisions = (await get_evaluation(user, await user.json("GET", RECOMMENDATIONS_URL)))["decisions"]
    return {decision["subject_id"]: decision["reason_codes"][0] for decision in decisions}


def build_model_selection(*keys):
    return {
        "cards": [
            {"key": key, "why_now": "Why", "recommended_action": "Do", "alternative_action": None} for key in keys
        ]
    }


async def test_built_in_ranking_shows_the_top_three_and_records_a_reason_for_the_rest(cluster, ana):
    recent_task = await create_task(ana, "Fresh")
    await create_task(ana, "Tomorrow", due_at=format_offset_time(cluster, hours=30))
    overdue_task = await create_task(ana, "Just late", due_at=format_offset_time(cluster, seconds=-1))
    await seed_rows(
        cluster, "action_items", {"old": build_legacy_row("Historical", due_at=cluster.now() - timedelta(days=9))}
    )
    await cluster.restart("tasks")
    low_confidence_task = await create_task(ana, "Unsure", source="screen", due_at=format_offset_time(cluster, hours=2))
    await seed_rows(cluster, "action_items", {"idle": build_legacy_row("Idle")})
    await cluster.restart("tasks")

    projection = await ana.json("GET", RECOMMENDATIONS_URL)

    actual_cards = [(card["headline"], card["why_now"]) for card in projection["recommendations"]]
    assert actual_cards == [
        ("Just late", "Overdue by less than a day."),
        ("Historical", "Overdue by 9 days."),
        ("Tomorrow", "Due in 1 day."),
    ]
    assert projection["recommendations"][0]["evidence_preview"] == "Created directly by you."
    reason_codes = await get_reason_codes(ana)
    assert [reason_codes[recent_task["id"]], reason_codes[low_confidence_task["id"]], reason_codes["idle"]] == [
        "not_selected",
        "ineligible",
        "no_attention_trigger",
    ]
    facts = {
        decision["subject_id"]: decision["facts_snapshot"]
        for decision in (await get_evaluation(ana, projection))["decisions"]
    }
    assert facts[overdue_task["id"]]["days_to_due"] == -1


@pytest.mark.both_backends
async def test_unchanged_account_costs_three_reads_and_no_model_call(model_server, cluster, ana):
    model_server.script_responses("ChosenCards", build_model_selection("s1"))
    await create_task(ana)
    await cluster.wait_until_idle()

    first, *others = await asyncio.gather(*(ana.json("GET", RECOMMENDATIONS_URL) for _ in range(3)))
    cluster.spy.reads.clear()
    repeated = await ana.json("POST", f"{RECOMMENDATIONS_URL}/evaluate", {"material_hint": "ignored"})

    assert (others, repeated, cluster.spy.reads["ana"]) == ([first, first], first, 3)
    await cluster.restart("tasks")
    cluster.advance_clock(minutes=31)
    renewed = await ana.json("GET", RECOMMENDATIONS_URL)
    assert renewed["expires_at"] > first["expires_at"]
    assert renewed["recommendations"] == [first["recommendations"][0] | {"expires_at": renewed["expires_at"]}]
    assert (renewed["evaluation_id"], len(model_server.get_requests("ChosenCards"))) == (first["evaluation_id"], 1)


async def test_model_selection_may_be_empty_ignores_unknown_keys_and_falls_back_on_failure(model_server, cluster, ana):
    model_server.script_responses(
        "ChosenCards",
        build_model_selection("s9", "s1", "s1"),
        build_model_selection(),
        400,
        build_model_selection("s1"),
    )
    assert (await list_cards(ana), model_server.questions) == ([], [])

    await create_task(ana, "One")
    assert [(card["headline"], card["why_now"]) for card in await list_cards(ana)] == [("One", "Why")]
    await create_task(ana, "Two")
    assert await list_cards(ana) == []
    await create_task(ana, "Three")
    assert await list_headlines(ana) == ["Three", "Two", "One"]
    cluster.advance_clock(minutes=31)
    assert len(await list_cards(ana)) == 1


async def test_task_becomes_overdue_without_a_write(cluster, ana):
    await create_task(ana, due_at=format_offset_time(cluster, minutes=5))
    assert (await list_cards(ana))[0]["why_now"] == "Due within the hour."

    cluster.advance_clock(minutes=6)

    assert (await list_cards(ana))[0]["why_now"] == "Overdue by less than a day."


async def test_large_backlog_does_not_displace_due_tasks_or_lower_tiers(cluster, ana):
    backlog = {
        f"a{index:04}": build_legacy_row(f"Old {index}", due_at=cluster.now() - timedelta(days=30 + index))
        for index in range(600)
    }
    await seed_rows(cluster, "action_items", backlog)
    due_task = await create_task(ana, "Due now", due_at=format_offset_time(cluster, minutes=20))
    recent_task = await create_task(ana, "Fresh")

    projection = await ana.json("GET", RECOMMENDATIONS_URL)

    shortlist = (await get_evaluation(ana, projection))["decisions"][0]["shortlist_ids"]
    assert (len(shortlist), shortlist[-2:]) == (20, [due_task["id"], recent_task["id"]])
    assert projection["recommendations"][0]["headline"] == "Due now"


async def test_candidates_workstreams_and_artifacts_are_recommended_when_triggered(cluster, ana):
    url, receipt = await create_workstream(ana, "Start planning", title="Plan the move")
    await ana.json("DELETE", f"{TASKS_URL}/{receipt['task_id']}")
    assert await list_cards(ana) == []
    dated = {"task_change": {"description": "Book the van", "due_at": format_offset_time(cluster, days=1, hours=1)}}
    await create_candidate(ana, build_proposal(**dated))
    await create_candidate(
        ana, build_proposal(confidence=0.5) | {"task_change": dated["task_change"] | {"description": "Unsure"}}, "k2"
    )
    await ana.json("PATCH", url, {"next_review_at": format_offset_time(cluster, days=3)}, **build_fenced_options())
    draft = await ana.json("POST", f"{url}/artifacts", build_artifact(), **build_fenced_options())
    await ana.json(
        "PATCH",
        f"{url}/artifacts/{draft['artifact_id']}/status",
        {"status": "awaiting_review"},
        **build_fenced_options(),
    )

    actual_cards = [(card["subject_kind"], card["headline"]) for card in await list_cards(ana)]

    assert actual_cards == [
        ("candidate", "Book the van"),
        ("workstream", "Plan the move"),
        ("artifact", "Review draft"),
    ]


async def test_snapshot_applies_only_to_its_device_until_it_expires(cluster, ana):
    mac = cluster.sign_in("ana", **MAC_HEADERS)
    phone = cluster.sign_in("ana", **PHONE_HEADERS)
    await seed_rows(cluster, "action_items", {"old": build_legacy_row("Read the brief")})
    _, receipt = await create_workstream(ana)
    match = {"subject_kind": "task", "subject_id": "old", "signals": ["document"]}
    await mac.json("PUT", CONTEXT_URL, build_context_snapshot(cluster, match), **build_fenced_options())
    await mac.json(
        "PUT", OPEN_LOOPS_URL, build_open_loop_snapshot(cluster, receipt["workstream_id"]), **build_fenced_options()
    )

    projection = await mac.json("GET", f"{RECOMMENDATIONS_URL}?device_id={MAC_DEVICE_ID}")

    assert await list_headlines(mac) == ["Decision needed", "Read the brief", "Plan the move"]
    assert await list_headlines(phone) == await list_headlines(ana) == ["Plan the move"]
    await mac.json(
        "PUT", CONTEXT_URL, build_context_snapshot(cluster, match, snapshot_id="s2"), **build_fenced_options()
    )
    assert await mac.json("GET", RECOMMENDATIONS_URL) == projection
    debug_url = f"{INTELLIGENCE_URL}/debug/evaluations/{projection['evaluation_id']}"
    assert await request_error(mac, "GET", debug_url) == (404, "Not found")
    assert await request_error(phone, "GET", debug_url, headers={"X-Omi-Debug": "true"}) == (
        404,
        "Evaluation not found",
    )
    assert await request_error(phone, "GET", f"{RECOMMENDATIONS_URL}?device_id={MAC_DEVICE_ID}") == (
        403,
        "Device scope mismatch",
    )
    missing_device_error = await request_error(
        ana, "PUT", CONTEXT_URL, build_context_snapshot(cluster), **build_fenced_options()
    )
    assert missing_device_error == (422, "X-App-Platform and X-Device-Id-Hash are required for device-scoped state")
    cluster.advance_clock(minutes=6)
    assert await list_headlines(mac) == ["Plan the move"]


async def test_snapshot_must_be_unexpired_short_lived_and_newer_than_the_stored_one(cluster):
    mac = cluster.sign_in("ana", **MAC_HEADERS)
    first = build_context_snapshot(cluster)
    assert not (await mac.json("PUT", CONTEXT_URL, first, **build_fenced_options()))["replaced"]

    for (start, end), expected in {
        (2, 1): (422, "snapshot generated_at must precede expires_at"),
        (-9, -1): (422, "snapshot must expire in the future"),
        (0, 61): (422, "snapshot TTL exceeds one hour"),
        (6, 9): (422, "snapshot generated_at is too far in the future"),
        (-1, 9): (409, "context snapshot is older than stored state"),
    }.items():
        times = {
            "generated_at": format_offset_time(cluster, minutes=start),
            "expires_at": format_offset_time(cluster, minutes=end),
        }
        assert await request_error(mac, "PUT", CONTEXT_URL, first | times, **build_fenced_options()) == expected
    timestamp_error = await request_error(
        mac, "PUT", CONTEXT_URL, first | {"snapshot_id": "s2"}, **build_fenced_options()
    )
    assert timestamp_error == (409, "context snapshot timestamp was reused for different state")
    duplicate_signals = {"subject_kind": "task", "subject_id": "t", "signals": ["app", "app"]}
    for invalid in (
        build_context_snapshot(cluster, duplicate_signals),
        build_context_snapshot(cluster, generated_at="2027-01-01T00:00:00"),
    ):
        assert (await mac.put(CONTEXT_URL, json=invalid, **build_fenced_options())).status_code == 422
    assert (await mac.json("PUT", CONTEXT_URL, build_context_snapshot(cluster), **build_fenced_options()))["replaced"]
    owner_error = await request_error(
        mac, "PUT", OPEN_LOOPS_URL, build_open_loop_snapshot(cluster, "w") | {"owner": "ben"}, **build_fenced_options()
    )
    assert owner_error == (422, "snapshot owner must match authenticated user")


async def test_locked_task_is_absent_from_detail_recommendation_and_chat_routes(model_server, cluster, ana):
    model_server.script_responses("ChosenCards", build_model_selection("s1", "s2"))
    goal = await create_goal(ana)
    intent = {"origin": "goal", "goal_id": goal["id"], "title": "T", "objective": "O", "anchor_task_description": "A"}
    workstream_id = (await ana.json("POST", "/v1/work-intents", intent, **build_fenced_options()))["workstream_id"]
    task = await create_task(ana, "Order marzipan", goal_id=goal["id"], workstream_id=workstream_id)
    projection_before_lock = await ana.json("GET", RECOMMENDATIONS_URL)
    row = (await read_rows(cluster, "action_items"))[task["id"]] | {"is_locked": True}
    await seed_rows(
        cluster, "action_items", {task["id"]: row, "loose": build_legacy_row("Bake marzipan", is_locked=True)}
    )
    await cluster.restart("tasks")
    await create_task(ana, "Something else")

    responses = [
        await ana.json("GET", url)
        for url in (f"/v1/goals/{goal['id']}/detail", f"/v1/workstreams/{workstream_id}", RECOMMENDATIONS_URL)
    ]
    responses += [
        await get_evaluation(ana, projection_before_lock),
        await poll_intents(ana),
        await ana.json("GET", "/v1/goals/advice"),
    ]

    assert "marzipan" in str(projection_before_lock)
    assert "marzipan" not in str([responses, model_server.questions[1:]])
    assert task["id"] not in str(responses[4])
    work_intent = {"origin": "task", "task_id": "loose"}
    assert (
        await request_error(ana, "POST", "/v1/work-intents", work_intent, **build_fenced_options()) == WORKFLOW_CONFLICT
    )


async def test_task_deleted_during_the_model_call_is_not_published(model_server, cluster, ana):
    task = await create_task(ana, "Order marzipan")
    loop = asyncio.get_running_loop()

    def delete_and_select_task(_):
        asyncio.run_coroutine_threadsafe(ana.json("DELETE", f"{TASKS_URL}/{task['id']}"), loop).result()
        return build_model_selection("s1")

    model_server.script_responses("ChosenCards", delete_and_select_task)

    assert await list_cards(ana) == []
    assert await find_paths_containing(cluster, "marzipan") == []


@pytest.mark.scale
async def test_twenty_thousand_tasks_are_read_once(cluster, ana):
    rows = {
        f"t{index}": build_legacy_row(f"Task {index}", due_at=cluster.now() + timedelta(hours=index - 10_000.5))
        for index in range(20_000)
    }
    await seed_rows(cluster, "action_items", rows)
    await list_cards(ana)
    await create_task(ana)
    await cluster.wait_until_idle()
    cluster.spy.reads.clear()

    assert len(await list_cards(ana)) == 3
    assert cluster.spy.reads["ana"] < 30


async def test_evaluation_fits_in_a_document_when_evidence_is_large(ana):
    evidence = [
        build_conversation_ref(f"c{index}", transcript_segment_ids=[f"{index:0100}" for index in range(200)])
        for index in range(20)
    ]
    for number in range(3):
        await create_task(ana, f"Task {number}", provenance=evidence)

    assert [card["evidence_refs"][0]["id"] for card in await list_cards(ana)] == ["c0"] * 3

import asyncio
from zoneinfo import ZoneInfo

import pytest

from services.tasks.tests.factories import build_time, create_task, read_document_versions, request_error, seed_rows
from services.tasks.tests.integration.planning.factories import GOALS_URL, build_fenced_options, create_goal, focus_goal

FLAT_METRIC_FIELDS = ("goal_type", "current_value", "target_value", "min_value", "max_value")


def get_flat_metric(goal):
    return [goal[name] for name in FLAT_METRIC_FIELDS]


async def test_create_accepts_phone_desktop_and_title_only_requests(ana):
    phone = await create_goal(ana, " Run ", goal_type="numeric", target_value=100, current_value=5, unit=None)
    desktop = await create_goal(ana, description="Twenty by May", source="ai", success_criteria=["A list", " "])

    assert (phone["title"], phone["desired_outcome"], get_flat_metric(phone)) == (
        "Run",
        "Run",
        ["numeric", 5, 100, 0, 100],
    )
    assert (desktop["desired_outcome"], desktop["source"]) == ("Twenty by May", "ai_suggested")
    assert (desktop["success_criteria"], desktop["metric"], get_flat_metric(desktop)) == (
        ["A list"],
        None,
        ["scale", 0, 0, 0, 10],
    )
    assert await ana.json("GET", f"{GOALS_URL}/all") == [desktop, phone]
    assert await ana.json("GET", GOALS_URL) == phone
    inverted_bounds = {"metric": {"type": "scale", "current": 0, "target": 1, "min": 2, "max": 1}}
    for invalid in (
        {"title": " "},
        {"status": "focused"},
        inverted_bounds,
        {"target_value": 1, "min_value": 2, "max_value": 1},
    ):
        assert (await ana.post(GOALS_URL, json={"title": "Read"} | invalid)).status_code == 422


async def test_update_distinguishes_absent_from_null_and_merges_flat_fields_into_the_metric(ana):
    goal = await create_goal(ana, goal_type="numeric", target_value=20, unit="books", why_it_matters="Joy")
    url = f"{GOALS_URL}/{goal['id']}"

    merged = await ana.json("PATCH", url, {"current_value": 3, "why_it_matters": None})
    assert (get_flat_metric(merged), merged["unit"], merged["why_it_matters"]) == (
        ["numeric", 3, 20, 0, 20],
        "books",
        None,
    )
    assert await request_error(ana, "PATCH", url, {}) == (400, "No updates provided")
    nulls = [{name: None} for name in ("title", "desired_outcome", "success_criteria", "target_value", "current_value")]
    for invalid in (*nulls, {"title": " "}, {"min_value": 5, "max_value": 1}):
        assert (await ana.patch(url, json=invalid)).status_code == 422
    await ana.json("PATCH", url, {"clear_metric": True, "target_value": 9})
    cleared = await ana.json("GET", url)
    assert (cleared["metric"], get_flat_metric(cleared)) == (None, ["scale", 0, 0, 0, 10])
    assert await ana.json("GET", f"{url}/history") == await ana.json("GET", f"{url}/progress-events") == []


@pytest.mark.both_backends
async def test_at_most_five_goals_are_focused_under_concurrent_requests(ana):
    goals = [await create_goal(ana, f"Goal {number}") for number in range(7)]

    responses = await asyncio.gather(
        *(ana.post(f"{GOALS_URL}/{goal['id']}/focus", json={}, **build_fenced_options()) for goal in goals)
    )

    focused = [response.json() for response in responses if response.is_success]
    assert sorted(goal["focus_rank"] for goal in focused) == [0, 1, 2, 3, 4]
    rejected_goal, other_rejected_goal = [
        goal for goal, response in zip(goals, responses, strict=True) if not response.is_success
    ]
    for body, detail in (
        ({}, "focus set is full; replacement_goal_id is required"),
        ({"replacement_goal_id": other_rejected_goal["id"]}, "replacement_goal_id must name a focused goal"),
        (
            {"replacement_goal_id": focused[0]["id"], "focus_rank": focused[1]["focus_rank"]},
            "focus_rank is already occupied",
        ),
    ):
        assert await request_error(
            ana, "POST", f"{GOALS_URL}/{rejected_goal['id']}/focus", body, **build_fenced_options()
        ) == (
            409,
            detail,
        )
    first = await ana.json("GET", GOALS_URL)
    assert (
        (await focus_goal(ana, rejected_goal, replacement_goal_id=first["id"]))["focus_rank"]
        == first["focus_rank"]
        == 0
    )
    assert (await ana.json("GET", f"{GOALS_URL}/{first['id']}"))["status"] == "background"
    unfocused = await ana.json("DELETE", f"{GOALS_URL}/{rejected_goal['id']}/focus", **build_fenced_options())
    assert (unfocused["status"], unfocused["focus_rank"]) == ("background", None)


async def test_ended_goal_is_readable_rejects_new_links_and_is_reactivated_by_pausing(ana):
    goal_id = (await create_goal(ana))["id"]
    url = f"{GOALS_URL}/{goal_id}"
    task = await create_task(ana, goal_id=goal_id)

    assert await ana.json("DELETE", url) == await ana.json("DELETE", url) == {"success": True, "deleted_id": goal_id}

    detail = await ana.json("GET", f"{url}/detail")
    assert (detail["goal"]["status"], detail["goal"]["is_active"], detail["tasks"]) == ("abandoned", False, [task])
    assert await ana.json("GET", GOALS_URL) is None
    assert await ana.json("GET", f"{GOALS_URL}/canonical/list?include_ended=true") == [detail["goal"]]
    assert await request_error(ana, "POST", f"{url}/focus", {}, **build_fenced_options()) == (
        409,
        "ended goals cannot be focused",
    )
    linked = {"description": "More", "goal_id": goal_id}
    assert await request_error(ana, "POST", "/v1/action-items", linked) == (
        409,
        "ended goal cannot receive new task links",
    )
    change = {"status": "paused", "relationship_disposition": "retain"}
    assert (
        await ana.post(f"{url}/lifecycle", json=change | {"status": "focused"}, **build_fenced_options())
    ).status_code == 422
    paused = await ana.json("POST", f"{url}/lifecycle", change, **build_fenced_options())
    assert (paused["is_active"], paused["ended_at"]) == (True, None)


async def test_detach_unlinks_tasks_and_workstreams_atomically(cluster, ana):
    small = await create_goal(ana)
    large = await create_goal(ana)
    intent = {"origin": "goal", "goal_id": small["id"], "title": "T", "objective": "O", "anchor_task_description": "A"}
    receipt = await ana.json("POST", "/v1/work-intents", intent, **build_fenced_options())
    await seed_rows(
        cluster, "action_items", {f"t{index}": {"description": "x", "goal_id": large["id"]} for index in range(450)}
    )
    end_request = {"status": "achieved", "relationship_disposition": "detach"}

    await ana.json("POST", f"{GOALS_URL}/{small['id']}/lifecycle", end_request, **build_fenced_options())

    detail = await ana.json("GET", f"/v1/workstreams/{receipt['workstream_id']}")
    assert [detail["workstream"]["goal_id"], detail["tasks"][0]["goal_id"]] == [None, None]
    before = await read_document_versions(cluster)
    error = await request_error(
        ana, "POST", f"{GOALS_URL}/{large['id']}/lifecycle", end_request, **build_fenced_options()
    )
    assert (error, await read_document_versions(cluster)) == (
        (409, "too many relationships to detach atomically"),
        before,
    )


@pytest.mark.both_backends
async def test_progress_events_have_no_gaps_and_history_has_one_entry_per_local_day(cluster, ana):
    zone = "Pacific/Kiritimati" if cluster.now().hour >= 10 else "Pacific/Pago_Pago"  # Not the UTC date.
    await cluster.seed_documents({"users/ana": {"time_zone": zone}})
    url = f"{GOALS_URL}/{(await create_goal(ana))['id']}"

    await ana.json("PATCH", f"{url}/progress?current_value=2")
    updated = await ana.json("PATCH", f"{url}/progress?current_value=300")
    milestone = {"kind": "milestone", "summary": "Halfway"}
    await asyncio.gather(
        *(ana.json("POST", f"{url}/progress-events", milestone, **build_fenced_options(key)) for key in "aab")
    )

    assert get_flat_metric(updated) == ["numeric", 300, 0, 0, 10]
    events = await ana.json("GET", f"{url}/progress-events")
    assert [(event["sequence"], event["summary"]) for event in events] == [
        (4, "Halfway"),
        (3, "Halfway"),
        (2, "Metric updated"),
        (1, "Metric updated"),
    ]
    [history_entry] = await ana.json("GET", f"{url}/history")
    assert (history_entry["date"], history_entry["value"]) == (
        str(cluster.now().astimezone(ZoneInfo(zone)).date()),
        300,
    )


async def test_legacy_goal_rows_are_decoded_with_defaults_and_not_rewritten(cluster, ana):
    legacy_row = {
        "title": "Old",
        "goal_type": "odd",
        "target_value": "12",
        "max_value": "x",
        "created_at": "2024-01-02T03:04",
    }
    await seed_rows(
        cluster,
        "goals",
        {
            "g1": legacy_row | {"id": "other", "is_active": True},
            "g2": {
                "title": "Undated",
                "is_active": True,
                "status": 7,
                "target_value": 1,
                "min_value": 5,
                "max_value": 2,
            },
            "g3": {"title": "Retired", "is_active": False, "created_at": build_time(0), "updated_at": build_time(0)},
        },
    )
    before = await read_document_versions(cluster)

    retired, dated, undated = await ana.json("GET", f"{GOALS_URL}/all?include_ended=true")

    assert (dated["id"], dated["source"], dated["desired_outcome"]) == ("g1", "imported", "Old")
    assert (get_flat_metric(dated), dated["created_at"]) == (["scale", 0, 12, 0, 10], "2024-01-02T03:04:00Z")
    assert (retired["status"], undated["status"], undated["metric"]) == ("abandoned", "background", None)
    assert await read_document_versions(cluster) == before
    assert await request_error(ana, "GET", f"{GOALS_URL}/g4") == (404, "Goal not found")


async def test_repeated_list_costs_two_reads(cluster, ana):
    await create_goal(ana)
    await ana.json("GET", f"{GOALS_URL}/all")
    cluster.spy.reads.clear()

    assert len(await ana.json("GET", f"{GOALS_URL}/all")) == 1
    assert cluster.spy.reads["ana"] == 2


async def test_orphaned_legacy_history_is_not_listed(cluster, ana):
    history_entry = {"date": "2025-03-01", "value": 82.5, "recorded_at": cluster.now()}
    await seed_rows(cluster, "goals/gone/goal_history", {"2025-03-01": history_entry})

    assert await ana.json("GET", f"{GOALS_URL}/gone/history") == []

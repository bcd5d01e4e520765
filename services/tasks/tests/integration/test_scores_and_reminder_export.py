"""Completion scores, and the export of new tasks to Apple Reminders."""

from datetime import UTC, datetime, timedelta

TASK_APP_URL = "/v1/task-integrations/default"


async def seed_tasks(cluster, **fields_by_id):
    rows = {f"users/ana/action_items/{name}": {"description": name, **fields} for name, fields in fields_by_id.items()}
    await cluster.seed_documents(rows)


async def list_pending_descriptions(user):
    return {task["description"] for task in (await user.json("GET", "/v1/action-items/pending-sync"))["pending_export"]}


async def test_scores_cover_the_utc_day_its_week_and_all_live_tasks(cluster, ana):
    day = datetime(2026, 3, 10, tzinfo=UTC)
    week_start = day - timedelta(days=6)
    second = timedelta(seconds=1)
    await seed_tasks(
        cluster,
        due_first={"completed": True, "created_at": week_start, "due_at": day},
        due_last={"completed": False, "created_at": week_start - second, "due_at": day + timedelta(days=1) - second},
        due_also={"completed": True, "created_at": week_start - second, "due_at": day},
        due_next={"completed": False, "created_at": day + timedelta(days=1), "due_at": day + timedelta(days=1)},
        deleted={"completed": True, "created_at": day, "due_at": day, "deleted": True},
    )
    daily = {"score": 66.7, "completed_tasks": 2, "total_tasks": 3}
    assert await ana.json("GET", "/v1/scores?date=2026-03-10") == {
        "daily": daily,
        "weekly": {"score": 100, "completed_tasks": 1, "total_tasks": 1},
        "overall": {"score": 50, "completed_tasks": 2, "total_tasks": 4},
        "default_tab": "weekly",
        "date": "2026-03-10",
    }
    assert await ana.json("GET", "/v1/daily-score?date=2026-03-10") == daily | {"score": 67, "date": "2026-03-10"}
    assert (await ana.json("GET", "/v1/scores?date=0001-01-01"))["default_tab"] == "overall"
    response = await ana.get("/v1/scores?date=2026-02-30")
    assert (response.status_code, response.json()["detail"]) == (422, "Invalid date: expected a real YYYY-MM-DD date")


async def test_an_empty_account_defaults_to_the_weekly_tab(ana):
    scores = await ana.json("GET", "/v1/scores")
    assert (scores["default_tab"], scores["overall"]["score"]) == ("weekly", 0)


async def test_tasks_created_after_choosing_apple_reminders_are_pending_until_exported(cluster, ana):
    await ana.json("POST", "/v1/action-items", {"description": "Earlier"})
    assert await ana.json("GET", TASK_APP_URL) == {"default_app": None}
    await ana.json("PUT", TASK_APP_URL, {"app_key": "apple_reminders"})
    typed = await ana.json("POST", "/v1/action-items", {"description": "Typed"})
    await ana.json(
        "POST",
        "/v1/action-items/batch",
        [{"description": "Done", "completed": True}, {"description": "Locked", "is_locked": True}],
    )
    segment = {"text": "Remind me to buy a Basque dictionary.", "is_user": True, "start": 0, "end": 4}
    await ana.json("POST", "/v1/conversations/from-segments", {"transcript_segments": [segment]})
    await cluster.wait_until_idle()
    await ana.json("PUT", TASK_APP_URL, {"app_key": "apple_reminders"})
    assert await list_pending_descriptions(ana) == {"Typed", "Buy a Basque dictionary"}

    exported = {"id": typed["id"], "exported": True, "export_platform": "apple_reminders", "apple_reminder_id": "r"}
    await ana.json("PATCH", "/v1/action-items/sync-batch", {"items": [exported]})
    assert await list_pending_descriptions(ana) == {"Buy a Basque dictionary"}
    await ana.json("PUT", TASK_APP_URL, {"app_key": "todoist"})
    assert await list_pending_descriptions(ana) == set()


async def test_a_choice_that_omi_stored_exports_the_last_week(cluster, ana):
    await cluster.seed_documents({"users/ana": {"default_task_integration": "apple_reminders"}})
    await seed_tasks(
        cluster,
        recent={"completed": False, "created_at": cluster.now() - timedelta(days=6)},
        old={"completed": False, "created_at": cluster.now() - timedelta(days=8)},
    )
    assert await list_pending_descriptions(ana) == {"recent"}

"""Workstream text that was copied from a task is masked while the task is locked."""

import pytest

from services.tasks.tests.factories import TASKS_URL, list_tasks
from services.tasks.tests.fake_source_service import build_extracted_task, install_fake_sources, sync_sources
from services.tasks.tests.integration.planning.factories import (
    GOALS_URL,
    INTELLIGENCE_URL,
    RECOMMENDATIONS_URL,
    append_note,
    build_fenced_options,
    create_goal,
    format_offset_time,
    list_cards,
)


@pytest.fixture(autouse=True)
def sources(monkeypatch):
    return install_fake_sources(monkeypatch)


@pytest.mark.parametrize("later_edit", [{"sort_order": 1}, {"description": "Other words", "workstream_id": None}])
async def test_copied_text_is_masked_on_every_route_until_the_task_is_unlocked(cluster, ana, sources, later_edit):
    async def set_lock(is_locked):
        sources.update_source("c1", is_locked=is_locked)
        await sync_sources(cluster, ana, "c1")

    sources.set_extraction("c1", build_extracted_task("Buy marzipan"))
    await sync_sources(cluster, ana, "c1")
    [task] = await list_tasks(ana)
    goal = await create_goal(ana)
    await ana.json("PATCH", f"{TASKS_URL}/{task['id']}", {"goal_id": goal["id"]})
    intent = {"origin": "task", "task_id": task["id"], "objective": "My own aim"}
    receipt = await ana.json("POST", "/v1/work-intents", intent, **build_fenced_options())
    url = f"/v1/workstreams/{receipt['workstream_id']}"
    await ana.json("PATCH", f"{TASKS_URL}/{task['id']}", later_edit)
    await append_note(ana, url)
    review = {"next_review_at": format_offset_time(cluster, days=1)}
    await ana.json("PATCH", url, review, **build_fenced_options("review"))
    evaluation = await ana.json("GET", RECOMMENDATIONS_URL)
    debug_url = f"{INTELLIGENCE_URL}/debug/evaluations/{evaluation['evaluation_id']}"

    async def find_routes_with_task_text():
        responses = {
            "debug": await ana.json("GET", debug_url, headers={"X-Omi-Debug": "true"}),
            "detail": (await ana.json("GET", url))["workstream"],
            "replay": await ana.json("PATCH", url, review, **build_fenced_options("review")),
            "goal": (await ana.json("GET", f"{GOALS_URL}/{goal['id']}/detail"))["active_threads"],
            "cards": await list_cards(ana),
        }
        assert responses["detail"]["objective"] == "My own aim"
        return {name for name, response in responses.items() if "marzipan" in repr(response)}

    all_routes = {"debug", "detail", "replay", "goal", "cards"}
    assert await find_routes_with_task_text() == all_routes
    await set_lock(True)
    assert await find_routes_with_task_text() == set()
    await set_lock(False)
    assert await find_routes_with_task_text() == all_routes

"""The decoding rules of the Flutter and macOS apps. One row that violates them makes an app drop the whole page."""

import json
import re

import pytest

from tests.contract import historical_rows
from tests.contract.factories import populate_account

LAYERS = {"short_term", "long_term", "archive"}
TIME_WITH_OFFSET = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,6})?(Z|[+-]\d\d:\d\d)")
CAPABILITIES = ["Canonical-Lifecycle-Exposed", "Device-Scope-Supported", "Default-Delete-Supported"]
DEVICE_HEADERS = {"X-App-Platform": "macos", "X-Device-Id-Hash": "0a1b2c3d"}
pytestmark = historical_rows.USE_FIXTURE_SECRET


def assert_memory_decodes(row):
    assert all(isinstance(row[name], str) for name in ("id", "uid", "content"))
    assert all(TIME_WITH_OFFSET.fullmatch(row[name]) for name in ("created_at", "updated_at"))
    assert all(
        isinstance(entry[name], str) for entry in row["evidence"] for name in ("evidence_id", "independence_group")
    )
    assert row["memory_id"] == row["id"], "older macOS builds reject the list"
    layers = {row[name] for name in ("layer", "tier", "memory_tier") if name in row}
    assert len(layers) == 1 and layers <= LAYERS, "macOS rejects a disagreement or an unknown layer"
    assert row["visibility"] in ("private", "public", "shared"), "the apps would fill in opposite defaults"


def assert_task_decodes(row):
    assert isinstance(row["id"], str) and isinstance(row["description"], str)
    assert row["completed"] is (row["status"] == "completed"), "a null makes Flutter drop the page"
    times = [row[name] for name in ("created_at", "updated_at", "due_at", "completed_at", "export_date")]
    assert all(time is None or TIME_WITH_OFFSET.fullmatch(time) for time in times)


@pytest.fixture
async def user(cluster):
    """A user with historical and current rows of every type."""
    user = await historical_rows.seed_historical_memories(cluster)
    await historical_rows.seed_historical_tasks(cluster, user.uid)
    await populate_account(cluster, user)
    return user


async def test_historical_memory_responses_match_the_fixture(cluster):
    user = await historical_rows.seed_historical_memories(cluster)
    rows = await user.json("GET", "/v3/memories")
    for row, name in zip(rows, historical_rows.MEMORY_FIXTURE["list_order"], strict=True):
        expected = historical_rows.CASES[name]["expected"]["memory"]
        assert normalize_timestamps({key: row[key] for key in expected}) == normalize_timestamps(expected), name


def normalize_timestamps(value):
    return json.dumps(value, sort_keys=True, indent=1).replace('+00:00"', 'Z"')


async def test_app_memory_requests_are_accepted_and_their_responses_decode(user):
    flutter = {"content": "Grows figs", "visibility": "public", "category": "manual"}
    macos = {"content": "Uses a standing desk", "visibility": "private", "category": "system", "tags": ["tips"]}
    macos |= {"headline": "Desk", "confidence": 0.8, "source": "desktop", "source_app": "Notes", "reasoning": "Said so"}
    macos |= {"context_summary": "A call", "current_activity": "Talking", "window_title": "Call"}
    for body in (flutter, macos):
        assert_memory_decodes(await user.json("POST", "/v3/memories", body, headers=DEVICE_HEADERS))
    phone_url, mac_url = (f"/v3/memories/{memory_id}" for memory_id in historical_rows.LISTED_IDS[:2])
    await user.json("PATCH", phone_url, params={"value": "Edited on the phone"})
    await user.json("PATCH", f"{phone_url}/visibility", params={"value": "public"})
    await user.json("PATCH", mac_url, {"value": "Edited on the Mac"})
    await user.json("PATCH", f"{mac_url}/visibility", {"value": "private"})
    for params in ({"device_scope": "current"}, {"category": "system", "tags": "tips", "include_dismissed": "true"}):
        response = await user.get("/v3/memories", params=params | {"limit": 100, "offset": 0}, headers=DEVICE_HEADERS)
        assert [response.headers[f"X-Omi-Memory-{name}"] for name in CAPABILITIES] == ["true"] * 3
        assert {"Edited on the phone", "Grows figs"} <= {row["content"] for row in response.json()}
        for row in response.json():
            assert_memory_decodes(row)


async def test_app_task_requests_are_accepted_and_their_responses_decode(user):
    body = {"description": "Post the form", "completed": False, "due_at": "2030-01-02T09:00:00.000Z"}
    for clear_request in ({"due_at": None}, {"clear_due_at": True}):
        created = await user.json("POST", "/v1/action-items", body)
        cleared = await user.json("PATCH", f"/v1/action-items/{created['id']}", clear_request)
        assert created["due_at"] and cleared["due_at"] is None
        assert_task_decodes(cleared)
    rows = (await user.json("GET", "/v1/action-items"))["action_items"]
    assert {"oldest", "null-completed", "status-only", "desktop", "locked"} <= {row["id"] for row in rows}
    for row in rows:
        assert_task_decodes(row)
    assert (await user.delete("/v1/action-items/oldest")).status_code == 204
    assert (await user.json("GET", "/v1/candidates/control"))["workflow_mode"] == "read", "else macOS hides Suggested"


async def test_flutters_conversation_requests_are_accepted(user):
    (conversation,) = await user.json("GET", "/v1/conversations?statuses=&include_discarded=true&limit=50&offset=0")
    assert (await user.delete(f"/v1/conversations/{conversation['id']}?cascade=true")).status_code == 204

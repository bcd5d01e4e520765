"""`/v1/tools` and `/v2/integrations`."""

import re
from datetime import UTC, datetime

from afterword.api.privacy.v1.integration_service_pb2 import CAPABILITY_READ_MEMORIES
from tests.contract import callers

CREATED_AT = datetime(2026, 3, 2, 22, 30, tzinfo=UTC)
HISTORICAL_ROW = {"id": "m1", "uid": "ana", "content": "Keeps bees\n- Is a pilot", "category": "system"}
LIST_URL = "/v2/integrations/ana-app/memories"
CREATE_URL = "/v2/integrations/ana-app/user/memories"


async def get_list_text(user, **params):
    result = await user.json("GET", "/v1/tools/memories", params=params)
    assert result["is_error"] == result["result_text"].startswith("Error")
    return result["result_text"]


async def test_the_list_tool_writes_one_line_for_each_memory_within_the_dates(cluster, ana):
    await cluster.seed_documents(
        {"users/ana/memories/m1": HISTORICAL_ROW | {"created_at": CREATED_AT, "updated_at": CREATED_AT}}
    )
    text = "User Memories (1 total):\n\n- Keeps bees - Is a pilot (2026-03-02 22:30:00 UTC)"
    assert (
        await get_list_text(ana)
        == await get_list_text(ana, start_date=CREATED_AT.isoformat(), end_date="2026-03-02")
        == text
    )
    assert await get_list_text(ana, offset=1) == "No memories found."
    assert await get_list_text(ana, start_date="2026-03-03") == "No memories found after 2026-03-03."
    assert await get_list_text(ana, end_date="2026-03-01") == "No memories found before 2026-03-01."
    between = await get_list_text(ana, start_date="2026-01-01", end_date="2026-02-01")
    assert between == "No memories found between 2026-01-01 and 2026-02-01."
    assert (await get_list_text(ana, start_date="soon")).startswith("Error: Invalid start_date format: ")
    await cluster.stop("memory")
    assert await get_list_text(ana) == "Error: Service temporarily unavailable"


async def test_the_search_tool_gives_dates_in_the_users_zone(cluster, ana):
    async def search_memories(query):
        return (await ana.json("POST", "/v1/tools/memories/search", {"query": query}))["result_text"]

    await cluster.seed_documents(
        {"users/ana/memories/m1": HISTORICAL_ROW | {"created_at": CREATED_AT, "updated_at": CREATED_AT}}
    )
    await ana.json("POST", "/v1/users/fcm-token", {"fcm_token": "t", "time_zone": "Asia/Tokyo"})
    row = r"- Keeps bees - Is a pilot \(relevance: \d\.\d\d, category: system, date: 2026-03-03\)"
    assert re.fullmatch(f"Found 1 memories matching 'bees':\n\n{row}", await search_memories("bees"))
    assert await search_memories("quarterly tax") == "No memories found matching 'quarterly tax'."


async def test_an_integration_adds_listed_memories_and_those_extracted_from_its_text(cluster, ana):
    app = await callers.create_integration_client(cluster, ana)
    body = {"text": "I live in Ghent.", "memories": [{"content": "Keeps bees", "tags": ["hobby"]}], "app_id": "other"}
    assert await app.json("POST", CREATE_URL, body) == await app.json("POST", CREATE_URL, body) == {}
    rows = (await app.json("GET", LIST_URL))["memories"]
    assert "Ghent" in rows[0]["content"]
    assert (rows[1]["content"], rows[1]["category"], rows[1]["tags"]) == ("Keeps bees", "system", ["hobby"])
    assert [row["app_id"] for row in rows] == ["ana-app"] * 2
    assert None not in [value for row in rows for value in row.values()]


async def test_an_integration_is_rejected_with_the_released_messages(cluster, ana):
    async def get_error(client, body):
        response = await client.post(CREATE_URL, json=body, params={"uid": "ana"})
        return response.status_code, response.json()["detail"]

    app = await callers.create_integration_client(cluster, ana)
    body = {"text": "I live in Ghent."}
    empty = "Either text or explicit memories(facts) are required and cannot be empty"
    assert await get_error(app, {"text": " "}) == await get_error(app, {"text": None, "memories": []}) == (422, empty)
    assert await get_error(cluster.create_client("wrong"), body) == (403, "Invalid integrationAPI key")
    reader = await callers.create_integration_client(cluster, ana, [CAPABILITY_READ_MEMORIES])
    assert await get_error(reader, body) == (403, "App does not have the capability to create memories")
    assert (await reader.get(LIST_URL, params={"offset": 5000})).status_code == 413
    assert (await cluster.create_client(callers.get_api_key(reader)).get(LIST_URL)).status_code == 422

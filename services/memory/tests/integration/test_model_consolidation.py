"""Consolidation by a language model, whose responses are validated before they are applied."""

import pytest

from services.memory.tests.actions import (
    create_memory,
)
from services.memory.tests.factories import (
    IMMEDIATE_MAINTENANCE,
    build_fact,
)
from services.memory.tests.inspection import (
    get_graph_labels,
    list_contents,
    list_field,
    list_ids,
)

pytestmark = pytest.mark.settings(**IMMEDIATE_MAINTENANCE)


def create_responder(route="promote", reconciliation="create", **fields):
    """Return a function that gives every item the same decision, with its first candidate as the target."""

    def build_response(data):
        return {
            "decisions": [
                {
                    "id": item["id"],
                    "route": route,
                    "reconciliation": reconciliation,
                    "target_id": next((candidate["id"] for candidate in item["candidates"]), None),
                    "subject": "user",
                    "predicate": "keep",
                    "arguments": [{"slot": "object", "value": item["text"].split()[-1], "entity_type": "thing"}],
                }
                | fields
                for item in data["items"]
            ]
        }

    return build_response


async def test_the_model_supersedes_a_memory_that_the_rules_cannot_parse(cluster, ana, sources, model_server):
    model_server.script_responses("Consolidation", create_responder(), create_responder(reconciliation="replace"))
    for text in ("The hive holds bees", "The hive now holds wasps"):
        await create_memory(ana, text)
        await cluster.wait_until_idle()
    assert await list_contents(ana) == ["The hive now holds wasps"]
    assert await get_graph_labels(ana) == {"user", "wasps"}


@pytest.mark.parametrize(
    ("route", "reconciliation", "archived_count"),
    [("archive", "create", 1), ("reject", "create", 0), ("archive", "duplicate", 0)],
)
async def test_the_model_can_archive_or_reject_a_captured_fact_but_not_a_submission(
    cluster, ana, sources, model_server, route, reconciliation, archived_count
):
    model_server.script_responses("Consolidation", create_responder(), create_responder(route, reconciliation))
    await sources.sync_source(ana, "c1", build_fact("f1", "green tea"))
    await sources.sync_source(ana, "c2", build_fact("f2", "tea", "drink", 1))
    await create_memory(ana, "Tea is nice")
    await cluster.wait_until_idle()
    assert await list_contents(ana) == ["Tea is nice", "User like green tea"]
    assert len((await list_field(ana, "evidence"))[1]) == 1 + (reconciliation == "duplicate")
    assert (await ana.json("GET", "/memory/archive/search?include_archive=true"))["total_count"] == archived_count


@pytest.mark.parametrize(
    "invalid_response",
    [
        {"decisions": []},
        create_responder(id="invented"),
        create_responder(reconciliation="replace", target_id="invented"),
        create_responder(reconciliation="duplicate"),
        create_responder(subject="cousin"),
    ],
)
async def test_three_invalid_responses_route_the_fact_to_review(ana, sources, model_server, invalid_response):
    model_server.script_responses("Consolidation", create_responder(), invalid_response)
    await sources.sync_source(ana, "c1", build_fact("f1", "green tea"))
    await sources.sync_source(ana, "c2", build_fact("f2", "black tea", day=1))
    assert await list_contents(ana) == ["User like green tea"]
    assert len(model_server.get_requests("Consolidation")) == 4
    assert [review["candidate"]["content"] for review in await ana.json("GET", "/v3/memories/review-queue")] == [
        "User like black tea"
    ]


async def test_an_argument_absent_from_the_content_is_not_added_to_the_graph(cluster, ana, sources, model_server):
    model_server.script_responses(
        "Consolidation", create_responder(arguments=[{"slot": "object", "value": "tigers", "entity_type": "thing"}])
    )
    await create_memory(ana, "The hive holds bees")
    await cluster.wait_until_idle()
    assert await list_field(ana, "layer") == ["short_term"]
    assert await get_graph_labels(ana) == set()


async def test_the_rules_decide_if_the_model_fails_and_restricted_or_locked_text_is_not_sent(
    ana, sources, model_server
):
    await sources.sync_source(
        ana,
        "c1",
        build_fact("f1", "Ghent", "live_in"),
        build_fact("f2", "insulin", "use", sensitivity_labels=["health"]),
    )
    await sources.sync_source(ana, "c2", build_fact("f3", "marzipan"), is_locked=True)
    await sources.sync_source(ana, "c3", build_fact("f4", "Turin", "live_in", 1))
    assert "Ghent" not in repr(await list_contents(ana))
    request_text = repr(model_server.questions)
    assert "Turin" in request_text
    assert "insulin" not in request_text
    assert "marzipan" not in request_text


async def test_conflicts_within_one_batch_are_resolved_by_the_rules(ana, sources, model_server):
    model_server.script_responses("Consolidation", create_responder())
    await sources.sync_source(ana, "c1", build_fact("f1", "Ghent", "live_in"), build_fact("f2", "Turin", "live_in", 1))
    (turin,) = await list_ids(ana)
    history = await ana.json("GET", f"/v3/memories/{turin}/history")
    assert history["admission"]["superseded_ids"] == [memory["id"] for memory in history["replaced"]] != []
    assert [item["candidates"] for item in model_server.get_requests("Consolidation")[0].data["items"]] == [[], []]

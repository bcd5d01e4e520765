"""Maintenance by the built-in rules: promotion, supersession, review, expiry, the graph and recurrence."""

import pytest

from afterword.api.common.v1.owner_pb2 import SURFACE_MCP
from afterword.api.memory.v1 import memory_service_pb2 as pb
from afterword.api.memory.v1.memory_service_pb2_grpc import MemoryServiceStub
from afterword.api.memory.v1.search_service_pb2 import SearchMemoriesRequest
from afterword.api.memory.v1.search_service_pb2_grpc import SearchServiceStub
from afterword.common.errors import NotFoundError
from services.memory.tests.actions import (
    create_conversation,
    create_memory,
)
from services.memory.tests.factories import (
    IMMEDIATE_MAINTENANCE,
    build_historical_row,
    build_omi_item_row,
    build_owner,
    merge_rows,
)
from services.memory.tests.inspection import (
    dump_decrypted_account,
    find_memory,
    get_error,
    get_graph_labels,
    list_contents,
    list_field,
    read_collection,
    search_contents,
)

pytestmark = pytest.mark.settings(**IMMEDIATE_MAINTENANCE)
SUPERSEDING_PAIRS = [
    ("I live in Ghent", "I have moved to Turin"),
    ("Lives in Ghent", "Lives in Turin"),
    ("I work at Fernleaf", "I joined Northwind"),
    ("I eat meat", "I no longer eat meat"),
    ("My sister lives in Paris", "My sister has moved to Rome"),
    ("I like olives", "I hate olives"),
    ("My favorite color is green", "My favorite color is blue"),
    ("I live in Ghent", "I have moved to Italy"),
]
COMPATIBLE_PAIRS = [
    ("I have a dog", "I have a cat"),
    ("My cousin lives in Ghent", "I have moved to Turin"),
    ("I live in Ghent", "I live in Belgium"),
    ("I live in Ghent", "I live in a small flat"),
    ("I work at Fernleaf", "I also work at Northwind"),
    ("I live in Turin", "I used to live in Ghent"),
    ("My friend lives in Paris", "My friend lives in Rome"),
    ("I like tea", "I like coffee"),
    ("I live in Ghent. The spare key is under the mat.", "I have moved to Turin"),
]


@pytest.mark.parametrize("origin", ["typed", "historical"])
async def test_a_changed_fact_supersedes_the_old_one_and_an_added_fact_does_not(cluster, origin):
    users = [cluster.sign_in(f"u{index}") for index in range(len(SUPERSEDING_PAIRS + COMPATIBLE_PAIRS))]
    for user, (first, second) in zip(users, SUPERSEDING_PAIRS + COMPATIBLE_PAIRS, strict=True):
        await (
            create_memory(user, first)
            if origin == "typed"
            else cluster.seed_documents(build_historical_row("m1", first, uid=user.uid))
        )
        await create_memory(user, second)
    await cluster.wait_until_idle()
    assert [await list_contents(user) for user in users] == [[second] for _, second in SUPERSEDING_PAIRS] + [
        [second, first] for first, second in COMPATIBLE_PAIRS
    ]
    if origin == "historical":
        assert (
            await read_collection(cluster, "memory_items", users[-2].uid)
            != {}
            != await read_collection(cluster, "memories", users[-2].uid)
        )


@pytest.mark.both_backends
async def test_a_changed_location_supersedes_only_the_fact_with_the_same_subject(cluster, ana):
    await create_conversation(cluster, ana, "I live in Ghent.", "My cousin lives in Ghent.")
    ghent = await find_memory(ana, "User lives")
    assert ghent["layer"] == "long_term"
    assert ghent["updated_at"] == ghent["created_at"]
    await create_conversation(cluster, ana, "I have moved to Turin.", minute=60)
    assert await list_contents(ana) == ["User has moved to Turin.", "User's cousin lives in Ghent."]
    turin = await find_memory(ana, "Turin")
    history = await ana.json("GET", f"/v3/memories/{turin['id']}/history")
    assert [memory["id"] for memory in history["replaced"]] == history["admission"]["superseded_ids"] == [ghent["id"]]
    assert "moved to Turin" in history["evidence"][0]["quote"]
    assert (await ana.json("GET", f"/v3/memories/{ghent['id']}/history"))["replaced_by"]["id"] == turin["id"]
    assert (await ana.delete(f"/v3/memories/{ghent['id']}")).status_code == 404
    edges = (await ana.json("GET", "/v1/knowledge-graph"))["edges"]
    assert [edge["memory_ids"] for edge in edges if edge["source_id"] == "user"] == [[turin["id"]]]
    await ana.json("DELETE", f"/v3/memories/{turin['id']}")
    assert await list_contents(ana) == ["User's cousin lives in Ghent.", "User lives in Ghent."]
    assert (await ana.get(f"/v3/memories/{turin['id']}/history")).status_code == 404


async def test_supersession_follows_spoken_time_and_a_rejected_fact_supersedes_nothing(cluster, ana):
    await create_conversation(cluster, ana, "I have moved to Turin.", minute=60)
    await create_conversation(cluster, ana, "I live in Ghent.")
    url = f"/v3/memories/{(await find_memory(ana, 'User'))['id']}/review"
    for review_value, expected in (("false", "User lives in Ghent."), ("true", "User has moved to Turin.")):
        await ana.json("POST", f"{url}?value={review_value}")
        await cluster.wait_until_idle()
        assert await list_contents(ana) == [expected]


async def test_a_new_fact_supersedes_an_omi_canonical_row(cluster, ana):
    await cluster.seed_documents(
        build_omi_item_row(
            "m1", "Resides in Ghent", subject_entity_id="user", predicate="resides_in", arguments={"location": "Ghent"}
        )
    )
    await create_memory(ana, "I have moved to Turin")
    await cluster.wait_until_idle()
    assert await list_contents(ana) == ["I have moved to Turin"]


async def test_an_expired_submission_is_promoted_without_changing_content_or_order(cluster, ana):
    before = [await create_memory(ana, text) for text in ("Xyzzy plugh", "I like green tea")][::-1]
    await cluster.wait_until_idle()
    assert await list_field(ana, "layer") == ["long_term", "short_term"]
    cluster.advance_clock(hours=49)
    await cluster.wait_until_idle()
    promoted_fields = {"layer": "long_term", "memory_tier": "long_term", "kg_extracted": True}
    assert await ana.json("GET", "/v3/memories") == [memory | promoted_fields for memory in before]
    await ana.json("PATCH", f"/v3/memories/{before[0]['id']}?value=Frobnitz")
    assert await list_field(ana, "layer") == ["short_term", "long_term"]
    assert "green tea" not in await get_graph_labels(ana)


async def test_a_submission_is_listed_and_deferred_while_conversations_is_unavailable(cluster, ana):
    await cluster.stop("conversations")
    for text in ("I live in Ghent", "I have moved to Turin"):
        await create_memory(ana, text)
    await cluster.wait_until_idle()
    assert len(await list_contents(ana)) == 2
    await cluster.start("conversations")
    cluster.advance_clock(seconds=20)
    await cluster.wait_until_idle()
    assert await list_contents(ana) == ["I have moved to Turin"]


async def test_a_restricted_fact_is_visible_only_to_first_party_apps(cluster, ana):
    await create_conversation(cluster, ana, "I am allergic to walnuts.", "I like green tea.")
    await create_memory(ana, "I am allergic to pollen")
    cluster.advance_clock(hours=49)
    await cluster.wait_until_idle()
    walnuts = await find_memory(ana, "walnuts")
    mcp = build_owner(ana, SURFACE_MCP)
    memories = cluster.create_stub(MemoryServiceStub)
    assert walnuts["layer"] == "short_term"
    assert "walnuts" not in await get_graph_labels(ana)
    assert (await search_contents(ana, "walnuts"))[0] == walnuts["content"]
    page = await memories.ListMemories(pb.ListMemoriesRequest(owner=mcp, limit=9))
    hits = await cluster.create_stub(SearchServiceStub).SearchMemories(
        SearchMemoriesRequest(owner=mcp, query="allergic", limit=9)
    )
    assert "walnuts" not in f"{page} {hits}"
    assert "pollen" in str(page)
    assert "pollen" in str(hits)
    with pytest.raises(NotFoundError):
        await memories.DeleteMemories(pb.DeleteMemoriesRequest(owner=mcp, memory_ids=[walnuts["id"]]))
    resubmission = await memories.CreateMemories(
        pb.CreateMemoriesRequest(owner=mcp, memories=[{"content": walnuts["content"]}])
    )
    assert resubmission.memories[0].id != walnuts["id"]


async def test_the_graph_pages_by_memory_and_a_write_or_the_ttl_invalidates_its_cursor(cluster, ana):
    def build_visit_row(memory_id, minute, location, **fields):
        return build_omi_item_row(
            memory_id,
            minute=minute,
            subject_entity_id="user",
            predicate="visited",
            arguments={"place": location},
            **fields,
        )

    assert (await ana.json("GET", "/v1/knowledge-graph"))["node_count"] == 0
    cluster.services["memory"].purger.evict_from_caches("ana")
    excluded_fields = [{"promotion": {"is_locked": True}}, {"sensitivity_labels": ["health"]}, {"tier": "archive"}]
    await cluster.seed_documents(
        build_visit_row("a", 3, "New  York")
        | build_visit_row("b", 2, "new york")
        | build_visit_row("c", 1, "Oslo")
        | build_historical_row("h", predicate="x")
    )
    await cluster.seed_documents(
        merge_rows(build_visit_row(f"x{index}", 9, "Hidden", **fields) for index, fields in enumerate(excluded_fields))
    )
    page = await ana.json("GET", "/v1/knowledge-graph/canonical?limit=2")
    assert [(node["label"], node["memory_ids"]) for node in page["nodes"]] == [
        ("New York", ["a", "b"]),
        ("user", ["a", "b"]),
    ]
    assert [node["id"] for node in page["catalog_nodes"]] == ["memory:a", "memory:b"]
    assert len(page["edges"]) == 1
    url = f"/v1/knowledge-graph/canonical?cursor={page['next_cursor']}"
    assert (await ana.json("GET", url))["has_more"] is False
    cluster.advance_clock(seconds=601)
    assert await get_error(ana.get(url)) == (400, "invalid_or_stale_cursor")
    cursor = (await ana.json("GET", "/v1/knowledge-graph/canonical?limit=1"))["next_cursor"]
    await create_memory(ana, "Anything")
    assert await get_error(ana.get(f"/v1/knowledge-graph/canonical?cursor={cursor}")) == (
        400,
        "invalid_or_stale_cursor",
    )
    assert (
        (await ana.delete("/v1/knowledge-graph")).status_code
        == (await ana.post("/v1/knowledge-graph/rebuild")).status_code
        == 409
    )


@pytest.mark.both_backends
async def test_a_delete_applies_immediately_on_every_replica_and_erases_the_text(cluster, ana):
    replica_user = (await cluster.start_replica("memory")).sign_in("ana")
    url = f"/v3/memories/{(await create_memory(ana, 'I like nougat'))['id']}"
    await ana.json("PATCH", url + "?value=My%20favorite%20sweet%20is%20marzipan")
    await cluster.wait_until_idle()
    for user in (ana, replica_user):
        assert await list_contents(user) == await search_contents(user, "marzipan") == ["My favorite sweet is marzipan"]
        assert "marzipan" in await get_graph_labels(user)
    await ana.json("DELETE", url)
    for user in (replica_user, ana):
        assert await list_contents(user) == await search_contents(user, "marzipan") == []
        assert await get_graph_labels(user) == set()
        assert (await user.get(url + "/history")).status_code == 404
    await cluster.wait_until_idle()
    stored_text = await dump_decrypted_account(cluster) + repr(cluster.spy.published)
    assert "marzipan" not in stored_text
    assert "nougat" not in stored_text


async def test_the_maintain_command_routes_and_encrypts_omi_canonical_rows(cluster, ana, cli):
    short_term = {"tier": "short_term", "expires_at": "2026-01-07T09:00:00+00:00"}
    await cluster.seed_documents(
        build_omi_item_row("typed", "I like rye bread", processing_state="pending", user_asserted=True, **short_term)
        | build_omi_item_row("faint", confidence=0.2, **short_term)
    )
    result = await cli("memory", "maintain", "ana", cluster=cluster)
    await cluster.wait_until_idle()
    assert result.returncode == 0, result.stderr
    assert await list_field(ana, "layer", include_archive=True) == ["archive", "long_term"]
    assert "rye" not in repr(await read_collection(cluster, "memory_items"))
    assert (await cli("memory", "maintain", "ana", cluster=cluster)).stdout == "Nothing to do.\n"

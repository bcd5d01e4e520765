"""What a key reads of restricted memories and secrets."""

import pytest

from afterword.api.common.v1.owner_pb2 import SURFACE_DEVELOPER_KEY
from afterword.api.memory.v1 import memory_service_pb2 as pb
from afterword.api.memory.v1.memory_service_pb2_grpc import MemoryServiceStub
from afterword.api.memory.v1.search_service_pb2 import MatchMemoriesRequest, SearchMemoriesRequest
from afterword.api.memory.v1.search_service_pb2_grpc import SearchServiceStub
from afterword.common.errors import InvalidArgumentError, NotFoundError
from afterword.common.rpc.withheld import count_withheld
from services.memory.tests.actions import (
    create_memory,
)
from services.memory.tests.factories import (
    IMMEDIATE_MAINTENANCE,
    build_fact,
    build_historical_row,
    build_omi_item_row,
    build_owner,
)
from services.memory.tests.fake_source_service import FakeSourceService
from services.memory.tests.inspection import (
    dump_decrypted_account,
    get_graph_labels,
    list_contents,
)

pytestmark = pytest.mark.settings(**IMMEDIATE_MAINTENANCE)
DIAGNOSIS = "Was diagnosed with diabetes"


async def list_with_withheld_count(cluster, owner, **fields):
    """Return the contents and the withheld count."""
    with count_withheld() as withheld:
        request = pb.ListMemoriesRequest(owner=owner, **{"limit": 50} | fields)
        response = await cluster.create_stub(MemoryServiceStub).ListMemories(request)
    return [memory.content for memory in response.memories], withheld.count


async def search_with_withheld_count(cluster, owner, query):
    """Return the ranked hits, the matched hits and the withheld count of both searches."""
    search = cluster.create_stub(SearchServiceStub)
    with count_withheld() as withheld:
        ranked = await search.SearchMemories(SearchMemoriesRequest(owner=owner, query=query, limit=10))
        matched = await search.MatchMemories(MatchMemoriesRequest(owner=owner, query=query, limit=10))
    return [hit.memory.content for hit in ranked.hits], [hit.memory.content for hit in matched.hits], withheld.count


async def test_a_key_reads_restricted_memories_only_with_the_grant(cluster, ana):
    await cluster.seed_documents(
        build_historical_row("a", minute=4)
        | build_historical_row("unlabelled", DIAGNOSIS, minute=3)
        | build_historical_row("b", minute=2)
        | build_omi_item_row("labelled", minute=1, sensitivity_labels=["legal"])
    )
    key_owner, granted_owner = (
        build_owner(ana, SURFACE_DEVELOPER_KEY, restricted_access=has_grant) for has_grant in (False, True)
    )
    assert await list_with_withheld_count(cluster, key_owner) == (["Note a", "Note b"], 2)
    assert [(await list_with_withheld_count(cluster, key_owner, limit=1, offset=offset))[1] for offset in range(3)] == [
        0,
        1,
        1,
    ]
    assert (
        await search_with_withheld_count(cluster, key_owner, "diabetes")
        == await search_with_withheld_count(cluster, key_owner, "asthma")
        == ([], [], 4)
    )
    with pytest.raises(NotFoundError):
        await cluster.create_stub(MemoryServiceStub).GetMemory(
            pb.GetMemoryRequest(owner=key_owner, memory_id="unlabelled")
        )
    assert await list_with_withheld_count(cluster, granted_owner) == (await list_contents(ana), 0)
    assert len(await list_contents(ana)) == 4
    assert await search_with_withheld_count(cluster, granted_owner, "diabetes") == ([DIAGNOSIS], [DIAGNOSIS], 0)


async def test_an_edit_keeps_the_restriction_and_a_submission_has_none(cluster, ana):
    await cluster.seed_documents(
        build_historical_row("unlabelled", DIAGNOSIS)
        | build_omi_item_row("labelled", sensitivity_labels=["health"])
        | build_omi_item_row("hidden", sensitivity_labels=["credential"])
    )
    for memory_id in ("unlabelled", "labelled", "hidden"):
        await ana.json("PATCH", f"/v3/memories/{memory_id}", {"value": f"Edited {memory_id}"})
    await create_memory(ana, "I have asthma")
    await cluster.wait_until_idle()
    assert await list_with_withheld_count(cluster, build_owner(ana, SURFACE_DEVELOPER_KEY)) == (["I have asthma"], 3)
    assert len(await list_contents(ana)) == 4


async def test_a_submitted_secret_is_masked_and_excluded_from_search_and_graph(cluster, ana):
    await create_memory(ana, "The wifi password is marzipan42")
    cluster.advance_clock(hours=49)
    await cluster.wait_until_idle()
    masked = "The wifi password is [hidden]"
    for has_grant in (False, True):
        key_owner = build_owner(ana, SURFACE_DEVELOPER_KEY, restricted_access=has_grant)
        assert await list_with_withheld_count(cluster, key_owner) == ([masked], 1)
        assert await search_with_withheld_count(cluster, key_owner, "marzipan42") == ([], [], 0)
        assert (await search_with_withheld_count(cluster, key_owner, "wifi"))[:2] == ([masked], [masked])
    assert await list_contents(ana) == ["The wifi password is marzipan42"]
    assert await get_graph_labels(ana) == set()


async def test_an_unlabelled_secret_is_not_captured(cluster, ana):
    sources = await FakeSourceService.replace_conversations(cluster)
    in_content = build_fact("f1", "x", content="User's password is marzipan42")
    await sources.sync_source(
        ana, "c1", in_content, build_fact("f2", "tea", quote="I like tea and my password is marzipan42")
    )
    assert await list_contents(ana) == []
    assert "marzipan" not in await dump_decrypted_account(cluster)


@pytest.mark.parametrize(
    "submission",
    [{"tags": ["t"] * 1001}, {"category": "c" * 2049}, {"source_url": "u" * 8193}],
    ids=["count", "name", "url"],
)
async def test_an_oversized_field_is_rejected(cluster, ana, submission):
    with pytest.raises(InvalidArgumentError):
        request = pb.CreateMemoriesRequest(owner=ana.owner, memories=[{"content": "x"} | submission])
        await cluster.create_stub(MemoryServiceStub).CreateMemories(request)

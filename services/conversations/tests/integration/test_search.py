from datetime import UTC, datetime

import pytest

from afterword.api.common.v1.owner_pb2 import SURFACE_MCP, Owner
from afterword.api.conversations.v1.search_service_pb2 import SearchConversationsRequest
from afterword.api.conversations.v1.search_service_pb2_grpc import SearchServiceStub
from afterword.common.store import Write


def build_documents(name, day, *turns, title="A chat", **fields):
    """Return `{path: document}` in Omi's layout. A turn is the owner's text, or `(person id, text)`."""
    created_at = datetime(2026, 3, day, 12, tzinfo=UTC)
    attributed_turns = [(None, turn) if isinstance(turn, str) else turn for turn in turns]
    segments = [
        {
            "id": f"s{index}",
            "text": text,
            "is_user": not person_id,
            "person_id": person_id,
            "start": index * 5,
            "end": index * 5 + 4,
        }
        for index, (person_id, text) in enumerate(attributed_turns)
    ]
    row = {
        "created_at": created_at,
        "started_at": created_at,
        "structured": {"title": title},
        "transcript_segments": segments,
    }
    return {f"users/ana/conversations/{name}": row | fields}


async def search_segments(user, query, **filters):
    response = await user.json("GET", "/v1/transcripts/search", params={"query": query, **filters})
    return [(hit["conversation_id"], hit["segment_id"]) for hit in response["segments"]]


async def search_conversation_ids(user, query="", **body):
    return [
        item["id"] for item in (await user.json("POST", "/v1/conversations/search", {"query": query, **body}))["items"]
    ]


@pytest.mark.both_backends
async def test_keywords_match_immediately_and_semantic_queries_match_after_indexing(cluster, ana, ben):
    await cluster.seed_documents(
        build_documents("old", 1, "The plumber comes at noon", "Our puppy chewed the sofa", "毎朝コーヒーを飲みます")
    )
    segment = {"text": "I baked a marzipan cake", "start": 3, "end": 5, "is_user": True}
    created = await ana.json("POST", "/v1/conversations/from-segments", {"transcript_segments": [segment]})
    conversation_id = created["id"]
    (hit,) = (await ana.json("GET", "/v1/transcripts/search?query=baking"))["segments"]
    assert hit | segment == hit and (hit["conversation_id"], hit["score"]) == (conversation_id, 1)
    assert await search_segments(ana, "コーヒー") == [("old", "s2")]
    await cluster.wait_until_idle()
    assert await search_segments(ana, "dog damages furniture") == [("old", "s1")]
    assert await search_conversation_ids(ana, "dessert") == [conversation_id]
    assert await search_segments(ben, "marzipan") == []


async def test_filters_apply_before_paging(cluster, ana):
    await cluster.seed_documents({"users/ana/people/ines": {"name": "Ines"}})
    for day in range(1, 8):
        await cluster.seed_documents(
            build_documents(f"c{day}", day, "Ferry times", *[("ines", "The ferry is late")] * (day % 2), title="Ferry")
        )
    pages = [await search_conversation_ids(ana, "ferry", speaker_id="ines", per_page=3, page=page) for page in (1, 2)]
    assert pages == [["c7", "c5", "c3"], ["c1"]]
    assert await search_conversation_ids(ana, start_date="2026-03-02T12:00:00Z", end_date="2026-03-03") == ["c3", "c2"]
    assert await search_segments(ana, "ferry", speaker_id="user", end_date="2026-03-01") == [("c1", "s0")]
    assert (await search_segments(ana, "Ines on the ferry"))[0][1] == "s1"
    assert await search_conversation_ids(ana) == []
    for body, status, detail in [
        ({"speaker_id": "nobody"}, 404, "Speaker not found"),
        ({"end_date": "soon"}, 400, "Invalid end_date; expected an ISO 8601 datetime string"),
    ]:
        response = await ana.post("/v1/conversations/search", json={"query": "ferry"} | body)
        assert (response.status_code, response.json()["detail"]) == (status, detail)


async def test_a_title_match_ranks_first_and_a_share_url_is_an_exact_lookup(cluster, ana):
    conversation_id = "00000000-0000-4000-8000-000000000001"
    await cluster.seed_documents(
        build_documents(conversation_id, 1, "Hello", title="Lease")
        | build_documents("spoken", 2, "Lease, lease, the lease")
    )
    assert await search_conversation_ids(ana, "lease") == [conversation_id, "spoken"]
    assert await search_conversation_ids(ana, f"https://example.com/conversations/{conversation_id}") == [
        conversation_id
    ]


async def test_locked_deleted_and_replaced_text_matches_on_no_replica(cluster, ana):
    for name in ("kept", "locked", "deleted", "reworded"):
        await cluster.seed_documents(build_documents(name, 1, "Marzipan"))
    await cluster.seed_documents(
        build_documents("discarded", 1, "Marzipan", discarded=True)
        | build_documents("tombstone", 1, "Marzipan", deleted=True)
    )
    replica_client = (await cluster.start_replica("conversations")).sign_in("ana")
    assert len(await search_segments(replica_client, "marzipan")) == 5
    await cluster.documents.commit([Write("users/ana/conversations/locked", {"is_locked": True}, merge=True)])
    await ana.json("DELETE", "/v1/conversations/deleted")
    await ana.json("PATCH", "/v1/conversations/reworded/segments/text", {"segment_id": "s0", "text": "Invoice"})
    assert sorted(await search_conversation_ids(replica_client, "marzipan")) == ["discarded", "kept"]
    assert await search_segments(replica_client, "marzipan", include_discarded=False) == [("kept", "s0")]
    assert await search_segments(replica_client, "invoice") == [("reworded", "s0")]
    mcp_owner = Owner(uid="ana", surface=SURFACE_MCP)
    request = SearchConversationsRequest(owner=mcp_owner, query="marzipan", filter={"include_discarded": True})
    (hit,) = (await cluster.create_stub(SearchServiceStub).SearchConversations(request)).hits
    assert (hit.conversation.id, [snippet.text for snippet in hit.snippets]) == ("kept", ["Marzipan"])
    await cluster.wait_until_idle()
    assert await cluster.documents.list_descendants("users/ana/conversations/deleted", 1) == []


@pytest.mark.settings(AFTERWORD_MODELS="/nonexistent")
async def test_without_an_embedding_model_search_reports_keyword_only(cluster, ana):
    await cluster.seed_documents(build_documents("old", 1, "Our puppy chewed the sofa"))
    response = await ana.json("GET", "/v1/transcripts/search?query=puppies")
    assert (len(response["segments"]), response["keyword_only"]) == (1, True)

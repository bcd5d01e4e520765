"""Keyword and embedding search, and Omi's Pinecone vectors."""

import pytest

from afterword.common.ml.embedder import get_embedder
from services.memory.tests.actions import (
    create_memory,
)
from services.memory.tests.factories import (
    NO_MAINTENANCE,
    build_historical_row,
    build_omi_item_row,
)
from services.memory.tests.inspection import (
    get_error,
    list_contents,
    read_collection,
    search_contents,
)
from tests.harness.clients import wait_until
from tests.harness.loopback import run_loopback_server

pytestmark = pytest.mark.settings(**NO_MAINTENANCE)


async def test_keyword_search_matches_stems_and_unspaced_text_in_both_origins(cluster, ana):
    await cluster.seed_documents(
        build_historical_row("a", "Enjoys running marathons") | build_historical_row("b", "緑茶が好きです")
    )
    await create_memory(ana, "毎朝コーヒーを飲みます")
    await create_memory(ana, "Jogs and sprints at the athletics track")
    assert await search_contents(ana, "コーヒー") == ["毎朝コーヒーを飲みます"]
    assert await search_contents(ana, "緑茶") == ["緑茶が好きです"]
    assert (await search_contents(ana, "runs a marathon"))[0] == "Enjoys running marathons"
    assert await search_contents(ana, " ") == []
    assert await get_error(ana.get("/memory/vector/search?query=x&limit=101")) == (
        400,
        "limit must be between 1 and 100",
    )


async def test_a_new_memory_is_found_by_embedding_before_and_after_maintenance(cluster, ana):
    if not await get_embedder(cluster.env).wait_for_model():
        pytest.skip("needs the embedding model")
    for text in ("Has a golden retriever puppy", "Files taxes in April", "Plays the cello"):
        await create_memory(ana, text)
    assert await search_contents(ana, "pet dog") == ["Has a golden retriever puppy"]
    cluster.advance_clock(days=200)
    await cluster.wait_until_idle()
    await cluster.restart("memory")
    assert await search_contents(ana, "pet dog") == ["Has a golden retriever puppy"]


async def test_matching_follows_the_released_word_rules_in_list_order(cluster, ana):
    await cluster.seed_documents(
        build_historical_row("a", "Green TEA", 2)
        | build_historical_row("b", "An ox", 1)
        | build_historical_row("c", "Locked tea", is_locked=True)
    )
    await cluster.seed_documents(
        build_omi_item_row("d", "Teapots", 3) | build_omi_item_row("e", "Old tea", tier="archive")
    )

    async def match_joined_ids(url):
        response = await ana.json("GET", url)
        return "".join(item["memory_id"] for item in response["items"]), response["total_count"]

    assert await match_joined_ids("/memory/search?query=tea,an.ox") == ("da", 2)
    assert await match_joined_ids("/memory/search?query=ox&limit=1&offset=2") == ("b", 3)
    assert await match_joined_ids("/memory/archive/search?query=tea&include_archive=true") == ("e", 1)
    assert await get_error(ana.get("/memory/archive/search")) == (403, "explicit archive capability is required")
    assert await get_error(ana.get("/memory/search?limit=501")) == (400, "limit must be between 1 and 500")
    assert await get_error(ana.get("/memory/search?offset=-1")) == (400, "offset must be non-negative")


class FakePinecone:
    """The query and delete operations of Pinecone's data plane, and an embeddings endpoint."""

    def __init__(self):
        self.vectors = {}
        self.memory_ids = {}
        self.is_unavailable = False

    def __call__(self, request):
        body = request.json
        if request.path == "/embeddings":
            return 200, {"data": [{"embedding": [1.0, 0.0]}]}
        if request.path == "/describe_index_stats":
            return 200, {"namespaces": {"ns2": {}}}
        if self.is_unavailable or request.headers["Api-Key"] != "key":
            return 503, {}
        if body["namespace"] != "ns2":
            return 404, {"code": 5, "message": "Namespace not found"}
        selected_ids = body.get("ids") or [
            vector_id for vector_id, uid in self.vectors.items() if uid == body["filter"]["uid"]["$eq"]
        ]
        if memory_ids := body.get("filter", {}).get("memory_id"):
            selected_ids = [
                vector_id for vector_id in selected_ids if self.memory_ids.get(vector_id) in memory_ids["$in"]
            ]
        if request.path == "/query":
            return 200, {
                "matches": [{"id": vector_id, "score": 0.8} for vector_id in selected_ids[: body["topK"]]],
                "namespace": "ns2",
            }
        assert request.path == "/vectors/delete"
        assert not ("ids" in body and "filter" in body)
        self.vectors = {vector_id: uid for vector_id, uid in self.vectors.items() if vector_id not in selected_ids}
        return 200, {}


@pytest.fixture
async def pinecone(cluster):
    fake = FakePinecone()
    with run_loopback_server(fake) as url:
        settings = {"URL": url, "API_KEY": "key", "EMBEDDINGS_URL": url}
        for service_name in ("memory", "privacy"):
            await cluster.restart(
                service_name, **{f"AFTERWORD_PINECONE_{name}": value for name, value in settings.items()}
            )
        yield fake


async def test_legacy_vectors_find_historical_rows_and_are_deleted_with_them_after_an_outage(cluster, ana, pinecone):
    await cluster.seed_documents(
        build_historical_row("a", "Has a puppy") | build_historical_row("b", "Rejected", user_review=False)
    )
    pinecone.vectors = {"ana-a": "ana", "ana-b": "ana", "ana-lost": "ana"}
    assert await search_contents(ana, "dog") == ["Has a puppy"]
    pinecone.is_unavailable = True
    assert await search_contents(ana, "puppy") == ["Has a puppy"]
    await ana.json("DELETE", "/v3/memories/a")
    pinecone.is_unavailable = False
    assert await search_contents(ana, "dog") == []
    await cluster.wait_until_idle()
    assert list(pinecone.vectors) == ["ana-b", "ana-lost"]


async def test_a_canonical_vector_is_deleted_by_uid_and_memory_id(cluster, ana, pinecone):
    await cluster.seed_documents(build_omi_item_row("a") | build_omi_item_row("b"))
    pinecone.vectors = {"memproj:1": "ana", "memproj:2": "ana", "memproj:3": "ben"}
    pinecone.memory_ids = {"memproj:1": "a", "memproj:2": "b", "memproj:3": "a"}
    await ana.json("DELETE", "/v3/memories/a")
    await cluster.wait_until_idle()
    assert list(pinecone.vectors) == ["memproj:2", "memproj:3"]


async def test_account_deletion_deletes_only_the_legacy_vectors_of_that_account(cluster, ana, pinecone):
    await cluster.seed_documents(build_historical_row("a") | build_historical_row("c", uid="ana-b"))
    await create_memory(ana, "Keeps bees")
    pinecone.vectors = {"ana-a": "ana", "memproj:1": "ana", "ana-b-c": "ana-b"}
    pinecone.is_unavailable = True
    await ana.json("DELETE", "/v1/users/delete-account")

    async def are_rows_deleted():
        return not await read_collection(cluster, "memories") and not await read_collection(cluster, "memory_items")

    await wait_until(are_rows_deleted, seconds=10)
    pinecone.is_unavailable = False

    async def is_deletion_completed():
        return (await cluster.documents.get("account_deletions/ana")).data["wipe_status"] == "completed"

    await wait_until(is_deletion_completed)
    assert list(pinecone.vectors) == ["ana-b-c"]
    assert await read_collection(cluster, "memory_items") == {}
    assert (await ana.get("/v3/memories")).status_code == 403
    assert await list_contents(cluster.sign_in("ana")) == []


async def test_a_large_batch_is_embedded_before_maintenance(cluster, ana, monkeypatch):
    if not await get_embedder(cluster.env).wait_for_model():
        pytest.skip("needs the embedding model")
    monkeypatch.setattr("afterword.memory.app.search.MAX_INLINE_EMBEDDINGS", 0)
    texts = ["Has a golden retriever puppy", *(f"Invoice number {index}" for index in range(30))]
    created = await ana.json("POST", "/v3/memories/batch", {"memories": [{"content": text} for text in texts]})
    await cluster.wait_until_idle()
    assert await search_contents(ana, "pet dog") == texts[:1]
    assert await ana.json("GET", "/v3/memories") == created["memories"][::-1]

"""Reads of an account through the API and from the store, for integration tests."""

from afterword.api.common.v1.account_data_service_pb2 import ExportSectionRequest
from afterword.api.common.v1.account_data_service_pb2_grpc import AccountDataServiceStub
from afterword.common.store import build_collection_query


async def list_field(user, field_name, **parameters):
    """Return `field_name` of each listed memory, in list order."""
    memories = await user.json("GET", "/v3/memories", params={"limit": 500} | parameters)
    return [memory[field_name] for memory in memories]


async def list_contents(user, **parameters):
    return await list_field(user, "content", **parameters)


async def list_ids(user, **parameters):
    return await list_field(user, "id", **parameters)


async def list_pages_by_cursor(user, limit, run_between_pages=None):
    """Return the ids of every page."""
    pages = []
    parameters = {"limit": limit}
    while True:
        response = await user.get("/v3/memories", params=parameters)
        pages.append([memory["id"] for memory in response.json()])
        cursor = response.headers.get("X-Omi-Memory-Next-Cursor")
        if not cursor:
            return pages
        parameters["cursor"] = cursor
        if run_between_pages:
            await run_between_pages()


async def find_memory(user, word):
    """Return the only listed memory that contains `word`."""
    (memory,) = [memory for memory in await user.json("GET", "/v3/memories") if word in memory["content"]]
    return memory


async def search_contents(user, query, limit=10):
    response = await user.json("GET", "/memory/vector/search", params={"query": query, "limit": limit})
    return [item["content"] for item in response["items"]]


async def get_graph_labels(user):
    return {node["label"] for node in (await user.json("GET", "/v1/knowledge-graph"))["nodes"]}


async def get_error(request):
    """Await `request`, and return its status code and `detail`."""
    response = await request
    return response.status_code, response.json()["detail"]


async def export_memories(cluster, user):
    """Return the sorted records of the section `memories`, and the unreadable count."""
    stub = cluster.create_stub(AccountDataServiceStub, "memory")
    request = ExportSectionRequest(owner=user.owner, section="memories")
    responses = [response async for response in stub.ExportSection(request)]
    records = sorted(record for response in responses for record in response.records)
    return records, sum(response.unreadable for response in responses)


async def read_collection(cluster, collection, uid="ana"):
    """Return the stored documents by id, without decrypting them."""
    rows = await cluster.documents.scan(build_collection_query(f"users/{uid}", collection))
    return {row.id: row.data for row in rows}


async def dump_decrypted_account(cluster, uid="ana"):
    """Return the text of all the account's documents, with every encrypted field decrypted."""
    cipher = cluster.get_cipher(uid)
    lines = []
    for path, document in (await cluster.decrypted.read_account(uid)).items():
        lines.append(repr(document))
        if "record" in document and "/memory_" in path:
            lines += [repr(cipher.decrypt(document["record"])), cipher.decrypt_text(document.get("content", ""))]
    return "\n".join(lines)

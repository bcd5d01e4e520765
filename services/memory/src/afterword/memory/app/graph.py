"""The knowledge graph, which is derived from Long-term memories on each read."""

from contextlib import suppress
from datetime import timedelta

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.memory.v1.graph_service_pb2 import ExtractGraphRequest, GetGraphResponse
from afterword.common.accounts.transaction import Account
from afterword.common.errors import FailedPreconditionError, MalformedValueError
from afterword.memory.app.cached_views import read_list_cache
from afterword.memory.app.dependencies import MemoryDependencies
from afterword.memory.app.extraction import extract_storable_facts
from afterword.memory.domain import assertions, graph
from afterword.memory.domain.cursors import Cursor, decode_cursor, encode_cursor
from afterword.memory.domain.graph import Graph, GraphFact
from afterword.memory.domain.list_entries import ListEntry, ListPosition
from afterword.memory.storage import counters
from afterword.memory.storage.list_cache import MemoryListCache
from afterword.policy.labels import has_restricted_label

CURSOR_TTL = timedelta(seconds=600)
MAX_EXISTING_MEMORIES = 500


async def get_graph(dependencies: MemoryDependencies, owner: Owner, limit: int, cursor: str) -> GetGraphResponse:
    """Return the graph of the next `limit` memories.

    Raises FailedPreconditionError if `cursor` is invalid, is older than CURSOR_TTL, or predates a write.
    """
    account = await dependencies.accounts.open_account(owner)
    after = _parse_cursor(account, cursor) if cursor else None
    entries = await _list_graph_entries(dependencies, account, limit + 1, after)
    page = entries[:limit]
    items = [entry.to_item() for entry in page]
    nodes, edges = graph.build_graph(map(GraphFact.from_item, items))
    response = GetGraphResponse(
        nodes=nodes, edges=edges, has_more=len(entries) > limit, catalog_nodes=map(graph.build_catalog_node, items)
    )
    if response.has_more:
        next_cursor = Cursor(page[-1].position, issued_at=int(account.now.timestamp()))
        response.next_cursor = encode_cursor(account.cipher, _build_cursor_scope(account), next_cursor)
    return response


async def extract_graph(dependencies: MemoryDependencies, owner: Owner, request: ExtractGraphRequest) -> Graph:
    """Return the graph of the unrestricted facts in `request.text`. Nothing is stored."""
    account = await dependencies.accounts.open_account(owner)
    graph_facts = []
    for fact in await extract_storable_facts(dependencies, account, request.text, "knowledge_graph_extract_failed"):
        assertion = assertions.build_assertion(fact)
        if assertion and assertions.is_complete(assertion) and not has_restricted_label(fact.sensitivity_labels):
            graph_facts.append(GraphFact(assertion))
    if request.include_existing:
        entries = await _list_graph_entries(dependencies, account, MAX_EXISTING_MEMORIES)
        graph_facts += [GraphFact.from_item(entry.to_item()) for entry in entries]
    return graph.build_graph(graph_facts, owner_label=request.user_name.strip())


async def _list_graph_entries(
    dependencies: MemoryDependencies, account: Account, limit: int, after: ListPosition | None = None
) -> list[ListEntry]:
    def is_in_graph(entry: ListEntry) -> bool:
        return graph.is_in_graph(entry.to_item())

    async def read_entries(cache: MemoryListCache, account: Account) -> list[ListEntry]:
        # A historical row has no assertion.
        return await cache.list_entries(account, is_in_graph, limit, after, canonical_only=True)

    return await read_list_cache(dependencies, account, read_entries)


def _parse_cursor(account: Account, token: str) -> ListPosition:
    with suppress(MalformedValueError):
        cursor = decode_cursor(account.cipher, _build_cursor_scope(account), token)
        if account.now.timestamp() - cursor.issued_at <= CURSOR_TTL.total_seconds():
            return cursor.position
    counters.cursor_failures.add(1, {"view": "graph"})
    raise FailedPreconditionError("invalid_or_stale_cursor")


def _build_cursor_scope(account: Account) -> str:
    return f"graph {account.generation} {account.head.sequence}"

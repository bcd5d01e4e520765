"""The knowledge graph, which is derived from memories and so is read-only."""

from typing import Any, NoReturn

from afterword.api.memory.v1.graph_service_pb2 import GetGraphRequest, GetGraphResponse
from afterword.api.memory.v1.graph_service_pb2_grpc import GraphServiceStub
from afterword.common.errors import ConflictError, UnavailableError
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.route_table import RouteTable

UNPAGED_LIMIT = 500

routes = RouteTable()
routes.forward_to("POST /v1/knowledge-graph/extract", GraphServiceStub, "ExtractGraph", limit_class="heavy")


@routes.register_handler("GET /v1/knowledge-graph")
async def get_graph(context: RequestContext) -> dict[str, Any]:
    page = await _fetch_page(context, GetGraphRequest(owner=context.owner, limit=UNPAGED_LIMIT))
    return {
        "nodes": page.nodes,
        "edges": page.edges,
        "truncated": page.has_more,
        "node_count": len(page.nodes),
        "edge_count": len(page.edges),
        "node_limit": None,
        "edge_limit": None,
    }


@routes.register_handler("GET /v1/knowledge-graph/canonical", GetGraphRequest)
async def get_graph_page(context: RequestContext) -> GetGraphResponse:
    return await _fetch_page(context, context.build_message(GetGraphRequest), "canonical_graph_unavailable")


@routes.register_handler("DELETE /v1/knowledge-graph")
@routes.register_handler("POST /v1/knowledge-graph/rebuild")
async def reject_graph_mutation(context: RequestContext) -> NoReturn:
    await _fetch_page(context, GetGraphRequest(owner=context.owner, limit=1))  # A closed account gets 403, not 409.
    raise ConflictError(
        "Canonical knowledge graph state is derived from canonical memories and cannot be deleted or rebuilt directly."
    )


async def _fetch_page(
    context: RequestContext, request: GetGraphRequest, unavailable_message: str = "knowledge_graph_unavailable"
) -> GetGraphResponse:
    try:
        return await context.get_stub(GraphServiceStub).GetGraph(request)
    except UnavailableError as error:
        structured_detail = None if isinstance(error.detail, str) else error.detail
        raise UnavailableError(unavailable_message, detail=structured_detail) from error

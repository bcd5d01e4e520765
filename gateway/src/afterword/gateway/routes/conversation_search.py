"""Search over conversations and over single utterances."""

from dataclasses import replace
from typing import Any

from afterword.api.conversations.v1 import search_service_pb2 as pb
from afterword.api.conversations.v1.search_service_pb2_grpc import SearchServiceStub
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.route_table import RouteTable
from afterword.gateway.routes.shared.conversations import build_search_filter, fetch_search_page
from afterword.gateway.routes.shared.time_zones import fetch_account_zone

INVALID_DATE_TEMPLATE = "Invalid {name}; expected an ISO 8601 datetime string"
routes = RouteTable()


@routes.register_handler(
    "POST /v1/conversations/search",
    pb.SearchConversationsRequest,
    pb.SearchFilter,
    handled=["page", "per_page"],
    limit_class="read",
)
async def search_conversations(context: RequestContext) -> dict[str, Any]:
    page = await fetch_search_page(context, build_search_filter(context, INVALID_DATE_TEMPLATE))
    return {"items": page.conversations, **page.metadata}


@routes.register_handler("GET /v1/transcripts/search", pb.SearchTranscriptsRequest, pb.SearchFilter)
async def search_transcripts(context: RequestContext) -> pb.SearchTranscriptsResponse:
    if context.parameters["start_date"] or context.parameters["end_date"]:
        context = replace(context, zone=await fetch_account_zone(context))
    request = context.build_message(
        pb.SearchTranscriptsRequest, filter=build_search_filter(context, INVALID_DATE_TEMPLATE)
    )
    return await context.get_stub(SearchServiceStub).SearchTranscripts(request)

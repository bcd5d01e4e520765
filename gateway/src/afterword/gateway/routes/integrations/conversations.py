"""The conversation routes of an integration."""

from collections.abc import Sequence
from typing import Any

from afterword.api.conversations.v1.capture_service_pb2_grpc import CaptureServiceStub
from afterword.api.conversations.v1.conversation_pb2 import Conversation
from afterword.api.conversations.v1.conversation_service_pb2 import ConversationFilter
from afterword.common.errors import FailedPreconditionError
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.route_table import RouteTable
from afterword.gateway.openapi.projection import Projection
from afterword.gateway.routes.integrations import AUTHENTICATION_INPUTS, INVALID_DATE_TEMPLATE, remove_nulls
from afterword.gateway.routes.shared import conversations
from afterword.gateway.routes.shared.parameters import parse_name_list, parse_timestamp_input

APP_PATH = "/v2/integrations/{app_id}"
MAX_LIST_LIMIT = 1000
MAX_STATUSES = 20
UNLIMITED_SEGMENTS = -1
CONVERSATION = Projection("apps.ConversationItem")

routes = RouteTable()
routes.forward_to(
    f"POST {APP_PATH}/user/conversations",
    CaptureServiceStub,
    "CreateFromText",
    response_body={},
    ignored=[*AUTHENTICATION_INPUTS, "source", "client_device_id", "client_platform"],
    limit_class="heavy",
)


@routes.register_handler(
    f"GET {APP_PATH}/conversations",
    *conversations.LIST_MESSAGE_TYPES,
    handled=[*AUTHENTICATION_INPUTS, "max_transcript_segments"],
)
async def list_conversations(context: RequestContext) -> dict[str, Any]:
    statuses = parse_name_list(context.parameters["statuses"])
    if len(statuses) > MAX_STATUSES:
        raise FailedPreconditionError(f"statuses accepts at most {MAX_STATUSES} values")
    conversation_filter = context.build_message(
        ConversationFilter,
        statuses=statuses,
        start_date=parse_timestamp_input(context, "start_date", INVALID_DATE_TEMPLATE),
        end_date=parse_timestamp_input(context, "end_date", INVALID_DATE_TEMPLATE),
    )
    include_transcript = context.parameters["max_transcript_segments"] != 0
    page = await conversations.fetch_conversations(
        context, conversation_filter, max_limit=MAX_LIST_LIMIT, include_transcript=include_transcript
    )
    return {"conversations": _render_conversations(context, page)}


@routes.register_handler(
    f"POST {APP_PATH}/search/conversations",
    *conversations.SEARCH_MESSAGE_TYPES,
    handled=[*AUTHENTICATION_INPUTS, "max_transcript_segments", "page", "per_page"],
    limit_class="read",
)
async def search_conversations(context: RequestContext) -> dict[str, Any]:
    page = await conversations.fetch_search_page(
        context, conversations.build_search_filter(context, INVALID_DATE_TEMPLATE)
    )
    return {"conversations": _render_conversations(context, page.conversations), **page.metadata}


def _render_conversations(context: RequestContext, page: Sequence[Conversation]) -> list[dict[str, Any]]:
    """Truncates the transcripts in `page` in place."""
    max_segments = context.parameters["max_transcript_segments"]
    if max_segments != UNLIMITED_SEGMENTS:
        for conversation in page:
            del conversation.transcript_segments[max_segments:]
    return [remove_nulls(CONVERSATION.render_message(conversation)) for conversation in page]

"""Conversation reads for keys. A route that uses one declares the message types that it builds."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from afterword.api.conversations.v1 import conversation_service_pb2 as pb
from afterword.api.conversations.v1.conversation_pb2 import Conversation
from afterword.api.conversations.v1.conversation_service_pb2_grpc import ConversationServiceStub
from afterword.api.conversations.v1.directory_service_pb2 import ListPeopleRequest
from afterword.api.conversations.v1.directory_service_pb2_grpc import DirectoryServiceStub
from afterword.api.conversations.v1.search_service_pb2 import SearchConversationsRequest, SearchFilter, SegmentHit
from afterword.api.conversations.v1.search_service_pb2_grpc import SearchServiceStub
from afterword.gateway.http.context import RequestContext
from afterword.gateway.openapi.projection import Projection
from afterword.gateway.routes.shared.parameters import (
    INVALID_DATE_TEMPLATE,
    clamp_limit,
    clamp_offset,
    parse_name_list,
    parse_timestamp_input,
)

LIST_MESSAGE_TYPES = (pb.ListConversationsRequest, pb.ConversationFilter)
SEARCH_MESSAGE_TYPES = (SearchConversationsRequest, SearchFilter)
MAX_MCP_LIST_LIMIT = 1000
MAX_SEARCH_LIMIT = 250
MAX_SNIPPET_SECONDS = 2**40
"""A segment's time may be any finite number, and so may overflow when converted to milliseconds."""
SUMMARY = Projection("developer.SimpleConversation")
DETAIL = Projection("developer.FullConversation")
SEARCH_HIT = Projection("developer.SimpleConversation", "match_snippets")
PERSON = Projection("apps.SimplePerson", "speech_sample_transcripts")
MAX_PERSON_TRANSCRIPTS = 5
DEFAULT_SEARCH_PAGE_SIZE = 10
MAX_PAGE_NUMBER = 2**31
SNIPPET = Projection("developer.TranscriptMatchSnippet", "start_ms", "end_ms")


class SearchPage(NamedTuple):
    conversations: list[Conversation]
    metadata: dict[str, Any]
    """The paging properties of the response body."""


async def fetch_conversations(
    context: RequestContext, conversation_filter: pb.ConversationFilter, *, max_limit: int, include_transcript: bool
) -> Sequence[Conversation]:
    request = context.build_message(
        pb.ListConversationsRequest,
        filter=conversation_filter,
        without_transcript=not include_transcript,
        with_names=True,
        limit=clamp_limit(context.parameters["limit"], max_limit),
        offset=clamp_offset(context.parameters["offset"]),
    )
    response = await context.get_stub(ConversationServiceStub).ListConversations(request)
    return response.conversations


async def fetch_conversation(context: RequestContext, *, include_transcript: bool) -> Conversation:
    request = context.build_message(
        pb.GetConversationRequest, without_transcript=not include_transcript, with_names=True
    )
    response = await context.get_stub(ConversationServiceStub).GetConversation(request)
    return response.conversation


async def list_mcp_conversations(context: RequestContext) -> list[dict[str, Any]]:
    conversation_filter = context.build_message(
        pb.ConversationFilter,
        categories=parse_name_list(context.parameters["categories"]),
        start_date=parse_timestamp_input(context, "start_date", INVALID_DATE_TEMPLATE),
        end_date=parse_timestamp_input(context, "end_date", INVALID_DATE_TEMPLATE),
    )
    conversations = await fetch_conversations(
        context, conversation_filter, max_limit=MAX_MCP_LIST_LIMIT, include_transcript=False
    )
    return [SUMMARY.render_message(conversation) for conversation in conversations]


async def get_mcp_conversation(context: RequestContext) -> dict[str, Any]:
    return DETAIL.render_message(await fetch_conversation(context, include_transcript=True))


async def search_mcp_conversations(context: RequestContext) -> list[dict[str, Any]]:
    search_filter = context.build_message(
        SearchFilter,
        start_date=parse_timestamp_input(context, "start_date", INVALID_DATE_TEMPLATE),
        end_date=parse_timestamp_input(context, "end_date", INVALID_DATE_TEMPLATE),
    )
    request = context.build_message(
        SearchConversationsRequest,
        filter=search_filter,
        limit=clamp_limit(context.parameters["limit"], MAX_SEARCH_LIMIT),
        without_transcript=True,
    )
    response = await context.get_stub(SearchServiceStub).SearchConversations(request)
    return [
        SEARCH_HIT.render_message(hit.conversation, [_render_snippet(snippet) for snippet in hit.snippets])
        for hit in response.hits
    ]


async def list_mcp_people(context: RequestContext) -> list[dict[str, Any]]:
    response = await context.get_stub(DirectoryServiceStub).ListPeople(context.build_message(ListPeopleRequest))
    return [
        PERSON.render_message(person, person.speech_sample_transcripts[:MAX_PERSON_TRANSCRIPTS])
        for person in response.people
    ]


async def fetch_search_page(context: RequestContext, search_filter: SearchFilter) -> SearchPage:
    """The page that the inputs `page` and `per_page` select."""
    page_number = clamp_limit(int(context.get_input("page") or 1), MAX_PAGE_NUMBER)
    page_size = clamp_limit(int(context.get_input("per_page") or DEFAULT_SEARCH_PAGE_SIZE), MAX_SEARCH_LIMIT)
    request = context.build_message(
        SearchConversationsRequest,
        filter=search_filter,
        limit=page_size,
        offset=(page_number - 1) * page_size,
        without_transcript=False,
    )
    response = await context.get_stub(SearchServiceStub).SearchConversations(request)
    is_page_full = len(response.hits) == page_size
    metadata = {
        "total_pages": page_number + 1 if is_page_full else page_number,
        "current_page": page_number,
        "per_page": page_size,
        "keyword_only": response.keyword_only,
    }
    return SearchPage([hit.conversation for hit in response.hits], metadata)


def build_search_filter(context: RequestContext, date_error_template: str) -> SearchFilter:
    return context.build_message(
        SearchFilter,
        start_date=parse_timestamp_input(context, "start_date", date_error_template),
        end_date=parse_timestamp_input(context, "end_date", date_error_template),
        include_discarded=context.get_input("include_discarded") is not False,
    )


def _render_snippet(snippet: SegmentHit) -> dict[str, Any]:
    return SNIPPET.render_message(snippet, _to_milliseconds(snippet.start), _to_milliseconds(snippet.end))


def _to_milliseconds(seconds: float) -> int:
    return round(min(seconds, MAX_SNIPPET_SECONDS) * 1000)

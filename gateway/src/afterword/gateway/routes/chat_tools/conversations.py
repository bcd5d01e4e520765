"""The conversation tools."""

import re
from collections.abc import Iterator
from datetime import tzinfo
from typing import Any

from afterword.api.conversations.v1 import search_service_pb2 as search_pb
from afterword.api.conversations.v1.conversation_pb2 import Conversation
from afterword.api.conversations.v1.conversation_service_pb2 import ConversationFilter, ListConversationsRequest
from afterword.api.conversations.v1.conversation_service_pb2_grpc import ConversationServiceStub
from afterword.api.conversations.v1.search_service_pb2_grpc import SearchServiceStub
from afterword.common.codec import rest_codec
from afterword.common.errors import TooLargeError
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.route_table import RouteTable
from afterword.gateway.routes.chat_tools.results import (
    build_tool_result,
    fetch_zone_or_utc,
    format_time,
    join_lines,
    parse_period,
)
from afterword.gateway.routes.shared.conversations import LIST_MESSAGE_TYPES, SEARCH_MESSAGE_TYPES
from afterword.gateway.routes.shared.parameters import clamp_offset

LIST_PATH = "/v1/tools/conversations"
BLOCK_SEPARATOR = f"\n\n{'-' * 21}\n\n"
PAGE_SIZE = 100
MAX_RESULT_LENGTH = 8_000_000
DEFAULT_SEARCH_LIMIT = 5
DEFAULT_EXCERPT_LIMIT = 20
UNNAMED_SPEAKER_PATTERN = re.compile(r"Speaker -?\d+")
routes = RouteTable()


@routes.register_handler(f"GET {LIST_PATH}", *LIST_MESSAGE_TYPES, handled=["include_transcript"])
async def list_conversations(context: RequestContext) -> dict[str, Any]:
    return await build_tool_result("get_conversations", _fetch_list_text(context))


@routes.register_handler(
    f"POST {LIST_PATH}/search", *SEARCH_MESSAGE_TYPES, handled=["include_transcript"], limit_class="read"
)
async def search_conversations(context: RequestContext) -> dict[str, Any]:
    return await build_tool_result("search_conversations", _fetch_search_text(context.restrict_body()))


@routes.register_handler(f"POST {LIST_PATH}/search-chunks", search_pb.SearchTranscriptsRequest, limit_class="read")
async def search_transcripts(context: RequestContext) -> dict[str, Any]:
    return await build_tool_result("search_conversation_chunks", _fetch_excerpt_text(context.restrict_body()))


async def _fetch_list_text(context: RequestContext) -> str:
    """Raises TooLargeError if the text exceeds `MAX_RESULT_LENGTH`."""
    period = parse_period(context)
    conversation_filter = ConversationFilter(
        statuses=["completed"], start_date=period.start_timestamp, end_date=period.end_timestamp, exclude_locked=True
    )
    zone = await fetch_zone_or_utc(context)
    limit = context.parameters["limit"]
    blocks: list[str] = []
    for page_start in range(0, limit, PAGE_SIZE):
        request = context.build_message(
            ListConversationsRequest,
            filter=conversation_filter,
            limit=min(PAGE_SIZE, limit - page_start),
            offset=clamp_offset(context.parameters["offset"] + page_start),
            with_names=True,
        )
        response = await context.get_stub(ConversationServiceStub).ListConversations(request)
        for conversation in response.conversations:
            blocks.append(_format_block(context, len(blocks) + 1, conversation, zone))
        if sum(map(len, blocks)) > MAX_RESULT_LENGTH:
            raise TooLargeError(f"The result exceeds {MAX_RESULT_LENGTH} characters. Lower limit, or omit transcripts.")
        if len(response.conversations) < request.limit:
            break
    return BLOCK_SEPARATOR.join(blocks) or f"No conversations found{period.format_suffix()}."


async def _fetch_search_text(context: RequestContext) -> str:
    period = parse_period(context)
    request = context.build_message(
        search_pb.SearchConversationsRequest,
        filter=search_pb.SearchFilter(start_date=period.start_timestamp, end_date=period.end_timestamp),
        limit=int(context.get_input("limit") or DEFAULT_SEARCH_LIMIT),
        with_names=True,
    )
    response = await context.get_stub(SearchServiceStub).SearchConversations(request)
    if not response.hits:
        return f"No conversations found matching '{request.query}'{period.format_suffix()}."
    zone = await fetch_zone_or_utc(context)
    blocks = [_format_block(context, number, hit.conversation, zone) for number, hit in enumerate(response.hits, 1)]
    return (
        f"Found {len(blocks)} conversations semantically matching '{request.query}':\n\n{BLOCK_SEPARATOR.join(blocks)}"
    )


async def _fetch_excerpt_text(context: RequestContext) -> str:
    limit = int(context.get_input("limit") or DEFAULT_EXCERPT_LIMIT)
    request = context.build_message(search_pb.SearchTranscriptsRequest, limit=limit)
    response = await context.get_stub(SearchServiceStub).SearchTranscripts(request)
    if not response.segments:
        return f"No transcript excerpts found matching '{request.query}'."
    zone = await fetch_zone_or_utc(context)
    return "\n\n".join(_format_excerpt(number, hit, zone) for number, hit in enumerate(response.segments, 1))


def _format_excerpt(number: int, hit: search_pb.SegmentHit, zone: tzinfo) -> str:
    speaker = "User" if hit.is_user else hit.speaker_name or f"Speaker {hit.speaker_id}"
    line = join_lines(f"[{format_time(hit.spoken_at, zone)}] {speaker}: {hit.text}")
    return f"Excerpt {number} (relevance: {hit.score:.2f}):\n{line}"


def _format_block(context: RequestContext, number: int, conversation: Conversation, zone: tzinfo) -> str:
    lines = [f"Conversation #{number}", *_iterate_summary_lines(conversation, zone)]
    if context.get_input("include_transcript") is not False and conversation.transcript_segments:
        lines += [
            "Transcript:",
            *(f"{segment.speaker_name}: {segment.text}" for segment in conversation.transcript_segments),
        ]
    return "\n".join(map(join_lines, lines))


def _iterate_summary_lines(conversation: Conversation, zone: tzinfo) -> Iterator[str]:
    summary = conversation.structured
    category = rest_codec.encode(summary)["category"] or "other"
    yield f"{format_time(conversation.created_at, zone)} ({category.capitalize()})"
    for label, timestamp in (("Started", conversation.started_at), ("Finished", conversation.finished_at)):
        if timestamp.ByteSize():
            yield f"{label}: {format_time(timestamp, zone)}"
    first_line, *other_lines = summary.overview.splitlines() or [""]
    yield from filter(None, (summary.title, first_line))
    yield from (f"  {line}" for line in other_lines if line)  # Indented, so that none can start another block.
    other_speakers = {segment.speaker_name for segment in conversation.transcript_segments if not segment.is_user}
    if attendees := sorted(name for name in other_speakers if not UNNAMED_SPEAKER_PATTERN.fullmatch(name)):
        yield f"Attendees: {', '.join(attendees)}"
    if summary.action_items:
        yield "Action Items:"
        yield from (f"- {item.description}" for item in summary.action_items)
    if summary.events:
        yield "Events:"
        yield from (f"- {event.title} ({format_time(event.start, zone)})" for event in summary.events)

"""Lists and counts conversations, through `ConversationListCache`."""

from collections.abc import AsyncIterator
from typing import NamedTuple

import msgspec

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1 import conversation_service_pb2 as pb
from afterword.api.conversations.v1.conversation_pb2 import Conversation
from afterword.common.accounts.transaction import Account
from afterword.common.codec import rest_codec
from afterword.common.errors import TooLargeError
from afterword.common.rpc.withheld import record_withheld
from afterword.common.store import Row
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.disclosure import redact_on_thread
from afterword.conversations.app.queries import MAX_RESPONSE_BYTES, add_display_names
from afterword.conversations.domain import views
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.list_filter import DEFAULT_STATUSES, ListEntry, ListFilter
from afterword.conversations.storage.conversations import get_rows
from afterword.conversations.storage.list_cache import ConversationListCache, ListBody
from afterword.conversations.storage.redacted_body_cache import RedactedBody
from afterword.policy.access import AccessLevel

type PageRequest = pb.ListConversationsRequest | pb.RenderConversationsRequest
DEFAULT_LIMIT = 100
MAX_CACHED_BODY_BYTES = 4 * 2**20
MAX_PAGE_ATTEMPTS = 4


class _Page(NamedTuple):
    account: Account
    cache: ConversationListCache
    entries: list[ListEntry]
    bodies: list[ListBody]


class _BodyId(msgspec.Struct):
    id: str


async def render_conversations(
    dependencies: ConversationDependencies, owner: Owner, request: PageRequest
) -> AsyncIterator[bytes]:
    """Yield each conversation of the page as the JSON that the REST route returns."""
    page = await _load_page(dependencies, owner, request)
    level = AccessLevel.from_owner(owner)
    if level is not AccessLevel.OWNER:
        async for redacted_body in _render_redacted_bodies(dependencies, page, level):
            record_withheld(redacted_body.withheld_count)
            yield redacted_body.json
        return
    for body in page.bodies:
        if isinstance(body, bytes):
            yield body
        elif stored := await dependencies.conversations.load_row(page.account, body):
            rendered_body = _render_body(stored.aggregate)
            if len(rendered_body) <= MAX_CACHED_BODY_BYTES:
                page.cache.put_body(stored.row, rendered_body)
            yield rendered_body


async def list_conversations(
    dependencies: ConversationDependencies, owner: Owner, request: pb.ListConversationsRequest
) -> list[Conversation]:
    """Raises TooLargeError if the page exceeds `MAX_RESPONSE_BYTES`."""
    conversations = []
    response_size = 0
    async for body in render_conversations(dependencies, owner, request):
        values = msgspec.json.decode(body)
        segments = values.pop("transcript_segments")
        conversation = rest_codec.decode(Conversation, values)
        if not request.without_transcript:
            conversation.MergeFrom(Conversation(transcript_segments=segments))
        response_size += conversation.ByteSize()
        if response_size > MAX_RESPONSE_BYTES:
            raise TooLargeError("The page is larger than the limit of 48 MB. Ask for fewer conversations.")
        conversations.append(conversation)
    if request.with_names:
        await add_display_names(dependencies, await dependencies.accounts.open_account(owner), conversations)
    return conversations


async def count_conversations(
    dependencies: ConversationDependencies, owner: Owner, requested_filter: pb.ConversationFilter
) -> int:
    list_filter = ListFilter.from_request(owner, requested_filter)
    account = await dependencies.accounts.open_account(owner)
    cache = await dependencies.list_cache.get(account)
    return len(await cache.list_entries(account, list_filter))


async def _load_page(dependencies: ConversationDependencies, owner: Owner, request: PageRequest) -> _Page:
    """A store read may see part of a commit that is newer than the cached head, so retry until the page needs none."""
    list_filter = ListFilter.from_request(owner, request.filter, DEFAULT_STATUSES)
    limit = request.limit or DEFAULT_LIMIT
    for _ in range(MAX_PAGE_ATTEMPTS):
        account = await dependencies.accounts.open_account(owner)
        cache = await dependencies.list_cache.get(account)
        max_read_count = max(1, cache.read_count)  # The first read into an empty cache is consistent by itself.
        entries = await cache.list_entries(account, list_filter, request.offset + limit, page_size=limit)
        bodies = await cache.get_bodies(account, entries[request.offset :])
        if cache.read_count <= max_read_count and await _verify_removals(dependencies, account, cache):
            break
    return _Page(account, cache, entries, bodies)


async def _verify_removals(
    dependencies: ConversationDependencies, account: Account, cache: ConversationListCache
) -> bool:
    """False if rows were removed and the head has moved since, in which case their successors may not be cached."""
    removal_count = cache.removal_count
    if removal_count > cache.verified_removal_count:
        current_account = await dependencies.accounts.open_account(account.owner)
        if current_account.head.sequence != account.head.sequence:
            return False
        cache.verified_removal_count = removal_count
    return True


async def _render_redacted_bodies(
    dependencies: ConversationDependencies, page: _Page, level: AccessLevel
) -> AsyncIterator[RedactedBody]:
    """The owner's JSON in `page.bodies` lacks the extraction's labels, so a cache miss reads that row again."""
    cache = await dependencies.redacted_body_cache.get(page.account)
    versions = {entry.id: entry.version for entry in page.entries}
    conversation_ids = [_get_conversation_id(body) for body in page.bodies]
    cached_bodies = {row_id: cache.get_body(row_id, level, versions[row_id]) for row_id in conversation_ids}
    rows: dict[str, Row | None] = {body.id: body for body in page.bodies if isinstance(body, Row)}
    if unread_ids := [row_id for row_id in conversation_ids if not cached_bodies[row_id] and row_id not in rows]:
        rows |= zip(unread_ids, await get_rows(page.account, unread_ids), strict=True)
    for conversation_id in conversation_ids:
        if cached_body := cached_bodies[conversation_id]:
            yield cached_body
        elif stored := await dependencies.conversations.load_row(page.account, rows[conversation_id]):
            redacted = await redact_on_thread(stored.aggregate, level)
            body = RedactedBody(stored.row.version, _render_body(redacted.aggregate), redacted.withheld_count)
            cache.put_body(conversation_id, level, body)
            yield body


def _get_conversation_id(body: ListBody) -> str:
    return body.id if isinstance(body, Row) else msgspec.json.decode(body, type=_BodyId).id


def _render_body(aggregate: ConversationAggregate) -> bytes:
    return msgspec.json.encode(views.to_rest_values(views.build_list_view(aggregate)))

"""Search. Every index match is read again from the store, so nothing deleted, locked or changed is returned."""

import math
import re
from collections.abc import AsyncIterator, Iterator, Sequence
from itertools import islice

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, Owner
from afterword.api.conversations.v1 import search_service_pb2 as pb
from afterword.common.accounts.transaction import Account
from afterword.common.errors import NotFoundError
from afterword.common.rpc.withheld import record_withheld
from afterword.common.store import Row
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.disclosure import redact_and_report, redact_on_thread
from afterword.conversations.app.queries import add_display_names
from afterword.conversations.domain import views
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.search_index import (
    OWNER_SPEAKER_ID,
    ConversationIndex,
    IndexedConversation,
    ScoredSegment,
    SearchMatch,
    SearchScope,
    compute_fingerprint,
)
from afterword.conversations.domain.timeline import seconds_to_timestamp, to_epoch_seconds
from afterword.conversations.storage.conversations import get_rows
from afterword.conversations.storage.legacy import directory
from afterword.policy.access import AccessLevel

DEFAULT_LIMIT = 10
MAX_QUERY_CHARACTERS = 2000
_ID_QUERY_PATTERN = re.compile(
    r"(?:\S*/conversations/)?(?P<id>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})/?", re.IGNORECASE
)


async def search_conversations(
    dependencies: ConversationDependencies, owner: Owner, request: pb.SearchConversationsRequest
) -> pb.SearchConversationsResponse:
    """A query that is a conversation's id or share URL returns that conversation. An empty one lists the scope."""
    account = await dependencies.accounts.open_account(owner)
    scope = _build_scope(owner, request.filter)
    query = request.query[:MAX_QUERY_CHARACTERS].strip()
    response = pb.SearchConversationsResponse()

    def add_hit(aggregate: ConversationAggregate, segments: Sequence[ScoredSegment] = ()) -> None:
        response.hits.add(
            conversation=views.to_message(aggregate, include_transcript=not request.without_transcript),
            snippets=[_build_segment_hit(aggregate, segment) for segment in segments],
        )

    if id_match := _ID_QUERY_PATTERN.fullmatch(query):
        stored = await dependencies.conversations.get_conversation(account, id_match["id"].lower())
        if stored and _is_visible(stored.aggregate, scope) and not request.offset:
            add_hit(await redact_and_report(stored.aggregate, AccessLevel.from_owner(owner)))
    elif query or scope.has_filter:
        index, vector = await _prepare_search(dependencies, account, query, scope)
        matches = index.search_conversations(query, vector, scope) if query else index.iterate_newest_first(scope)
        response.keyword_only = bool(query) and vector is None
        page_matches = islice(matches, request.offset, None)
        async for aggregate, match in _verify_matches(dependencies, account, page_matches, scope, request.limit):
            add_hit(aggregate, match.segments)
    if request.with_names:
        await add_display_names(dependencies, account, [hit.conversation for hit in response.hits])
    return response


async def search_transcripts(
    dependencies: ConversationDependencies, owner: Owner, request: pb.SearchTranscriptsRequest
) -> pb.SearchTranscriptsResponse:
    account = await dependencies.accounts.open_account(owner)
    scope = _build_scope(owner, request.filter)
    query = request.query[:MAX_QUERY_CHARACTERS].strip()
    if not query:
        return pb.SearchTranscriptsResponse()
    index, vector = await _prepare_search(dependencies, account, query, scope)
    matches = index.search_utterances(query, vector, scope)
    hits = [
        _build_segment_hit(aggregate, match.segments[0])
        async for aggregate, match in _verify_matches(dependencies, account, matches, scope, request.limit)
    ]
    person_names = await directory.get_person_names(account, (hit.person_id for hit in hits))
    for hit in hits:
        if hit.person_id in person_names:
            hit.speaker_name = person_names[hit.person_id]
    return pb.SearchTranscriptsResponse(segments=hits, keyword_only=vector is None)


async def _prepare_search(
    dependencies: ConversationDependencies, account: Account, query: str, scope: SearchScope
) -> tuple[ConversationIndex, bytes | None]:
    """The index and the query's vector. Use the index before the next await, when another request may update it."""
    is_known_speaker = scope.speaker_id in ("", OWNER_SPEAKER_ID) or await directory.has_person(
        account, scope.speaker_id
    )
    vectors = await dependencies.embedder.embed([query]) if query else None
    level = AccessLevel.from_owner(account.owner)
    cache = await dependencies.search_index_caches[level].get(account)
    if not is_known_speaker and not cache.index.has_speaker(scope.speaker_id):
        raise NotFoundError("Speaker not found")
    if level is not AccessLevel.OWNER:
        record_withheld(cache.index.count_withheld(scope))
    return cache.index, vectors[0] if vectors else None


async def _verify_matches(
    dependencies: ConversationDependencies,
    account: Account,
    matches: Iterator[SearchMatch],
    scope: SearchScope,
    limit: int,
) -> AsyncIterator[tuple[ConversationAggregate, SearchMatch]]:
    """The first `limit` matches whose conversations are unchanged since indexing, redacted for the caller."""
    aggregates: dict[str, ConversationAggregate | None] = {}
    remaining_count = limit or DEFAULT_LIMIT
    while batch := list(islice(matches, remaining_count)):
        unread = {
            match.conversation.id: match.conversation for match in batch if match.conversation.id not in aggregates
        }
        rows = await get_rows(account, list(unread))
        for indexed, row in zip(unread.values(), rows, strict=True):
            aggregates[indexed.id] = await _load_verified(dependencies, account, indexed, row, scope)
        for match in batch:
            if aggregate := aggregates[match.conversation.id]:
                remaining_count -= 1
                yield aggregate, match


async def _load_verified(
    dependencies: ConversationDependencies,
    account: Account,
    indexed: IndexedConversation,
    row: Row | None,
    scope: SearchScope,
) -> ConversationAggregate | None:
    stored = await dependencies.conversations.load_row(account, row)
    if stored is None or not _is_visible(stored.aggregate, scope):
        return None
    redacted = await redact_on_thread(stored.aggregate, AccessLevel.from_owner(account.owner))
    return redacted.aggregate if compute_fingerprint(redacted.aggregate) == indexed.fingerprint else None


def _build_scope(owner: Owner, search_filter: pb.SearchFilter) -> SearchScope:
    return SearchScope(
        speaker_id=search_filter.speaker_id,
        include_discarded=search_filter.include_discarded and owner.surface == SURFACE_APP,
        min_created_at=to_epoch_seconds(search_filter.start_date)
        if search_filter.HasField("start_date")
        else -math.inf,
        max_created_at=to_epoch_seconds(search_filter.end_date) if search_filter.HasField("end_date") else math.inf,
    )


def _is_visible(aggregate: ConversationAggregate, scope: SearchScope) -> bool:
    return not aggregate.conversation.is_locked and (scope.include_discarded or not aggregate.conversation.discarded)


def _build_segment_hit(aggregate: ConversationAggregate, scored: ScoredSegment) -> pb.SegmentHit:
    segment = aggregate.segments[scored.segment_index]
    return pb.SegmentHit(
        conversation_id=aggregate.id,
        conversation_title=aggregate.conversation.user_title or aggregate.conversation.structured.title,
        segment_id=segment.id,
        text=segment.text,
        start=segment.start,
        end=segment.end,
        spoken_at=seconds_to_timestamp(aggregate.time_map.to_wall_time(segment.start)),
        speaker_id=segment.speaker_id,
        speaker_name=segment.speaker_name or None,
        is_user=segment.is_user,
        person_id=segment.person_id,
        score=round(scored.score, 4),
    )

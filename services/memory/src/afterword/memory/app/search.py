"""Ranked search, and substring matching in list order."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.memory.v1.item_pb2 import Item
from afterword.api.memory.v1.search_service_pb2 import MatchMemoriesRequest
from afterword.common.accounts.transaction import Account
from afterword.common.errors import FailedPreconditionError, PermissionDeniedError
from afterword.common.rpc.withheld import record_withheld
from afterword.memory.app.cached_views import get_search_index, read_list_cache
from afterword.memory.app.dependencies import MemoryDependencies
from afterword.memory.app.embeddings import embed_texts
from afterword.memory.domain import policy
from afterword.memory.domain.list_entries import ListEntry, ListPosition
from afterword.memory.domain.list_filters import RestrictedFilter, build_word_filter
from afterword.memory.storage import memories
from afterword.memory.storage.list_cache import MemoryListCache
from afterword.memory.storage.search_index import MemorySearchIndex, ScoredId

MAX_SEARCH_LIMIT = 100
MAX_MATCH_LIMIT = 500
MAX_QUERY_LENGTH = 2000
MAX_INLINE_EMBEDDINGS = 600
"""A search embeds up to this many new memories itself. A larger backlog is left to background jobs."""
LEGACY_OVERFETCH_FACTOR = 3


class ScoredItem(NamedTuple):
    item: Item
    score: float


@dataclass(frozen=True)
class SearchResult:
    hits: list[ScoredItem]
    is_keyword_only: bool = False


@dataclass(frozen=True)
class MatchResult:
    items: list[Item]
    total_count: int


async def search_memories(dependencies: MemoryDependencies, owner: Owner, query: str, limit: int) -> SearchResult:
    """Return the best `limit` memories by keywords and embeddings."""
    _validate_limit(limit, MAX_SEARCH_LIMIT)
    account = await dependencies.accounts.open_account(owner)
    query = query[:MAX_QUERY_LENGTH]
    if not query.strip():
        return SearchResult([])
    index, query_vectors, legacy_similarities = await asyncio.gather(
        _prepare_search_index(dependencies, account),
        dependencies.embedder.embed([query]),
        dependencies.legacy_vectors.search_similarities(owner.uid, query, LEGACY_OVERFETCH_FACTOR * limit),
    )
    query_vector = query_vectors[0] if query_vectors else None
    hits = await _load_hits(account, index.rank_ids(query, query_vector, legacy_similarities), limit)
    record_withheld(index.withheld_count)  # Independent of `query`, or the count would reveal restricted text.
    hits.sort(key=lambda hit: (-hit.score, ListPosition.from_item(hit.item)))
    return SearchResult(hits, is_keyword_only=query_vectors is None)


async def match_memories(dependencies: MemoryDependencies, owner: Owner, request: MatchMemoriesRequest) -> MatchResult:
    """Return a page of the unlocked memories that contain any word of `request.query`."""
    if request.archive and not (request.include_archive and policy.is_first_party(owner)):
        raise PermissionDeniedError("explicit archive capability is required")
    _validate_limit(request.limit, MAX_MATCH_LIMIT)
    if request.offset < 0:
        raise FailedPreconditionError("offset must be non-negative")
    word_filter = build_word_filter(owner, request.query[:MAX_QUERY_LENGTH])

    def is_in_scope(entry: ListEntry) -> bool:
        return entry.is_archived == request.archive and not entry.is_locked

    async def read_matches(cache: MemoryListCache, account: Account) -> tuple[list[ListEntry], int]:
        # Withheld entries are counted before matching, or the count would reveal restricted text.
        scope_filter = RestrictedFilter(owner, is_in_scope)
        entries = await cache.list_entries(account, lambda entry: scope_filter(entry) and word_filter(entry))
        return entries, scope_filter.withheld_count

    account = await dependencies.accounts.open_account(owner)
    entries, withheld_count = await read_list_cache(dependencies, account, read_matches)
    record_withheld(withheld_count)
    page = entries[request.offset : request.offset + request.limit]
    return MatchResult([entry.to_item() for entry in page], total_count=len(entries))


def _validate_limit(limit: int, max_limit: int) -> None:
    if not 1 <= limit <= max_limit:
        raise FailedPreconditionError(f"limit must be between 1 and {max_limit}")


async def _prepare_search_index(dependencies: MemoryDependencies, account: Account) -> MemorySearchIndex:
    """Return the index, with vectors for its pending memories if there are at most MAX_INLINE_EMBEDDINGS."""
    index = await get_search_index(dependencies, account)
    if 0 < len(index.pending_embeddings) <= MAX_INLINE_EMBEDDINGS:
        texts_by_id = {memory_id: pending.text for memory_id, pending in index.pending_embeddings.items()}
        if vectors := await embed_texts(dependencies, account, list(texts_by_id.values())):
            for (memory_id, text), vector in zip(texts_by_id.items(), vectors, strict=True):
                index.set_vector(memory_id, text, vector)
    return index


async def _load_hits(account: Account, ranked_ids: Iterator[ScoredId], limit: int) -> list[ScoredItem]:
    """Read `ranked_ids` from the store until `limit` of them are searchable and accessible."""
    hits: list[ScoredItem] = []
    while scores_by_id := dict(islice(ranked_ids, limit - len(hits))):
        items = await memories.get_items(account, scores_by_id)
        allowed_items = [
            item for item in items.values() if policy.is_searchable(item) and policy.can_access(account.owner, item)
        ]
        for item in await memories.exclude_shadowed(account, allowed_items):
            hits.append(ScoredItem(item, scores_by_id[item.memory.id]))
    return hits

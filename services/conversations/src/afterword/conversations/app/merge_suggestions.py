"""Suggests conversations to merge."""

import asyncio

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1.merge_service_pb2 import MergeSuggestion
from afterword.common.accounts.transaction import Account
from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.domain.duplicates import find_duplicates
from afterword.conversations.domain.list_filter import ListEntry, ListFilter
from afterword.conversations.domain.suggestions import (
    build_suggestions,
    group_adjacent_entries,
    list_overlapping_entries,
)

DEFAULT_LIMIT = 20
INITIAL_SCAN_SIZE = 200
SCAN_GROWTH_FACTOR = 4
_MERGEABLE_FILTER = ListFilter(statuses=frozenset({"completed"}), include_locked=False)


async def suggest_merges(dependencies: ConversationDependencies, owner: Owner, limit: int) -> list[MergeSuggestion]:
    """Newest first. Scans a growing number of conversations until it has `limit` suggestions."""
    limit = limit or DEFAULT_LIMIT
    account = await dependencies.accounts.open_account(owner)
    cache = await dependencies.list_cache.get(account)
    suggestions: list[MergeSuggestion] = []
    visited_ids: set[str] = set()
    scan_size = INITIAL_SCAN_SIZE
    while True:
        entries = await cache.list_entries(account, _MERGEABLE_FILTER, scan_size)
        is_exhausted = len(entries) < scan_size
        for group in group_adjacent_entries(entries):
            is_complete = is_exhausted or entries[-1] not in group  # The oldest group may extend beyond the scan.
            if len(suggestions) < limit and is_complete and group[-1].id not in visited_ids:
                visited_ids.update(entry.id for entry in group)
                suggestions += build_suggestions(group, await _find_double_recording_ids(dependencies, account, group))
        if is_exhausted or len(suggestions) >= limit:
            return suggestions[:limit]
        scan_size *= SCAN_GROWTH_FACTOR


async def _find_double_recording_ids(
    dependencies: ConversationDependencies, account: Account, group: list[ListEntry]
) -> set[str]:
    """The conversations in `group` that share an utterance with another."""
    overlapping_ids = [entry.id for entry in list_overlapping_entries(group)]
    loaded = await dependencies.conversations.get_conversations(account, overlapping_ids)
    aggregates = [stored.aggregate for stored in loaded if stored and stored.aggregate.is_readable]
    if not aggregates:
        return set()
    duplicates = await asyncio.to_thread(find_duplicates, aggregates, iterate_cooperatively_on_thread)
    return {aggregates[source_index].id for source_index, _ in [*duplicates, *duplicates.values()]}

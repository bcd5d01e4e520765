"""An in-memory index of the planning rows that cite each conversation.

Evidence refs are inside lists and nested collections, which the store cannot index, so the first load scans them. Only
a merge, a split or a cascading delete triggers that load. After it, only changed rows are read.
"""

import asyncio
from collections.abc import Collection

from afterword.common.accounts.cache import Changes
from afterword.common.accounts.transaction import Account
from afterword.common.store import Row, build_collection_query
from afterword.tasks.domain.evidence import CitationKey
from afterword.tasks.domain.planning.citations import find_citations
from afterword.tasks.storage.planning.collections import CITING_COLLECTIONS, get_collection_pattern

CITATION_CACHE_TTL_SECONDS = 3600
BYTES_PER_ROW = 500
MAX_CONCURRENT_SCANS = 16


class CitationCache:
    """A `CachedView` of the citations in `CITING_COLLECTIONS`."""

    def __init__(self) -> None:
        self._citations_by_path: dict[str, set[CitationKey]] = {}

    @classmethod
    async def load(cls, account: Account) -> CitationCache:
        cache = cls()
        scan_semaphore = asyncio.Semaphore(MAX_CONCURRENT_SCANS)

        async def scan_collection(parent_path: str, collection: str) -> None:
            async with scan_semaphore:
                async for page in account.iterate_pages(build_collection_query(parent_path, collection)):
                    for row in page:
                        cache._index_row(row.path, row)

        collections = await _list_citing_collections(account)
        await asyncio.gather(*(scan_collection(parent_path, name) for parent_path, name in collections))
        return cache

    async def apply_changes(self, account: Account, changes: Changes) -> None:
        paths = [
            f"{account.root}/{collection_path}/{row_id}"
            for collection_path, row_ids in changes.items()
            if get_collection_pattern(collection_path) in CITING_COLLECTIONS
            for row_id in row_ids
        ]
        for path, row in zip(paths, await account.get_many(paths), strict=True):
            self._index_row(path, row)

    def estimate_size(self) -> int:
        return BYTES_PER_ROW * (1 + len(self._citations_by_path))

    def find_citing_rows(self, conversation_ids: Collection[str]) -> dict[str, set[CitationKey]]:
        """The citations of `conversation_ids`, keyed by the path of the row that contains them."""
        requested_ids = set(conversation_ids)
        results: dict[str, set[CitationKey]] = {}
        for path, citations in self._citations_by_path.items():
            for conversation_id, segment_ids in citations:
                if conversation_id in requested_ids:
                    results.setdefault(path, set()).add((conversation_id, segment_ids))
        return results

    def _index_row(self, path: str, row: Row | None) -> None:
        self._citations_by_path.pop(path, None)
        if row and (citations := find_citations(row.data)):
            self._citations_by_path[path] = citations


async def _list_citing_collections(account: Account) -> list[tuple[str, str]]:
    """Expand `CITING_COLLECTIONS` to pairs of parent path and collection name."""
    collections = []
    children_by_parent: dict[str, list[str]] = {}
    for pattern in CITING_COLLECTIONS:
        name, _, child_name = pattern.partition("/")
        if child_name:
            children_by_parent.setdefault(name, []).append(child_name)
        else:
            collections.append((account.root, name))
    for name, child_names in children_by_parent.items():
        parent_rows = await account.scan(build_collection_query(account.root, name, fields=()))
        collections += [(row.path, child_name) for row in parent_rows for child_name in child_names]
    return collections

"""The document store interface. Every failure of the store itself raises UnavailableError."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from afterword.common.background.progress import record_progress
from afterword.common.background.scheduling import yield_to_requests
from afterword.common.errors import TooLargeError
from afterword.common.store.documents import Row, Write
from afterword.common.store.query import Query

MAX_DOCUMENT_BYTES = 1_040_000
MAX_COMMIT_BYTES = 4_000_000


class ContentionError(Exception):
    """A document was not at its expected version, so nothing was written."""


def require_sizes_within_limits(sizes: Iterable[int]) -> None:
    """Raises TooLargeError if one commit's document `sizes` exceed Firestore's limits, which both back ends enforce."""
    sizes = list(sizes)
    if max(sizes, default=0) > MAX_DOCUMENT_BYTES:
        raise TooLargeError("A record is larger than the limit of 1 MB")
    if sum(sizes) > MAX_COMMIT_BYTES:
        raise TooLargeError("The change is larger than the limit of 4 MB")


class Reader(ABC):
    @abstractmethod
    async def get_many(self, paths: Sequence[str]) -> list[Row | None]:
        """Return a row or None for each of `paths`, in order, in one round trip."""

    @abstractmethod
    async def query(self, query: Query) -> list[Row]: ...

    @abstractmethod
    async def count(self, query: Query) -> int: ...

    async def get(self, path: str) -> Row | None:
        return (await self.get_many([path]))[0]

    async def iterate_pages(self, query: Query, size: int = 300) -> AsyncIterator[list[Row]]:
        """Yield every match in pages of `size` rows. `query.limit` is ignored."""
        query = replace(query, limit=size)
        while rows := await self.query(query):
            query = replace(query, after=query.index.build_cursor(rows[-1]))
            is_last_page = len(rows) < size
            yield rows
            if is_last_page:
                return
            record_progress()
            await yield_to_requests()

    async def scan(self, query: Query) -> list[Row]:
        """Return every match, read a page at a time."""
        return [row async for page in self.iterate_pages(query) for row in page]


class DocumentStore(Reader):
    @abstractmethod
    async def commit(self, writes: Sequence[Write], expected: Mapping[str, int | None] | None = None) -> None:
        """Apply all writes or none, durably, at most one for each path.

        Raises ContentionError unless every path in `expected`, written or not, is at that version (None: absent).
        After UnavailableError the commit may or may not have happened.
        """

    @abstractmethod
    async def list_descendants(self, path: str, limit: int) -> list[str]:
        """Paths of documents at any depth under a document or a collection, even below missing parents."""

    @abstractmethod
    async def list_group_paths(self, collection: str, after: str, limit: int) -> list[str]:
        """Paths of the documents in every collection named `collection`, at any depth.

        The order is stable. The page starts after the path `after`, or at the beginning if that is empty.
        """

    @abstractmethod
    async def delete_expired(self, now: datetime) -> None:
        """Remove rows whose declared Expiry has passed, unless the store does so by itself."""

    @abstractmethod
    async def scrub(self) -> None:
        """Erase deleted and overwritten content from our files now, at a cost proportional to the changes."""

    @abstractmethod
    async def close(self) -> None: ...

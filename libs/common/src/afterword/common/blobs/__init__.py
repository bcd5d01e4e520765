"""The blob port. Build names with `store.build_path`. Every failure of the store itself raises UnavailableError."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class BlobInfo:
    name: str
    size: int


class BlobNotFoundError(Exception):
    """No blob has the requested name."""


class BlobStore(ABC):
    def get_buckets(self) -> Sequence[BlobStore]:
        """A store for each underlying bucket."""
        return (self,)

    @abstractmethod
    async def put(self, name: str, data: bytes) -> None:
        """Store the whole blob or none of it, durably, replacing any of that name."""

    @abstractmethod
    async def get(self, name: str, start: int = 0, end: int | None = None) -> bytes:
        """Return the bytes in `[start, end)`, where `start` must be inside the blob. Raises BlobNotFoundError."""

    @abstractmethod
    async def stat(self, name: str) -> BlobInfo | None: ...

    @abstractmethod
    async def get_checksum(self, name: str) -> str:
        """Equal for two blobs of one store exactly when their content is. Raises BlobNotFoundError."""

    @abstractmethod
    async def list(self, prefix: str, limit: int | None = None, *, noncurrent: bool = False) -> list[BlobInfo]:
        """Blobs at any depth under `prefix`, which ends with `/`, in name order.

        `noncurrent` adds the names of which a versioned bucket keeps only old versions.
        """

    @abstractmethod
    async def copy(self, source: str, target: str) -> None:
        """Copy inside the store, replacing `target`. Raises BlobNotFoundError."""

    @abstractmethod
    async def delete(self, names: Sequence[str]) -> None:
        """Delete every version of each blob. A missing name is not an error."""

    @abstractmethod
    async def close(self) -> None: ...

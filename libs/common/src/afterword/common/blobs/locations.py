"""The locations of an account's blobs: the name prefixes, and Omi's separate buckets behind one BlobStore."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

from afterword.common.blobs import BlobInfo, BlobNotFoundError, BlobStore
from afterword.common.settings import StorageSettings

CANONICAL_AUDIO_PREFIXES = ("audio",)
DERIVED_AUDIO_PREFIXES = ("merged", "playback")
ACCOUNT_PREFIXES = (
    *CANONICAL_AUDIO_PREFIXES,
    *DERIVED_AUDIO_PREFIXES,
    "chunks",
    "raw-live",
    "raw-sync",
    "raw-mobile-batch",
    "diagnostics",
    "syncing",
    "overflow",
)
"""First name segments that are followed by a uid. Any other first segment is itself a uid."""


def open_buckets(settings: StorageSettings, open_bucket: Callable[[str], BlobStore]) -> BlobStore:
    """Open every configured bucket with `open_bucket`, as one store."""
    buckets = {name: open_bucket(name) for name in settings.get_bucket_names()}
    return buckets[settings.bucket] if len(buckets) == 1 else RoutedBlobStore(settings, buckets)


class RoutedBlobStore(BlobStore):
    """Chooses the bucket from a blob's name.

    Recordings, canonical audio and derived audio are written to their own buckets. Reads, listings and deletes also
    cover the default bucket, which holds whatever was stored before the separate one was configured. The remaining
    buckets are reached only through `get_buckets`.
    """

    def __init__(self, settings: StorageSettings, buckets: dict[str, BlobStore]) -> None:
        self._settings = settings
        self._buckets = buckets

    def get_buckets(self) -> Sequence[BlobStore]:
        return tuple(self._buckets.values())

    async def put(self, name: str, data: bytes) -> None:
        await self._select_buckets(name)[0].put(name, data)

    async def get(self, name: str, start: int = 0, end: int | None = None) -> bytes:
        for bucket in self._select_buckets(name):
            with suppress(BlobNotFoundError):
                return await bucket.get(name, start, end)
        raise BlobNotFoundError

    async def stat(self, name: str) -> BlobInfo | None:
        for bucket in self._select_buckets(name):
            if info := await bucket.stat(name):
                return info
        return None

    async def get_checksum(self, name: str) -> str:
        for bucket in self._select_buckets(name):
            with suppress(BlobNotFoundError):
                return await bucket.get_checksum(name)
        raise BlobNotFoundError

    async def list(self, prefix: str, limit: int | None = None, *, noncurrent: bool = False) -> list[BlobInfo]:
        listings = await asyncio.gather(
            *(bucket.list(prefix, limit, noncurrent=noncurrent) for bucket in self._select_buckets(prefix))
        )
        blobs_by_name = {blob.name: blob for listing in reversed(listings) for blob in listing}
        return [blobs_by_name[name] for name in sorted(blobs_by_name)[:limit]]

    async def copy(self, source: str, target: str) -> None:
        target_bucket = self._select_buckets(target)[0]
        if self._select_buckets(source) == (target_bucket,):
            await target_bucket.copy(source, target)
        else:
            await target_bucket.put(target, await self.get(source))

    async def delete(self, names: Sequence[str]) -> None:
        names_by_bucket = defaultdict(list)
        for name in names:
            for bucket in self._select_buckets(name):
                names_by_bucket[bucket].append(name)
        for bucket, bucket_names in names_by_bucket.items():
            await bucket.delete(bucket_names)

    async def close(self) -> None:
        for bucket in self._buckets.values():
            await bucket.close()

    def _select_buckets(self, name: str) -> tuple[BlobStore, ...]:
        """The buckets that may hold `name` (a blob name or a prefix), starting with the one that it is written to."""
        settings = self._settings
        segments = name.split("/")
        is_recording = len(segments) == 2  # `{uid}/{conversation id}.wav`, or the prefix `{uid}/`.
        if is_recording:
            preferred_name = settings.recordings_bucket
        elif segments[0] in CANONICAL_AUDIO_PREFIXES:
            preferred_name = settings.canonical_audio_bucket
        elif segments[0] in DERIVED_AUDIO_PREFIXES:
            preferred_name = settings.derived_audio_bucket
        else:
            preferred_name = ""
        return tuple(
            self._buckets[bucket_name]
            for bucket_name in dict.fromkeys([preferred_name or settings.bucket, settings.bucket])
        )

"""Blobs in Cloud Storage."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from google.api_core.exceptions import BadRequest, Conflict, GoogleAPIError, NotFound
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import GoogleAuthError
from google.cloud.storage import Blob, Client
from google.cloud.storage.exceptions import DataCorruption, InvalidResponse
from google.cloud.storage.retry import DEFAULT_RETRY

from afterword.common.background.progress import record_progress
from afterword.common.background.tasks import gather_with_limit
from afterword.common.blobs import BlobInfo, BlobNotFoundError, BlobStore
from afterword.common.errors import UnavailableError

MAX_CONNECTIONS = 10  # The size of the client's connection pool.
RETRY_POLICY = DEFAULT_RETRY.with_delay(initial=0.1, maximum=1).with_timeout(5)
MISSING_BUCKET_MESSAGE = "bucket does not exist"


class GcsBlobStore(BlobStore):
    def __init__(self, project: str, bucket: str, emulator: str) -> None:
        if emulator:
            self._client = Client(project, AnonymousCredentials(), client_options={"api_endpoint": emulator})
        else:
            self._client = Client(project)
        self._bucket = self._client.bucket(bucket)
        self._threads = ThreadPoolExecutor(MAX_CONNECTIONS, thread_name_prefix="gcs")
        self._should_create_bucket = bool(emulator)

    async def put(self, name: str, data: bytes) -> None:
        await self._run_on_thread(
            lambda: self._bucket.blob(name).upload_from_string(data, "application/octet-stream", retry=RETRY_POLICY)
        )

    async def get(self, name: str, start: int = 0, end: int | None = None) -> bytes:
        first_byte = start if start or end else None
        last_byte = end and end - 1 if start or end else None
        blob = self._bucket.blob(name)
        return bytes(
            await self._run_on_thread(
                lambda: blob.download_as_bytes(start=first_byte, end=last_byte, retry=RETRY_POLICY)
            )
        )

    async def stat(self, name: str) -> BlobInfo | None:
        try:
            return BlobInfo(name, (await self._read_metadata(name)).size)
        except BlobNotFoundError:
            return None

    async def get_checksum(self, name: str) -> str:
        blob = await self._read_metadata(name)
        return f"{blob.size}:{blob.crc32c}"

    async def list(self, prefix: str, limit: int | None = None, *, noncurrent: bool = False) -> list[BlobInfo]:
        blobs = await self._list_objects(prefix=prefix, max_results=limit, versions=noncurrent)
        sizes = {blob.name: blob.size for blob in blobs}
        return [BlobInfo(name, sizes[name]) for name in sorted(sizes)[:limit]]

    async def copy(self, source: str, target: str) -> None:
        def copy_object() -> None:
            source_blob = self._bucket.blob(source)
            target_blob = self._bucket.blob(target)
            token = None
            while True:
                token, _, _ = target_blob.rewrite(source_blob, token=token, retry=RETRY_POLICY)
                if not token:
                    return

        await self._run_on_thread(copy_object)

    async def delete(self, names: Sequence[str]) -> None:
        async def delete_version(version: Blob) -> None:
            with suppress(BlobNotFoundError):  # Without a generation, a versioned bucket would keep the content.
                await self._run_on_thread(
                    lambda: self._bucket.delete_blob(version.name, generation=version.generation, retry=RETRY_POLICY)
                )

        names_by_directory = defaultdict(set)
        for name in names:
            names_by_directory[name.rpartition("/")[0]].add(name)
        listings = await gather_with_limit(MAX_CONNECTIONS, map(self._list_versions, names_by_directory.values()))
        await gather_with_limit(
            MAX_CONNECTIONS, (delete_version(version) for listing in listings for version in listing)
        )

    async def close(self) -> None:
        await asyncio.to_thread(self._threads.shutdown, cancel_futures=True)
        self._client.close()

    async def _read_metadata(self, name: str) -> Blob:
        blob = self._bucket.blob(name)
        await self._run_on_thread(lambda: blob.reload(retry=RETRY_POLICY))
        return blob

    async def _list_versions(self, names: set[str]) -> Sequence[Blob]:
        """Every version of `names`, from one listing of the range that they span."""
        first = min(names)
        last = max(names)
        prefix = first if first == last else first[: first.rfind("/") + 1]
        versions = await self._list_objects(prefix=prefix, start_offset=first, end_offset=f"{last} ", versions=True)
        return [version for version in versions if version.name in names]

    async def _list_objects(self, **options: Any) -> Sequence[Blob]:
        try:
            return await self._run_on_thread(lambda: [*self._bucket.list_blobs(**options, retry=RETRY_POLICY)])
        except BlobNotFoundError:
            raise UnavailableError(f"The bucket {self._bucket.name} does not exist") from None

    async def _run_on_thread[T](self, operation: Callable[[], T]) -> T:
        def run_operation() -> T:
            if self._should_create_bucket:  # An emulator starts empty. In the cloud the operator creates the bucket.
                with suppress(Conflict):
                    self._client.create_bucket(self._bucket.name, retry=RETRY_POLICY)
                self._should_create_bucket = False
            return operation()

        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, run_operation)
        except NotFound as error:
            if MISSING_BUCKET_MESSAGE in str(error):  # A wrong setting must not look like deleted audio.
                raise UnavailableError(f"The bucket {self._bucket.name} does not exist") from None
            raise BlobNotFoundError from None
        except BadRequest as error:  # A retry cannot succeed.
            raise ValueError("Cloud Storage rejected the request with status 400") from error
        except (GoogleAPIError, GoogleAuthError, InvalidResponse, DataCorruption, OSError) as error:
            raise UnavailableError("Storage is unavailable") from error
        finally:
            record_progress()

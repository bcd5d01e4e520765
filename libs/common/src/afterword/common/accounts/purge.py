"""The part of account deletion that is the same in every service."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from afterword.api.common.v1.account_data_service_pb2 import PurgeAccountResponse
from afterword.common.accounts.fence import Fence, build_fence_path
from afterword.common.accounts.transaction import build_account_root
from afterword.common.background.jobs import JobQueue
from afterword.common.blobs import BlobStore
from afterword.common.blobs.locations import ACCOUNT_PREFIXES
from afterword.common.errors import FailedPreconditionError
from afterword.common.store import DocumentStore, Query, escape_path_segment
from afterword.common.store.batching import delete_documents

PURGE_BATCH_SIZE = 400


@dataclass(frozen=True)
class AccountPurger:
    documents: DocumentStore
    blobs: BlobStore
    jobs: JobQueue
    evict_from_caches: Callable[[str], None]
    extra_blob_prefixes: str
    """The comma-separated value of `AFTERWORD_EXTRA_BLOB_PREFIXES`."""

    async def begin_pass(self, uid: str) -> PurgePass:
        """Raises FailedPreconditionError unless the deletion of account `uid` is in progress."""
        row = await self.documents.get(build_fence_path(uid))
        if row is None or not Fence.from_row(row).is_wiping:
            raise FailedPreconditionError("The account is not being deleted")
        self.evict_from_caches(uid)
        return PurgePass(self, uid, row.version)


class PurgePass:
    """One bounded deletion pass over an account. The purge is complete only after a pass that deletes nothing."""

    def __init__(self, purger: AccountPurger, uid: str, fence_version: int) -> None:
        self._purger = purger
        self._fence_version = fence_version
        self.uid = uid
        self.removed: Counter[str] = Counter()

    async def delete_collections(self, names: Iterable[str]) -> None:
        """Delete a batch from each of the account's collections in `names`, nested documents included."""
        root = build_account_root(self.uid)
        for name in names:
            paths = await self._purger.documents.list_descendants(f"{root}/{name}", PURGE_BATCH_SIZE)
            await self.delete_documents(paths)

    async def delete_matching_rows(self, query: Query) -> None:
        """Delete rows stored outside the account, such as share links. `query` must have a limit."""
        await self.delete_documents([row.path for row in await self._purger.documents.query(query)])

    async def delete_documents(self, paths: list[str]) -> None:
        if paths:
            # Conditional on the fence's version, so that a stalled pass cannot delete rows of the next generation.
            expected_versions = {build_fence_path(self.uid): self._fence_version}
            await delete_documents(self._purger.documents, paths, expected_versions)
            self.removed.update(path.split("/")[-2] for path in paths)

    async def delete_blob_prefixes(self, prefixes: Iterable[str]) -> None:
        for prefix in prefixes:
            await self.delete_blobs([blob.name for blob in await self._purger.blobs.list(prefix, PURGE_BATCH_SIZE)])

    async def delete_blobs(self, names: list[str]) -> None:
        await self._delete_from_bucket(self._purger.blobs, names)

    async def delete_account_blobs(self) -> None:
        """Delete a batch from each of the account's prefixes in every configured bucket, old versions included."""
        prefixes = {*ACCOUNT_PREFIXES, *filter(None, self._purger.extra_blob_prefixes.split(","))}
        for bucket in self._purger.blobs.get_buckets():
            await self._delete_from_bucket(
                bucket, await _list_account_blobs(bucket, escape_path_segment(self.uid), prefixes)
            )

    async def finish_pass(self, highest_generation: int = 0, *, except_kind: str = "") -> PurgeAccountResponse:
        """Delete the account's jobs, except those of kind `except_kind`, and report what this pass deleted."""
        done = await self._purger.jobs.delete_account_jobs(self.uid, except_kind) and not self.removed
        return PurgeAccountResponse(done=done, removed=self.removed, highest_generation=highest_generation)

    async def _delete_from_bucket(self, bucket: BlobStore, names: list[str]) -> None:
        if names:
            await self._purger.begin_pass(self.uid)  # Still wiping, so no name is of the next generation.
            await bucket.delete(names)
            self.removed["blobs"] += len(names)


async def _list_account_blobs(bucket: BlobStore, uid: str, prefixes: set[str]) -> list[str]:
    # Under a uid such as `chunks`, the names with more than two segments belong to other accounts.
    is_reserved_uid = any(prefix.partition("/")[0] == uid for prefix in prefixes)
    top_level, *prefixed = await asyncio.gather(
        bucket.list(f"{uid}/", None if is_reserved_uid else PURGE_BATCH_SIZE, noncurrent=True),
        *(bucket.list(f"{prefix}/{uid}/", PURGE_BATCH_SIZE, noncurrent=True) for prefix in prefixes),
    )
    names = [blob.name for blob in top_level if not is_reserved_uid or blob.name.count("/") == 1]
    return names + [blob.name for listing in prefixed for blob in listing]

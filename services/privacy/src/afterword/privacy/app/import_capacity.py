"""Shares a replica's capacity for imports between users."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from afterword.common.errors import RateLimitedError, UnavailableError
from afterword.privacy.domain.import_limits import ImportLimits
from afterword.privacy.storage.upload import Upload

MAX_IMPORTS_PER_USER = 2
MAX_OPEN_UPLOADS = 32
MAX_CONCURRENT_RESTORES = 4
RETRY_AFTER_SECONDS = 60


class ImportCapacity:
    """An upload that is still arriving holds no restore slot, so a slow sender delays no other user."""

    def __init__(self, limits: ImportLimits) -> None:
        self._limits = limits
        self._uid_by_upload: dict[Upload, str] = {}
        self.restore_slots = asyncio.Semaphore(MAX_CONCURRENT_RESTORES)

    @contextmanager
    def open_upload(self, uid: str) -> Iterator[Upload]:
        """Raises RateLimitedError at `MAX_IMPORTS_PER_USER`, and UnavailableError at `MAX_OPEN_UPLOADS`."""
        if list(self._uid_by_upload.values()).count(uid) >= MAX_IMPORTS_PER_USER:
            raise RateLimitedError(
                f"This account already has {MAX_IMPORTS_PER_USER} imports running. Try again when one has ended.",
                headers={"Retry-After": str(RETRY_AFTER_SECONDS)},
            )
        if len(self._uid_by_upload) >= MAX_OPEN_UPLOADS:
            raise UnavailableError("Too many imports are running. Try again in a few minutes.")
        with Upload(self._limits) as upload:
            self._uid_by_upload[upload] = uid
            try:
                yield upload
            finally:
                del self._uid_by_upload[upload]

    def check_disk_usage(self) -> None:
        """Raises UnavailableError if the open uploads exceed one maximum-size file for each restore slot."""
        if sum(upload.size for upload in self._uid_by_upload) > MAX_CONCURRENT_RESTORES * self._limits.max_bytes:
            raise UnavailableError(
                "The running imports have filled the temporary directory. Try again in a few minutes."
            )

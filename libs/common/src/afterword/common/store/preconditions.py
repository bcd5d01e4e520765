"""Proves that the store enforces preconditions on documents that a commit does not write.

The account fence depends on that. On Firestore it takes `Write.verify`, which is in no published proto.
"""

from afterword.common.errors import StartupError, UnavailableError
from afterword.common.store.port import ContentionError, DocumentStore

PAST_VERSION = 10**15
"""A time in 2001, in microseconds, at which no document was written."""
_CONSEQUENCE = "so the account fence cannot be enforced (on Firestore, `Write.verify` is not working)"


async def check_preconditions(store: DocumentStore, path: str) -> None:
    """Raise StartupError unless stale preconditions on `path` fail and current ones pass. Nothing is written.

    The document at `path` should exist and rarely change. An absent sibling is checked as well.
    """
    for checked_path in (path, f"{path}.absent"):
        version = await _read_version(store, checked_path)
        stale_versions = [PAST_VERSION] if version is None else [version - 1, None]
        accepts_stale = any([await _try_commit(store, checked_path, stale) for stale in stale_versions])
        accepts_current = await _try_commit(store, checked_path, version)
        if await _read_version(store, checked_path) != version:
            raise UnavailableError(f"{checked_path} changed during the precondition check")
        if accepts_stale:
            raise StartupError(f"The store accepted a stale precondition on {checked_path}, {_CONSEQUENCE}")
        if not accepts_current:
            raise StartupError(f"The store rejected a current precondition on {checked_path}, {_CONSEQUENCE}")


async def _read_version(store: DocumentStore, path: str) -> int | None:
    row = await store.get(path)
    return row.version if row else None


async def _try_commit(store: DocumentStore, path: str, expected_version: int | None) -> bool:
    try:
        await store.commit([], {path: expected_version})
    except ContentionError, ValueError:  # ValueError: the store does not understand the request.
        return False
    return True

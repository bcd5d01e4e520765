"""The released error messages for an unavailable store."""

from collections.abc import Iterator
from contextlib import contextmanager

from afterword.common.errors import UnavailableError

CANONICAL_UNAVAILABLE = "Canonical memory unavailable"
HISTORICAL_UNAVAILABLE = "Historical memory unavailable"
SUPPRESSION_UNAVAILABLE = "Canonical memory suppression unavailable"


class StorageUnavailableError(UnavailableError):
    """An UnavailableError that already has its released message."""


@contextmanager
def translate_unavailable(message: str) -> Iterator[None]:
    """Re-raise an UnavailableError with `message`, unless it is already translated or has a structured `detail`."""
    try:
        yield
    except UnavailableError as error:
        if isinstance(error, StorageUnavailableError) or error.detail != error.message:
            raise
        raise StorageUnavailableError(message) from error

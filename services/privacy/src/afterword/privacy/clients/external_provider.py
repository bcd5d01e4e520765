"""The interface through which a wipe reaches systems outside Afterword."""

from typing import Protocol


class ExternalProvider(Protocol):
    """An external system that stores data for each user."""

    async def delete_user(self, uid: str) -> None:
        """Idempotent. Raises UnavailableError."""

"""What a client factory needs from a Service, so that a client's module does not import the whole runtime."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import Protocol


class ResourceOwner(Protocol):
    @property
    def env(self) -> Mapping[str, str]:
        """The environment variables that settings are read from."""

    @property
    def resources(self) -> AsyncExitStack:
        """Closed when the owner stops."""

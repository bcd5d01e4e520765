"""The event port: topics, and subscriptions that deliver at least once, in any order."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from afterword.api.common.v1 import options_pb2

ACK_DEADLINE_SECONDS = 10
"""A message that is not acknowledged within this time is delivered again."""


@dataclass(frozen=True)
class Topic:
    name: str
    subscribers: tuple[str, ...]

    def get_subscription_name(self, subscriber: str) -> str:
        return f"{self.name}.{subscriber}"


@cache
def get_topic(descriptor: Any) -> Topic:
    """An event's topic. The proto names its subscribers, so whichever service starts first can create them all."""
    subscribers = descriptor.GetOptions().Extensions[options_pb2.subscriber]
    assert subscribers, f"{descriptor.name} is not declared as an event"
    name = re.sub(r"(?<!^)(?=[A-Z])", "-", descriptor.name).lower()
    return Topic(f"afterword.{name}", tuple(subscriber for subscriber in subscribers if subscriber != "none"))


@dataclass(frozen=True, slots=True)
class Delivery:
    payload: bytes
    ack_id: str


class EventBus(ABC):
    """Every failure of the bus itself raises UnavailableError."""

    @abstractmethod
    async def publish(self, topic: Topic, payloads: Sequence[bytes]) -> None:
        """Once this returns, each subscriber will get each payload, even one that has never run."""

    @abstractmethod
    async def pull(self, topic: Topic, subscriber: str, limit: int) -> list[Delivery]:
        """Long-poll for up to `limit` messages. Returns an empty list on timeout."""

    @abstractmethod
    async def acknowledge(self, topic: Topic, subscriber: str, delivery: Delivery) -> None: ...

    @abstractmethod
    async def verify(self, topic: str, subscription: str = "") -> None:
        """Raises StartupError unless we may publish to the topic or, if one is named, pull from its subscription."""

    @abstractmethod
    async def close(self) -> None: ...

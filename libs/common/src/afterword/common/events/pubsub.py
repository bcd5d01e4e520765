"""Events in Pub/Sub. Unary pull leaves nothing behind when a subscriber dies, as a streaming pull can."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import batched

import grpc
from google.api_core.exceptions import AlreadyExists, DeadlineExceeded, GoogleAPIError
from google.pubsub_v1 import PublisherAsyncClient, PubsubMessage, SubscriberAsyncClient
from google.pubsub_v1.services.publisher.transports import PublisherGrpcAsyncIOTransport
from google.pubsub_v1.services.subscriber.transports import SubscriberGrpcAsyncIOTransport

from afterword.common.errors import StartupError, UnavailableError
from afterword.common.events import ACK_DEADLINE_SECONDS, Delivery, EventBus, Topic

CALL_TIMEOUT_SECONDS = 10
PULL_TIMEOUT_SECONDS = 120
PUBLISH_BATCH_SIZE = 1000
CHANNEL_OPTIONS = [("grpc.max_reconnect_backoff_ms", 1000)]


class PubSubEventBus(EventBus):
    def __init__(self, project: str, emulator: str) -> None:
        def create_channel() -> grpc.aio.Channel:
            if emulator:
                return grpc.aio.insecure_channel(emulator, CHANNEL_OPTIONS)
            return PublisherGrpcAsyncIOTransport.create_channel(options=CHANNEL_OPTIONS)

        self._publisher_channel = create_channel()
        self._subscriber_channel = create_channel()
        self._publisher = PublisherAsyncClient(transport=PublisherGrpcAsyncIOTransport(channel=self._publisher_channel))
        self._subscriber = SubscriberAsyncClient(
            transport=SubscriberGrpcAsyncIOTransport(channel=self._subscriber_channel)
        )
        self._project = project
        self._is_emulator = bool(emulator)
        self._created_topics: set[Topic] = set()

    async def publish(self, topic: Topic, payloads: Sequence[bytes]) -> None:
        async with self._use_topic(topic):
            for batch in batched(payloads, PUBLISH_BATCH_SIZE):
                messages = [PubsubMessage(data=payload) for payload in batch]
                await self._publisher.publish(
                    topic=self._build_topic_path(topic), messages=messages, retry=None, timeout=CALL_TIMEOUT_SECONDS
                )

    async def pull(self, topic: Topic, subscriber: str, limit: int) -> list[Delivery]:
        async with self._use_topic(topic):
            try:
                response = await self._subscriber.pull(
                    {"subscription": self._build_subscription_path(topic, subscriber), "max_messages": limit},
                    retry=None,
                    timeout=PULL_TIMEOUT_SECONDS,
                )
            except DeadlineExceeded:
                return []
        return [Delivery(received.message.data, received.ack_id) for received in response.received_messages]

    async def acknowledge(self, topic: Topic, subscriber: str, delivery: Delivery) -> None:
        async with self._use_topic(topic):
            await self._subscriber.acknowledge(
                subscription=self._build_subscription_path(topic, subscriber),
                ack_ids=[delivery.ack_id],
                retry=None,
                timeout=CALL_TIMEOUT_SECONDS,
            )

    async def verify(self, topic: str, subscription: str = "") -> None:
        resource_type, action = ("subscriptions", "consume") if subscription else ("topics", "publish")
        resource = f"projects/{self._project}/{resource_type}/{subscription or topic}"
        permission = f"pubsub.{resource_type}.{action}"
        try:
            if self._is_emulator:  # The emulator has no IAM, and its topics are created on first use.
                await self._publisher.list_topics(
                    project=f"projects/{self._project}", retry=None, timeout=CALL_TIMEOUT_SECONDS
                )
                return
            request = {"resource": resource, "permissions": [permission]}
            granted = await self._publisher.test_iam_permissions(request, retry=None, timeout=CALL_TIMEOUT_SECONDS)
        except GoogleAPIError as error:
            raise UnavailableError("The event bus is unavailable") from error
        if permission not in granted.permissions:
            raise StartupError(f"{resource} is missing, or we lack {permission} on it")

    async def close(self) -> None:
        await self._publisher_channel.close()
        await self._subscriber_channel.close()

    @asynccontextmanager
    async def _use_topic(self, topic: Topic) -> AsyncIterator[None]:
        """Create `topic` if the emulator may lack it, and translate the block's errors to UnavailableError."""
        try:
            if self._is_emulator and topic not in self._created_topics:
                await self._create_topic(topic)
            yield
        except GoogleAPIError as error:
            self._created_topics.discard(topic)  # An emulator loses its topics when it restarts.
            raise UnavailableError("The event bus is unavailable") from error

    async def _create_topic(self, topic: Topic) -> None:
        """An emulator starts empty. In the cloud, services lack the permission to create topics."""
        with suppress(AlreadyExists):
            await self._publisher.create_topic(
                name=self._build_topic_path(topic), retry=None, timeout=CALL_TIMEOUT_SECONDS
            )
        for subscriber in topic.subscribers:
            with suppress(AlreadyExists):
                await self._subscriber.create_subscription(
                    name=self._build_subscription_path(topic, subscriber),
                    topic=self._build_topic_path(topic),
                    ack_deadline_seconds=ACK_DEADLINE_SECONDS,
                    retry=None,
                    timeout=CALL_TIMEOUT_SECONDS,
                )
        self._created_topics.add(topic)

    def _build_topic_path(self, topic: Topic) -> str:
        return f"projects/{self._project}/topics/{topic.name}"

    def _build_subscription_path(self, topic: Topic, subscriber: str) -> str:
        return f"projects/{self._project}/subscriptions/{topic.get_subscription_name(subscriber)}"

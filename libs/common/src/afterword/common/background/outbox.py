"""The transactional outbox: an event commits with its change and is published immediately. A sweep retries it."""

import asyncio
import logging
import uuid
from collections import defaultdict
from datetime import timedelta
from typing import Any

from google.protobuf.message import Message

from afterword.api.common.v1.event_pb2 import Event
from afterword.api.common.v1.owner_pb2 import Owner
from afterword.common.background.tasks import BackgroundTasks
from afterword.common.clock import Clock
from afterword.common.errors import UnavailableError
from afterword.common.events import EventBus, Topic, get_topic
from afterword.common.settings import SERVICES
from afterword.common.store import Document, DocumentStore, Index, Transaction, Unindexed
from afterword.common.store.batching import delete_documents
from afterword.common.telemetry import get_trace_carrier, meter

OUTBOX_INDEXES = {service: Index(f"outbox_{service}", order=("created_at",)) for service in SERVICES}
UNINDEXED = [Unindexed(index.collection) for index in OUTBOX_INDEXES.values()]
MIN_SWEEP_AGE = timedelta(seconds=3)
log = logging.getLogger(__name__)
_lag_histogram = meter.create_histogram("afterword.outbox.lag", "s", "Time from commit to publication")


class Outbox:
    def __init__(
        self, index: Index, store: DocumentStore, bus: EventBus, clock: Clock, background: BackgroundTasks
    ) -> None:
        self._index = index
        self._store = store
        self._bus = bus
        self._clock = clock
        self._background = background
        self._unpublished_rows: dict[str, Document] = {}
        self._is_relaying = False
        self._sweep_cursor: tuple[Any, ...] | None = None

    def add(self, tx: Transaction, owner: Owner, body: Message) -> None:
        topic = get_topic(body.DESCRIPTOR)
        now = self._clock()
        event = Event(id=uuid.uuid4().hex, uid=owner.uid, generation=owner.generation, trace=get_trace_carrier())
        event.occurred_at.FromDatetime(now)
        event.body.Pack(body)
        path = f"{self._index.collection}/{event.id}"
        row = {
            "topic": topic.name,
            "subscribers": " ".join(topic.subscribers),
            "event": event.SerializeToString(),
            "created_at": now,
        }
        tx.put(path, row)
        tx.after_commit(lambda: self._queue_for_relay(path, row))

    async def sweep(self) -> None:
        """Publish the events that a crash or an outage left unpublished, on any replica.

        A failure ends the sweep, and the next resumes after that page, so a failing topic cannot block the others.
        """
        after = self._sweep_cursor
        self._sweep_cursor = None
        query = self._index.build_query("", high=self._clock() - MIN_SWEEP_AGE, after=after)
        async for page in self._store.iterate_pages(query):
            self._sweep_cursor = self._index.build_cursor(page[-1])
            await self._publish_rows({row.path: row.data for row in page})
            self._sweep_cursor = None

    def _queue_for_relay(self, path: str, row: Document) -> None:
        self._unpublished_rows[path] = row
        if not self._is_relaying:
            self._is_relaying = True
            self._background.spawn(self._relay_events())

    async def _relay_events(self) -> None:
        """Publish the queued rows. Rows committed during one publication are batched into the next."""
        try:
            while self._unpublished_rows:
                rows = self._unpublished_rows
                self._unpublished_rows = {}
                try:
                    await self._publish_rows(rows)
                except UnavailableError:
                    log.warning("events left for the outbox sweep", exc_info=True)
        finally:
            self._is_relaying = False

    async def _publish_rows(self, rows: dict[str, Document]) -> None:
        """Publish each topic independently and delete the published rows. Then raise the first failure, if any."""
        rows_by_topic: defaultdict[Topic, dict[str, Document]] = defaultdict(dict)
        for path, row in rows.items():
            topic = Topic(row["topic"], tuple(row["subscribers"].split()))
            rows_by_topic[topic][path] = row
        published_paths: list[str] = []

        async def publish_topic(topic: Topic, topic_rows: dict[str, Document]) -> None:
            await self._bus.publish(topic, [row["event"] for row in topic_rows.values()])
            published_paths.extend(topic_rows)
            for row in topic_rows.values():
                _lag_histogram.record((self._clock() - row["created_at"]).total_seconds(), {"topic": topic.name})

        publications = [publish_topic(topic, topic_rows) for topic, topic_rows in rows_by_topic.items()]
        outcomes = await asyncio.gather(*publications, return_exceptions=True)
        await delete_documents(self._store, published_paths)
        if error := next(filter(None, outcomes), None):
            raise error

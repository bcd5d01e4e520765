"""Instrumented store and event bus. Labels name only operations and collections, since paths hold user-chosen ids."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from datetime import datetime

from opentelemetry import trace
from opentelemetry.trace import SpanKind

from afterword.api.common.v1.event_pb2 import Event
from afterword.common.backend import Backend
from afterword.common.events import Delivery, EventBus, Topic
from afterword.common.store import DocumentStore, Query, Row, Write
from afterword.common.telemetry import meter, start_span

ROWS_PER_COUNTED_READ = 1000
_duration_histogram = meter.create_histogram(
    "afterword.store.duration", "s", "Document store calls, by operation and outcome"
)
_read_counter = meter.create_counter("afterword.store.reads", description="Document reads as Firestore bills them")
_write_counter = meter.create_counter("afterword.store.writes", description="Documents written or deleted")


def instrument_backend(backend: Backend) -> Backend:
    return replace(backend, documents=_MeteredDocumentStore(backend.documents), events=_TracedEventBus(backend.events))


@contextmanager
def _measure_operation(operation: str) -> Iterator[None]:
    started_at = time.perf_counter()
    outcome = "ok"
    is_in_trace = trace.get_current_span().is_recording()  # Otherwise every poll would start a trace.
    try:
        with start_span(f"store {operation}", SpanKind.CLIENT) if is_in_trace else nullcontext():
            yield
    except Exception as error:
        outcome = type(error).__name__
        raise
    finally:
        _duration_histogram.record(time.perf_counter() - started_at, {"operation": operation, "outcome": outcome})


class _MeteredDocumentStore(DocumentStore):
    def __init__(self, store: DocumentStore) -> None:
        self._store = store

    async def get_many(self, paths: Sequence[str]) -> list[Row | None]:
        with _measure_operation("get"):
            rows = await self._store.get_many(paths)
        for path in paths:
            _read_counter.add(1, {"collection": path.split("/")[-2]})
        return rows

    async def query(self, query: Query) -> list[Row]:
        with _measure_operation("query"):
            rows = await self._store.query(query)
        _read_counter.add(max(1, len(rows)), {"collection": query.index.collection})
        return rows

    async def count(self, query: Query) -> int:
        with _measure_operation("count"):
            count = await self._store.count(query)
        _read_counter.add(1 + count // ROWS_PER_COUNTED_READ, {"collection": query.index.collection})
        return count

    async def list_descendants(self, path: str, limit: int) -> list[str]:
        with _measure_operation("descendants"):
            paths = await self._store.list_descendants(path, limit)
        _read_counter.add(max(1, len(paths)), {"collection": "*"})
        return paths

    async def list_group_paths(self, collection: str, after: str, limit: int) -> list[str]:
        with _measure_operation("list_group"):
            paths = await self._store.list_group_paths(collection, after, limit)
        _read_counter.add(max(1, len(paths)), {"collection": collection})
        return paths

    async def commit(self, writes: Sequence[Write], expected: Mapping[str, int | None] | None = None) -> None:
        with _measure_operation("commit"):
            await self._store.commit(writes, expected)
        _write_counter.add(len(writes))

    async def delete_expired(self, now: datetime) -> None:
        await self._store.delete_expired(now)

    async def scrub(self) -> None:
        await self._store.scrub()

    async def close(self) -> None:
        await self._store.close()


class _TracedEventBus(EventBus):
    def __init__(self, bus: EventBus) -> None:
        self._bus = bus

    async def publish(self, topic: Topic, payloads: Sequence[bytes]) -> None:
        """One publication carries many changes' events, so it shows in the trace of each."""
        with ExitStack() as spans:
            for payload in payloads:
                parent = Event.FromString(payload).trace
                spans.enter_context(start_span(f"publish {topic.name}", SpanKind.PRODUCER, dict(parent)))
            await self._bus.publish(topic, payloads)

    async def pull(self, topic: Topic, subscriber: str, limit: int) -> list[Delivery]:
        return await self._bus.pull(topic, subscriber, limit)

    async def acknowledge(self, topic: Topic, subscriber: str, delivery: Delivery) -> None:
        await self._bus.acknowledge(topic, subscriber, delivery)

    async def verify(self, topic: str, subscription: str = "") -> None:
        await self._bus.verify(topic, subscription)

    async def close(self) -> None:
        await self._bus.close()

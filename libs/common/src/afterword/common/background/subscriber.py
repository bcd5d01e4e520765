"""Delivers events to handlers.

An event whose handler fails or times out is stored as a job and acknowledged, so events share the jobs' retries, dead
letters and replay on both back ends. Two other cases become jobs too: an event that may be a redelivery, since only a
job's crashes are counted; and one account's backlog, since jobs are scheduled fairly.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from google.protobuf.message import DecodeError, Message
from opentelemetry.trace import SpanKind

from afterword.api.common.v1.event_pb2 import Event
from afterword.api.common.v1.owner_pb2 import Owner
from afterword.common.accounts.fence import build_background_owner
from afterword.common.background.jobs import Job, JobQueue
from afterword.common.background.tasks import BackgroundTasks
from afterword.common.errors import AccountClosedError
from afterword.common.events import ACK_DEADLINE_SECONDS, Delivery, EventBus, Topic, get_topic
from afterword.common.locks import KeyedLock
from afterword.common.store import DocumentStore, Transaction, run_transaction
from afterword.common.telemetry import meter, start_span

MAX_IN_FLIGHT = 16
MAX_IN_FLIGHT_PER_ACCOUNT = 8
HANDLER_TIMEOUT_SECONDS = ACK_DEADLINE_SECONDS - 2
"""Leaves time to store the event as a job and acknowledge it before it is redelivered."""
MAX_QUEUED_AGE_SECONDS = 2
"""An event waits for one of its account's slots only until it is this old."""
log = logging.getLogger(__name__)
_lag_histogram = meter.create_histogram("afterword.events.lag", "s", "Time from commit to delivery, by subscription")


@dataclass(frozen=True, slots=True)
class _Registration:
    event_type: type[Message]
    handler: Callable[[Owner, Any], Awaitable[None]]


class Subscriber:
    def __init__(
        self, service: str, bus: EventBus, store: DocumentStore, jobs: JobQueue, background: BackgroundTasks
    ) -> None:
        self._service = service
        self._bus = bus
        self._store = store
        self._jobs = jobs
        self._background = background
        self._handlers: dict[Topic, _Registration] = {}
        self._account_slots = KeyedLock[tuple[Topic, str]](MAX_IN_FLIGHT_PER_ACCOUNT)

    def register_handler[M: Message](self, event_type: type[M], handler: Callable[[Owner, M], Awaitable[None]]) -> None:
        """`handler` must tolerate duplicates and reordering. Its errors are handled as a job handler's are."""
        topic = get_topic(event_type.DESCRIPTOR)
        assert self._service in topic.subscribers, f"{topic.name} does not name {self._service} as a subscriber"
        self._handlers[topic] = _Registration(event_type, handler)
        self._jobs.register_handler(topic.name, partial(self._handle_event_job, topic))

    def start(self) -> None:
        for topic in self._handlers:
            self._background.repeat(partial(self._pull_events, topic, set()), 0)

    async def _pull_events(self, topic: Topic, running: set[asyncio.Task[None]]) -> None:
        while len(running) >= MAX_IN_FLIGHT:
            await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
        for delivery in await self._bus.pull(topic, self._service, MAX_IN_FLIGHT - len(running)):
            task = self._background.spawn(self._process_delivery(topic, delivery))
            running.add(task)
            task.add_done_callback(running.discard)

    async def _process_delivery(self, topic: Topic, delivery: Delivery) -> None:
        try:
            event = Event.FromString(delivery.payload)
        except DecodeError:
            log.error("dropped a message that is not an event", extra={"topic": topic.name})
        else:
            subscription = topic.get_subscription_name(self._service)
            age_seconds = max(0, time.time() - event.occurred_at.ToMilliseconds() / 1000)
            _lag_histogram.record(age_seconds, {"subscription": subscription})
            with start_span(subscription, SpanKind.CONSUMER, dict(event.trace)):
                may_be_redelivery = age_seconds >= ACK_DEADLINE_SECONDS
                if may_be_redelivery or not await self._try_handle_event(topic, event, age_seconds):
                    await run_transaction(self._store, partial(self._enqueue_event_job, topic, event))
        await self._bus.acknowledge(topic, self._service, delivery)

    async def _try_handle_event(self, topic: Topic, event: Event, age_seconds: float) -> bool:
        """Returns False if the handler failed or timed out, or the event's account has too many in flight."""
        slots = self._account_slots.acquire((topic, event.uid))
        handler_deadline = asyncio.get_running_loop().time() + HANDLER_TIMEOUT_SECONDS
        queue_timeout = MAX_QUEUED_AGE_SECONDS - age_seconds if slots.locked() else None
        try:
            async with asyncio.timeout(queue_timeout) as timeout, slots:
                timeout.reschedule(handler_deadline)
                await self._handle_event(topic, event)
        except Exception as error:
            log.info("event kept for a retry", exc_info=error, extra={"topic": topic.name, "event": event.id})
            return False
        return True

    async def _handle_event(self, topic: Topic, event: Event) -> None:
        registration = self._handlers[topic]
        owner = build_background_owner(event.uid, event.generation)
        with suppress(AccountClosedError):
            await registration.handler(owner, registration.event_type.FromString(event.body.value))

    async def _enqueue_event_job(self, topic: Topic, event: Event, tx: Transaction) -> None:
        owner = build_background_owner(event.uid, event.generation)
        self._jobs.enqueue(tx, owner, topic.name, {"event": event.SerializeToString()}, key=event.id)

    async def _handle_event_job(self, topic: Topic, job: Job) -> None:
        await self._handle_event(topic, Event.FromString(job.payload["event"]))

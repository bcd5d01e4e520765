"""The runtime of a service: its stores, background work and gRPC server."""

import asyncio
import logging
import sys
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from typing import Any

import grpc
from grpc_health.v1 import health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from afterword.common.accounts.cache import AccountCache, CachedView
from afterword.common.accounts.purge import AccountPurger
from afterword.common.accounts.transaction import Account, AccountStore
from afterword.common.backend import FORMAT_STAMP_PATH, Backend, ensure_format_stamp
from afterword.common.background import jobs, outbox
from afterword.common.background.backlog import GAUGE_INTERVAL_SECONDS, Backlog
from afterword.common.background.subscriber import Subscriber
from afterword.common.background.tasks import BackgroundTasks
from afterword.common.clock import Clock, get_system_time
from afterword.common.errors import UnavailableError
from afterword.common.rpc.client import ChannelPool
from afterword.common.rpc.health import HealthServicer
from afterword.common.rpc.server import ResponseFilter, bind_port, create_server
from afterword.common.settings import NetworkSettings, ServiceName, StorageSettings
from afterword.common.store.preconditions import check_preconditions
from afterword.common.telemetry.export import is_export_enabled

EXPIRY_INTERVAL_SECONDS = 60
DRAIN_SECONDS = 1
STORE_RETRY_SECONDS = 1
log = logging.getLogger(__name__)


class Service:
    """A service's `main.wire_service` receives this, and adds its servicers, event handlers and job handlers."""

    def __init__(
        self, name: ServiceName, env: Mapping[str, str], backend: Backend, clock: Clock = get_system_time
    ) -> None:
        self.name = name
        self.env = env
        self.clock = clock
        self.network = NetworkSettings.from_env(env)
        self.storage = StorageSettings.from_env(env)
        self.documents = backend.documents
        self.blobs = backend.blobs
        self.background = BackgroundTasks()
        self.resources = AsyncExitStack()
        """Closed when the service stops, after its work has ended."""
        self.channels = ChannelPool(name, self.network)
        self.outbox = outbox.Outbox(outbox.OUTBOX_INDEXES[name], self.documents, backend.events, clock, self.background)
        self.jobs = jobs.JobQueue(jobs.JOB_TABLES[name], self.documents, clock, self.background)
        self.events = Subscriber(name, backend.events, self.documents, self.jobs, self.background)
        self.accounts = AccountStore(
            name, self.documents, self.storage.encryption_secret, clock, self.outbox, self.jobs
        )
        self.purger = AccountPurger(
            self.documents, self.blobs, self.jobs, self._evict_account, self.storage.extra_blob_prefixes
        )
        self._caches: list[AccountCache[Any]] = []
        self._periodic_tasks: list[tuple[Callable[[], Awaitable[object]], float]] = []
        self._response_filters: list[ResponseFilter] = []
        self._server = create_server(self.network, self._response_filters)
        self._grpc_service_names = ["grpc.health.v1.Health", reflection.SERVICE_NAME]
        self._health = HealthServicer(self._grpc_service_names)

    def add_servicer(self, servicer: object) -> None:
        """Serve an instance of a generated `...Servicer` class."""
        base = next(cls for cls in type(servicer).__mro__ if cls.__module__.endswith("_pb2_grpc"))
        getattr(sys.modules[base.__module__], f"add_{base.__name__}_to_server")(servicer, self._server)
        proto_package = base.__module__.rpartition(".")[0]
        self._grpc_service_names.append(f"{proto_package}.{base.__name__.removesuffix('Servicer')}")

    def add_response_filter(self, response_filter: ResponseFilter) -> None:
        """Apply `response_filter` to a copy of every response to a key, an MCP client or an integration."""
        self._response_filters.append(response_filter)

    def create_cache[T: CachedView](
        self, load: Callable[[Account], Awaitable[T]], max_bytes: int, max_seconds: float | None = None
    ) -> AccountCache[T]:
        """An AccountCache that evicts an account when it is purged. `max_seconds` defaults to the setting."""
        cache = AccountCache(load, max_bytes, self.storage.cache_seconds if max_seconds is None else max_seconds)
        self._caches.append(cache)
        return cache

    def add_periodic_task(self, step: Callable[[], Awaitable[object]], interval_seconds: float) -> None:
        """Run `step` every `interval_seconds`, starting after the store's format stamp has been verified."""
        self._periodic_tasks.append((step, interval_seconds))

    def _evict_account(self, uid: str) -> None:
        for cache in self._caches:
            cache.evict_account(uid)

    async def start(self, port: int) -> None:
        """Listen on `port` immediately, and report ready once the store has been verified."""
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        reflection.enable_server_reflection(self._grpc_service_names, self._server)
        bind_port(self._server, self.network, port)
        await self._server.start()
        if self.network.health_port:
            await self._serve_probes(self.network.health_port)
        await self._wait_for_store()
        self.events.start()
        self.background.repeat(self.jobs.poll, self.storage.poll_seconds)
        self.background.repeat(self.outbox.sweep, self.storage.poll_seconds)
        self.background.repeat(self._delete_expired, EXPIRY_INTERVAL_SECONDS)
        for step, interval_seconds in self._periodic_tasks:
            self.background.repeat(step, interval_seconds)
        if is_export_enabled(self.env):
            self.background.repeat(Backlog(self.name, self.documents, self.clock).record_gauges, GAUGE_INTERVAL_SECONDS)
        self._health.set_ready(True)

    async def drain(self) -> None:
        """Report not ready, so that callers move to other replicas. A call that arrives during `stop` would be lost."""
        self._health.set_ready(False)
        await asyncio.sleep(DRAIN_SECONDS)

    async def stop(self) -> None:
        """Reject new calls, finish those in flight, and release the leases of running jobs."""
        self._health.close()
        await self._server.stop(self.network.shutdown_seconds)
        await self.background.stop()
        await self.resources.aclose()
        await self.channels.close()

    async def _serve_probes(self, port: int) -> None:
        """Serve only health checks, without TLS or the concurrency limit, so that a busy replica passes its probes."""
        server = grpc.aio.server(options=[("grpc.so_reuseport", 0)])
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        bind_port(server, self.network, port, allow_tls=False)
        await server.start()
        self.resources.push_async_callback(server.stop, 0)

    async def _wait_for_store(self) -> None:
        while True:
            try:
                await ensure_format_stamp(self.documents, self.storage.encryption_secret)
                return await check_preconditions(self.documents, FORMAT_STAMP_PATH)
            except UnavailableError:
                log.warning("waiting for the document store", extra={"service": self.name})
                await asyncio.sleep(STORE_RETRY_SECONDS)

    async def _delete_expired(self) -> None:
        for cache in self._caches:
            cache.evict_expired()
        await self.documents.delete_expired(self.clock())

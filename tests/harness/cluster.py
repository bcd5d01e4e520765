"""The gateway and all four services in the test's event loop, over real gRPC and HTTP and on real stores."""

import asyncio
import importlib
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta
from itertools import batched

from grpc_health.v1 import health_pb2, health_pb2_grpc

from afterword.cli.server.hosting import connect_backend, find_free_addresses, run_service
from afterword.common.background import jobs, outbox
from afterword.common.errors import UnavailableError
from afterword.common.settings import SERVICES
from afterword.common.store import Write, build_collection_query
from afterword.gateway.main import run_gateway
from tests.harness.backend_spy import BackendSpy
from tests.harness.clients import SECRETS, ClientFactory, wait_until
from tests.harness.decrypted import DecryptingReader

FAST_POLL_SETTINGS = {"AFTERWORD_POLL_SECONDS": "0.2", "AFTERWORD_SHUTDOWN_SECONDS": "1"}


class InProcessCluster(ClientFactory):
    def __init__(self, settings):
        self.env = SECRETS | FAST_POLL_SETTINGS | find_free_addresses() | settings
        self.resources = AsyncExitStack()
        self.spy = BackendSpy()
        self.services = {}
        self._exit_stacks = {}
        self._clock_offset = timedelta()

    async def __aenter__(self):
        for name in SERVICES:  # Before any port is bound, since a first import is slow.
            importlib.import_module(f"afterword.{name}.main")
        async with AsyncExitStack() as on_failure:
            on_failure.push_async_exit(self)
            self.backend = await self.resources.enter_async_context(connect_backend(self.env))
            self.documents = self.backend.documents
            self.blobs = self.backend.blobs
            self.decrypted = DecryptingReader(self.documents, self.env["ENCRYPTION_SECRET"])
            self.resources.push_async_callback(self._stop_services)
            for name in reversed(SERVICES):
                await self._start_service(name)
            self.url = await self._start_gateway(self.env)
            on_failure.pop_all()
        return self

    async def __aexit__(self, *_):
        await self.resources.aclose()

    def now(self):
        """The services' clock: real time, plus the offset from `advance_clock`."""
        return datetime.now(UTC) + self._clock_offset

    def advance_clock(self, **delta):
        self._clock_offset += timedelta(**delta)

    async def seed_documents(self, documents):
        """Write `{path: document}` directly to the store, bypassing the services and their encryption."""
        writes = [Write(path, data) for path, data in documents.items()]
        for batch in batched(writes, 400):
            await self.documents.commit(batch)

    async def stop(self, name):
        del self.services[name]
        await self._exit_stacks.pop(name).aclose()

    async def kill(self, name):
        """Stop a service and block its remaining writes, as in a crash. Its job leases remain until they expire."""
        self.spy.dead.add(name)
        await self.stop(name)

    async def start(self, name, **settings):
        """Start a stopped service with empty caches and `settings` overrides, and wait until its clients reconnect."""
        await self._start_service(name, settings)
        for pool in [service.channels for service in self.services.values()] + [self._channels]:
            if pool:
                await wait_until(lambda pool=pool: _check_health(pool.get_channel(name)))
        anonymous_client = self.create_client()

        async def is_healthy_at_gateway():
            return (await anonymous_client.get("/healthz")).json()[name]

        await wait_until(is_healthy_at_gateway)

    async def restart(self, name, **settings):
        await self.stop(name)
        await self.start(name, **settings)

    async def start_replica(self, name):
        """Start a second replica of service `name`, and return a ClientFactory whose clients call it."""
        variable = f"AFTERWORD_{name.upper()}_ADDR"
        replica = ClientFactory()
        replica.env = self.env | {variable: find_free_addresses()[variable]}
        replica.resources = self.resources
        await self.resources.enter_async_context(
            run_service(name, replica.env, self.spy.wrap(name, self.backend), clock=self.now)
        )
        replica.url = await self._start_gateway(replica.env)
        return replica

    async def wait_until_idle(self, seconds=60):
        """Wait until no running service has an undelivered event or a due job. Fails on a dead letter."""
        deadline = asyncio.get_running_loop().time() + seconds
        idle_poll_count = 0
        while idle_poll_count < 2:  # One poll can miss work that moves between outbox, bus and job queue.
            pending_work = await self._list_pending_work()
            assert asyncio.get_running_loop().time() < deadline, f"still pending: {pending_work}"
            idle_poll_count = 0 if pending_work else idle_poll_count + 1
            await asyncio.sleep(0.02 if pending_work else 0)

    async def _list_pending_work(self):
        pending_work = [subscriber for subscriber, _ in self.spy.undelivered if subscriber in self.services]
        for name in list(self.services):
            outbox_rows = await self.documents.query(
                build_collection_query("", outbox.OUTBOX_INDEXES[name].collection, limit=1)
            )
            pending_work += [row.data["topic"] for row in outbox_rows]
            for row in await self.documents.scan(build_collection_query("", jobs.JOB_TABLES[name].collection)):
                assert "dead_at" not in row.data, f"dead letter: {row.data['kind']}: {row.data['error']}"
                if row.data["run_at"] <= self.now():
                    pending_work.append((row.data["kind"], row.data.get("error")))
        return pending_work

    async def _start_service(self, name, settings=None):
        self.spy.dead.discard(name)
        self._exit_stacks[name] = stack = AsyncExitStack()
        backend = self.spy.wrap(name, self.backend)
        self.services[name] = await stack.enter_async_context(
            run_service(name, self.env | (settings or {}), backend, clock=self.now)
        )

    async def _start_gateway(self, env):
        port = await self.resources.enter_async_context(run_gateway(env, 0))
        return f"http://127.0.0.1:{port}"

    async def _stop_services(self):
        for name in SERVICES:
            if name in self.services:
                await self.stop(name)


async def _check_health(channel):
    try:
        return await health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    except UnavailableError:
        return None

from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta

import pytest

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, Owner
from afterword.cli.server.hosting import connect_backend, find_free_addresses
from afterword.common.service import Service
from tests.harness.backend_spy import BackendSpy
from tests.harness.clients import SECRETS, ClientFactory
from tests.harness.cluster import FAST_POLL_SETTINGS


@pytest.fixture
async def backend(settings):
    async with connect_backend(SECRETS | settings) as connected_backend:
        yield connected_backend


@pytest.fixture
def store(backend):
    return backend.documents


class ServiceFactory(ClientFactory):
    """Creates services with no servicers or handlers. They share one backend and one adjustable clock."""

    def __init__(self, settings, backend, resources):
        self.env = SECRETS | FAST_POLL_SETTINGS | find_free_addresses() | settings
        self.backend = backend
        self.resources = resources
        self.spy = BackendSpy()
        self.clock_offset = timedelta()

    def get_time(self):
        return datetime.now(UTC) + self.clock_offset

    def create_service(self, name="tasks", label=None):
        """`label` identifies the service to `spy`, and defaults to `name`."""
        service = Service(name, self.env, self.spy.wrap(label or name, self.backend), self.get_time)
        self.resources.push_async_callback(service.stop)
        return service

    async def start_service(self, service):
        _, _, port = service.network.get_address(service.name).rpartition(":")
        await service.start(int(port))


@pytest.fixture
async def factory(settings, backend):
    async with AsyncExitStack() as resources:
        yield ServiceFactory(settings, backend, resources)


@pytest.fixture
def owner():
    return Owner(uid="ana", surface=SURFACE_APP, credential_issued_at=datetime.now(UTC))

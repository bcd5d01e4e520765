from contextlib import AsyncExitStack

import pytest
import redis

from afterword.cli.server.hosting import connect_backend
from afterword.common.store import Write
from tests.harness import redis_server
from tests.harness.clients import SECRETS, ClientFactory
from tests.harness.loopback import run_loopback_server


class UpstreamStore(ClientFactory):
    """Omi's stores, with no Afterword service running on them."""

    url = ""

    def __init__(self, env, backend, resources):
        self.env = env
        self.resources = resources
        self.backend = backend
        self.documents = backend.documents
        self.blobs = backend.blobs

    async def seed_documents(self, documents):
        await self.documents.commit([Write(path, data) for path, data in documents.items()])


@pytest.fixture
def settings(settings):
    """Adds an upstream that serves no route, unless the test's marker sets the variable."""
    with run_loopback_server(lambda _: (404, {"detail": "Not Found"})) as url:
        yield {"AFTERWORD_UPSTREAM_URL": url} | settings


@pytest.fixture
async def upstream_store(settings):
    env = SECRETS | settings
    async with connect_backend(env) as backend, AsyncExitStack() as resources:
        yield UpstreamStore(env, backend, resources)


@pytest.fixture
def redis_url(tmp_path):
    if not redis_server.find_executable():
        pytest.skip(redis_server.MISSING_MESSAGE)
    with redis_server.run_redis_server(tmp_path) as url:
        yield url


@pytest.fixture
def redis_client(redis_url):
    with redis.Redis.from_url(redis_url, decode_responses=True) as client:
        yield client

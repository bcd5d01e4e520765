import pytest

from tests.harness.upstream_server import run_upstream_server


@pytest.fixture
async def upstream():
    async with run_upstream_server() as server:
        yield server


@pytest.fixture
def settings(settings, upstream):
    return settings | {"AFTERWORD_UPSTREAM_URL": upstream.url}

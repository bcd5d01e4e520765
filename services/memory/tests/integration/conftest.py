import pytest

from services.memory.tests.fake_source_service import FakeSourceService


@pytest.fixture
async def sources(cluster):
    return await FakeSourceService.replace_conversations(cluster)

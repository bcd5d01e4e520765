import pytest

from services.privacy.tests.fake_providers import FakeProviders
from tests.harness.loopback import run_loopback_server


@pytest.fixture
def providers():
    """Requesting this fixture also points the `cluster`'s Firebase and Pinecone clients at the fake."""
    fake = FakeProviders()
    with run_loopback_server(fake) as fake.url:
        yield fake


@pytest.fixture
def settings(request, settings):
    if "providers" not in request.fixturenames:
        return settings
    url = request.getfixturevalue("providers").url
    firebase = {"AFTERWORD_FIREBASE_PROJECT": "demo", "AFTERWORD_FIREBASE_EMULATOR_URL": url}
    return settings | firebase | {"AFTERWORD_PINECONE_URL": url, "AFTERWORD_PINECONE_API_KEY": "vector-key"}

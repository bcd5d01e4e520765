"""Which requests the gateway serves itself, and its response to the others when it has no upstream."""

import pytest

from afterword.common.errors import StartupError
from afterword.common.settings import NetworkSettings
from afterword.gateway.http.ownership import UNOWNED_LITERAL_PATHS, OwnedRoutes
from afterword.gateway.main import list_api_operations
from tests.harness.clients import SECRETS

OPERATIONS = list_api_operations()
OWNED_ROUTES = OwnedRoutes(OPERATIONS)


def test_every_route_is_owned():
    assert [operation for operation in OPERATIONS if not OWNED_ROUTES.is_owned(*operation)] == []


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("POST", "/v1/conversations"),
        ("OPTIONS", "/v3/memories"),
        ("GET", "/v1/conversations/search"),
        ("GET", "/v1/conversations/abc/suggested-apps"),
        ("GET", "/v1/goals/completed"),
        ("PATCH", "/v3/memories/visibility"),
        ("GET", "/v3/memoriesx"),
    ],
)
def test_an_unowned_method_path_or_literal_is_not_owned(method, path):
    assert not OWNED_ROUTES.is_owned(method, path)


@pytest.mark.parametrize(
    "path",
    ["/v3/memories/", "//v3//memories", "/x/../v3/./memories", "/v3\\memories", "/v3/memories;x", "/v3/memories\n"],
)
def test_another_spelling_of_an_owned_path_is_owned(path):
    assert OWNED_ROUTES.is_owned("GET", path)


@pytest.mark.parametrize("path", UNOWNED_LITERAL_PATHS)
def test_each_unowned_literal_is_needed(path):
    assert path not in {template for _, template in OPERATIONS}
    sibling_path = path.rpartition("/")[0] + "/some-id"
    assert any(OWNED_ROUTES.is_owned(method, sibling_path) for method, _ in OPERATIONS)


async def test_without_an_upstream_an_unowned_request_is_404(cluster, ana):
    for client in (ana, cluster.create_client()):
        for method, path in [("POST", "/v1/conversations"), ("GET", "/v2/messages"), ("POST", "/healthz")]:
            response = await client.request(method, path)
            assert (response.status_code, response.json()) == (404, {"detail": "Not Found"})


@pytest.mark.parametrize(
    "url",
    [
        "omi.example",
        "ws://omi.example",
        "https://",
        "https://a:b@omi.example",
        "https://omi.example/v1",
        "https://omi.example?a",
        "https://omi.example#a",
        "http://omi.example:0",
        "http://omi.example:65536",
    ],
)
def test_an_upstream_url_that_is_not_an_origin_stops_start_up(url):
    with pytest.raises(StartupError, match="AFTERWORD_UPSTREAM_URL: must be http"):
        NetworkSettings.from_env(SECRETS | {"AFTERWORD_UPSTREAM_URL": url})


@pytest.mark.parametrize(
    ("url", "expected"), [("https://Omi.example/", "https://omi.example"), ("http://[::1]:8080", "http://[::1]:8080")]
)
def test_an_upstream_url_is_normalized(url, expected):
    assert NetworkSettings.from_env(SECRETS | {"AFTERWORD_UPSTREAM_URL": url}).upstream_url == expected

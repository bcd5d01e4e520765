"""HTTP and gRPC clients for a running cluster."""

import asyncio
import time
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta
from functools import cache

import httpx

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, Owner
from afterword.common.crypto import get_cipher
from afterword.common.rpc.client import ChannelPool
from afterword.common.settings import NetworkSettings
from afterword.common.tokens import Signer
from tests.contract.oracle import check_response

SECRETS = {
    "AFTERWORD_SERVICE_SECRET": "test-only-service-secret-0123456789abcdef",
    "ENCRYPTION_SECRET": "omi-contract-fixture-secret-not-for-production-0001",  # Encrypts the contract fixtures.
    "AFTERWORD_AUTH": "local",
}
_get_tls_context = cache(httpx.create_ssl_context)  # Slow to build, and never used on loopback.


async def wait_until(check, seconds=30):
    """Poll `check` for up to `seconds`, and return its first truthy result. An AssertionError counts as false."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if result := await check():
                return result
        except AssertionError:
            pass
        await asyncio.sleep(0.03)
    result = await check()
    assert result, f"{check!r} returned no truthy value within {seconds} s"
    return result


class UserClient(httpx.AsyncClient):
    """An HTTP client that validates every non-streaming response against the contract."""

    uid: str
    owner: Owner

    async def send(self, request, **options):
        response = await super().send(request, **options)
        if not options.get("stream"):
            check_response(response)
        return response

    async def json(self, method, url, json=None, **options):
        """Send a request, assert a 2xx status, and return the decoded body."""
        response = await self.request(method, url, json=json, **options)
        assert response.is_success, f"{method} {url}: {response.status_code} {response.text}"
        return response.json() if response.content else None


class ClientFactory:
    """Creates clients for the cluster at `url`. The subclass or caller sets `env`, `url` and `resources`."""

    env: dict
    url: str
    resources: AsyncExitStack
    _channels = None

    def now(self):
        return datetime.now(UTC)

    def create_client(self, token=None, **headers):
        if token:
            headers["Authorization"] = f"Bearer {token}"
        client = UserClient(base_url=self.url, headers=headers, timeout=130, trust_env=False, verify=_get_tls_context())
        self.resources.push_async_callback(client.aclose)
        return client

    def sign_in(self, uid="ana", **headers):
        """Return a client with a newly issued token for `uid`."""
        token = Signer(self.env["AFTERWORD_SERVICE_SECRET"], "user").issue(uid, timedelta(days=1))
        user = self.create_client(token, **headers)
        user.uid = uid
        user.owner = Owner(uid=uid, surface=SURFACE_APP, credential_issued_at=datetime.now(UTC))
        return user

    def create_stub(self, stub_class, service=None):
        """Return a gRPC stub that raises AfterwordError. `service` is required for stubs of the common package."""
        if self._channels is None:
            self._channels = ChannelPool("test", NetworkSettings.from_env(self.env))
            self.resources.push_async_callback(self._channels.close)
        return stub_class(self._channels.get_channel(service or stub_class.__module__.split(".")[2]))

    def get_cipher(self, uid):
        return get_cipher(self.env["ENCRYPTION_SECRET"], uid)

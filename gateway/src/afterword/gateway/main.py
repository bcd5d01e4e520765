"""The gateway's only wiring, which is the same in `afterword up` and in a pod."""

import asyncio
import importlib
import pkgutil
import socket
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from itertools import product
from typing import cast

import uvicorn
from starlette import routing
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from afterword.common.errors import StartupError
from afterword.common.locks import KeyedLock
from afterword.common.rpc.client import ChannelPool
from afterword.common.settings import NetworkSettings
from afterword.gateway import routes
from afterword.gateway.auth.authenticator import Authenticator
from afterword.gateway.auth.caller_identifier import CallerIdentifier
from afterword.gateway.auth.rate_limits import RateLimiter
from afterword.gateway.auth.throttle import AuthThrottle
from afterword.gateway.auth.user_tokens import FirebaseTokenVerifier, LocalTokenVerifier, TokenVerifier
from afterword.gateway.http.capacity import SharedCapacity
from afterword.gateway.http.dependencies import GatewayDependencies
from afterword.gateway.http.endpoint import Endpoint
from afterword.gateway.http.health_and_docs import HEALTH_AND_DOCS_PATHS, build_health_and_docs_routes
from afterword.gateway.http.ownership import OwnedRoutes, OwnershipRouter, get_path_sort_key
from afterword.gateway.http.protocol import LimitedHttpProtocol
from afterword.gateway.http.responses import build_json_response
from afterword.gateway.http.route_table import Route
from afterword.gateway.http.stubs import StubPool
from afterword.gateway.http.upstream.proxy import UpstreamProxy
from afterword.gateway.http.upstream.websocket_relay import MAX_MESSAGE_BYTES
from afterword.gateway.mcp import transport
from afterword.gateway.settings import GatewaySettings

MAX_BUFFERED_FULL_SIZE_BODIES = 4
MAX_EVENT_STREAMS = 4096
LISTEN_BACKLOG = 2048
KEEP_ALIVE_SECONDS = 620
"""Longer than a Google load balancer's keep-alive timeout, so that the load balancer always closes first."""


@asynccontextmanager
async def run_gateway(env: Mapping[str, str], port: int) -> AsyncIterator[int]:
    """Serve on `port` (0 picks a free one) and yield the bound port. On exit, finish the requests in flight."""
    network = NetworkSettings.from_env(env)
    dependencies = _create_dependencies(GatewaySettings.from_env(env), network)
    upstream_proxy = UpstreamProxy(dependencies, network.upstream_url) if network.upstream_url else None
    listener = _open_listener(network.host, port)
    server = _create_server(dependencies, network, upstream_proxy)
    server_task = asyncio.create_task(server.serve([listener]))
    try:
        yield listener.getsockname()[1]
    finally:
        dependencies.stopping.set()
        server.should_exit = True
        try:
            await server_task
        finally:
            await dependencies.channels.close()
            if upstream_proxy:
                await upstream_proxy.close()


def collect_routes() -> list[Route]:
    """The MCP transport's routes and those of every module in `routes/`, in matching order.

    A literal path segment precedes a parameter at the same index. Raises RouteDefinitionError for an invalid route.
    """
    collected = list(transport.routes)
    for module in pkgutil.walk_packages(routes.__path__, f"{routes.__name__}."):
        collected += getattr(importlib.import_module(module.name), "routes", [])
    return sorted(collected, key=lambda route: get_path_sort_key(route.operation.path))


def list_api_operations() -> list[tuple[str, str]]:
    """The method and path template of every route of `collect_routes`."""
    return [(route.operation.method, route.operation.path) for route in collect_routes()]


def _create_dependencies(settings: GatewaySettings, network: NetworkSettings) -> GatewayDependencies:
    channels = ChannelPool("gateway", network)
    rate_limiter = RateLimiter(settings.rate_limits)
    token_verifier = _create_token_verifier(settings, network)
    return GatewayDependencies(
        settings=settings,
        channels=channels,
        stubs=StubPool(channels),
        authenticator=Authenticator(token_verifier, channels),
        caller_identifier=CallerIdentifier(token_verifier, channels),
        auth_throttle=AuthThrottle(rate_limiter),
        rate_limiter=rate_limiter,
        request_slots=SharedCapacity(settings.max_requests),
        public_request_slots=SharedCapacity(settings.max_requests),
        event_stream_slots=SharedCapacity(MAX_EVENT_STREAMS),
        body_bytes=SharedCapacity(MAX_BUFFERED_FULL_SIZE_BODIES * settings.max_body_bytes),
        large_body_lock=KeyedLock(),
        stopping=asyncio.Event(),
    )


def _create_token_verifier(settings: GatewaySettings, network: NetworkSettings) -> TokenVerifier:
    if settings.auth == "local":
        return LocalTokenVerifier(network.service_secret)
    return FirebaseTokenVerifier(settings.firebase_project, settings.firebase_keys_url)


def _open_listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), backlog=LISTEN_BACKLOG)
    except OSError as error:
        raise StartupError(f"Cannot listen on {host}:{port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _EmbeddedServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The hosting process handles signals, so that it can stop the gateway before the services.


def _create_server(
    dependencies: GatewayDependencies, network: NetworkSettings, upstream_proxy: UpstreamProxy | None
) -> uvicorn.Server:
    config = uvicorn.Config(
        OwnershipRouter(_build_owned_routes(), _build_application(dependencies), upstream_proxy),
        http=cast(type[asyncio.Protocol], partial(LimitedHttpProtocol, dependencies.settings)),
        lifespan="off",
        ws="websockets-sansio" if upstream_proxy else "none",
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,  # Most messages are compressed audio.
        log_config=None,
        access_log=False,  # Paths and query strings contain user content.
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=int(network.shutdown_seconds),
    )
    return _EmbeddedServer(config)


def _build_owned_routes() -> OwnedRoutes:
    return OwnedRoutes([*list_api_operations(), *product(("GET", "HEAD"), HEALTH_AND_DOCS_PATHS)])


def _build_application(dependencies: GatewayDependencies) -> Starlette:
    api_routes = []
    for route in collect_routes():
        api_route = routing.Route(route.operation.path, Endpoint(dependencies, route))
        # The constructor would add HEAD to every GET route, and shadow the contract's own HEAD route.
        api_route.methods = {route.operation.method}
        api_routes.append(api_route)
    return Starlette(
        routes=[*api_routes, *build_health_and_docs_routes(dependencies.channels)],
        exception_handlers={HTTPException: _render_routing_error},
    )


async def _render_routing_error(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return build_json_response({"detail": error.detail}, error.status_code, error.headers)

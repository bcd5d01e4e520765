"""The routes outside the API: health checks and the browsable documentation."""

import asyncio
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from grpc_health.v1 import health_pb2, health_pb2_grpc
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from afterword.common.errors import AfterwordError
from afterword.common.rpc.client import ChannelPool
from afterword.common.settings import SERVICES, ServiceName
from afterword.gateway.http.responses import build_json_response
from afterword.gateway.openapi import get_openapi_document

HEALTH_CHECK_TIMEOUT_SECONDS = 2
HEALTH_AND_DOCS_PATHS = ("/healthz", "/readyz", "/", "/docs", "/openapi.json", "/docs/assets/{file:path}")
"""The path templates of `build_health_and_docs_routes`, which the gateway owns for GET and HEAD."""
DOCS_PAGE = """<!doctype html>
<title>Afterword API</title>
<link rel="stylesheet" href="docs/assets/swagger-ui.css">
<div id="docs"></div>
<script src="docs/assets/swagger-ui-bundle.js"></script>
<script>SwaggerUIBundle({url: "openapi.json", dom_id: "#docs", docExpansion: "none", validatorUrl: null})</script>
"""


def build_health_and_docs_routes(channels: ChannelPool) -> list[BaseRoute]:
    swagger_package = find_spec("swagger_ui")
    assert swagger_package and swagger_package.origin
    return [
        Route("/healthz", partial(_check_services, channels)),
        Route("/readyz", _check_gateway),
        Route("/", RedirectResponse("docs")),
        Route("/docs", HTMLResponse(DOCS_PAGE)),
        Route("/openapi.json", lambda _: build_json_response(get_openapi_document())),
        Mount("/docs/assets", StaticFiles(directory=Path(swagger_package.origin).parent / "static")),
    ]


async def _check_services(channels: ChannelPool, _: Request) -> Response:
    results = await asyncio.gather(*(_is_serving(channels, service) for service in SERVICES))
    return build_json_response(dict(zip(SERVICES, results, strict=True)), 200 if all(results) else 503)


async def _check_gateway(_: Request) -> Response:
    """For probes: an unavailable service fails its own routes, and must not take the gateway out of rotation."""
    return build_json_response({"gateway": True})


async def _is_serving(channels: ChannelPool, service: ServiceName) -> bool:
    stub: Any = health_pb2_grpc.HealthStub(channels.get_channel(service))
    try:
        response = await stub.Check(health_pb2.HealthCheckRequest(), timeout=HEALTH_CHECK_TIMEOUT_SECONDS)
    except AfterwordError:
        return False
    return bool(response.status == health_pb2.HealthCheckResponse.SERVING)

"""The Origin check that the MCP specification requires, against DNS rebinding."""

from urllib.parse import urlsplit

from starlette.requests import Request

from afterword.common.errors import PermissionDeniedError
from afterword.gateway.openapi.operation import Operation
from afterword.gateway.settings import GatewaySettings

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "[::1]")
DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def require_allowed_origin(request: Request, operation: Operation, settings: GatewaySettings) -> None:
    """Raises PermissionDeniedError for an MCP request from another origin. Only browsers send the header."""
    is_mcp = operation.path.startswith("/v1/mcp/") and not operation.path.startswith("/v1/mcp/keys")
    origin = request.headers.get("origin") if is_mcp else None
    if origin is None:
        return
    if origin.lower() not in map(_normalize_origin, _list_allowed_urls(request, settings)):
        raise PermissionDeniedError("The request's Origin is not allowed. Add it to AFTERWORD_MCP_ALLOWED_ORIGINS.")


def _list_allowed_urls(request: Request, settings: GatewaySettings) -> list[str]:
    """Never derived from the Host header, which matches the Origin of a page that has rebound its name to this host."""
    _, port = request.scope["server"]
    own_urls = [settings.public_url] if settings.public_url else [f"http://{host}:{port}" for host in LOOPBACK_HOSTS]
    return [*own_urls, *settings.mcp_allowed_origins]


def _normalize_origin(url: str) -> str:
    """The origin of `url` as a browser sends it."""
    parts = urlsplit(url.lower())
    return f"{parts.scheme}://{parts.netloc.removesuffix(DEFAULT_PORTS.get(parts.scheme, ''))}"

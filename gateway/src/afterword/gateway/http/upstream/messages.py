"""Rewrites the request target and the headers of a forwarded message."""

import string
from collections.abc import Iterable
from urllib.parse import quote, urlsplit

from starlette.requests import HTTPConnection

type RawHeaders = list[tuple[bytes, bytes]]

VIA_VALUE = "1.1 afterword"
HOP_BY_HOP_HEADERS = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer transfer-encoding "
    b"upgrade sec-websocket-accept sec-websocket-extensions sec-websocket-key sec-websocket-protocol "
    b"sec-websocket-version".split()
)
REPLACED_REQUEST_HEADERS = frozenset(
    b"expect forwarded host via x-forwarded-for x-forwarded-host x-forwarded-proto".split()
)
ROUTE_OVERRIDE_HEADERS = frozenset(
    b"x-http-method x-http-method-override x-method-override x-original-url x-rewrite-url".split()
)
"""Some servers route by these, which would let a forwarded request reach the upstream's copy of an owned route."""
UNESCAPED_CHARACTERS = string.punctuation.replace("#", "")


def build_request_target(connection: HTTPConnection) -> str:
    """The path and query as the client encoded them. Only bytes that a request line cannot hold are escaped."""
    query = connection.scope["query_string"]
    return quote(connection.scope["raw_path"] + (b"?" + query if query else b""), safe=UNESCAPED_CHARACTERS)


def build_request_headers(connection: HTTPConnection, public_url: str) -> RawHeaders:
    """The client's end-to-end headers, with `Via` and `X-Forwarded-*`. The HTTP client adds the upstream's `Host`."""
    headers = connection.headers
    public_origin = urlsplit(public_url)
    addresses = [*headers.getlist("x-forwarded-for"), *([connection.client.host] if connection.client else [])]
    added_headers = {
        "via": ", ".join([*headers.getlist("via"), VIA_VALUE]),
        "x-forwarded-for": ", ".join(addresses),
        "x-forwarded-host": public_origin.netloc or headers.get("host", ""),
        "x-forwarded-proto": public_origin.scheme or headers.get("x-forwarded-proto", "http"),
    }
    kept_headers = _drop_headers(headers.raw, REPLACED_REQUEST_HEADERS | ROUTE_OVERRIDE_HEADERS)
    return kept_headers + [(name.encode(), value.encode("latin-1")) for name, value in added_headers.items() if value]


def build_response_headers(headers: Iterable[tuple[bytes, bytes]], status: int, origin: str) -> RawHeaders:
    """The upstream's end-to-end headers. A `Location` within `origin` becomes relative, so it names the gateway."""
    dropped_names = {b"date", b"server"}  # uvicorn adds its own `Date`.
    if status in (204, 304):
        dropped_names.add(b"content-length")  # uvicorn would expect a body of that length.
    return [
        (name, _strip_origin(value, origin) if name == b"location" else value)
        for name, value in _drop_headers(headers, dropped_names)
    ]


def _drop_headers(headers: Iterable[tuple[bytes, bytes]], names: Iterable[bytes]) -> RawHeaders:
    """Drops `names`, the hop-by-hop headers and those that `Connection` lists. Returns lowercase names."""
    lowercase_headers = [(name.lower(), value) for name, value in headers]
    dropped_names = {*HOP_BY_HOP_HEADERS, *names}
    for name, value in lowercase_headers:
        if name == b"connection":
            dropped_names.update(token.strip() for token in value.lower().split(b","))
        elif name == b"transfer-encoding":
            dropped_names.add(b"content-length")
    return [(name, value) for name, value in lowercase_headers if name not in dropped_names]


def _strip_origin(location: bytes, origin: str) -> bytes:
    path = location.removeprefix(origin.encode())
    is_absolute_path = path.startswith(b"/") and not path.startswith((b"//", b"/\\"))  # Those two would name a host.
    return path if is_absolute_path else location

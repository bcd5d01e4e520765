"""Builds HTTP responses in the released JSON format, for results and for errors."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from cachetools import TTLCache
from google.protobuf.message import Message
from starlette.responses import Response

from afterword.common.codec import rest_codec
from afterword.common.errors import AfterwordError, DeadlineExceededError
from afterword.gateway.http.statuses import get_http_status

MAX_CACHED_PAGE_BYTES = 2**20
PAGE_CACHE_BYTES = 32 * 2**20
PAGE_CACHE_SECONDS = 120
_page_cache: TTLCache[tuple[type, type, bytes], bytes] = TTLCache(
    PAGE_CACHE_BYTES, ttl=PAGE_CACHE_SECONDS, getsizeof=lambda content: 2 * len(content) + 500
)


def _convert_to_builtin(value: Any) -> Any:
    if isinstance(value, Message):
        return rest_codec.encode(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence):
        return list(value)
    raise NotImplementedError(f"cannot encode {type(value)} as JSON")


encode_json = msgspec.json.Encoder(enc_hook=_convert_to_builtin).encode
"""Encodes JSON values, which may contain messages and repeated fields at any depth."""


def build_json_response(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(encode_json(value), status, headers, "application/json")


def build_page_response(page: Message, value: Any, headers: Mapping[str, str] | None = None) -> Response:
    """Respond with `value`, which is `page` or its list of rows. The JSON is cached, since clients poll these lists."""
    cache_key = (type(page), type(value), page.SerializeToString())
    content = _page_cache.get(cache_key)
    if content is None:
        content = encode_json(value)
        if len(content) <= MAX_CACHED_PAGE_BYTES:
            _page_cache[cache_key] = content
    return Response(content, 200, headers, "application/json")


def build_error_response(error: AfterwordError) -> Response:
    status = get_http_status(type(error))
    if isinstance(error, DeadlineExceededError):
        return Response(status_code=status)
    return build_json_response({"detail": error.detail}, status, error.headers)


def render_no_content(_: Message) -> Response:
    return Response(status_code=204)

"""Decides from the route table alone whether the gateway serves a request itself."""

import posixpath
import re
from collections.abc import Iterable

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from afterword.gateway.http.responses import build_json_response

UNOWNED_LITERAL_PATHS = (
    "/v1/action-items/batch-scores",
    "/v1/goals/completed",
    "/v3/memories/visibility",
)
"""Paths that Omi's apps call and that we do not serve, although a path parameter of ours would match them."""


def get_path_sort_key(path_template: str) -> list[bool]:
    """Orders templates for matching: a literal segment precedes a parameter at the same index."""
    return [segment.startswith("{") for segment in path_template.split("/")]


def build_path_pattern(path_template: str) -> str:
    """An unanchored regular expression, valid in both Python and RE2. `{name:path}` spans segments."""
    pattern = re.sub(r"\{\w+:path\}", ".*", path_template.replace(".", r"\."))
    return re.sub(r"\{\w+\}", "[^/]+", pattern)


class OwnedRoutes:
    """As in OpenAPI, the most specific template wins before the method is compared.

    So `GET /v1/conversations/search` is unowned, instead of being a request for the conversation `search`.
    """

    def __init__(self, operations: Iterable[tuple[str, str]]) -> None:
        """`operations` are pairs of method and path template."""
        methods_by_template: dict[str, set[str]] = {path: set() for path in UNOWNED_LITERAL_PATHS}
        for method, template in operations:
            methods_by_template.setdefault(template, set()).add(method)
        templates = sorted(methods_by_template, key=get_path_sort_key)
        self._pattern = re.compile("|".join(f"({build_path_pattern(template)})" for template in templates))
        self._method_sets = [methods_by_template[template] for template in templates]

    def is_owned(self, method: str, path: str) -> bool:
        """Also true for another spelling of an owned path, which the upstream could normalize and then serve."""
        return self._matches_route(method, path) or self._matches_route(method, _normalize_path(path))

    def _matches_route(self, method: str, path: str) -> bool:
        match = self._pattern.fullmatch(path)
        return bool(match and match.lastindex and method in self._method_sets[match.lastindex - 1])


class OwnershipRouter:
    """The outermost ASGI application. Without `upstream_proxy`, an unowned request is 404."""

    def __init__(self, owned_routes: OwnedRoutes, application: ASGIApp, upstream_proxy: ASGIApp | None) -> None:
        self._owned_routes = owned_routes
        self._application = application
        self._upstream_proxy = upstream_proxy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._select_application(scope)(scope, receive, send)

    def _select_application(self, scope: Scope) -> ASGIApp:
        if self._owned_routes.is_owned(scope.get("method", "GET"), scope["path"]):
            return self._application if scope["type"] == "http" else _build_not_found_response()
        if self._upstream_proxy and scope["raw_path"].startswith(b"/"):
            return self._upstream_proxy
        return _build_not_found_response()


def _build_not_found_response() -> Response:
    return build_json_response({"detail": "Not Found"}, 404)


def _normalize_path(path: str) -> str:
    """Resolves dot segments, backslashes, repeated and trailing slashes, `;` parameters and a final newline."""
    path = re.sub(r";[^/]*", "", path.replace("\\", "/")).removesuffix("\n")
    return posixpath.normpath("/" + path.lstrip("/"))

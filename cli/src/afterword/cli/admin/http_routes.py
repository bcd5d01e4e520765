"""Builds Gateway API HTTPRoutes that send the gateway's own routes to it, for an ingress in front of Omi's backend."""

from collections.abc import Iterable, Sequence
from itertools import batched
from typing import Any, NamedTuple

from afterword.gateway.http.ownership import build_path_pattern

MAX_MATCHES_PER_RULE = 8
"""The limit of older CRDs. Current ones allow 64."""
MAX_MATCHES_PER_ROUTE = 120
"""15 full rules. The CRD allows 16 rules, and about 128 matches in all."""


class RouteMatch(NamedTuple):
    path: str
    path_type: str
    method: str


def build_matches(operations: Iterable[tuple[str, str]], *, use_regex: bool) -> list[RouteMatch]:
    """Matches that cover every pair of method and path template in `operations`.

    Without `use_regex`, a template becomes the prefix before its first parameter. That also matches some unowned
    requests, which the gateway forwards; but the precedence of a regular expression differs between controllers.
    """
    matches = {_build_match(method, template, use_regex) for method, template in operations}
    return sorted(match for match in matches if not any(_covers_match(other, match) for other in matches))


def build_http_routes(
    matches: Sequence[RouteMatch], *, gateway: str, hostnames: Sequence[str], service: str, port: int
) -> list[dict[str, Any]]:
    """As many HTTPRoutes as `matches` need. `gateway` is `NAME` or `NAMESPACE/NAME`."""
    namespace, _, name = gateway.rpartition("/")
    return [
        {
            "apiVersion": "gateway.networking.k8s.io/v1",
            "kind": "HTTPRoute",
            "metadata": {"name": f"{service}-{number}", "labels": {"app.kubernetes.io/name": "afterword"}},
            "spec": {
                "parentRefs": [{"name": name} | ({"namespace": namespace} if namespace else {})],
                **({"hostnames": list(hostnames)} if hostnames else {}),
                "rules": [_build_rule(batch, service, port) for batch in batched(route_matches, MAX_MATCHES_PER_RULE)],
            },
        }
        for number, route_matches in enumerate(batched(matches, MAX_MATCHES_PER_ROUTE), start=1)
    ]


def _build_match(method: str, template: str, use_regex: bool) -> RouteMatch:
    prefix, separator, _ = template.partition("/{")
    if not separator:
        return RouteMatch(template, "Exact", method)
    if use_regex:
        return RouteMatch(f"^{build_path_pattern(template)}$", "RegularExpression", method)
    return RouteMatch(prefix, "PathPrefix", method)


def _covers_match(prefix: RouteMatch, match: RouteMatch) -> bool:
    """Whether `prefix` makes `match` redundant. A PathPrefix matches whole segments."""
    is_other_prefix = prefix != match and prefix.path_type == "PathPrefix" and prefix.method == match.method
    return is_other_prefix and f"{match.path}/".startswith(f"{prefix.path}/")


def _build_rule(matches: Iterable[RouteMatch], service: str, port: int) -> dict[str, Any]:
    return {
        "matches": [
            {"method": method, "path": {"type": path_type, "value": path}} for path, path_type, method in matches
        ],
        "backendRefs": [{"name": service, "port": port}],
    }

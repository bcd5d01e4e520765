"""`afterword generate httproute` covers every owned route, within the Gateway API's limits."""

import re

import pytest
import yaml
from click.testing import CliRunner

from afterword.cli.commands.generate import generate_file
from afterword.gateway.main import list_api_operations

BOTH_MODES = pytest.mark.parametrize("options", [[], ["--regex"]], ids=["prefix", "regex"])


def generate_routes(*options):
    result = CliRunner().invoke(generate_file, ["httproute", "--gateway", "edge/public", *options])
    assert result.exit_code == 0, result.output
    return list(yaml.safe_load_all(result.output))


def is_routed(routes, method, path):
    predicates = {
        "Exact": lambda value: path == value,
        "PathPrefix": lambda value: path == value or path.startswith(f"{value}/"),
        "RegularExpression": lambda value: re.search(value, path),
    }
    matches = [match for route in routes for rule in route["spec"]["rules"] for match in rule["matches"]]
    return any(
        match["method"] == method and predicates[match["path"]["type"]](match["path"]["value"]) for match in matches
    )


@BOTH_MODES
def test_every_owned_route_is_matched_and_live_capture_is_not(options):
    routes = generate_routes(*options)
    for method, template in list_api_operations():
        assert is_routed(routes, method, re.sub(r"\{\w+\}", "some-id", template)), f"{method} {template}"
    for method, path in [("GET", "/v4/listen"), ("POST", "/v2/messages"), ("GET", "/v1/users/me/subscription")]:
        assert not is_routed(routes, method, path)


def test_regular_expressions_leave_unowned_subpaths_and_methods_to_the_upstream():
    routes = generate_routes("--regex")
    assert not is_routed(routes, "GET", "/v1/conversations/some-id/suggested-apps")
    assert not is_routed(routes, "POST", "/v1/conversations")


@BOTH_MODES
def test_the_routes_are_within_the_limits_of_the_crd(options):
    routes = generate_routes(*options, "--hostname", "api.example", "--port", "8000")
    assert len({route["metadata"]["name"] for route in routes}) == len(routes)
    for route in routes:
        spec = route["spec"]
        match_counts = [len(rule["matches"]) for rule in spec["rules"]]
        assert len(match_counts) <= 16 and max(match_counts) <= 8 and sum(match_counts) < 128
        assert (spec["parentRefs"], spec["hostnames"]) == ([{"name": "public", "namespace": "edge"}], ["api.example"])
        assert all(rule["backendRefs"] == [{"name": "afterword-gateway", "port": 8000}] for rule in spec["rules"])

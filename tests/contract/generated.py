"""Requests that Schemathesis generates from the contract."""

import json
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from urllib.parse import quote, urlencode

import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode
from schemathesis.core.control import SkipTest

from afterword.gateway.main import collect_routes
from afterword.gateway.openapi import get_openapi_document
from tests.contract.factories import build_mutation_headers

# The first streams indefinitely, and the second would close the account for later requests.
EXCLUDED_OPERATIONS = {("GET", "/v1/mcp/sse"), ("DELETE", "/v1/users/delete-account")}
MAX_QUERY_BYTES = 60_000
"""httpx cannot send a longer query. The gateway's own tests cover its URL limit."""


def list_operations():
    operations = [route.operation for route in collect_routes()]
    return [operation for operation in operations if (operation.method, operation.path) not in EXCLUDED_OPERATIONS]


def build_url(operation, ids, default_id="none"):
    names = [part[1:-1] for part in operation.path.split("/") if part.startswith("{")]
    return operation.path.format(**{name: quote(str(ids.get(name, default_id)), safe="") for name in names})


@dataclass
class GeneratedRequest:
    operation: object
    case: schemathesis.Case

    async def send(self, clients, ids=None):
        """Send the request. `ids` replaces its path parameters, and makes its mutation headers valid."""
        client = clients[self.operation.scheme]
        transport_options = self.case.as_transport_kwargs(base_url="http://127.0.0.1")
        headers = {
            name: str(value).strip().encode("latin-1", "replace")
            for name, value in transport_options["headers"].items()
            if name.lower() != "authorization"
        }
        path = transport_options["url"].removeprefix("http://127.0.0.1")
        if ids:
            path = build_url(self.operation, (self.case.path_parameters or {}) | ids)
            headers |= {name: value for name, value in build_mutation_headers().items() if name in headers}
        content = transport_options.get("data")
        if "json" in transport_options:
            content = json.dumps(transport_options["json"])
        params = {
            name: value for name, value in (transport_options.get("params") or {}).items() if name not in client.params
        }
        return await client.request(self.operation.method, path, params=params, headers=headers, content=content)

    def __str__(self):
        case = self.case
        parts = (case.path_parameters, case.query, case.headers, case.body)
        return f"{case.method} {case.path} {' '.join(ascii(part)[:400] for part in parts)}"


@cache
def _load_schema():
    config = schemathesis.Config.from_dict({"generation": {"with-security-parameters": False}})
    return schemathesis.openapi.from_dict(get_openapi_document(), config=config)


def generate_requests(operation, count, *, valid=True, random_seed=0):
    """Return up to `count` requests, deterministic for a `random_seed`. The first is the minimal one."""
    mode = GenerationMode.POSITIVE if valid else GenerationMode.NEGATIVE
    requests = []

    @seed(random_seed)
    @settings(max_examples=count, derandomize=False, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(_load_schema()[operation.path][operation.method].as_strategy(mode))
    def collect_request(case):
        if len(urlencode(case.query or {}, doseq=True, errors="replace")) <= MAX_QUERY_BYTES:
            requests.append(GeneratedRequest(operation, case))

    ignored_errors = () if valid else (Unsatisfiable, SkipTest)  # An operation without inputs has no invalid request.
    with warnings.catch_warnings(action="ignore"), suppress(*ignored_errors):
        collect_request()
    return requests

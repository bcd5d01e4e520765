"""Shared by the benchmarks: server start-up, a low-overhead client, timers and table output."""

import asyncio
import http.client
import json
import statistics
import sys
import time
from contextlib import asynccontextmanager, closing
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from afterword.cli.server.hosting import connect_backend
from afterword.common.tokens import Signer
from tests.harness.clients import SECRETS
from tests.harness.process_cluster import ProcessCluster


@asynccontextmanager
async def run_server(settings=None, **overrides):
    """Yield a new `afterword up` cluster and a connection to its back end. Only the server gets `overrides`."""
    with TemporaryDirectory() as data_directory:
        env = SECRETS | {"AFTERWORD_DATA": data_directory, "AFTERWORD_RATE_LIMITS": "off"} | (settings or {})
        async with (
            connect_backend(env) as backend,
            ProcessCluster(env | overrides, Path(data_directory, "log")) as cluster,
        ):
            yield cluster, backend


def issue_token(uid):
    return Signer(SECRETS["AFTERWORD_SERVICE_SECRET"], "user").issue(uid, timedelta(days=1))


class RestClient:
    """A blocking keep-alive client whose overhead is negligible in the measured times."""

    def __init__(self, url, token):
        self._connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=600)
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def send_request(self, method, path, body=None):
        self._connection.request(method, path, None if body is None else json.dumps(body).encode(), self._headers)
        with closing(self._connection.getresponse()) as response:
            content = response.read()
        assert response.status < 300, f"{method} {path}: {response.status} {content[:300]}"
        return content

    def request_json(self, method, path, body=None):
        return json.loads(self.send_request(method, path, body))


def get_cpu_ms(pid):
    times = psutil.Process(pid).cpu_times()
    return 1000 * (times.user + times.system)


async def wait_until_cpu_idle(pid):
    """Wait until process `pid` has finished its background work, which would distort the next measurement."""
    for _ in range(3600):
        initial_cpu_ms = get_cpu_ms(pid)
        await asyncio.sleep(0.5)
        if get_cpu_ms(pid) - initial_cpu_ms <= 30:
            return


def measure_ms(function, *arguments):
    start_time = time.perf_counter()
    function(*arguments)
    return 1000 * (time.perf_counter() - start_time)


def compute_percentile(values, percent):
    if len(values) == 1:
        return values[0]
    return statistics.quantiles(values, n=100, method="inclusive")[percent - 1]


def compute_latency_percentiles(latencies):
    """Return p50, p95 and p99."""
    return [compute_percentile(latencies, percent) for percent in (50, 95, 99)]


def print_table(title, header, rows):
    """Print a Markdown table."""

    def format_cell(value):
        return f"{value:,.{1 if value < 100 else 0}f}" if isinstance(value, float) else str(value)

    lines = [header, ["---"] * len(header), *rows]
    sys.stdout.write(f"\n{title}\n\n" + "".join(f"| {' | '.join(map(format_cell, line))} |\n" for line in lines))
    sys.stdout.flush()

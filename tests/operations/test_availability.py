"""Restarts, outages and overload, as clients see them."""

import asyncio
import itertools
import json
import re
import signal
import socket
from collections import Counter
from pathlib import Path

import pytest

from afterword.common.settings import SERVICES
from tests.harness.clients import wait_until
from tests.harness.process_cluster import ProcessCluster
from tests.harness.replicated_cluster import ReplicatedCluster
from tests.operations.factories import build_conversation, has_memory_and_task

READ_URLS = {
    "memory": "/v3/memories",
    "tasks": "/v1/action-items",
    "conversations": "/v1/conversations",
    "privacy": "/v1/users/language",
}


def build_requests(number):
    """Return `(service, method, url, body)` for a write and a read of each service."""
    writes = {
        "memory": ("POST", "/v3/memories", {"content": f"Owns {number} kites"}),
        "tasks": ("POST", "/v1/action-items", {"description": f"Fly kite {number}"}),
        "conversations": ("POST", "/v1/conversations/from-segments", build_conversation()),
        "privacy": ("PATCH", "/v1/users/language", {"language": "en"}),
    }
    return [(name, *request) for name in SERVICES for request in (writes[name], ("GET", READ_URLS[name], None))]


@pytest.mark.timeout(600)
async def test_a_rolling_restart_of_every_part_under_load_fails_no_request(settings, tmp_path, record_property):
    statuses = Counter()
    restart_finished = asyncio.Event()

    async def generate_load(user):
        for number in itertools.takewhile(lambda _: not restart_finished.is_set(), range(2000)):
            for _, method, url, body in build_requests(number):
                statuses[url, (await user.request(method, url, json=body)).status_code] += 1
                await asyncio.sleep(0.02)

    async def restart_replicas(cluster, part):
        for replica in cluster.list_replicas(part):
            if part == "gateway":  # Simulates the pod's preStop delay.
                replica.is_ready = False
                await asyncio.sleep(1)
            assert await cluster.stop(replica, signal.SIGTERM) == 0
            await cluster.start(replica)
            await asyncio.sleep(2)  # Simulates minReadySeconds.

    async with ReplicatedCluster(settings | {"AFTERWORD_SHUTDOWN_SECONDS": "125"}, tmp_path) as cluster:
        await cluster.start_all()
        async with asyncio.TaskGroup() as group:
            for number in range(6):
                group.create_task(generate_load(cluster.sign_in(f"user-{number}")))
            await asyncio.gather(*(restart_replicas(cluster, part) for part in (*SERVICES, "gateway")))
            restart_finished.set()
    record_property("requests", statuses.total())
    assert {status for _, status in statuses} == {200}, statuses


@pytest.mark.parametrize("stopped_service", SERVICES)
async def test_a_stopped_service_fails_only_its_own_routes(cluster, ana, stopped_service):
    await cluster.kill(stopped_service)
    for service, method, url, body in build_requests(1):
        response = await ana.request(method, url, json=body)
        assert response.status_code == (503 if service == stopped_service else 200), f"{method} {url}"
    assert (await ana.get("/readyz")).status_code == 200
    assert (await ana.get("/healthz")).json() == {name: name != stopped_service for name in SERVICES}

    await cluster.start(stopped_service)
    if stopped_service != "conversations":
        await wait_until(lambda: has_memory_and_task(ana))


@pytest.mark.settings(AFTERWORD_MAX_REQUESTS="16")
async def test_requests_over_the_concurrency_limit_are_rejected_immediately(cluster, ana):
    store_unblocked = asyncio.Event()

    async def block_store_call(call):
        if call.touches("account_deletions/ana"):
            await store_unblocked.wait()

    cluster.spy.before.append(block_store_call)
    requests = [asyncio.create_task(ana.get(READ_URLS["privacy"])) for _ in range(60)]
    rejected_responses = [await request for request in itertools.islice(asyncio.as_completed(requests), 52)]
    assert {(response.status_code, response.headers["retry-after"]) for response in rejected_responses} == {(503, "1")}
    assert (await ana.get("/readyz")).status_code == 200

    store_unblocked.set()
    assert Counter(response.status_code for response in await asyncio.gather(*requests)) == {200: 8, 503: 52}
    assert (await ana.get(READ_URLS["privacy"])).status_code == 200


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads peak memory from /proc")
async def test_concurrent_large_uploads_are_shed_with_bounded_memory(settings, tmp_path, record_property):
    megabytes = 2
    upload_count = 400
    body = json.dumps({"language": "en", "padding": "x" * (megabytes * 10**6)}).encode()
    async with ProcessCluster(
        settings | {"AFTERWORD_MAX_BODY_BYTES": str(megabytes * 2**20)}, tmp_path / "log"
    ) as cluster:
        ana = cluster.sign_in()
        status = Path(f"/proc/{cluster.processes['up'].pid}/status")
        await ana.json("GET", "/memory/search?query=kites")  # Loads the models before the measurement.

        def read_peak_megabytes():
            return int(re.search(r"VmHWM:\s+(\d+)", status.read_text())[1]) // 1024

        async def start_incomplete_upload():
            reader, writer = await asyncio.open_connection("127.0.0.1", ana.base_url.port, family=socket.AF_INET)
            head = f"PATCH /v1/users/language HTTP/1.1\r\nHost: test\r\nContent-Length: {len(body)}\r\n"
            writer.write(f"{head}Authorization: {ana.headers['authorization']}\r\n\r\n".encode() + body[:-1])
            await writer.drain()
            return reader, writer

        initial_megabytes = read_peak_megabytes()
        connections = [await start_incomplete_upload() for _ in range(upload_count)]
        assert await ana.json("PATCH", "/v1/users/language", {"language": "fr"})
        statuses = Counter()
        for reader, writer in connections:
            writer.write(body[-1:])
            statuses[int((await reader.readline()).split()[1])] += 1
            writer.close()
        growth = read_peak_megabytes() - initial_megabytes
        record_property("growth_megabytes", growth)
    assert set(statuses) == {200, 503}
    assert growth < megabytes * upload_count / 4

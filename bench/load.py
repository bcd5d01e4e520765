"""Latency on the embedded back end with many concurrent users, and for a light user during a bulk operation."""

import asyncio
import http.client
import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from bench.accounts import AccountGenerator
from bench.measurement import (
    RestClient,
    compute_latency_percentiles,
    compute_percentile,
    issue_token,
    measure_ms,
    print_table,
    run_server,
    wait_until_cpu_idle,
)

USER_COUNT = 32
DURATION_SECONDS = 8
LIGHT_USER_INTERVAL_SECONDS = 0.02
LATENCY_HEADER = ["Requests", "p50 ms", "p95", "p99"]


async def run_benchmark():
    async with run_server() as (cluster, backend):
        pid = cluster.processes["up"].pid
        uids = [f"light{index}" for index in range(USER_COUNT)]
        for uid in uids:
            await _seed_light_account(backend, uid)
        conversation_ids = await _seed_heavy_account(backend)
        sessions = [_simulate_app_session(cluster.url, uid) for uid in uids]
        _warm_up_server(cluster.url, sessions)
        await wait_until_cpu_idle(pid)
        _measure_concurrent_users(sessions)
        await wait_until_cpu_idle(pid)
        await _measure_light_user(cluster.url, pid, sessions[0], conversation_ids[:100])


async def _seed_light_account(backend, uid):
    generator = AccountGenerator(uid)
    rows = [
        *generator.generate_memories(300),
        *generator.generate_action_items(100),
        *generator.generate_conversations(30, 20),
    ]
    await generator.save_rows(backend, rows)


async def _seed_heavy_account(backend):
    """Store 26,000 rows for the user `heavy`, and return the conversation ids."""
    generator = AccountGenerator("heavy")
    await generator.save_rows(backend, [*generator.generate_memories(20_000), *generator.generate_action_items(5_000)])
    return [row["id"] for row in await generator.save_rows(backend, generator.generate_conversations(1_000, 100))]


def _simulate_app_session(url, uid):
    """Yield the latency in ms of each request of an endless cycle: nine list requests, then one write."""
    client = RestClient(url, issue_token(uid))
    generator = AccountGenerator(uid, seed=time.time())
    list_paths = ["/v3/memories?limit=100", "/v1/action-items?limit=50", "/v1/conversations?limit=20"]
    while True:
        for path in list_paths * 3:
            yield measure_ms(client.send_request, "GET", path)
        body = {"description": generator.generate_sentence(4)}
        yield measure_ms(client.send_request, "POST", "/v1/action-items", body)


def _warm_up_server(url, sessions):
    """Fill the caches, and send one conversation, which makes the process load its dictionaries."""
    for session in sessions:
        list(itertools.islice(session, 10))
    segment = {"text": "I am a nurse. I will send the lease.", "is_user": True, "start": 0, "end": 3}
    client = RestClient(url, issue_token("first"))
    client.send_request("POST", "/v1/conversations/from-segments", {"transcript_segments": [segment]})


def _collect_latencies(is_finished, session, interval_seconds=0):
    """Advance `session` until `is_finished()`, and at least twice."""
    latencies = []
    while not is_finished() or len(latencies) < 2:
        latencies.append(next(session))
        time.sleep(interval_seconds)
    return latencies


def _start_timer(seconds):
    """Return a predicate that becomes true after `seconds`."""
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() >= deadline


def _summarize_latencies(latencies):
    return [len(latencies), *compute_latency_percentiles(latencies)]


def _measure_concurrent_users(sessions):
    with ThreadPoolExecutor(USER_COUNT) as pool:
        latencies_by_user = pool.map(partial(_collect_latencies, _start_timer(DURATION_SECONDS)), sessions)
        latencies = list(itertools.chain.from_iterable(latencies_by_user))
    row = [*_summarize_latencies(latencies), len(latencies) / DURATION_SECONDS]
    print_table(f"{USER_COUNT} concurrent users", [*LATENCY_HEADER, "Requests per second"], [row])


async def _measure_light_user(url, pid, session, merge_source_ids):
    idle_latencies = _collect_latencies(_start_timer(DURATION_SECONDS), session, LIGHT_USER_INTERVAL_SECONDS)
    rows = [["None", *_summarize_latencies(idle_latencies), "", ""]]

    async def measure_during(name, operation):
        """Add a row for the light user's latency while `operation` runs, and return the operation's result."""
        start_time = time.perf_counter()
        task = asyncio.get_running_loop().run_in_executor(None, lambda: (operation(), time.perf_counter()))
        latencies = await asyncio.to_thread(_collect_latencies, task.done, session, LIGHT_USER_INTERVAL_SECONDS)
        result, end_time = await task
        ratio = compute_percentile(latencies, 95) / compute_percentile(idle_latencies, 95)
        rows.append([name, *_summarize_latencies(latencies), f"{ratio:.1f}x", end_time - start_time])
        return result

    export = await measure_during("An export of 26,000 rows", partial(_export_account, url))
    await wait_until_cpu_idle(pid)
    await measure_during("An import of that export", partial(_import_account, url, export))
    RestClient(url, issue_token("importer")).send_request("DELETE", "/v1/users/delete-account")  # Stops its indexing.
    await wait_until_cpu_idle(pid)
    await measure_during("A merge of 100 conversations", partial(_merge_conversations, url, merge_source_ids))
    header = ["Concurrent operation", *LATENCY_HEADER, "p95 relative to idle", "Operation seconds"]
    print_table("Latency of a light user", header, rows)


def _export_account(url):
    return RestClient(url, issue_token("heavy")).send_request("GET", "/v1/users/export")


def _import_account(url, export):
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=1800)
    connection.request("POST", "/v1/users/import", export, {"Authorization": f"Bearer {issue_token('importer')}"})
    assert connection.getresponse().status == 200


def _merge_conversations(url, source_ids):
    client = RestClient(url, issue_token("heavy"))
    client.send_request("POST", "/v1/conversations/merge", {"conversation_ids": source_ids})
    while client.request_json("GET", "/v1/conversations/count?statuses=merging,processing")["count"]:
        time.sleep(0.2)

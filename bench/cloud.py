"""Compares lists and merges with the baseline on Google's emulators.

Lists compare server CPU time, because the emulator dominates their wall time.
"""

import asyncio
import subprocess
import sys
import time
from contextlib import AsyncExitStack, closing
from statistics import median
from typing import NamedTuple

from afterword.cli.server.hosting import find_free_port
from bench.accounts import AccountGenerator
from bench.firestore_proxy import CountingProxy
from bench.measurement import RestClient, get_cpu_ms, issue_token, print_table, run_server, wait_until_cpu_idle
from tests.harness import emulators
from tests.harness.process_cluster import get_clean_environment

ACCOUNT_COUNT = 24
WARM_UP_ACCOUNT_COUNT = 4
REPEAT_COUNT = 10
MERGE_COUNT = 5
CHUNKS_PER_CONVERSATION = 60
MEMORY_LIST_PATH = "/v3/memories?limit=100"
LIST_PATHS = {
    "100 memories": MEMORY_LIST_PATH,
    "50 tasks": "/v1/action-items?limit=50",
    "50 conversations": "/v1/conversations?limit=50",
}


class Server(NamedTuple):
    pid: int
    clients: list[RestClient]
    """One for each account."""


class RequestCost(NamedTuple):
    cpu_ms: float
    billed_reads: float
    store_calls: float


async def run_benchmark():
    async with AsyncExitStack() as stack:
        settings = emulators.build_cloud_settings(stack.enter_context(emulators.run_emulators()))
        proxy = stack.enter_context(closing(CountingProxy(settings["FIRESTORE_EMULATOR_HOST"])))
        cluster, backend = await stack.enter_async_context(run_server(settings, FIRESTORE_EMULATOR_HOST=proxy.address))
        port = find_free_port()
        command = [sys.executable, "-m", "uvicorn", "bench.baseline:app", f"--port={port}", "--log-level=error"]
        baseline_process = stack.enter_context(
            subprocess.Popen([*command, "--timeout-keep-alive=600"], env=get_clean_environment() | cluster.env)
        )
        stack.callback(baseline_process.kill)

        uids = [f"user{index}" for index in range(ACCOUNT_COUNT)]
        for generator in map(AccountGenerator, uids):
            rows = [
                *generator.generate_memories(500),
                *generator.generate_action_items(200),
                *generator.generate_conversations(60, 40),
            ]
            await generator.save_rows(backend, rows)
        afterword = Server(cluster.processes["up"].pid, [RestClient(cluster.url, issue_token(uid)) for uid in uids])
        baseline = Server(baseline_process.pid, [RestClient(f"http://127.0.0.1:{port}", uid) for uid in uids])
        await _compare_lists(proxy, afterword, baseline)
        await _compare_merges(cluster, backend)


async def _measure_request_cost(proxy, server, path, round_count):
    """Return the mean cost of `GET path` over every account except the warm-up accounts."""
    for client in server.clients[:WARM_UP_ACCOUNT_COUNT]:
        client.send_request("GET", path)
    await wait_until_cpu_idle(server.pid)
    proxy.pop_counts()
    clients = server.clients[WARM_UP_ACCOUNT_COUNT:] * round_count
    initial_cpu_ms = get_cpu_ms(server.pid)
    for client in clients:
        client.send_request("GET", path)
    cpu_ms = get_cpu_ms(server.pid) - initial_cpu_ms
    counts = proxy.pop_counts()
    return RequestCost(cpu_ms / len(clients), counts["reads"] / len(clients), counts["calls"] / len(clients))


async def _compare_lists(proxy, afterword, baseline):
    async def measure_row(name, path, round_count):
        baseline_cost = await _measure_request_cost(proxy, baseline, path, round_count)
        cost = await _measure_request_cost(proxy, afterword, path, round_count)
        cpu_columns = [baseline_cost.cpu_ms, cost.cpu_ms, f"{baseline_cost.cpu_ms / cost.cpu_ms:.1f}x"]
        return [name, *cpu_columns, baseline_cost.billed_reads, cost.billed_reads, cost.store_calls]

    rows = []
    for name, path in LIST_PATHS.items():
        rows.append(await measure_row(f"{name}, cold", path, 1))
        rows.append(await measure_row(f"{name}, warm", path, REPEAT_COUNT))
    for client in afterword.clients:
        client.send_request("POST", "/v3/memories", {"content": "Keeps bees on the roof"})
    rows.append(await measure_row("100 memories, after one write", MEMORY_LIST_PATH, 1))
    header = ["Page", "Baseline CPU ms", "Our CPU ms", "Ratio", "Baseline reads", "Our reads", "Our calls"]
    print_table("Lists on the Firestore emulator", header, rows)


async def _compare_merges(cluster, backend):
    """The first merge is reported separately, because it includes the warm-up of the emulator's JVM."""
    copy_ms = await _measure_serial_copy(backend)  # Once and first, because the storage emulator slows with use.
    first_ms, *later_ms = [
        await _measure_merge(cluster, backend, AccountGenerator(f"merger{index}")) for index in range(1 + MERGE_COUNT)
    ]
    merge_times = {"The first after start-up": first_ms, f"Median of the next {MERGE_COUNT}": median(later_ms)}
    rows = [[name, copy_ms, merge_ms, f"{copy_ms / merge_ms:.1f}x"] for name, merge_ms in merge_times.items()]
    header = ["Merge", "Copying the chunks serially, ms", "Until only the result is listed, ms", "Ratio"]
    print_table("Merging 5 conversations with 300 audio chunks", header, rows)


async def _seed_merge_sources(backend, generator):
    """Return the ids of five new conversations, and the blob names of their audio chunks."""
    sources = await generator.save_rows(backend, generator.generate_conversations(5, 60))
    chunk_names = []
    for source in sources:
        chunk_names += await generator.save_audio_chunks(backend, source, CHUNKS_PER_CONVERSATION)
    return [source["id"] for source in sources], chunk_names


async def _measure_serial_copy(backend):
    _, chunk_names = await _seed_merge_sources(backend, AccountGenerator("copier"))
    start_time = time.perf_counter()
    for name in chunk_names:
        await backend.blobs.copy(name, f"copies/{name}")
    return 1000 * (time.perf_counter() - start_time)


async def _measure_merge(cluster, backend, generator):
    """Return the milliseconds from the merge request until the list contains only the result."""
    source_ids, chunk_names = await _seed_merge_sources(backend, generator)
    client = RestClient(cluster.url, issue_token(generator.uid))

    def is_merged():
        conversations = client.request_json("GET", "/v1/conversations?statuses=processing,merging,completed")
        return len(conversations) == 1 and conversations[0]["id"] not in source_ids

    await wait_until_cpu_idle(cluster.processes["up"].pid)
    start_time = time.perf_counter()
    client.send_request("POST", "/v1/conversations/merge", {"conversation_ids": source_ids, "reprocess": False})
    while not is_merged():
        await asyncio.sleep(0.01)
    elapsed_ms = 1000 * (time.perf_counter() - start_time)

    # Wait until each source's last chunk has moved, so that the move does not overlap the next measurement.
    last_chunk_names = chunk_names[CHUNKS_PER_CONVERSATION - 1 :: CHUNKS_PER_CONVERSATION]
    while any([await backend.blobs.stat(name) for name in last_chunk_names]):
        await asyncio.sleep(0.5)
    return elapsed_ms

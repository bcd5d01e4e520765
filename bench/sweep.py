"""Every route family on small and large accounts, on the embedded back end.

An account of size N has N memories, N tasks and N/10 conversations of ten turns, in Omi's layouts. Times come from a
real `afterword up`. Reads, model calls and outbox lag come from a second run inside this process.
"""

import asyncio
import os
import subprocess
from collections import Counter
from contextvars import ContextVar
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from afterword.api.common.v1.event_pb2 import Event
from afterword.common.clock import to_datetime
from bench.accounts import AccountGenerator
from bench.measurement import (
    compute_latency_percentiles,
    compute_percentile,
    measure_ms,
    print_table,
    run_server,
    wait_until_cpu_idle,
)
from bench.operations import build_operations
from tests.harness.cluster import InProcessCluster
from tests.harness.loopback import run_loopback_server
from tests.harness.model_server import ModelServer
from tests.harness.process_cluster import COMMAND, get_clean_environment

SIZES = [int(size) for size in os.environ.get("SIZES", "100 10000 100000").split()]
TIMED_REPEAT_COUNT = 40
COUNTED_REPEAT_COUNT = 5
UID = "sweep"
IN_REQUEST = ContextVar("in_request", default=False)  # RPC handlers inherit it; jobs start with an empty context.


async def run_benchmark():
    for size in SIZES:
        latencies, peak_megabytes, command_rows = await _measure_latencies(size)
        counts, lag_percentiles = await _measure_reads(size)
        header = [
            "Request",
            "Cold ms",
            "p50",
            "p95",
            "p99",
            "Cold reads",
            "Warm reads",
            "Reads per item",
            "Model calls",
        ]
        print_table(f"Size {size:,}", header, [[name, *latencies[name], *counts[name]] for name in latencies])
        print_table("Commands", ["Command", "ms"], command_rows)
        print_table("Process", ["Peak memory, MB", "Outbox lag p50, ms", "p99"], [[peak_megabytes, *lag_percentiles]])


async def _seed_account(backend, size):
    generator = AccountGenerator(UID)
    rows = {
        "memories": generator.generate_memories(size),
        "action_items": generator.generate_action_items(size),
        "conversations": generator.generate_conversations(size // 10, 10),
    }
    return {
        name: [row["id"] for row in await generator.save_rows(backend, generated_rows)]
        for name, generated_rows in rows.items()
    }


async def _measure_latencies(size):
    """Return the cold and percentile latencies by operation, the peak RSS in MB, and a table row for each command."""
    async with run_server() as (cluster, backend):
        ids = await _seed_account(backend, size)
        process = psutil.Process(cluster.processes["up"].pid)
        await wait_until_cpu_idle(process.pid)
        latencies = {}
        peak_bytes = 0
        for name, operation in build_operations(cluster, UID, ids).items():
            cold_ms = measure_ms(operation)
            warm_ms = [measure_ms(operation) for _ in range(TIMED_REPEAT_COUNT)]
            latencies[name] = [cold_ms, *compute_latency_percentiles(warm_ms)]
            peak_bytes = max(peak_bytes, process.memory_info().rss)
        data_directory = Path(cluster.env["AFTERWORD_DATA"])
        (data_directory / "note.txt").write_text("Me: I live in Ghent. I will send the lease on Friday.\n")
        env = get_clean_environment() | cluster.env | {"AFTERWORD_URL": cluster.url, "AFTERWORD_USER": UID}

        def run_command(arguments):
            subprocess.run([*COMMAND, *arguments.split()], env=env, cwd=data_directory, check=True, capture_output=True)

        command_lines = ("ingest note.txt", "search canoe rent", "export export.zip")
        return (
            latencies,
            peak_bytes / 2**20,
            [[f"afterword {line}", measure_ms(run_command, line)] for line in command_lines],
        )


async def _measure_reads(size):
    """Return the read and model-call counts by operation, and the p50 and p99 of the outbox lag in ms."""
    model_server = ModelServer()
    outbox_lags_ms = []
    counts = {}
    read_counts = Counter()
    IN_REQUEST.set(True)
    with TemporaryDirectory() as data_directory, run_loopback_server(model_server) as url:
        # The model server counts and rejects every request, so extraction falls back to the built-in path.
        settings = {"AFTERWORD_DATA": data_directory, "AFTERWORD_LLM_URL": url, "AFTERWORD_LLM_MODEL": "declining"}
        async with InProcessCluster(settings) as cluster:

            def record_outbox_lag(call):
                if call.name == "events.publish":
                    _, payloads = call.args
                    for event in map(Event.FromString, payloads):
                        outbox_lags_ms.append(1000 * (cluster.now() - to_datetime(event.occurred_at)).total_seconds())

            def attribute_reads(_):
                new_read_count = cluster.spy.reads[UID] - read_counts.total()
                read_counts["requests" if IN_REQUEST.get() else "background"] += new_read_count

            async def count_work(operation, repeat_count):
                """Return the total reads, response items and model calls of `repeat_count` requests."""
                initial_reads = read_counts["requests"]
                initial_model_calls = len(model_server.questions)
                item_count = 0
                for _ in range(repeat_count):
                    count_items = await asyncio.to_thread(operation)
                    item_count += count_items()
                model_calls = len(model_server.questions) - initial_model_calls
                return read_counts["requests"] - initial_reads, item_count, model_calls

            cluster.spy.after += [record_outbox_lag, attribute_reads]
            ids = await _seed_account(cluster.backend, size)
            for name, operation in (await asyncio.to_thread(build_operations, cluster, UID, ids)).items():
                cold_reads, _, _ = await count_work(operation, 1)
                reads, item_count, model_calls = await count_work(operation, COUNTED_REPEAT_COUNT)
                counts[name] = [
                    cold_reads,
                    reads / COUNTED_REPEAT_COUNT,
                    f"{reads / max(1, item_count):.2f}",
                    model_calls / COUNTED_REPEAT_COUNT,
                ]
    return counts, [compute_percentile(outbox_lags_ms, 50), compute_percentile(outbox_lags_ms, 99)]

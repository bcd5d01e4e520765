"""The time that `afterword --help` takes to exit, and that `afterword up` takes to become ready."""

import subprocess
import time
from statistics import median

from bench.measurement import measure_ms, print_table, run_server
from tests.harness.process_cluster import COMMAND

RUN_COUNT = 5


async def run_benchmark():
    help_times_ms = [measure_ms(subprocess.check_output, [*COMMAND, "--help"]) for _ in range(RUN_COUNT)]
    startup_times_ms = []
    async with run_server() as (cluster, _):
        for _ in range(RUN_COUNT):
            cluster.kill()
            start_time = time.perf_counter()
            await cluster.start()
            startup_times_ms.append(1000 * (time.perf_counter() - start_time))
    rows = [
        ["`afterword --help`", median(help_times_ms)],
        ["`afterword up`, until `/healthz` is 200", median(startup_times_ms)],
    ]
    print_table("Start-up", ["Command", "Median ms"], rows)

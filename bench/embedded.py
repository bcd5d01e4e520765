"""Memory intake, search and listing through REST on the embedded back end, compared with mem0 as a library."""

import json
import os
import subprocess
import time
from itertools import batched
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

from bench.accounts import AccountGenerator
from bench.measurement import RestClient, issue_token, measure_ms, print_table, run_server, wait_until_cpu_idle

MEMORY_COUNT = 10_000
QUERY_COUNT = 40
BATCH_SIZE = 100
TOOLS_DIRECTORY = Path(__file__).parents[1] / ".tools"
LAST_MEMORY = "Keeps two beehives on the roof"
LAST_MEMORY_QUERY = "honey insects"
"""Shares no word with LAST_MEMORY, so it matches only after that memory has been embedded."""


async def run_benchmark():
    generator = AccountGenerator("bench")
    texts = [*(generator.generate_sentence() for _ in range(MEMORY_COUNT - 1)), LAST_MEMORY]
    queries = [generator.generate_sentence(4) for _ in range(QUERY_COUNT)]
    results = await _measure_afterword(texts, queries)
    mem0_results = _measure_mem0(texts, queries)
    rows = [
        [name, mem0_results[key], results[key], f"{speedup:.1f}x"]
        for name, key, speedup in (
            ("Memories stored and embedded per second", "intake", results["intake"] / mem0_results["intake"]),
            ("Search, median ms", "search", mem0_results["search"] / results["search"]),
            ("Page of 100, median ms", "list", mem0_results["list"] / results["list"]),
        )
    ]
    print_table(
        f"{MEMORY_COUNT:,} memories on the embedded back end", ["Work", "mem0 2.2.1", "Afterword", "Ratio"], rows
    )


async def _measure_afterword(texts, queries):
    async with run_server() as (cluster, _):
        client = RestClient(cluster.url, issue_token("bench"))
        pid = cluster.processes["up"].pid

        def search_memories(query):
            return client.send_request("GET", "/memory/vector/search?" + urlencode({"query": query, "limit": 10}))

        await wait_until_cpu_idle(pid)
        start_time = time.perf_counter()
        for text_batch in batched(texts, BATCH_SIZE):
            batch = [{"content": text} for text in text_batch]
            client.send_request("POST", "/v3/memories/batch", {"memories": batch})
        while LAST_MEMORY.encode() not in search_memories(LAST_MEMORY_QUERY):
            time.sleep(0.25)
        memories_per_second = len(texts) / (time.perf_counter() - start_time)
        await wait_until_cpu_idle(pid)
        return {
            "intake": memories_per_second,
            "search": median(measure_ms(search_memories, query) for query in queries),
            "list": median(measure_ms(client.send_request, "GET", "/v3/memories?limit=100") for _ in range(9)),
        }


def _measure_mem0(texts, queries):
    model_directory = TOOLS_DIRECTORY / "spacy-model"  # Not on PyPI.
    if not model_directory.exists():
        package = ["--no-deps", "-c", "conda-forge", "spacy-model-en_core_web_sm"]
        subprocess.run(["micromamba", "create", "--quiet", "--yes", "--prefix", model_directory, *package], check=True)
    result = subprocess.run(
        [TOOLS_DIRECTORY / "bin/uv", "run", "--quiet", "--script", Path(__file__).with_name("mem0_baseline.py")],
        input=json.dumps({"texts": texts, "queries": queries}).encode(),
        env=os.environ | {"PYTHONPATH": str(model_directory)},
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(result.stdout)

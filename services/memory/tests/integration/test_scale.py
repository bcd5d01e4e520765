"""A very large account, on a real process."""

import random
import re
from pathlib import Path

import pytest

from afterword.cli.server.hosting import connect_backend
from afterword.common.store import Write
from services.memory.tests.factories import (
    build_historical_row,
    build_omi_item_row,
)
from tests.harness.process_cluster import ProcessCluster

WORDS = [f"word{index}" for index in range(5000)]


@pytest.mark.scale
@pytest.mark.timeout(1200)
@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads peak memory from /proc")
async def test_50000_memories_are_listed_searched_and_deleted_within_500_mb(settings, tmp_path):
    rng = random.Random(1)
    cluster = ProcessCluster(settings, tmp_path / "log")
    async with connect_backend(cluster.env) as backend:
        for start in range(0, 50_000, 1000):
            rows = (
                (build_omi_item_row if index % 2 else build_historical_row)(
                    f"m{index}", " ".join(rng.choices(WORDS, k=9)), index // 5
                )
                for index in range(start, start + 1000)
            )
            await backend.documents.commit([Write(path, document) for row in rows for path, document in row.items()])
    async with cluster:
        ana = cluster.sign_in("ana")
        listed_ids = set()
        parameters = {"limit": 500}
        while True:
            response = await ana.get("/v3/memories", params=parameters)
            page = response.json()
            if not page:
                break
            listed_ids.update(memory["id"] for memory in page)
            parameters["cursor"] = response.headers["X-Omi-Memory-Next-Cursor"]
        assert len(listed_ids) == 50_000
        assert len((await ana.json("GET", "/memory/vector/search?query=word7"))["items"]) == 10
        await ana.json("DELETE", "/v3/memories")
        assert (
            await ana.json("GET", "/v3/memories")
            == (await ana.json("GET", "/memory/vector/search?query=word7"))["items"]
            == []
        )
        status = Path(f"/proc/{cluster.processes['up'].pid}/status").read_text()
    peak_megabytes = int(re.search(r"VmHWM:\s+(\d+)", status)[1]) // 1024
    print(f"peak memory: {peak_megabytes} MB")  # noqa: T201
    assert peak_megabytes < 500

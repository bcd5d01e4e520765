import asyncio
import json
import re
from pathlib import Path
from statistics import median

import pytest

from afterword.cli.server.hosting import connect_backend
from services.privacy.tests.factories import build_historical_rows, seed_documents
from tests.harness.process_cluster import ProcessCluster

pytestmark = [pytest.mark.scale, pytest.mark.timeout(1200)]


def measure_resident_megabytes(cluster):
    statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in cluster.processes.values())
    return sum(int(re.search(r"VmRSS:\s+(\d+)", status)[1]) for status in statuses) / 1000


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="measures memory through /proc")
async def test_a_very_large_account_exports_within_200_mb_of_extra_memory(settings, tmp_path):
    async with ProcessCluster(settings, tmp_path / "log") as cluster, connect_backend(cluster.env) as backend:
        await seed_documents(
            backend.documents, build_historical_rows("ana", conversations=5000, memories=50_000, segments=100)
        )
        await cluster.sign_in("ben").json("POST", "/v3/memories", {"content": "Loads the embedding model"})
        await asyncio.sleep(5)
        baseline = peak = measure_resident_megabytes(cluster)

        content = bytearray()
        async with cluster.sign_in("ana").stream("GET", "/v1/users/export") as response:
            async for chunk in response.aiter_bytes():
                content += chunk
                peak = max(peak, measure_resident_megabytes(cluster))

    export = json.loads(content)
    print(f"{len(content) / 1e6:.0f} MB exported with {peak - baseline:.0f} MB of extra memory")  # noqa: T201
    assert (len(export["conversations"]), len(export["memories"])) == (5000, 50_000)
    assert peak - baseline < 200


async def test_a_very_large_export_imports_under_the_default_limits_while_others_are_served(settings, tmp_path):
    async with ProcessCluster(settings, tmp_path / "log") as cluster, connect_backend(cluster.env) as backend:
        await seed_documents(
            backend.documents, build_historical_rows("ana", conversations=5000, memories=50_000, segments=100)
        )
        archive = (await cluster.sign_in("ana").get("/v1/users/export?format=zip")).content
        restore = asyncio.create_task(
            cluster.sign_in("ben").json("POST", "/v1/users/import", content=archive, timeout=1000)
        )

        other_user = cluster.sign_in("cy")
        latencies = []
        while not restore.done():
            latencies.append((await other_user.get("/v1/action-items")).raise_for_status().elapsed.total_seconds())
            await asyncio.sleep(0.2)

    print(f"another user's {len(latencies)} requests: median {median(latencies):.3f} s, max {max(latencies):.3f} s")  # noqa: T201
    sections = restore.result()["sections"]
    assert (sections["conversations"]["restored"], sections["memories"]["restored"]) == (5000, 50_000)

"""The largest allowed merge, and a merge interrupted by SIGKILL, on real processes."""

import re
from pathlib import Path

import pytest

from afterword.cli.server.hosting import connect_backend
from afterword.common.store import Write
from services.conversations.tests.factories import (
    PCM_BYTES_PER_SECOND,
    build_row,
    build_segment,
    compute_time,
    generate_pcm,
)
from services.conversations.tests.inspection import (
    CONVERSATIONS_URL,
    get_conversation,
    get_start_times,
    get_texts,
    list_conversation_ids,
)
from tests.harness.clients import wait_until
from tests.harness.process_cluster import ProcessCluster

pytestmark = [pytest.mark.scale, pytest.mark.timeout(900)]


async def seed_sources(cluster, source_count, segment_count, chunk_count, chunk_seconds):
    """Store consecutive conversations with audio, and return the blob store and their ids."""
    backend = await cluster.resources.enter_async_context(connect_backend(cluster.env))
    source_ids = [f"c{index:03}" for index in range(source_count)]
    pcm = generate_pcm("any", chunk_seconds)
    duration_seconds = 5 * segment_count
    for source_index, source_id in enumerate(source_ids):
        start_seconds = source_index * duration_seconds
        segments = [
            build_segment(
                f"In part {source_index} we went over item {index} of the long agenda.", 5 * index, id=f"s{index}"
            )
            for index in range(segment_count)
        ]
        document = build_row(source_id, start_seconds, segments, seconds=duration_seconds)
        await backend.documents.commit([Write(f"users/ana/conversations/{source_id}", document)])
        for index in range(chunk_count):
            timestamp = compute_time(start_seconds + 5 * index).timestamp()
            await backend.blobs.put(f"chunks/ana/{source_id}/{timestamp:.3f}.bin", pcm)
    return backend.blobs, source_ids


async def is_merge_complete(ana, blobs, result_id):
    is_audio_moved = {blob.name.split("/")[2] for blob in await blobs.list("chunks/ana/")} == {result_id}
    return is_audio_moved and await list_conversation_ids(ana, "statuses=completed") == [result_id]


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads peak memory from /proc")
async def test_100_sources_with_20000_segments_and_2000_chunks_merge_within_500_mb(settings, tmp_path, record_property):
    async with ProcessCluster(settings, tmp_path / "log", separate=True) as cluster:
        blobs, ids = await seed_sources(cluster, source_count=100, segment_count=200, chunk_count=20, chunk_seconds=5)
        ana = cluster.sign_in("ana")
        (result_id,) = (await ana.json("POST", f"{CONVERSATIONS_URL}/merge", {"conversation_ids": ids}))["result_ids"]
        await wait_until(lambda: is_merge_complete(ana, blobs, result_id), 600)
        result = await get_conversation(ana, result_id)
        assert get_start_times(result) == sorted(get_start_times(result))
        assert len({segment["id"] for segment in result["transcript_segments"]}) == 20_000
        assert sum(len(file["chunk_timestamps"]) for file in result["audio_files"]) == 2000
        assert sum(blob.size for blob in await blobs.list("chunks/ana/")) == 2000 * 5 * PCM_BYTES_PER_SECOND
        status = Path(f"/proc/{cluster.processes['conversations'].pid}/status").read_text()
        peak_megabytes = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024
        record_property("peak_mb", peak_megabytes)
        assert peak_megabytes < 500


async def test_a_merge_interrupted_by_sigkill_completes_after_a_restart(settings, tmp_path):
    async with ProcessCluster(settings, tmp_path / "log") as cluster:
        blobs, ids = await seed_sources(cluster, source_count=5, segment_count=60, chunk_count=60, chunk_seconds=0.1)
        ana = cluster.sign_in("ana")
        (result_id,) = (await ana.json("POST", f"{CONVERSATIONS_URL}/merge", {"conversation_ids": ids}))["result_ids"]
        cluster.kill()
        await cluster.start()
        await wait_until(lambda: is_merge_complete(ana, blobs, result_id), 120)
        assert len(get_texts(await get_conversation(ana, result_id))) == 300
        assert len(await blobs.list("chunks/ana/")) == 300

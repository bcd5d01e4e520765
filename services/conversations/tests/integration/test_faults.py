"""Injects a crash after, or a failure in, each store call of a merge and of a split. Each run uses its own account."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field
from itertools import batched
from typing import NamedTuple

import pytest

from afterword.common.errors import UnavailableError
from afterword.common.store import build_collection_query
from services.conversations.tests.factories import TRANSCRIPT_LINES, create_conversation, seed_audio, seed_photos
from services.conversations.tests.inspection import (
    CONVERSATIONS_URL,
    download_audio,
    get_conversation,
    list_blob_names,
    list_conversation_ids,
    list_memories,
    list_pushes,
    list_stored_ids,
    list_tasks,
)
from tests.harness.clients import wait_until
from tests.harness.cluster import InProcessCluster

WRITE_CALLS = ("documents.commit", "blobs.put", "blobs.copy", "blobs.delete")
MAX_CONCURRENT_RUNS = 5
"""Low enough that blocked jobs leave worker slots for the other runs."""
IDLE_TIMEOUT_SECONDS = 300


class FaultPoint(NamedTuple):
    call_name: str
    occurrence: int
    """Counts the run's calls named `call_name`, from 1."""


class FaultResult(NamedTuple):
    swapped: list[bool]
    """For each run, whether it ended with the result instead of the sources."""
    injected_count: int


@dataclass
class ReplacementRun:
    """One merge or split, in an account with photos, audio and edited memories and tasks."""

    cluster: InProcessCluster
    operation: str
    uid: str
    call_counts: Counter = field(default_factory=Counter)

    async def populate_account(self):
        self.user = self.cluster.sign_in(self.uid)
        if self.operation == "merge":
            self.source_ids = [
                await create_conversation(self.user, *TRANSCRIPT_LINES[:2]),
                await create_conversation(self.user, *TRANSCRIPT_LINES[2:], start_seconds=10),
            ]
            audio_offsets = [[8], [10]]
        else:
            self.source_ids = [await create_conversation(self.user, *TRANSCRIPT_LINES)]
            audio_offsets = [[7, 9, 11]]
        await seed_photos(self.cluster, self.uid, self.source_ids[0], p1=1, p2=2)
        await seed_photos(self.cluster, self.uid, self.source_ids[-1], p2=2, p3=12)
        self.expected_pcm = b""
        for source_id, offsets in zip(self.source_ids, audio_offsets, strict=True):
            self.expected_pcm += b"".join(await seed_audio(self.cluster, self.uid, source_id, offsets, 2))
        await self._edit_derived_records()
        self.expected_records = await self._list_derived_records()
        sources = [await get_conversation(self.user, source_id) for source_id in self.source_ids]
        self.segment_ids = [segment["id"] for source in sources for segment in source["transcript_segments"]]

    def is_own_call(self, call):
        return call.service == "conversations" and call.touches(f"/{self.uid}/")

    def record_call(self, call):
        """Count `call` and return its FaultPoint, or return None if it belongs to another run."""
        if not self.is_own_call(call):
            return None
        self.call_counts[call.name] += 1
        return FaultPoint(call.name, self.call_counts[call.name])

    async def send_request(self):
        if self.operation == "merge":
            return await self.user.post(f"{CONVERSATIONS_URL}/merge", json={"conversation_ids": self.source_ids})
        return await self.user.post(
            f"{CONVERSATIONS_URL}/{self.source_ids[0]}/split", json={"segment_id": self.segment_ids[2]}
        )

    async def verify_outcome(self):
        """Assert that the account holds the intact sources or the complete result. Return True for the result."""
        ids = await list_conversation_ids(self.user, "statuses=completed,processing,merging,failed")
        is_swapped = set(ids).isdisjoint(self.source_ids)
        if is_swapped:
            assert len(ids) == (1 if self.operation == "merge" else 2)
            pushes = await list_pushes(self.cluster, self.user)
            assert {push.data["merged_conversation_id"] for push in pushes} == set(ids)
        else:
            assert ids[::-1] == self.source_ids
        parts = [await get_conversation(self.user, conversation_id) for conversation_id in reversed(ids)]
        assert {part["status"] for part in parts} == {"completed"}
        segments = [(segment["id"], segment["text"]) for part in parts for segment in part["transcript_segments"]]
        assert segments == list(zip(self.segment_ids, TRANSCRIPT_LINES, strict=True))
        photo_ids = [photo["id"] for part in parts for photo in part["photos"]]
        assert (photo_ids if is_swapped else sorted(set(photo_ids))) == ["p1", "p2", "p3"]
        assert b"".join([pcm for part in parts for pcm in await download_audio(self.user, part)]) == self.expected_pcm
        assert {name.split("/")[2] for name in await list_blob_names(self.cluster, self.uid)} == set(ids)
        assert await list_stored_ids(self.cluster, self.uid) == set(ids)
        assert await self._list_derived_records(allowed_source_ids=ids) == self.expected_records
        return is_swapped

    async def _edit_derived_records(self):
        async def find_task_and_memory():
            tasks = await list_tasks(self.user)
            memories = await list_memories(self.user)
            return (tasks[0], memories[0]) if len(tasks) == len(memories) == 2 else None

        task, memory = await wait_until(find_task_and_memory, 90)
        await self.user.json("PATCH", f"/v1/action-items/{task['id']}", {"completed": True})
        await self.user.json(
            "PATCH", f"/v3/memories/{memory['id']}?value=In+my+own+words", {"value": "In my own words"}
        )

    async def _list_derived_records(self, allowed_source_ids=None):
        tasks = await list_tasks(self.user)
        memories = await list_memories(self.user)
        if allowed_source_ids is not None:
            assert {record["conversation_id"] for record in [*tasks, *memories]} <= set(allowed_source_ids)
        task_states = {(task["id"], task["completed"]) for task in tasks}
        return task_states | {(memory["id"], memory["content"]) for memory in memories}


async def create_runs(cluster, operation, names):
    runs = [ReplacementRun(cluster, operation, f"user-{name}") for name in names]
    await asyncio.gather(*(run.populate_account() for run in runs))
    await cluster.wait_until_idle(IDLE_TIMEOUT_SECONDS)
    return runs


async def list_fault_points(cluster, operation):
    """Return a FaultPoint for each store call of a run without faults."""
    (run,) = await create_runs(cluster, operation, ["baseline"])
    cluster.spy.before.append(run.record_call)
    await run.send_request()
    await cluster.wait_until_idle(IDLE_TIMEOUT_SECONDS)
    cluster.spy.before.clear()
    assert await run.verify_outcome()
    return [FaultPoint(name, index + 1) for name, count in run.call_counts.items() for index in range(count)]


async def run_with_crashes(cluster, operation, points):
    """Block one run after each of `points` has taken effect, then kill and restart the service."""
    runs = await create_runs(cluster, operation, [f"{name}-{occurrence}" for name, occurrence in points])
    blocked_uids = set()
    killed = asyncio.Event()

    async def block_later_calls(call):
        if any(run.is_own_call(call) and run.uid in blocked_uids for run in runs):
            await killed.wait()

    async def block_at_fault_point(call):
        for run, point in zip(runs, points, strict=True):
            if run.record_call(call) == point:
                blocked_uids.add(run.uid)
                await killed.wait()

    async def is_every_run_blocked_or_done():
        jobs = await cluster.documents.scan(build_collection_query("", "jobs_conversations"))
        busy_uids = {job.data["uid"] for job in jobs if job.data["run_at"] <= cluster.now()}
        return all(
            run.uid in blocked_uids or (request.done() and run.uid not in busy_uids)
            for run, request in zip(runs, requests, strict=True)
        )

    cluster.spy.before.append(block_later_calls)
    cluster.spy.after.append(block_at_fault_point)
    requests = [asyncio.create_task(run.send_request()) for run in runs]
    await wait_until(is_every_run_blocked_or_done, 90)
    cluster.spy.dead.add("conversations")
    killed.set()
    await cluster.kill("conversations")
    await asyncio.gather(*requests)
    cluster.spy.before.clear()
    cluster.spy.after.clear()
    await cluster.start("conversations")
    cluster.advance_clock(seconds=11)
    await cluster.wait_until_idle(IDLE_TIMEOUT_SECONDS)
    return FaultResult([await run.verify_outcome() for run in runs], len(blocked_uids))


async def run_with_failures(cluster, operation, points, *, after_effect):
    """Fail one run's call at each of `points`. With `after_effect`, the call takes effect before it raises."""
    runs = await create_runs(cluster, operation, [f"{name}-{occurrence}-{after_effect}" for name, occurrence in points])
    failed_points = []

    def fail_at_fault_point(call):
        for run, point in zip(runs, points, strict=True):
            if run.record_call(call) == point:
                failed_points.append(point)
                raise UnavailableError("Storage is unavailable")

    hooks = cluster.spy.after if after_effect else cluster.spy.before
    hooks.append(fail_at_fault_point)
    await asyncio.gather(*(run.send_request() for run in runs))
    await cluster.wait_until_idle(IDLE_TIMEOUT_SECONDS)
    hooks.clear()
    return FaultResult([await run.verify_outcome() for run in runs], len(failed_points))


@pytest.mark.parametrize("operation", ["merge", "split"])
async def test_a_crash_around_the_swap_ends_with_the_result(cluster, operation):
    points = [
        FaultPoint("documents.commit", 1),
        FaultPoint("documents.commit", 2),
        FaultPoint("documents.commit", 3),
        FaultPoint("blobs.copy", 1),
        FaultPoint("blobs.delete", 1),
    ]
    assert await run_with_crashes(cluster, operation, points) == FaultResult([True] * 5, 5)


@pytest.mark.emulators
async def test_a_swap_or_copy_that_succeeds_but_reports_failure_is_not_rolled_back(cluster):
    points = [FaultPoint("documents.commit", 3), FaultPoint("blobs.copy", 1)]
    assert await run_with_failures(cluster, "merge", points, after_effect=True) == FaultResult([True] * 2, 2)


@pytest.mark.scale
@pytest.mark.timeout(1800)
@pytest.mark.both_backends
@pytest.mark.parametrize("operation", ["merge", "split"])
@pytest.mark.parametrize("fault", ["crash", "failure"])
async def test_a_fault_at_every_step_leaves_the_sources_or_the_result(cluster, operation, fault, record_property):
    points = await list_fault_points(cluster, operation)
    write_batches = batched((point for point in points if point.call_name in WRITE_CALLS), MAX_CONCURRENT_RUNS)
    if fault == "crash":
        results = [await run_with_crashes(cluster, operation, batch) for batch in write_batches]
    else:
        all_batches = batched(points, MAX_CONCURRENT_RUNS)
        results = [await run_with_failures(cluster, operation, batch, after_effect=False) for batch in all_batches]
        results += [await run_with_failures(cluster, operation, batch, after_effect=True) for batch in write_batches]
    run_count = sum(len(result.swapped) for result in results)
    injected_count = sum(result.injected_count for result in results)
    record_property("faults", f"{injected_count} in {run_count} runs")
    assert injected_count >= 0.8 * run_count  # The number of reads for memory and tasks varies between runs.


@pytest.mark.both_backends
@pytest.mark.parametrize("operation", ["merge", "split"])
async def test_a_model_failure_loses_no_data(model_server, cluster, operation):
    (run,) = await create_runs(cluster, operation, ["ana"])
    model_server.questions.clear()
    await run.send_request()
    await cluster.wait_until_idle(IDLE_TIMEOUT_SECONDS)
    assert model_server.questions and await run.verify_outcome()

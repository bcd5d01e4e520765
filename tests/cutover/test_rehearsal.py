"""The runbook's cutover, on Google's emulators and a real Redis server, beside a stand-in for Omi's live capture."""

import asyncio
import json
import random
from collections import Counter

import pytest
from websockets.asyncio.client import connect

from afterword.cli.admin.cutover.procedure import run_cutover
from afterword.common.background.jobs import LEASE_DURATION
from services.conversations.tests.factories import TRANSCRIPT_LINES
from tests.cutover.capture_server import LISTEN_PATH, run_capture_server
from tests.cutover.factories import SHARE_TOKEN, seed_shared_conversation, seed_task_share
from tests.cutover.inspection import list_candidates, list_conversations, list_memories, list_tasks, wait_for_sweep
from tests.harness.clients import wait_until
from tests.harness.cluster import InProcessCluster

pytestmark = pytest.mark.emulators
UIDS = ("ben", "cleo")
SCRIPTS = (TRANSCRIPT_LINES[:2], TRANSCRIPT_LINES[2:])
"""Each has one fact and one commitment."""
KILLED_SERVICES = ("conversations", "memory", "tasks")
MAX_COMMITS_BEFORE_CRASH = 3


def open_recording_socket(base_url, user):
    url = base_url.replace("http", "ws", 1) + LISTEN_PATH + "?language=en"
    return connect(url, additional_headers={"Authorization": user.headers["Authorization"]}, proxy=None)


async def send_lines(socket, lines):
    for line in lines:
        await socket.send(line.encode())
        assert [segment["text"] for segment in json.loads(await socket.recv())] == [line]


async def record_conversation(cluster, user, lines):
    async with open_recording_socket(cluster.url, user) as socket:
        await send_lines(socket, lines)


def arm_crash(cluster, service, commit_count):
    """Make `service` lose its stores after `commit_count` commits to accounts, the last of them unacknowledged."""

    def count_commit(call):
        nonlocal commit_count
        if call.service == service and call.name == "documents.commit" and call.touches("users/"):
            commit_count -= 1
            if commit_count == 0:
                cluster.spy.dead.add(service)

    cluster.spy.after.append(count_commit)


async def restart_after_crash(cluster, service):
    async def has_crashed():
        return service in cluster.spy.dead

    await wait_until(has_crashed, 60)
    await cluster.kill(service)
    await cluster.start(service)


def repeat_every_event(cluster):
    async def publish_again(call):
        if call.name == "events.publish":
            topic, payloads = call.args
            await cluster.backend.events.publish(topic, payloads[::-1])

    cluster.spy.after.append(publish_again)


async def assert_adopted_once(cluster, uid, recordings):
    user = cluster.sign_in(uid)
    titles = {recording.id: recording.row["structured"]["title"] for recording in recordings}
    listed = await list_conversations(user)
    assert {row["id"]: row["structured"]["title"] for row in listed.values()} == titles
    assert all(row["status"] == "completed" and row["audio_files"] for row in listed.values())
    expected = Counter(titles.keys())
    assert Counter(memory["conversation_id"] for memory in await list_memories(user)) == expected
    assert Counter(task["conversation_id"] for task in await list_tasks(user)) == expected
    assert Counter(candidate["evidence_refs"][0]["id"] for candidate in await list_candidates(user)) == expected
    assert (await cluster.documents.get(f"users/{uid}/folders/work")).data["conversation_count"] == len(titles)


async def test_every_recording_is_adopted_once_under_crashes_and_old_links_open(
    upstream_store, redis_url, redis_client, settings
):
    shared_id = await seed_shared_conversation(upstream_store, redis_client)
    await seed_task_share(upstream_store, redis_client)
    folder = {"id": "work", "name": "Work", "order": 0, "conversation_count": 0}
    await upstream_store.seed_documents({f"users/{uid}/folders/work": folder for uid in (*UIDS, "dora")})

    async with run_capture_server(upstream_store) as upstream:
        # This recording spans the cutover, on a connection that predates the gateway.
        early_socket = await open_recording_socket(upstream.url, upstream_store.sign_in("dora"))
        await send_lines(early_socket, SCRIPTS[0])
        secret = upstream_store.env["ENCRYPTION_SECRET"]
        report = await run_cutover(upstream_store.backend, secret, redis_url, has_upstream=True, dry_run=False)
        assert (report.open_recording_count, report.skipped) == (1, [])

        async with InProcessCluster(settings | {"AFTERWORD_UPSTREAM_URL": upstream.url}) as cluster:
            users = [cluster.sign_in(uid) for uid in UIDS]
            for user in users:
                assert await list_conversations(user) == {}
            repeat_every_event(cluster)
            await early_socket.close()
            generator = random.Random(1)
            for lines in SCRIPTS:
                for service in KILLED_SERVICES:
                    arm_crash(cluster, service, generator.randint(1, MAX_COMMITS_BEFORE_CRASH))
                await asyncio.gather(*(record_conversation(cluster, user, lines) for user in users))
                for service in KILLED_SERVICES:
                    await restart_after_crash(cluster, service)
                    cluster.advance_clock(seconds=LEASE_DURATION.total_seconds())
            await wait_for_sweep(cluster)
            cluster.advance_clock(minutes=1)
            await wait_for_sweep(cluster)

            assert len(upstream.completed_recordings) == 1 + len(UIDS) * len(SCRIPTS)
            for uid in (*UIDS, "dora"):
                await assert_adopted_once(
                    cluster, uid, [row for row in upstream.completed_recordings if row.uid == uid]
                )
            assert await list_memories(cluster.sign_in("ana")) == []
            visitor = cluster.create_client()
            assert (await visitor.json("GET", f"/v1/conversations/{shared_id}/shared"))["id"] == shared_id
            assert (await visitor.json("GET", f"/v1/action-items/shared/{SHARE_TOKEN}"))["count"] == 1

"""`afterword cutover`, on Omi's rows and a real Redis server."""

import json
from datetime import timedelta

import pytest

from afterword.cli.admin.cutover.procedure import run_cutover
from afterword.common.errors import StartupError
from services.memory.tests.factories import build_historical_row
from tests.cutover.factories import SHARE_TOKEN, SHARED_DESCRIPTION, seed_shared_conversation, seed_task_share
from tests.cutover.inspection import FACT_LINE, count_derived, wait_for_sweep
from tests.harness.cluster import InProcessCluster
from tests.harness.redis_server import PASSWORD
from tests.harness.upstream_capture import UpstreamRecording

WRONG_SECRET = "another-secret-of-at-least-thirty-two-bytes"


async def run_in_process(store, redis_url, secret=None, *, dry_run=False):
    secret = secret or store.env["ENCRYPTION_SECRET"]
    return await run_cutover(store.backend, secret, redis_url, has_upstream=True, dry_run=dry_run)


async def read_versions(store):
    collections = ("users", "afterword", "shared_conversations", "task_shares")
    paths = [path for collection in collections for path in await store.documents.list_descendants(collection, 1000)]
    return {row.path: row.version for row in await store.documents.get_many(paths)}


async def test_share_links_open_and_an_old_open_recording_is_adopted(
    upstream_store, redis_url, redis_client, settings, cli
):
    conversation_id = await seed_shared_conversation(upstream_store, redis_client)
    await seed_task_share(upstream_store, redis_client, recipient_uids=["ben"])
    abandoned = await UpstreamRecording(upstream_store, "dora").start(FACT_LINE, age=timedelta(days=9))
    result = await cli("cutover", **upstream_store.env, AFTERWORD_CUTOVER_REDIS_URL=redis_url)
    assert result.returncode == 0, result.stderr
    assert "2 of 2 sampled\nConversations read: 2\nConversation share links: 1\nTask share links: 1" in result.stdout
    await abandoned.complete()

    async with InProcessCluster(settings) as cluster:
        visitor = cluster.create_client()
        shared = await visitor.json("GET", f"/v1/conversations/{conversation_id}/shared")
        assert shared["structured"]["title"] == "Tea"
        preview_url = f"/v1/action-items/shared/{SHARE_TOKEN}"
        assert [task["description"] for task in (await visitor.json("GET", preview_url))["tasks"]] == [
            SHARED_DESCRIPTION
        ]
        for uid, expected_status in (("ben", 409), ("cleo", 200)):
            response = await cluster.sign_in(uid).post("/v1/action-items/accept", json={"token": SHARE_TOKEN})
            assert response.status_code == expected_status
        await wait_for_sweep(cluster)
        assert await count_derived(cluster.sign_in("dora")) == (1, 0, 0)

        await cluster.sign_in("ana").json("PATCH", f"/v1/conversations/{conversation_id}/visibility?value=private")
        await run_in_process(upstream_store, redis_url)
        assert (await visitor.get(f"/v1/conversations/{conversation_id}/shared")).status_code == 404
        cluster.advance_clock(days=2, minutes=1)
        assert (await visitor.get(preview_url)).status_code == 404


async def test_a_dry_run_and_a_second_run_write_nothing_and_report_the_same(
    upstream_store, redis_url, redis_client, cli
):
    await seed_shared_conversation(upstream_store, redis_client)
    await seed_task_share(upstream_store, redis_client, recipient_uids=["ben"])
    await UpstreamRecording(upstream_store).start(FACT_LINE)
    before = await read_versions(upstream_store)
    result = await cli("cutover", "--dry-run", "--json", "--redis-url", redis_url, **upstream_store.env)
    assert await read_versions(upstream_store) == before

    report = await run_in_process(upstream_store, redis_url)
    names = ("conversation_share_count", "task_share_count", "open_recording_count")
    assert [json.loads(result.stdout)[name] for name in names] == [getattr(report, name) for name in names] == [1, 1, 1]
    after = await read_versions(upstream_store)
    assert await run_in_process(upstream_store, redis_url) == report
    assert await read_versions(upstream_store) == after


async def test_what_cannot_be_carried_is_reported(upstream_store, redis_url, redis_client):
    await seed_shared_conversation(upstream_store, redis_client, conversation_id="private", visibility="private")
    await seed_shared_conversation(upstream_store, redis_client, "ben", "copied")
    await seed_shared_conversation(upstream_store, redis_client, "ana", "copied")
    await seed_shared_conversation(upstream_store, redis_client, "cleo", "wiping")
    await seed_task_share(upstream_store, redis_client, "wiped-token", "dora")
    redis_client.set("task_share:broken-token", "{}")
    redis_client.hset("task_share:hashed-token", "uid", "ana")
    await upstream_store.seed_documents(
        {"account_deletions/cleo": {"wipe_status": "pending"}, "account_deletions/dora": {"wipe_status": "completed"}}
        | build_historical_row("corrupt", "not a ciphertext", data_protection_level="enhanced")
    )
    report = await run_in_process(upstream_store, redis_url)
    assert (report.conversation_share_count, report.task_share_count) == (1, 0)
    assert [entry.id for entry in report.skipped] == [
        *("copied", "private", "wiping"),
        "users/ana/memories/corrupt",
        *("broken...", "hashed...", "wiped-..."),
    ]
    assert [
        row.data["uid"]
        for row in await upstream_store.documents.get_many(
            await upstream_store.documents.list_descendants("shared_conversations", 10)
        )
    ] == ["ana"]


@pytest.mark.parametrize("collection", ["conversations", "memories"])
async def test_a_wrong_secret_is_refused_before_anything_is_stamped(upstream_store, collection):
    if collection == "conversations":
        await UpstreamRecording(upstream_store).start(FACT_LINE, visibility="shared")
    else:
        ciphertext = upstream_store.get_cipher("ana").encrypt_text("Lives in Ghent")
        await upstream_store.seed_documents(build_historical_row("m", ciphertext, data_protection_level="enhanced"))
    before = await read_versions(upstream_store)
    with pytest.raises(StartupError, match="decrypts 0 of 1 sampled rows"):
        await run_in_process(upstream_store, None, WRONG_SECRET)
    assert await read_versions(upstream_store) == before
    assert "task share links will not open" in (await run_in_process(upstream_store, None)).warnings[0]


async def test_a_wrong_redis_password_is_refused_without_being_printed(upstream_store, redis_url):
    with pytest.raises(StartupError, match="Cannot read Omi's Redis") as raised:
        await run_in_process(upstream_store, redis_url.replace(PASSWORD, "wrong-password"))
    assert "wrong-password" not in str(raised.value)
    assert await read_versions(upstream_store) == {}

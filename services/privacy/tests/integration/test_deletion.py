import asyncio
import itertools
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from afterword.api.conversations.v1.events_pb2 import ConversationProcessed
from afterword.cli.server.hosting import connect_backend
from afterword.common.accounts.fence import build_background_owner
from afterword.common.errors import StartupError
from afterword.common.store import build_collection_query, run_transaction
from services.privacy.tests.factories import AUDIO, MARKER_WORD, build_historical_rows, populate_account, seed_documents
from services.privacy.tests.fake_providers import OUTAGE
from services.privacy.tests.inspection import (
    fetch_export,
    find_files_containing,
    list_account_paths,
    list_differences,
    wait_for_wipe,
)
from tests.harness.clients import wait_until
from tests.harness.cluster import InProcessCluster
from tests.harness.process_cluster import ProcessCluster

DELETE_URL = "/v1/users/delete-account"
FENCE_PATH = "account_deletions/ana"
READ_URLS = (
    "/v3/memories",
    "/v1/conversations",
    "/v1/action-items",
    "/v1/goals/all",
    "/v1/users/export",
    "/v1/dev/keys",
)
UNOWNED_ROWS = {
    "users/ana/daily_summaries/d1": {"text": MARKER_WORD},
    "users/ana/unknown/missing/nested/missing/deeper/x": {"text": MARKER_WORD},
}


async def assert_account_closed(user):
    responses = [await user.get(url) for url in READ_URLS] + [await user.post("/v1/users/import", content=bytes(2**22))]
    for response in responses:
        assert response.status_code == 403, response.url
        assert response.json()["detail"]["code"] == "account_deletion_in_progress"


async def assert_next_generation_empty(cluster):
    user = cluster.sign_in("ana")
    export, media = await fetch_export(user)
    del export["format_version"]
    assert not any(export.pop("task_data").values()) and not any(export.values()) and not media
    assert await user.json("GET", "/v3/memories") == await user.json("GET", "/v1/conversations") == []


@pytest.mark.both_backends
async def test_deletion_empties_every_store_spares_other_accounts_and_writes_a_receipt_without_user_text(
    providers, cluster, ana
):
    other_user = cluster.sign_in("ana2")
    shared_ids = (await populate_account(cluster, ana))["conversations"] - {"c0", "c1"}
    await populate_account(cluster, other_user)
    await cluster.seed_documents(
        UNOWNED_ROWS | {"users/ana/task_intelligence_control/state": {"account_generation": 7}}
    )
    directories = ["chunks/ana/orphan", "audio/ana/c0", "merged/ana/c0", "playback/ana/c0", "ana"]
    for directory in directories:
        await cluster.blobs.put(f"{directory}/c0.wav", AUDIO)
    developer = cluster.create_client((await ana.json("POST", "/v1/dev/keys", {"name": MARKER_WORD}))["key"])
    await ana.json("POST", "/v1/mcp/keys", {"name": MARKER_WORD})
    export_before = await fetch_export(other_user)

    result = await ana.json("DELETE", DELETE_URL, {"reason": "other", "reason_details": f"No more {MARKER_WORD}"})

    assert result == {"status": "ok", "message": "Account deletion started"}
    await assert_account_closed(ana)
    receipt = await wait_for_wipe(cluster.documents, "ana")
    await cluster.wait_until_idle()
    assert receipt["generation"] == 8 and MARKER_WORD not in repr(receipt)
    assert (receipt["removed"]["dev_api_keys"], receipt["removed"]["conversations"] >= 3) == (1, True)
    assert await list_account_paths(cluster.documents, "ana") == []
    assert [
        blob for directory in [*directories, "chunks/ana"] for blob in await cluster.blobs.list(f"{directory}/")
    ] == []
    assert await cluster.documents.query(build_collection_query("", "mcp_api_keys")) == []
    assert (providers.users, providers.vectors) == ({"ben"}, {("ns2", "ben")})
    assert (await developer.get("/v1/dev/user/memories")).status_code == 401
    assert (await cluster.create_client().get(f"/v1/conversations/{shared_ids.pop()}/shared")).status_code == 404
    await assert_account_closed(ana)
    await assert_next_generation_empty(cluster)
    assert (await cluster.sign_in("ana").json("GET", "/v1/candidates/control"))["account_generation"] == 8
    differences = list_differences(await fetch_export(other_user), export_before)
    assert not differences, "\n".join(differences)


async def test_large_unowned_documents_do_not_block_the_wipe(cluster, ana):
    for number in range(40):
        await cluster.seed_documents({f"users/ana/screenshots/s{number}": {"base64": "x" * 300_000}})
        await cluster.seed_documents({f"users/ana/conversations/c0/photos/p{number}": {"base64": "x" * 300_000}})

    await ana.json("DELETE", DELETE_URL)

    removed = (await wait_for_wipe(cluster.documents, "ana"))["removed"]
    assert (removed["screenshots"], removed["photos"]) == (40, 40)
    assert await list_account_paths(cluster.documents, "ana") == []


async def test_the_wipe_completes_only_once_every_blob_prefix_is_empty(cluster, ana):
    prefixes = ("raw-live", "raw-sync", "raw-mobile-batch", "diagnostics", "syncing")
    directories = [*(f"{prefix}/ana/" for prefix in prefixes), "ana/people_profiles/p1/"]
    for directory in [*directories, "raw-live/ana2/"]:
        await cluster.blobs.put(f"{directory}sample.bin", AUDIO)

    await ana.json("DELETE", DELETE_URL)
    await wait_for_wipe(cluster.documents, "ana")

    assert [blob.name for directory in directories for blob in await cluster.blobs.list(directory)] == []
    assert len(await cluster.blobs.list("raw-live/ana2/")) == 1


@pytest.mark.emulators
async def test_the_wipe_completes_only_once_every_configured_bucket_is_empty(settings):
    bucket_types = ("recordings", "speech_profiles", "syncing", "canonical_audio", "derived_audio", "chat_files")
    bucket_settings = {
        f"AFTERWORD_{kind.upper()}_BUCKET": f"{settings['AFTERWORD_BUCKET']}-{index}"
        for index, kind in enumerate(bucket_types)
    }
    async with InProcessCluster(settings | bucket_settings) as cluster:
        buckets = cluster.blobs.get_buckets()
        for bucket, name in itertools.product(buckets, ("ana/c0.wav", "syncing/ana/1.wav", "ana2/c0.wav")):
            await bucket.put(name, AUDIO)

        await cluster.sign_in("ana").json("DELETE", DELETE_URL)
        await wait_for_wipe(cluster.documents, "ana")

        assert len(buckets) == 7
        for bucket in buckets:
            assert [len(await bucket.list(prefix)) for prefix in ("ana/", "syncing/ana/", "ana2/")] == [0, 0, 1]


async def test_a_pinecone_outage_delays_only_the_receipt(providers, cluster, ana):
    await cluster.seed_documents(build_historical_rows("ana", conversations=2, memories=2, tasks=2))
    providers.vectors |= {("ns_tchunks", "ana"), ("ns4", "ana")}
    providers.failures["vectors"] = [OUTAGE]

    await ana.json("DELETE", DELETE_URL)

    async def has_only_vectors_left():
        return providers.users == {"ben"} and not await list_account_paths(cluster.documents, "ana")

    await wait_until(has_only_vectors_left, 10)
    assert (await cluster.documents.get(FENCE_PATH)).data["wipe_status"] == "running"
    providers.failures.clear()
    await wait_for_wipe(cluster.documents, "ana")
    assert providers.vectors == {("ns2", "ben")}


async def test_embedded_wipe_leaves_no_user_text_on_disk_and_no_account_row_but_the_receipt(cluster):
    data_directory = cluster.env["AFTERWORD_DATA"]
    user = cluster.sign_in("uid-7f3a")
    await populate_account(cluster, user)
    await user.json("POST", "/v1/dev/keys", {"name": MARKER_WORD})
    assert find_files_containing(data_directory, MARKER_WORD)

    await user.json("DELETE", DELETE_URL, {"reason_details": MARKER_WORD})
    await wait_for_wipe(cluster.documents, user.uid)

    assert (
        find_files_containing(data_directory, MARKER_WORD) == find_files_containing(data_directory, "Discarded") == []
    )
    await cluster.wait_until_idle()
    with closing(sqlite3.connect(f"{data_directory}/documents.db")) as database:
        collections = {path for (path,) in database.execute("SELECT folder FROM documents")}
    assert collections == {"afterword", "account_deletions"}
    assert [file for file in Path(data_directory, "blobs").rglob("*") if file.is_file()] == []


async def test_the_wipe_resumes_after_a_crash_at_each_of_its_steps(providers, cluster):
    """Iteration `step` kills the service that makes the wipe's write number `step`."""
    for step in itertools.count(1):
        uid = f"user{step}"
        user = cluster.sign_in(uid)
        control = {f"users/{uid}/task_intelligence_control/state": {"account_generation": 4}, f"users/{uid}": {}}
        await cluster.seed_documents(build_historical_rows(uid, conversations=1, memories=1, tasks=1) | control)
        await cluster.blobs.put(f"chunks/{uid}/c0/1.000.bin", AUDIO)
        writes = []

        def crash_at_step(call, step=step, uid=uid, writes=writes):
            is_account_write = call.name in ("documents.commit", "blobs.delete") and call.touches(uid)
            if is_account_write or call.name == "documents.scrub":
                writes.append(call)
                if len(writes) == step:
                    cluster.spy.dead.add(call.service)

        async def has_crashed_or_completed(uid=uid):
            return cluster.spy.dead or "wiped_at" in (await cluster.documents.get(f"account_deletions/{uid}")).data

        cluster.spy.after[:] = [crash_at_step]
        await user.delete(DELETE_URL)
        await wait_until(has_crashed_or_completed)
        if not cluster.spy.dead:
            break
        service_name = cluster.spy.dead.pop()
        await cluster.kill(service_name)
        cluster.advance_clock(seconds=11)
        await cluster.start(service_name)
        assert (await wait_for_wipe(cluster.documents, uid))["generation"] == 5, step
        assert await list_account_paths(cluster.documents, uid) == await cluster.blobs.list(f"chunks/{uid}/") == [], (
            step
        )
    assert step > 8


async def test_a_server_killed_during_a_wipe_completes_it_after_restart(settings, tmp_path):
    async with ProcessCluster(settings, tmp_path / "log") as cluster, connect_backend(cluster.env) as backend:
        await seed_documents(
            backend.documents, build_historical_rows("ana", conversations=500, memories=6000) | UNOWNED_ROWS
        )
        ana = cluster.sign_in("ana")
        await ana.json("DELETE", DELETE_URL)

        async def has_removed_rows():
            return (await backend.documents.get(FENCE_PATH)).data.get("removed")

        await wait_until(has_removed_rows)
        cluster.kill()
        assert await list_account_paths(backend.documents, "ana")
        await cluster.start()

        await wait_for_wipe(backend.documents, "ana")
        await assert_account_closed(ana)
        await assert_next_generation_empty(cluster)
    assert find_files_containing(settings["AFTERWORD_DATA"], MARKER_WORD) == []


async def test_the_wipe_does_not_complete_while_a_service_or_provider_is_unavailable(providers, cluster, ana):
    await cluster.seed_documents(build_historical_rows("ana", memories=900, tasks=900))
    providers.failures["users"] = [OUTAGE]
    await cluster.stop("memory")
    await ana.json("DELETE", DELETE_URL)

    async def has_only_collections(collections):
        return {path.split("/")[2] for path in await list_account_paths(cluster.documents, "ana")} == collections

    await wait_until(lambda: has_only_collections({"memories"}))
    await cluster.start("memory")
    await wait_until(lambda: has_only_collections(set()))
    assert (await cluster.documents.get(FENCE_PATH)).data["wipe_status"] == "running"
    await assert_account_closed(cluster.sign_in("ana"))
    providers.failures.clear()
    await wait_for_wipe(cluster.documents, "ana")
    assert providers.users == {"ben"}


@pytest.mark.both_backends
async def test_requests_concurrent_with_a_deletion_leave_no_data(cluster, ana):
    await cluster.seed_documents(build_historical_rows("ana", memories=50))
    capture_body = {
        "transcript_segments": [{"text": "I live in Ghent. Remind me to call.", "is_user": True, "start": 0, "end": 5}]
    }

    async def send_until_closed(method, url, build_body=lambda _: None):
        for number in itertools.count():
            response = await ana.request(method, url, json=build_body(number))
            if response.status_code == 403:
                return
            assert response.status_code == 200, response.text
            started.add(url + method)

    async def delete_once_all_have_started():
        while len(started) < len(request_loops):
            await asyncio.sleep(0.01)
        await ana.json("DELETE", DELETE_URL)

    started = set()
    request_loops = [
        send_until_closed("POST", "/v3/memories", lambda n: {"content": f"Fact {n}"}),
        send_until_closed("POST", "/v1/action-items", lambda n: {"description": f"Task {n}"}),
        send_until_closed("POST", "/v1/conversations/from-segments", lambda _: capture_body),
        send_until_closed("POST", "/v1/dev/keys", lambda _: {"name": "k"}),
        send_until_closed("GET", "/v3/memories"),
    ]
    await asyncio.gather(delete_once_all_have_started(), *request_loops)
    await wait_for_wipe(cluster.documents, "ana")
    await cluster.wait_until_idle()

    assert await list_account_paths(cluster.documents, "ana") == []
    assert await cluster.documents.query(build_collection_query("", "dev_api_keys")) == []
    await assert_next_generation_empty(cluster)


@pytest.mark.parametrize("stalled_in", ["users/ana/memories", "users/ana/daily_summaries", "documents.scrub"])
async def test_a_stalled_wipe_whose_lease_was_reclaimed_does_not_delete_the_next_generation(cluster, ana, stalled_in):
    rows = build_historical_rows("ana", memories=1) | UNOWNED_ROWS
    await cluster.seed_documents(rows)
    stalled = asyncio.Event()
    resume = asyncio.Event()

    async def stall_first_match(call):
        is_target = call.name == stalled_in or (call.name == "documents.commit" and call.touches(stalled_in))
        if is_target and not stalled.is_set():
            stalled.set()
            await resume.wait()

    cluster.spy.before.append(stall_first_match)
    await ana.json("DELETE", DELETE_URL)
    await stalled.wait()
    await cluster.start_replica("privacy")

    async def is_wiped_after_lease_expiry():
        cluster.advance_clock(seconds=11)
        return "wiped_at" in (await cluster.documents.get(FENCE_PATH)).data

    await wait_until(is_wiped_after_lease_expiry)
    receipt = await cluster.documents.get(FENCE_PATH)
    await cluster.seed_documents(rows)  # The next generation uses the same paths.
    resume.set()
    await asyncio.sleep(0.5)
    await cluster.wait_until_idle()

    assert sorted(await list_account_paths(cluster.documents, "ana")) == sorted(rows)
    assert await cluster.documents.get(FENCE_PATH) == receipt


async def test_stale_events_and_jobs_write_nothing_and_the_account_can_be_deleted_again(cluster, ana):
    await ana.json("DELETE", DELETE_URL)
    await wait_for_wipe(cluster.documents, "ana")
    next_generation_rows = build_historical_rows("ana", conversations=1, memories=1)
    await cluster.seed_documents(next_generation_rows)

    async def enqueue_stale_work(tx):
        stale_owner = build_background_owner("ana", 0)
        cluster.services["conversations"].outbox.add(tx, stale_owner, ConversationProcessed(conversation_id="c0"))
        for kind in ("wipe_account", "protect_rest"):
            cluster.services["privacy"].jobs.enqueue(tx, stale_owner, kind)

    await run_transaction(cluster.documents, enqueue_stale_work)
    await cluster.wait_until_idle()
    assert {
        row.path: row.data
        for row in await cluster.documents.get_many(await list_account_paths(cluster.documents, "ana"))
    } == next_generation_rows

    await assert_account_closed(ana)
    assert (await ana.delete(DELETE_URL)).status_code == 403
    next_generation_user = cluster.sign_in("ana")
    await next_generation_user.json("DELETE", DELETE_URL)
    assert (await wait_for_wipe(cluster.documents, "ana"))["generation"] == 2
    await assert_account_closed(next_generation_user)


@pytest.mark.both_backends
async def test_unfinished_historical_markers_are_completed_and_terminal_ones_are_ignored(cluster):
    unfinished = {
        status: {"wipe_status": status} for status in ("pending", "running", "failed", "retrying", "deleting_auth")
    }
    terminal = {status: {"wipe_status": status} for status in ("cancelled", "billing_failed", "completed")}
    for uid, marker in (unfinished | terminal | {"oldest": {}}).items():
        await cluster.seed_documents(build_historical_rows(uid, memories=1))
        await cluster.seed_documents(
            {f"account_deletions/{uid}": marker | {"reason_details": MARKER_WORD, "wipe_job_id": "j1"}}
        )

    for uid in [*unfinished, "oldest"]:
        if uid == "oldest":
            await cluster.restart("privacy")
        receipt = await wait_for_wipe(cluster.documents, uid)
        assert receipt["wipe_job_id"] == "j1" and MARKER_WORD not in repr(receipt)
        assert await list_account_paths(cluster.documents, uid) == []
    for uid in terminal:
        assert await list_account_paths(cluster.documents, uid) == [f"users/{uid}/memories/m0"]


async def test_a_service_with_the_wrong_secret_accesses_no_marker(cluster):
    await cluster.stop("privacy")
    await cluster.seed_documents({FENCE_PATH: {"wipe_status": "pending"}})
    calls = []
    cluster.spy.before.append(calls.append)
    with pytest.raises(StartupError):
        await cluster.start("privacy", ENCRYPTION_SECRET="another-secret-" * 3)
    assert not any(call.touches("account_deletions") for call in calls)


async def test_a_marker_read_or_write_failure_returns_the_released_error_and_leaves_the_account_open(cluster, ana):
    cluster.spy.inject_failure("documents.commit", FENCE_PATH, times=1)
    response = await ana.delete(DELETE_URL)
    assert (response.status_code, response.json()) == (500, {"detail": "Could not delete account. Please try again."})
    cluster.spy.inject_failure("documents.get_many", FENCE_PATH, times=1)
    response = await ana.delete(DELETE_URL)
    assert (response.status_code, response.json()["detail"]["code"]) == (503, "account_deletion_state_unavailable")
    assert await ana.json("GET", "/v1/dev/keys") == []


async def test_a_cascading_delete_and_a_delete_all_remove_the_records_from_the_export(cluster, ana):
    text = f"I like {MARKER_WORD}. I will buy {MARKER_WORD} on Monday."
    capture_body = {"transcript_segments": [{"text": text, "is_user": True, "start": 0, "end": 5}]}
    conversation = await ana.json("POST", "/v1/conversations/from-segments", capture_body)
    await cluster.wait_until_idle()
    await cluster.blobs.put(f"chunks/ana/{conversation['id']}/1.000.bin", AUDIO)
    export = await ana.json("GET", "/v1/users/export")
    assert all(MARKER_WORD in repr(export[section]) for section in ("memories", "action_items", "task_data"))

    await ana.json("DELETE", f"/v1/conversations/{conversation['id']}?cascade=true")
    await cluster.wait_until_idle()
    assert MARKER_WORD not in repr(await fetch_export(ana)) + (await ana.get("/v1/knowledge-graph")).text.lower()
    await cluster.documents.scrub()
    assert find_files_containing(cluster.env["AFTERWORD_DATA"], MARKER_WORD) == []

    await cluster.seed_documents(build_historical_rows("ana", memories=1100))
    await ana.json("DELETE", "/v3/memories")
    assert (await ana.json("GET", "/v1/users/export"))["memories"] == []

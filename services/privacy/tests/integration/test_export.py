import json
import os

import httpx
import pytest

from afterword.api.common.v1.owner_pb2 import SURFACE_MCP, Owner
from afterword.api.privacy.v1.account_service_pb2 import ExportAccountRequest
from afterword.api.privacy.v1.account_service_pb2_grpc import AccountServiceStub
from afterword.common.errors import PermissionDeniedError
from services.privacy.tests.factories import AUDIO, PHOTO, build_historical_rows, populate_account
from services.privacy.tests.inspection import fetch_export, wait_for_wipe

RELEASED_KEYS = ["profile", "conversations", "memories", "people", "action_items", "task_data", "chat_messages"]


def build_large_people_rows(count):
    """Large enough that the first chunk is sent before the sections after `people` are read."""
    return {
        f"users/ana/people/p{index}": {"id": f"p{index}", "name": os.urandom(50_000).hex()} for index in range(count)
    }


@pytest.mark.both_backends
async def test_the_export_contains_every_live_record_once_and_no_deleted_record(cluster, ana, ben):
    live_ids = await populate_account(cluster, ana)

    response = await ana.get("/v1/users/export?stream=true")

    export = response.json()
    assert response.headers["content-disposition"] == 'attachment; filename="omi-export.json"'
    assert [key for key in export if key in RELEASED_KEYS] == RELEASED_KEYS and export["unreadable_rows"] == 0
    for section, ids in live_ids.items():
        assert sorted(record["id"] for record in export[section]) == sorted(ids), section
    assert "Discarded" not in response.text
    for text in ("Sealed marzipan", "Sold marzipan", "Bought marzipan number 3", "Order marzipan 1", "part 1.1"):
        assert text in response.text
    assert [conversation["id"] for conversation in export["conversations"]][1:] == ["c1", "c0"]

    tasks = export["task_data"]
    for section in ("candidates", "task_feedback", "task_interventions", "task_attention_overrides"):
        assert tasks[section], section
    for parents, nested in [
        ("goals", ["goal_events", "goal_history"]),
        ("workstreams", ["workstream_events", "workstream_artifact_refs", "workstream_continuation_checkpoints"]),
    ]:
        for section in nested:
            assert {record["parent_id"] for record in tasks[section]} == {tasks[parents][0]["id"]}, section

    zip_export, media = await fetch_export(ana)
    assert zip_export == export and any(file.endswith(AUDIO) for file in media.values()) and PHOTO in media.values()
    empty_export = await ben.json("GET", "/v1/users/export")
    del empty_export["format_version"]
    assert not any(empty_export.pop("task_data").values()) and not any(empty_export.values())


async def test_a_large_export_is_complete_and_counts_unreadable_rows(cluster, ana):
    rows = build_historical_rows("ana", conversations=2000, memories=4000, tasks=700)
    rows["users/ana/memories/m7"] |= {"data_protection_level": "enhanced"}
    rows["users/ana/messages/g1"] = {"id": "g1", "text": "not a ciphertext", "data_protection_level": "enhanced"}
    await cluster.seed_documents(rows)

    export = await ana.json("GET", "/v1/users/export")

    for section, count in {"conversations": 2000, "memories": 3999, "action_items": 700}.items():
        assert len(export[section]) == len({record["id"] for record in export[section]}) == count
    assert export["unreadable_rows"] == 2


@pytest.mark.parametrize("export_format", ["json", "zip"])
async def test_a_failure_returns_an_error_status_before_the_first_byte_and_aborts_the_connection_after(
    cluster, ana, export_format
):
    await cluster.seed_documents(build_large_people_rows(35))
    url = f"/v1/users/export?format={export_format}"
    clear_failure = cluster.spy.inject_failure("documents.query", "users/ana/", service="tasks")
    assert (await ana.get(url)).status_code == 503
    clear_failure()

    cluster.spy.inject_failure("documents.query", "users/ana/messages")
    async with ana.stream("GET", url) as response:
        assert response.status_code == 200
        with pytest.raises(httpx.RemoteProtocolError):
            await response.aread()


async def test_an_export_fails_if_the_account_is_deleted_concurrently(cluster, ana):
    await cluster.seed_documents(build_large_people_rows(30) | {"users/ana/folders/f1": {"id": "f1"}})

    async def wipe_before_the_last_read(call):
        if call.name == "documents.query" and call.touches("users/ana/folders"):
            cluster.spy.before.clear()
            await ana.json("DELETE", "/v1/users/delete-account")
            await wait_for_wipe(cluster.documents, "ana")

    cluster.spy.before.append(wipe_before_the_last_read)
    with pytest.raises(httpx.RemoteProtocolError):
        await ana.get("/v1/users/export")


async def test_export_requires_the_app_surface(cluster):
    request = ExportAccountRequest(owner=Owner(uid="ana", surface=SURFACE_MCP))
    with pytest.raises(PermissionDeniedError):
        await anext(cluster.create_stub(AccountServiceStub).ExportAccount(request))


async def test_the_export_and_import_commands_copy_an_account_and_leave_no_partial_file(
    cluster, ana, ben, cli, tmp_path
):
    await cluster.seed_documents(
        build_historical_rows("ana", conversations=1, memories=2) | build_large_people_rows(30)
    )
    output_directory = tmp_path / "out"
    output_directory.mkdir()
    file = output_directory / "ana.zip"
    clear_failure = cluster.spy.inject_failure("documents.query", "users/ana/messages")
    failed = await cli("export", file, "--user", "ana", cluster=cluster)
    assert failed.returncode == 1 and "was interrupted" in failed.stderr and list(output_directory.iterdir()) == []
    clear_failure()

    await cluster.seed_documents(
        {"users/ana/messages/g1": {"text": "not a ciphertext", "data_protection_level": "enhanced"}}
    )
    saved = await cli("export", file, "--user", "ana", cluster=cluster)
    assert (saved.returncode, saved.stderr) == (0, "Warning: 1 stored rows could not be read.\n")
    assert file.stat().st_mode & 0o077 == 0
    assert "already exists" in (await cli("export", file, "--user", "ben", cluster=cluster)).stderr
    restored = await cli("import", file, "--user", "ben", cluster=cluster)
    assert "memories: 2 restored, 0 skipped" in restored.stdout
    assert len(await ben.json("GET", "/v3/memories")) == 2

    file.write_text(json.dumps({"people": [{"id": "p"}], "chat_messages": [{}]}))
    rejected = await cli("import", file, "--user", "ben", cluster=cluster)
    assert rejected.returncode == 1 and "chat_messages, records 1 to 1: id" in rejected.stderr

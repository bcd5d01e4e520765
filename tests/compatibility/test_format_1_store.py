"""A data directory and a Firestore project that format 1 wrote open without data loss, and are migrated to format 2."""

import pytest

from afterword.common.backend import FORMAT_STAMP_PATH
from afterword.common.encryption import migration
from afterword.common.errors import UnavailableError
from services.conversations.tests.factories import build_row, seed_audio, seed_conversations
from services.conversations.tests.inspection import download_audio, get_conversation
from services.privacy.tests.inspection import list_account_paths, read_export_archive, wait_for_wipe
from tests.compatibility import format_1
from tests.compatibility.format_1 import PLAINTEXT_WORDS, find_response_differences, find_words, read_stored_bytes


@pytest.fixture
async def cluster(settings, backend_name, tmp_path):
    manifest = format_1.extract_fixture(backend_name, tmp_path)
    if backend_name == "gcp":
        update_times = await format_1.load_project(settings, tmp_path / "project.msgpack")
        format_1.replace_update_times(manifest["responses"], update_times)
    async with format_1.start_cluster_with_paused_sweep(settings, manifest) as running_cluster:
        yield running_cluster


async def list_descriptions(user):
    return [task["description"] for task in (await user.json("GET", "/v1/action-items"))["action_items"]]


async def list_memory_contents(user):
    return [memory["content"] for memory in await user.json("GET", "/v3/memories")]


@pytest.mark.both_backends
async def test_responses_are_unchanged_before_and_after_the_migration_which_leaves_no_plaintext(cluster, ana, tmp_path):
    expected_responses = cluster.manifest["responses"]
    assert {word for _, word in find_words(await read_stored_bytes(cluster), PLAINTEXT_WORDS)} == {*PLAINTEXT_WORDS}
    assert await find_response_differences(ana, expected_responses) == []

    await format_1.run_migration(cluster)

    assert find_words(await read_stored_bytes(cluster), PLAINTEXT_WORDS) == []
    assert (await cluster.documents.get(FORMAT_STAMP_PATH)).data["version"] == 2
    assert await find_response_differences(ana, expected_responses) == []
    expected_export, expected_media = read_export_archive((tmp_path / "export.zip").read_bytes())
    export, media = read_export_archive((await ana.get("/v1/users/export?format=zip")).content)
    assert format_1.DELETED_TASK_TEXT not in repr(export)
    expected_export, export = format_1.remove_deleted_task([expected_export, export])
    assert format_1.find_differences(expected_export, export, "export") == []
    assert media == expected_media


@pytest.mark.both_backends
async def test_keys_and_pending_work_survive_the_upgrade(cluster, ben):
    await format_1.run_migration(cluster)

    for key_name, url in (("developer_key", "/v1/dev/user/memories"), ("mcp_key", "/v1/mcp/memories")):
        memories = await cluster.create_client(cluster.manifest[key_name]).json("GET", url)
        assert "Bakes with green marzipan" in [memory["content"] for memory in memories]
    merged = await ben.json("GET", f"/v1/conversations/{cluster.manifest['pending_merge_id']}")
    texts = [segment["text"] for segment in merged["transcript_segments"]]
    assert texts == ["Marzipan fragment 0.", "Marzipan fragment 1."]
    assert await list_memory_contents(ben) == ["User lives in Turin."]
    assert await list_descriptions(ben) == ["Sell the marzipan mould"]


async def test_deletions_and_edits_survive_a_reprocess_and_a_merge(cluster, ana):
    await format_1.run_migration(cluster)
    conversation_ids = cluster.manifest["conversation_ids"]
    expected = sorted(await list_memory_contents(ana)), sorted(await list_descriptions(ana))
    assert "trombone" not in repr(expected) and "kayak" not in repr(expected)

    for name in ("hobby", "move", "merged"):
        await ana.json("POST", f"/v1/conversations/{conversation_ids[name]}/reprocess")
    await cluster.wait_until_idle()
    merge_request = {"conversation_ids": [conversation_ids["hobby"], conversation_ids["move"]], "reprocess": True}
    await ana.json("POST", "/v1/conversations/merge", merge_request)
    await cluster.wait_until_idle()
    cluster.advance_clock(minutes=11)
    await cluster.wait_until_idle()

    assert (sorted(await list_memory_contents(ana)), sorted(await list_descriptions(ana))) == expected
    assert (await ana.get(f"/v1/conversations/{conversation_ids['deleted']}")).status_code == 404
    stored_text = repr(await cluster.decrypted.read_account("ana")).lower()
    assert [word for word in format_1.DELETED_WORDS if word in stored_text] == []


async def test_the_migration_encrypts_historical_audio_but_keeps_the_protection_level_of_omis_rows(cluster, ana):
    await seed_conversations(cluster, "ana", build_row("historical"))
    expected_pcm = await seed_audio(cluster, "ana", "historical", [0], seconds=1)
    expected = await get_conversation(ana, "historical")

    await format_1.run_migration(cluster)

    assert await get_conversation(ana, "historical") == expected
    assert [blob.name.rpartition(".")[2] for blob in await cluster.blobs.list("chunks/ana/historical/")] == ["enc"]
    assert await download_audio(ana, expected) == expected_pcm


async def test_a_migrated_task_is_still_detected_as_a_duplicate(cluster, ana):
    await format_1.run_migration(cluster)
    descriptions = await list_descriptions(ana)

    await ana.json("POST", "/v1/action-items", {"description": "Buy marzipan"})

    assert await list_descriptions(ana) == descriptions


async def test_the_migration_resumes_after_failed_commits_and_keeps_a_concurrent_edit(cluster, ana, monkeypatch):
    monkeypatch.setattr(migration, "PAGE_SIZE", 2)
    monkeypatch.setattr(migration, "PAGES_PER_JOB_RUN", 1)
    task_ids = [task["id"] for task in cluster.manifest["responses"]["/v1/action-items"]["action_items"]]
    edited_paths = []
    failed_paths = set()

    async def inject_edit_and_failures(call):
        """Edits the first task that is about to be rewritten, and fails the first rewrite of each planning row."""
        if call.name != "documents.commit":
            return
        rewritten_paths = [write.path for write in call.args[0] if isinstance(get_rewrite_times(write), dict)]
        for path in rewritten_paths:
            if path.rpartition("/")[2] in task_ids and not edited_paths:
                edited_paths.append(path)
                await cluster.seed_documents(
                    {path: (await cluster.decrypted.get(path)).data | {"description": "Edited marzipan"}}
                )
            if "/workstreams/" in path and len(failed_paths) < 3 and path not in failed_paths:
                failed_paths.add(path)
                raise UnavailableError("Storage is unavailable")

    def get_rewrite_times(write):
        return (write.data or {}).get("encryption_rewrite_times")

    cluster.spy.before.append(inject_edit_and_failures)
    await format_1.run_migration(cluster)

    assert len(failed_paths) == 3
    assert (await cluster.decrypted.get(edited_paths[0])).data["description"] == "Edited marzipan"
    assert find_words(await read_stored_bytes(cluster), PLAINTEXT_WORDS) == []


async def test_the_migration_writes_nothing_to_a_deleted_account(cluster, ana):
    await ana.json("DELETE", "/v1/users/delete-account")

    await format_1.run_migration(cluster)

    await wait_for_wipe(cluster.documents, "ana")
    assert await list_account_paths(cluster.documents, "ana") == []
    assert await cluster.blobs.list("ana/") == []

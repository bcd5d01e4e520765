import asyncio
import json
import zipfile
from pathlib import Path

import pytest

from services.privacy.tests.factories import (
    AUDIO,
    OMI_EXPORT,
    PERSON,
    build_historical_rows,
    build_zip,
    create_local_cluster,
    populate_account,
)
from services.privacy.tests.inspection import (
    fetch_export,
    find_files_containing,
    list_account_paths,
    list_differences,
    read_export_archive,
    wait_for_wipe,
)

IMPORT_URL = "/v1/users/import"
FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures"
SMALL_EXPORT = json.dumps(
    {"profile": {"name": "Ana"}, "people": [PERSON], "chat_messages": [{"id": "g1", "text": "Hi"}]}
).encode()


async def assert_account_round_trips(source, target):
    ana = source.sign_in("ana")
    await populate_account(source, ana)
    archive = (await ana.get("/v1/users/export?format=zip")).content
    target_user = target.sign_in("ana")

    first_result = await target_user.json("POST", IMPORT_URL, content=archive)
    await target.wait_until_idle()

    assert (first_result["restored"], first_result["skipped"]) == (first_result["total"], 0), first_result
    differences = list_differences(read_export_archive(archive), await fetch_export(target_user))
    for url in ("/v3/memories", "/v1/action-items", "/v1/goals/all"):
        differences += list_differences(await ana.json("GET", url), await target_user.json("GET", url), url)
    assert not differences, "\n".join(differences)
    assert (await target_user.get("/v1/sync/audio/c0/a1?format=pcm")).content == AUDIO

    export_before = await fetch_export(target_user)
    second_result = await target_user.json("POST", IMPORT_URL, content=archive)
    assert (second_result["restored"], second_result["skipped"]) == (0, first_result["total"])
    assert await fetch_export(target_user) == export_before


@pytest.mark.both_backends
async def test_an_account_imports_completely_from_the_embedded_back_end_and_a_second_import_changes_nothing(
    cluster, tmp_path
):
    async with create_local_cluster(tmp_path) as source:
        await assert_account_round_trips(source, cluster)


@pytest.mark.emulators
async def test_an_account_imports_completely_into_the_embedded_back_end_with_its_text_encrypted(cluster, tmp_path):
    async with create_local_cluster(tmp_path) as target:
        await assert_account_round_trips(cluster, target)
    for text in ("Bought marzipan", "We talked about", "Plain marzipan", "a photo of", "marzipanmarzipan"):
        assert find_files_containing(tmp_path / "local", text) == [], text


async def test_an_omi_export_is_restored_without_its_plan_and_overwrites_no_later_edit_or_deletion(cluster, ana):
    await ana.json("PATCH", "/v1/users/language", {"language": "en"})
    result = await ana.json("POST", IMPORT_URL, OMI_EXPORT)

    assert (result["restored"], result["ignored"]) == (6, ["daily_summaries"])
    profile = await ana.json("GET", "/v1/users/profile")
    assert (profile["name"], profile["language"], "subscription" in profile) == ("Ana", "en", False)
    assert (await ana.json("GET", "/v1/conversations/c1"))["transcript_segments"][0]["text"] == "Only on Sundays."
    assert [(memory["id"], memory["uid"]) for memory in await ana.json("GET", "/v3/memories")] == [("m1", "ana")]
    assert (await ana.json("GET", "/v1/users/export"))["chat_messages"][0]["text"] == "When is the ferry?"

    await ana.json("PATCH", "/v1/action-items/t1", {"completed": True})
    await ana.json("POST", IMPORT_URL, OMI_EXPORT)
    assert (await ana.json("GET", "/v1/action-items/t1"))["completed"]

    for path in ("/v3/memories/m1", "/v1/action-items/t1", "/v1/conversations/c1"):
        await ana.json("DELETE", path)
    await cluster.wait_until_idle()
    assert (await ana.json("POST", IMPORT_URL, OMI_EXPORT))["restored"] == 0
    export = await ana.json("GET", "/v1/users/export")
    assert export["memories"] == export["action_items"] == export["conversations"] == []


@pytest.mark.settings(AFTERWORD_IMPORT_RETRY_SECONDS="0")
async def test_a_partially_failed_import_reports_the_error_and_resumes_when_resent(cluster, ana, ben):
    await cluster.seed_documents(build_historical_rows("ana", conversations=3, memories=450, tasks=5))
    export = await ana.json("GET", "/v1/users/export")
    clear_failure = cluster.spy.inject_failure("documents.commit", "users/ben/action_items")

    response = await ben.post(IMPORT_URL, json=export, headers={"Accept": "application/x-ndjson"})

    *steps, last = map(json.loads, response.text.splitlines())
    assert last["status"] == 503 and not any(step["complete"] for step in steps)
    assert [step["restored"] for step in steps if step["restored"]] == [3, 203, 403, 453]
    clear_failure()
    results = await asyncio.gather(*(ben.json("POST", IMPORT_URL, export) for _ in range(2)))
    assert sum(result["restored"] for result in results) == 5
    copy = await ben.json("GET", "/v1/users/export")
    assert [len(copy[section]) for section in ("conversations", "memories", "action_items")] == [3, 450, 5]


async def test_an_import_retries_throttled_commits_in_every_service(cluster, ana):
    for collection in ("people", "conversations", "memory_items", "action_items"):
        cluster.spy.inject_failure("documents.commit", f"users/ana/{collection}", times=2)

    assert (await ana.json("POST", IMPORT_URL, OMI_EXPORT))["restored"] == 6


async def test_an_archive_with_backslashes_in_its_member_names_restores_its_media(ana):
    result = await ana.json("POST", IMPORT_URL, content=(FIXTURE_DIRECTORY / "export-backslashes.zip").read_bytes())

    assert [result["sections"][section]["restored"] for section in ("conversations", "media")] == [1, 4]
    assert "ignored" not in result and len((await fetch_export(ana))[1]) == 4


async def test_an_export_states_its_format_version_and_a_later_one_is_rejected(cluster, ana):
    export = await ana.json("GET", "/v1/users/export")
    assert next(iter(export.items())) == ("format_version", 2)

    for version, expected_message in [(3, "format_version 3"), ("two", "must be a positive integer")]:
        version_first = {"format_version": version, "people": [PERSON], "memories": "another layout"}
        version_last = {"people": [PERSON], "format_version": version}
        for content in (version_first, version_last):
            response = await ana.post(IMPORT_URL, json=content)
            assert response.status_code == 422 and expected_message in response.json()["detail"], response.text
    assert await list_account_paths(cluster.documents, "ana") == []
    assert "ignored" not in await ana.json("POST", IMPORT_URL, export)


def corrupt_archive(archive, old, new):
    assert old in archive
    return archive.replace(old, new)


@pytest.mark.settings(AFTERWORD_IMPORT_MAX_BYTES=str(60 * 2**20))
async def test_a_truncated_invalid_or_oversized_file_returns_a_specific_error_and_changes_nothing(cluster, ana):
    def build_export_with_section(section, value):
        return json.dumps(json.loads(SMALL_EXPORT) | {section: value}).encode()

    async def stream_oversized_body():
        for _ in range(200):
            yield b" " * 2**20

    uncompressed_archive = build_zip({"omi-export.json": SMALL_EXPORT}, zipfile.ZIP_STORED)
    for content, status, expected_message in [
        (b"", 422, "The file is empty"),
        (SMALL_EXPORT[:-1], 422, "truncated at chat_messages"),
        (SMALL_EXPORT[:70], 422, "truncated at people, record 1"),
        (SMALL_EXPORT + SMALL_EXPORT, 422, "not valid JSON"),
        (b"name,phone\nInes,1", 422, "must be a JSON object or a ZIP archive"),
        (b"\x89PNG\r\n", 422, "neither a ZIP archive nor JSON"),
        (b'[{"title": "A chat"}]', 422, "must be a JSON object"),
        (b'{"profile": {"name": "x"}, "tweets": []}', 422, "not an export"),
        (build_export_with_section("memories", {"a": 1}), 422, "memories must be a list"),
        (build_export_with_section("memories", ["tea"]), 422, "memories, record 1 must be an object"),
        (build_export_with_section("memories", [{"memory": "tea"}]), 422, "In memories, records 1 to 1"),
        (build_export_with_section("conversations", [{"id": "c", "transcript_segments": 3}]), 422, "In conversations"),
        (build_export_with_section("task_data", {"goal_events": [{"id": 1}]}), 422, "In goal_events"),
        (
            build_export_with_section("folders", [{"id": "f", "name": "x" * 2**20}]),
            422,
            "larger than the limit of 1 MB",
        ),
        (
            build_export_with_section("folders", [{"id": "f", "size": 2**63}]),
            422,
            "folders, record 1, a number is too large",
        ),
        (b'{"people": [{"id": ' + b"[" * 100_000, 422, "nested more than"),
        (b'{"people": [{"id": "' + b"x" * 49 * 2**20, 413, "a record is larger than"),
        (uncompressed_archive[:-30], 422, "truncated or corrupt"),
        (corrupt_archive(uncompressed_archive, b"Ines", b"Anna"), 422, "truncated or corrupt"),
        (build_zip({"holiday.jpg": b"x"}), 422, "must hold one omi-export.json"),
        (build_zip({"omi-export.json": SMALL_EXPORT}, zipfile.ZIP_BZIP2), 422, "no compression other than deflate"),
        (build_zip({"omi-export.json": SMALL_EXPORT, "media/../../x": b"x"}), 422, "In media"),
        (build_zip({"omi-export.json": SMALL_EXPORT, "media/x": bytes(65 * 2**20)}), 413, "200 times its size"),
        (bytes(61 * 2**20), 413, "The file is larger than the limit"),
        (stream_oversized_body(), 413, "The file is larger than the limit"),
    ]:
        response = await ana.post(IMPORT_URL, content=content)
        assert response.status_code == status and expected_message in response.json()["detail"], (
            expected_message,
            response.text,
        )
    assert "request body" in (await ana.post(IMPORT_URL, files={"file": SMALL_EXPORT})).json()["detail"]
    assert await list_account_paths(cluster.documents, "ana") == []


async def test_a_reencoded_or_repacked_export_imports_identically(cluster):
    resaved = (
        b"\xef\xbb\xbf"
        + json.dumps(json.loads(SMALL_EXPORT) | {"memories": None}, indent=2).replace("\n", "\r\n").encode()
    )
    macos_finder_members = {
        "Ana/omi-export.json": SMALL_EXPORT,
        "__MACOSX/Ana/._omi-export.json": b"x",
        "Ana/media/.DS_Store": b"x",
    }
    for number, content in enumerate(
        [
            resaved,
            SMALL_EXPORT.decode().encode("utf-16"),
            build_zip(macos_finder_members),
            build_zip({"backup (1).json": SMALL_EXPORT}),
        ]
    ):
        user = cluster.sign_in(f"user{number}")
        assert (await user.json("POST", IMPORT_URL, content=content))["restored"] == 3
        assert (await user.json("GET", "/v1/users/export"))["people"] == [
            PERSON | {"created_at": "2026-01-05T09:00:00Z"}
        ]


async def test_an_import_does_not_write_to_the_accounts_next_generation(cluster, ana):
    async def wipe_after_first_commit(call):
        if call.name == "documents.commit" and call.touches("users/ana/people"):
            cluster.spy.after.clear()
            await ana.json("DELETE", "/v1/users/delete-account")
            await wait_for_wipe(cluster.documents, "ana")

    cluster.spy.after.append(wipe_after_first_commit)
    assert (await ana.post(IMPORT_URL, json=OMI_EXPORT)).status_code == 403
    assert await list_account_paths(cluster.documents, "ana") == []

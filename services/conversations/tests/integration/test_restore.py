"""Restoring exports into another account, in any order, and restoring what the owner deleted."""

import json
from collections import Counter
from types import SimpleNamespace

import pytest

from afterword.api.common.v1.account_data_service_pb2 import RestoreSectionRequest
from afterword.api.common.v1.account_data_service_pb2_grpc import AccountDataServiceStub
from afterword.api.common.v1.owner_pb2 import SURFACE_DEVELOPER_KEY, Owner
from afterword.common.errors import InvalidArgumentError, PermissionDeniedError
from services.conversations.tests.factories import (
    TRANSCRIPT_LINES,
    build_row,
    build_segment,
    create_conversation,
    merge_conversations,
    restore_section,
    seed_audio,
    seed_conversations,
    seed_photos,
    split_conversation,
)
from services.conversations.tests.inspection import (
    CONVERSATIONS_URL,
    download_audio,
    export_section,
    get_conversation,
    get_source,
    get_texts,
    list_conversation_ids,
    list_memories,
    list_tasks,
)
from services.conversations.tests.synchronization import run_delayed_jobs

SECTIONS = ("conversation_tombstones", "conversations", "media")
FIRST_LINES = TRANSCRIPT_LINES[:2]
SECOND_LINES = TRANSCRIPT_LINES[2:]


async def export_sections(cluster, user):
    return {section: await export_section(cluster, user, section) for section in SECTIONS}


def convert_to_format_1(backup):
    """Drop what a format 1 export lacks."""
    del backup["conversation_tombstones"].records[:]
    records = backup["conversations"].records
    values = [json.loads(record) for record in records]
    records[:] = [json.dumps(value | {"state": None}).encode() for value in values]
    return backup


async def restore_sections(cluster, user, backup, **options):
    """Return (restored, skipped, skipped_deleted) for conversations and for media."""
    stub = cluster.create_stub(AccountDataServiceStub, "conversations")
    counts = []
    for section, content in backup.items():
        request = RestoreSectionRequest(
            owner=user.owner, section=section, records=content.records, files=content.files, **options
        )
        response = await stub.RestoreSection(request)
        counts.append((response.restored, response.skipped, response.skipped_deleted))
    return counts[1:]


async def copy_account(cluster, source, target):
    content = (await source.get("/v1/users/export")).raise_for_status().content
    (await target.post("/v1/users/import", content=content)).raise_for_status()
    await cluster.wait_until_idle()


async def send_session(user, session_id, lines, **body):
    segments = [build_segment(line, 5 * index) for index, line in enumerate(lines)]
    request = {"transcript_segments": segments, "client_session_id": session_id} | body
    return await user.json("POST", f"{CONVERSATIONS_URL}/from-segments", request)


async def count_lines(user):
    return Counter(
        text for conversation in await user.json("GET", CONVERSATIONS_URL) for text in get_texts(conversation)
    )


async def list_derived_ids(user):
    return {item["id"] for item in [*await list_memories(user), *await list_tasks(user)]}


@pytest.mark.parametrize("export_format", [1, 2])
@pytest.mark.parametrize("operation", ["merge", "split"])
async def test_backups_from_before_and_after_a_replacement_never_duplicate_a_segment(
    cluster, ana, operation, export_format
):
    await seed_conversations(cluster, "ana", build_row("a"), build_row("b", 100))
    older_backup = await export_sections(cluster, ana)
    await seed_conversations(cluster, "ana", build_row("c", 200))
    await (
        merge_conversations(cluster, ana, "abc")
        if operation == "merge"
        else split_conversation(cluster, ana, "a", "a-1")
    )
    newer_backup = await export_sections(cluster, ana)
    if export_format == 1:
        older_backup = convert_to_format_1(older_backup)
        newer_backup = convert_to_format_1(newer_backup)
    for uid, backups in {
        "ben": [newer_backup, older_backup],
        "cai": [older_backup, newer_backup, older_backup, newer_backup],
    }.items():
        for backup in backups:
            await restore_sections(cluster, cluster.sign_in(uid), backup)
        assert await count_lines(cluster.sign_in(uid)) == await count_lines(ana)
    assert await list_conversation_ids(cluster.sign_in("ben")) == await list_conversation_ids(ana)
    assert (await cluster.sign_in("ben").delete(f"{CONVERSATIONS_URL}/a")).status_code == 409


async def test_a_skipped_merge_result_passes_its_memories_and_tasks_to_the_existing_sources(cluster, ana, ben):
    source_ids = [
        await create_conversation(ana, *FIRST_LINES),
        await create_conversation(ana, *SECOND_LINES, start_seconds=100),
    ]
    await restore_sections(cluster, ben, await export_sections(cluster, ana))
    await merge_conversations(cluster, ana, source_ids)
    await copy_account(cluster, ana, ben)
    await ben.delete(f"{CONVERSATIONS_URL}/{source_ids[0]}?cascade=true")
    assert [task["description"] for task in await list_tasks(ben)] == ["Call the plumber"]
    assert [memory["content"] for memory in await list_memories(ben)] == ["User likes green tea."]


async def test_a_backup_never_restores_segments_deleted_under_another_id(cluster, ana, ben):
    summary = {"title": "Zebras", "overview": "They discussed zebras."}
    await seed_conversations(
        cluster,
        "ana",
        build_row("a", 0, [build_segment("Zebras are striped.", 0)], structured=summary),
        build_row("b", 100),
    )
    await restore_sections(cluster, ben, await export_sections(cluster, ana))
    result = await merge_conversations(cluster, ana, "ab")
    await ben.delete(f"{CONVERSATIONS_URL}/a")
    newer_backup = await export_sections(cluster, ana)
    assert (await restore_sections(cluster, ben, newer_backup))[0] == (0, 1, 1)
    assert await list_conversation_ids(ben) == ["b"]
    await restore_sections(cluster, ben, newer_backup, restore_deleted=True)
    assert get_texts(await get_conversation(ben, result["id"])) == ["Zebras are striped."]
    assert await count_lines(ben) == await count_lines(ana)


async def test_a_session_id_is_recognised_under_each_later_user_id(cluster, ana, ben):
    ids = {name: (await send_session(ana, name, [f"{name} speaks"]))["id"] for name in ("live", "a", "b", "deleted")}
    result = await merge_conversations(cluster, ana, [ids["a"], ids["b"]])
    await ana.delete(f"{CONVERSATIONS_URL}/{ids['deleted']}")
    cai = cluster.sign_in("cai")
    for source, target in ((ana, ben), (ben, cai)):
        await restore_sections(cluster, target, await export_sections(cluster, source))
        responses = {name: await send_session(target, name, [f"{name} speaks"]) for name in ids}
        assert all(response["replayed"] for response in responses.values())
        assert (responses["live"]["id"], responses["deleted"]["discarded"]) == (ids["live"], True)
        assert (responses["a"]["id"], responses["a"]["successor_ids"]) == (result["id"], [result["id"]])
        assert await list_conversation_ids(target) == await list_conversation_ids(ana)


@pytest.mark.parametrize("is_merged", [False, True])
async def test_a_session_sent_before_the_import_is_not_duplicated(cluster, ana, ben, is_merged):
    source_ids = [
        (await send_session(ana, name, lines))["id"] for name, lines in (("1", FIRST_LINES), ("2", SECOND_LINES))
    ]
    if is_merged:
        await merge_conversations(cluster, ana, source_ids)
    await send_session(ben, "1", FIRST_LINES)
    await restore_sections(cluster, ben, await export_sections(cluster, ana))
    assert await count_lines(ben) == Counter([*FIRST_LINES, *SECOND_LINES])


async def test_a_session_id_in_a_format_1_export_is_recognised(cluster, ana, ben):
    original = await send_session(ana, "s", FIRST_LINES)
    await restore_sections(cluster, ben, convert_to_format_1(await export_sections(cluster, ana)))
    assert (await send_session(ben, "s", FIRST_LINES))["id"] == original["id"]
    assert await list_conversation_ids(ben) == [original["id"]]


@pytest.mark.parametrize("history", ["none", "merge", "split"])
async def test_resending_a_session_with_restore_deleted_recreates_only_the_deleted_segments(cluster, ana, history):
    lines = [*FIRST_LINES, *SECOND_LINES]
    deleted_id = original_id = (await send_session(ana, "s", lines))["id"]
    if history == "merge":
        other_id = await create_conversation(ana, "Goodbye.")
        deleted_id = (await merge_conversations(cluster, ana, [original_id, other_id]))["id"]
    elif history == "split":
        segment_id = (await get_conversation(ana, original_id))["transcript_segments"][2]["id"]
        deleted_id = (await split_conversation(cluster, ana, original_id, segment_id))[0]["id"]
    await ana.delete(f"{CONVERSATIONS_URL}/{deleted_id}?cascade=true")
    remaining = await list_conversation_ids(ana)
    assert (await send_session(ana, "s", lines))["replayed"] is True
    assert await list_conversation_ids(ana) == remaining
    conversation = await send_session(ana, "s", lines, restore_deleted=True)
    assert (conversation["id"] == original_id, "replayed" in conversation) == (history != "split", False)
    await ana.delete(f"{CONVERSATIONS_URL}/{conversation['id']}?cascade=true")
    responses = [await send_session(ana, "s", lines, restore_deleted=True) for _ in range(2)]
    assert ["replayed" in response for response in responses] == [False, True]
    await ana.delete(f"{CONVERSATIONS_URL}/{deleted_id if history != 'none' else 'unknown'}?cascade=true")
    await run_delayed_jobs(cluster)
    assert await count_lines(ana) == Counter(lines)
    assert len(await list_memories(ana)) == 2
    assert len(await list_tasks(ana)) == 2


@pytest.mark.both_backends
async def test_restore_deleted_recreates_a_conversation_and_its_media(cluster, ana):
    await seed_conversations(cluster, "ana", build_row("a"), build_row("b", 100), build_row("kept", 200))
    await seed_photos(cluster, "ana", "a", p=1)
    pcm = await seed_audio(cluster, "ana", "a", [0], 0.1)
    await cluster.blobs.put("ana/a.wav", b"RIFF")
    result = await merge_conversations(cluster, ana, "ab")
    backup = await export_sections(cluster, ana)
    await ana.delete(f"{CONVERSATIONS_URL}/{result['id']}")
    assert await restore_sections(cluster, ana, backup) == [(0, 2, 1), (0, 4, 4)]
    assert await restore_sections(cluster, ana, backup, restore_deleted=True) == [(1, 1, 0), (4, 0, 0)]
    await run_delayed_jobs(cluster)
    conversation = await get_conversation(ana, result["id"])
    assert get_texts(conversation) == get_texts(result)
    assert conversation["photos"] == result["photos"]
    assert await download_audio(ana, conversation) == pcm
    assert (await export_section(cluster, ana, "media")).files == backup["media"].files


async def test_a_restored_conversation_keeps_ids_and_owner_edits_and_follows_corrections(cluster, ana, ben):
    result = await merge_conversations(
        cluster,
        ana,
        [
            await create_conversation(ana, *FIRST_LINES),
            await create_conversation(ana, *SECOND_LINES, start_seconds=100),
        ],
    )
    url = f"{CONVERSATIONS_URL}/{result['id']}"
    await ana.json("PATCH", f"{url}/summary", {"content": "Mine"})
    await ana.json("PATCH", f"{url}/action-items/0", {"old_description": "Send the lease", "description": "Post it"})
    await copy_account(cluster, ana, ben)
    correction = {"segment_id": result["transcript_segments"][0]["id"], "text": "I live in Bruges."}
    outcomes = []
    for user in (ana, ben):
        await user.json("PATCH", f"{url}/segments/text", correction)
        await cluster.wait_until_idle()
        source = await get_source(cluster, user, result["id"])
        summary = (await get_conversation(user, result["id"]))["structured"]
        outcomes.append(
            (
                sorted(memory["content"] for memory in await list_memories(user)),
                sorted((task["id"], task["description"]) for task in await list_tasks(user)),
                [item["description"] for item in summary["action_items"]],
                summary["overview"],
                [item.id for item in (source.extraction.facts[1], *source.extraction.tasks)],
                list(source.ancestor_ids),
                list(source.segments),
            )
        )
    assert outcomes[1] == outcomes[0]
    assert outcomes[0][0] == ["User likes green tea.", "User lives in Bruges."]


async def test_the_text_of_deleted_items_is_neither_exported_nor_extracted_again(cluster, ana, ben):
    conversation_id = await create_conversation(ana, *FIRST_LINES)
    (memory,) = await list_memories(ana)
    (task,) = await list_tasks(ana)
    await ana.delete(f"/v3/memories/{memory['id']}")
    await ana.delete(f"/v1/action-items/{task['id']}")
    (record,) = (await export_section(cluster, ana, "conversations")).records
    assert [text for text in (memory["content"], task["description"]) if text.encode() in record] == []
    await copy_account(cluster, ana, ben)
    conversation = await ben.json("POST", f"{CONVERSATIONS_URL}/{conversation_id}/reprocess")
    await cluster.wait_until_idle()
    assert await list_derived_ids(ben) == set()
    assert conversation["structured"]["action_items"] == []


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"transcript_segments": [{}] * 200_001}, "transcript_segments exceeds the limit"),
        ({"state": {"descents": [{}] * 5001}}, "ancestors exceeds the limit"),
        ({"state": {"descents": [{"conversation_id": "c"}]}}, "its own ancestor"),
        ({"state": []}, "state must be an object"),
    ],
)
async def test_an_oversized_or_malformed_record_is_rejected(cluster, ana, fields, message):
    record = json.dumps({"id": "c", "created_at": "2026-01-01"} | fields).encode()
    with pytest.raises(InvalidArgumentError, match=message):
        await restore_section(cluster, ana, "conversations", records=[record], validate_only=True)


async def test_a_key_is_served_neither_the_export_nor_the_extraction(cluster, ana):
    conversation_id = await create_conversation(ana, *FIRST_LINES)
    key_user = SimpleNamespace(
        owner=Owner(uid="ana", surface=SURFACE_DEVELOPER_KEY, credential_issued_at=ana.owner.credential_issued_at)
    )
    source = await get_source(cluster, key_user, conversation_id)
    assert (bool(source.title), source.HasField("extraction"), list(source.segments)) == (True, False, [])
    with pytest.raises(PermissionDeniedError):
        await export_section(cluster, key_user, "conversations")

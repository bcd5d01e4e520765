"""A deleted task stays deleted when an extractor rewords it and assigns a new id, in any account."""

import json

import pytest

from afterword.api.common.v1 import account_data_service_pb2 as account_data
from afterword.api.common.v1.account_data_service_pb2_grpc import AccountDataServiceStub
from afterword.api.conversations.v1.source_service_pb2 import SOURCE_STATE_DELETED, SOURCE_STATE_LIVE
from afterword.api.tasks.v1.conversation_task_service_pb2 import FindDeletedEntriesRequest
from afterword.api.tasks.v1.conversation_task_service_pb2_grpc import ConversationTaskServiceStub
from afterword.common.clock import to_timestamp
from afterword.tasks.domain.similarity import extract_terms
from services.tasks.tests.factories import (
    ACCEPTED_FIELDS,
    TASKS_URL,
    build_legacy_row,
    build_proposal,
    build_time,
    export_section,
    list_candidates,
    list_descriptions,
    list_tasks,
    read_document_versions,
    read_rows,
    resolve_candidate,
    seed_rows,
)
from services.tasks.tests.fake_source_service import build_extracted_task, install_fake_sources, sync_sources
from services.tasks.tests.integration.planning import factories as planning

TRANSCRIPT = "I will ring the bank and post the lease. I must also water the ferns."
SECTIONS = ("task_tombstones", "workstreams", "action_items", "candidates", "staged_tasks")


@pytest.fixture(autouse=True)
def sources(monkeypatch):
    fake_sources = install_fake_sources(monkeypatch)
    fake_sources.set_transcript("c1", s1=TRANSCRIPT, s2="That is all.")
    return fake_sources


@pytest.fixture
def extract_and_sync(sources, cluster):
    async def sync_extraction(user, *descriptions, conversation_id="c1", **fields):
        sources.set_extraction(
            conversation_id, *(build_extracted_task(description, "s1", **fields) for description in descriptions)
        )
        await sync_sources(cluster, user, conversation_id)

    return sync_extraction


async def delete_task(user, description):
    [task] = [task for task in await list_tasks(user) if task["description"] == description]
    await user.json("DELETE", f"{TASKS_URL}/{task['id']}")


async def export_account(cluster, user):
    return {name: (await export_section(cluster, user, name))[0] for name in SECTIONS}


async def restore_account(cluster, user, export, **options):
    """Return the total of `restored` and of `skipped_deleted`."""
    responses = []
    for name, records in export.items():
        encoded = [json.dumps(record).encode() for record in records]
        request = account_data.RestoreSectionRequest(owner=user.owner, section=name, records=encoded, **options)
        responses.append(await cluster.create_stub(AccountDataServiceStub, "tasks").RestoreSection(request))
    return sum(response.restored for response in responses), sum(response.skipped_deleted for response in responses)


@pytest.mark.parametrize("restructure", [None, "merge", "split"])
@pytest.mark.parametrize("uid", ["ana", "ben"])
@pytest.mark.parametrize("origin", ["capture", "omi", "omi_candidate"])
async def test_reworded_task_stays_deleted_and_other_tasks_of_its_segment_are_captured(
    cluster, ana, sources, extract_and_sync, origin, uid, restructure
):
    if origin == "omi_candidate":
        row = build_proposal("Ring the bank", evidence_refs=[planning.build_conversation_ref("c1")]) | ACCEPTED_FIELDS
        await seed_rows(cluster, "candidates", {"old": row | {"result_task_id": "t1"}})
    if origin != "capture":
        await seed_rows(cluster, "action_items", {"t1": build_legacy_row("Ring the bank", conversation_id="c1")})
        sources.segments["c1"] = {"s1"}
    else:
        await extract_and_sync(ana, "Ring the bank", "Post the lease")
    await delete_task(ana, "Ring the bank")
    await cluster.wait_until_idle()
    user = cluster.sign_in(uid)
    conversation_id = "c1"
    if uid != "ana":
        export = await export_account(cluster, ana)
        assert "bank" not in repr(export)
        assert not any(
            cluster.get_cipher("ana").compute_digest("task term", term)[:16] in repr(export)
            for term in ("ring", "bank")
        )
        await restore_account(cluster, user, export)
    if restructure == "merge":
        sources.set_extraction("c2")
        conversation_id = "merged"
        sources.merge_sources(conversation_id, "c1", "c2")
    elif restructure == "split":
        conversation_id = "second"
        sources.split_source("c1", "first", conversation_id, {"s1"})

    for _ in range(2):
        await extract_and_sync(
            user, "Water ferns", "Mail lease papers", "Phone the bank manager", conversation_id=conversation_id
        )
        assert sorted(await list_descriptions(user)) == ["Mail lease papers", "Water ferns"]
    assert await planning.find_paths_containing(cluster, "bank", uid) == []


async def test_deleted_task_that_is_no_longer_extracted_suppresses_no_other_task(ana, extract_and_sync):
    await extract_and_sync(ana, "Post the lease")
    await delete_task(ana, "Post the lease")
    await extract_and_sync(ana, "Water the ferns")
    assert await list_descriptions(ana) == ["Water the ferns"]


async def test_reused_item_id_is_ignored_when_positions_are_disjoint(cluster, ana, sources, extract_and_sync):
    await extract_and_sync(ana, "Post the lease", id="same")
    await delete_task(ana, "Post the lease")
    sources.set_extraction(
        "c1", build_extracted_task("Water the ferns", "s1", id="same"), build_extracted_task("Mail lease papers", "s1")
    )
    await sync_sources(cluster, ana, "c1")
    assert await list_descriptions(ana) == ["Water the ferns"]


async def test_rejection_and_edit_survive_account_move_and_rewording(cluster, ana, ben, extract_and_sync):
    await extract_and_sync(ana, "Ring the bank", "Post the lease", capture_kind="direct_request")
    pending = {candidate["task_change"]["description"]: candidate for candidate in await list_candidates(ana)}
    await resolve_candidate(ana, pending["Ring the bank"], "reject")
    task_id = (await resolve_candidate(ana, pending["Post the lease"]))["task_id"]
    await ana.json("PATCH", f"{TASKS_URL}/{task_id}", {"description": "Paperwork"})
    await restore_account(cluster, ben, await export_account(cluster, ana))

    await extract_and_sync(ben, "Phone the bank manager", "Mail lease papers")

    assert await list_descriptions(ben) == ["Paperwork"]
    assert await list_candidates(ben, status="pending") == []


async def test_format_1_deletions_match_a_reworded_item(cluster, ana, extract_and_sync):
    terms = [
        cluster.get_cipher("ana").compute_digest("task term", term)[:16] for term in extract_terms("Post the lease")
    ]
    tombstone = {"deleted_at": build_time(0), "conversation_id": "c1", "terms": terms}
    await seed_rows(
        cluster, "task_tombstones", {"action_items:t1": tombstone, "action_items:t2": {"deleted_at": build_time(0)}}
    )
    row = (
        build_proposal(
            "Ring the bank", evidence_refs=[planning.build_conversation_ref("c1", transcript_segment_ids=["s1"])]
        )
        | ACCEPTED_FIELDS
    )
    await seed_rows(cluster, "candidates", {"old": row | {"result_task_id": "t2"}})

    await extract_and_sync(ana, "Water ferns", "Mail lease papers", "Phone the bank manager")

    assert await list_descriptions(ana) == ["Water ferns"]


async def test_task_soft_deleted_by_omi_stays_deleted_in_another_account(cluster, ana, ben, extract_and_sync):
    await seed_rows(
        cluster, "action_items", {"t1": build_legacy_row("Ring the bank", conversation_id="c1", deleted=True)}
    )
    await restore_account(cluster, ben, await export_account(cluster, ana))
    await extract_and_sync(ben, "Ring the bank", "Post the lease")
    assert await list_descriptions(ben) == ["Post the lease"]


async def test_older_backup_after_newer_backup_neither_duplicates_nor_revives_tasks(
    cluster, ana, ben, extract_and_sync
):
    await extract_and_sync(ana, "Ring the bank", "Post the lease")
    older = await export_account(cluster, ana)
    await delete_task(ana, "Ring the bank")
    await extract_and_sync(ana, "Water the ferns")
    await restore_account(cluster, ben, await export_account(cluster, ana))
    await cluster.wait_until_idle()
    before = await read_document_versions(cluster, "ben")

    assert await restore_account(cluster, ben, older) == (0, 2)
    assert await read_document_versions(cluster, "ben") == before
    assert await restore_account(cluster, ben, older, restore_deleted=True) == (2, 0)
    assert sorted(await list_descriptions(ben)) == ["Ring the bank", "Water the ferns"]


async def test_restore_deleted_restores_task_workstream_title_and_staged_row(cluster, ana, extract_and_sync):
    await extract_and_sync(ana, "Ring the bank")
    [task] = await list_tasks(ana)
    receipt = await ana.json(
        "POST", "/v1/work-intents", {"origin": "task", "task_id": task["id"]}, **planning.build_fenced_options()
    )
    await seed_rows(cluster, "staged_tasks", {"row": build_legacy_row("Buy stamps")})
    expected = await list_tasks(ana)
    backup = await export_account(cluster, ana)
    await delete_task(ana, "Ring the bank")
    await ana.json("DELETE", "/v1/staged-tasks/row")

    assert await restore_account(cluster, ana, backup) == (0, 4)
    assert await restore_account(cluster, ana, backup, restore_deleted=True) == (4, 0)

    await extract_and_sync(ana, "Ring the bank")
    assert await list_tasks(ana) == expected
    assert (await read_rows(cluster, "workstreams"))[receipt["workstream_id"]]["title"] == "Ring the bank"
    assert (await ana.json("POST", "/v1/staged-tasks/row/promote"))["promoted_task"]["description"] == "Buy stamps"


async def test_resubmitting_deleted_conversation_recaptures_its_tasks(cluster, ana, sources, extract_and_sync):
    await seed_rows(cluster, "action_items", {"t1": build_legacy_row("Water the ferns", conversation_id="c1")})
    await extract_and_sync(ana, "Ring the bank", "Post the lease")
    await delete_task(ana, "Ring the bank")
    await delete_task(ana, "Water the ferns")
    sources.update_source("c1", state=SOURCE_STATE_DELETED)
    await sync_sources(cluster, ana, "c1")

    sources.update_source("c1", state=SOURCE_STATE_LIVE).restored_at.CopyFrom(to_timestamp(cluster.now()))
    await extract_and_sync(ana, "Ring the bank", "Post the lease", "Water the ferns")
    assert sorted(await list_descriptions(ana)) == ["Post the lease", "Ring the bank", "Water the ferns"]

    await delete_task(ana, "Ring the bank")
    await extract_and_sync(ana, "Ring the bank", "Post the lease")
    assert await list_descriptions(ana) == ["Post the lease"]


async def test_entries_of_deleted_tasks_are_identified_by_id_or_description(cluster, ana, sources, extract_and_sync):
    await extract_and_sync(ana, "Ring the bank", "Post the lease")
    await seed_rows(cluster, "action_items", {"t1": build_legacy_row("Water the ferns", conversation_id="c1")})
    await delete_task(ana, "Ring the bank")
    await delete_task(ana, "Water the ferns")
    bank, lease = sources.list_items("c1")
    entries = [
        {"item_id": lease.id, "description": "Post the lease"},
        {"item_id": bank.id, "description": "Renamed"},
        {"description": "Water the ferns"},
        {"description": "Buy stamps"},
    ]
    request = FindDeletedEntriesRequest(owner=ana.owner, conversation_ids=["c1"], entries=entries)
    assert (await cluster.create_stub(ConversationTaskServiceStub).FindDeletedEntries(request)).indexes == [1, 2]

"""What a delete removes, what it reinstates, and that no later extraction recaptures the deleted memory."""

import pytest

from afterword.api.common.v1.owner_pb2 import SURFACE_INTEGRATION
from afterword.api.memory.v1.item_pb2 import Item
from afterword.api.memory.v1.memory_service_pb2 import CaptureTextRequest
from afterword.api.memory.v1.memory_service_pb2_grpc import MemoryServiceStub
from services.memory.tests.actions import (
    correct_segment,
    create_conversation,
    create_memory,
    delete_memory,
    reprocess_conversation,
)
from services.memory.tests.factories import (
    BASE_TIME,
    IMMEDIATE_MAINTENANCE,
    build_fact,
    build_historical_row,
    build_omi_item_row,
    build_owner,
    merge_rows,
)
from services.memory.tests.inspection import (
    dump_decrypted_account,
    find_memory,
    list_contents,
    list_field,
    list_ids,
    read_collection,
)

pytestmark = pytest.mark.settings(**IMMEDIATE_MAINTENANCE)


async def downgrade_to_format_1(cluster):
    """Remove the fields that format 1 did not store from every item."""
    cipher = cluster.get_cipher("ana")
    for memory_id, row in (await read_collection(cluster, "memory_items")).items():
        item = Item.FromString(cipher.decrypt(row["record"]))
        item.ClearField("deletion")
        for citation in item.citations:
            citation.ClearField("word_ids")
        await cluster.seed_documents(
            {f"users/ana/memory_items/{memory_id}": row | {"record": cipher.encrypt(item.SerializeToString())}}
        )


async def test_deleting_a_memory_reinstates_only_its_direct_predecessor(cluster, ana):
    await create_memory(ana, "I live in Bath")
    for text in ("I have moved to Ghent", "I have moved to Turin"):
        await cluster.wait_until_idle()
        await create_memory(ana, text)
    await cluster.wait_until_idle()
    await delete_memory(cluster, ana, "Turin")
    assert await list_contents(ana) == ["I have moved to Ghent"]
    assert "Turin" not in await dump_decrypted_account(cluster)
    history = await ana.json("GET", f"/v3/memories/{(await find_memory(ana, 'Ghent'))['id']}/history")
    assert [memory["content"] for memory in history["replaced"]] == ["I live in Bath"]
    assert not history["replaced_by"]
    await ana.json("DELETE", "/v3/memories")
    assert await list_contents(ana) == []
    assert "Bath" not in await dump_decrypted_account(cluster)


@pytest.mark.both_backends
async def test_deleting_a_memory_reinstates_every_omi_row_that_it_superseded(cluster, ana):
    await cluster.seed_documents(
        build_historical_row("new")
        | build_historical_row("legacy", superseded_by="new", invalid_at=BASE_TIME)
        | build_historical_row("middle", superseded_by="kept", invalid_at=BASE_TIME)
        | build_historical_row("oldest", superseded_by="middle", invalid_at=BASE_TIME)
        | build_historical_row("kept")
        | build_omi_item_row("first", status="superseded", superseded_by="new")
        | build_omi_item_row("second", status="superseded", superseded_by="new")
    )
    await ana.json("DELETE", "/v3/memories/batch", {"memory_ids": ["new", "middle"]})
    assert await list_ids(ana) == ["first", "kept", "legacy", "second"]
    await ana.json("DELETE", "/v3/memories/kept")
    assert await list_ids(ana) == ["first", "legacy", "oldest", "second"]


async def test_rejecting_a_review_reinstates_what_its_memory_superseded(cluster, ana):
    review = {"fact_id": "new", "status": "pending", "source_content_hash": "hash-of-the-text"}
    await cluster.seed_documents(
        build_omi_item_row("new")
        | build_omi_item_row("previous", status="superseded", superseded_by="new")
        | {"users/ana/memory_review_queue/r": review}
    )
    await ana.json("POST", "/v3/memories/review-queue/r/resolve", {"decision": "reject"})
    await cluster.wait_until_idle()
    assert await list_ids(ana) == ["previous"]
    assert "hash-of-the-text" not in await dump_decrypted_account(cluster)


async def test_deleting_an_omi_item_deletes_the_ledger_rows_that_contain_its_id(cluster, ana):
    await cluster.seed_documents(
        build_omi_item_row("m1", "Likes marzipan")
        | {
            "users/ana/memory_commits/c1": {"mutations": [{"fact": {"id": "m1", "content": "Likes marzipan"}}]},
            "users/ana/memory_commits/c2": {"mutations": [{"fact": {"id": "m2", "content": "Likes figs"}}]},
            "users/ana/short_term/m1": {"content": "Likes marzipan"},
        }
    )
    await delete_memory(cluster, ana, "marzipan")
    assert "marzipan" not in await dump_decrypted_account(cluster)
    assert list(await read_collection(cluster, "memory_commits")) == ["c2"]


async def test_delete_all_removes_rows_that_exceed_one_commit(cluster, ana):
    for index in range(15):
        large_fields = {"padding": b"x" * 900_000}
        await cluster.seed_documents(
            build_historical_row(f"h{index}", **large_fields) | {f"users/ana/memory_operations/o{index}": large_fields}
        )
    await ana.json("DELETE", "/v3/memories")
    await cluster.wait_until_idle()
    assert await read_collection(cluster, "memories") == await read_collection(cluster, "memory_operations") == {}


async def test_a_cascade_keeps_an_edited_memory_without_its_quote_or_link(cluster, ana):
    conversation_id = await create_conversation(cluster, ana, "My favorite sweet is marzipan.", "I play the cello.")
    await ana.json("PATCH", f"/v3/memories/{(await find_memory(ana, 'marzipan'))['id']}", {"value": "I like nougat"})
    await ana.json("DELETE", f"/v1/conversations/{conversation_id}?cascade=true")
    await cluster.wait_until_idle()
    assert await list_contents(ana) == ["I like nougat"]
    assert await list_field(ana, "conversation_id") == [None]
    assert "marzipan" not in await dump_decrypted_account(cluster)


@pytest.mark.parametrize("stored_format", [1, 2])
async def test_correcting_the_transcript_does_not_recapture_a_deleted_memory(cluster, ana, stored_format):
    conversation_id = await create_conversation(cluster, ana, "I live in Gent. I play the cello.")
    await delete_memory(cluster, ana, "Gent")
    if stored_format == 1:
        await downgrade_to_format_1(cluster)
    await correct_segment(cluster, ana, conversation_id, "I live in Ghent. I play the cello.")
    assert await list_contents(ana) == ["User plays the cello."]
    await correct_segment(cluster, ana, conversation_id, "I like green tea. I live in Bruges. I play the cello.")
    await reprocess_conversation(cluster, ana, conversation_id)
    assert sorted(await list_contents(ana)) == ["User likes green tea.", "User plays the cello."]


async def test_a_tombstone_moves_with_its_segment_through_merge_and_split(cluster, ana):
    first = await create_conversation(cluster, ana, "I play the cello.")
    second = await create_conversation(cluster, ana, "I live in Gent.", minute=2)
    await delete_memory(cluster, ana, "Gent")
    await ana.json("POST", "/v1/conversations/merge", {"conversation_ids": [first, second]})
    await cluster.wait_until_idle()
    (merged,) = await ana.json("GET", "/v1/conversations")
    await correct_segment(cluster, ana, merged["id"], "I live in Ghent.", index=1)
    split = {"segment_id": merged["transcript_segments"][1]["id"], "reprocess": True}
    await ana.json("POST", f"/v1/conversations/{merged['id']}/split", split)
    await cluster.wait_until_idle()
    second_part, _ = await ana.json("GET", "/v1/conversations")
    await correct_segment(cluster, ana, second_part["id"], "I live in Bruges.")
    assert await list_contents(ana) == ["User plays the cello."]


async def test_a_new_extractor_recaptures_no_deleted_fact_and_adds_the_other_facts_of_the_segment(
    ana, cluster, sources
):
    quote = "I like tea, jazz, owls and figs"
    segments = [{"id": "s1", "text": f"{quote}."}]
    await sources.sync_source(
        ana, "c1", *(build_fact(word, word, quote=quote) for word in ("tea", "jazz", "owls")), segments=segments
    )
    await delete_memory(cluster, ana, "tea")
    await ana.json("PATCH", f"/v3/memories/{(await find_memory(ana, 'jazz'))['id']}", {"value": "I like bebop"})
    owls = await find_memory(ana, "owls")
    reworded = [
        build_fact(fact_id, f"some {word}", "enjoy", quote=quote, content=f"User is fond of {word}")
        # The deleted statement also receives the fact id of an undeleted one.
        for fact_id, word in (("owls", "tea"), ("b", "jazz"), ("c", "owls"))
    ]
    await sources.sync_source(ana, "c1", *reworded, build_fact("d", "figs", quote=quote), segments=segments)
    assert sorted(await list_contents(ana)) == ["I like bebop", "User is fond of owls", "User like figs"]
    assert (await find_memory(ana, "owls"))["id"] == owls["id"]


async def test_a_fact_repeated_after_its_deletion_is_kept_when_the_two_conversations_merge(cluster, ana, sources):
    first, second = ({"id": segment_id, "text": "I like tea."} for segment_id in ("s1", "s2"))
    await sources.sync_source(ana, "c1", build_fact("f1", "tea"), segments=[first])
    await delete_memory(cluster, ana, "tea")
    await sources.sync_source(ana, "c2", build_fact("f2", "tea", segment_id="s2"), segments=[second])
    expected = await list_ids(ana)
    await sources.sync_source(
        ana, "m1", build_fact("f3", "tea", segment_id="s2"), segments=[second], ancestor_ids=["c1", "c2"]
    )
    assert await list_ids(ana) == expected != []


async def test_a_correction_updates_a_confirmed_memory_and_keeps_none_of_the_removed_text(cluster, ana):
    conversation_id = await create_conversation(cluster, ana, "I live in Marzipan.")
    memory_id = (await find_memory(ana, "Marzipan"))["id"]
    await ana.json("POST", f"/v3/memories/{memory_id}/review?value=true")
    await correct_segment(cluster, ana, conversation_id, "I live in Mazatlan.")
    assert await list_contents(ana) == ["User lives in Mazatlan."]
    assert await list_ids(ana) == [memory_id]
    assert "Marzipan" not in (await ana.get(f"/v3/memories/{memory_id}/history")).text


async def test_reprocessing_recaptures_no_omi_memory_after_delete_all(cluster, ana, sources):
    await cluster.seed_documents(
        merge_rows(
            build_historical_row(memory_id, f"Enjoys {memory_id} a lot", conversation_id="c1")
            for memory_id in ("tea", "jazz")
        )
    )
    await ana.json("DELETE", "/v3/memories")
    segments = [{"id": "s1", "text": "I like tea. I like jazz."}]
    await sources.sync_source(ana, "c1", build_fact("f1", "tea"), build_fact("f2", "jazz"), segments=segments)
    assert await list_contents(ana) == []


async def test_a_retried_text_capture_does_not_recapture_a_deleted_memory(cluster, ana):
    owner = build_owner(ana, SURFACE_INTEGRATION, app_id="mail")
    request = CaptureTextRequest(owner=owner, text="I live in Ghent. I play the cello.")
    await cluster.create_stub(MemoryServiceStub).CaptureText(request)
    await delete_memory(cluster, ana, "Ghent")
    await cluster.create_stub(MemoryServiceStub).CaptureText(request)
    assert await list_contents(ana) == ["User plays the cello."]


async def test_resending_a_deleted_conversation_captures_its_memories_again(cluster, ana):
    segment = {"text": "I live in Ghent. I play the cello.", "is_user": True, "speaker": "SPEAKER_00"}
    body = {"transcript_segments": [segment | {"start": 0, "end": 5}], "client_session_id": "file-1"}
    conversation = await ana.json("POST", "/v1/conversations/from-segments", body)
    await cluster.wait_until_idle()
    await delete_memory(cluster, ana, "Ghent")
    await ana.json("DELETE", f"/v1/conversations/{conversation['id']}?cascade=true")
    conversation = await ana.json("POST", "/v1/conversations/from-segments", body | {"restore_deleted": True})
    await cluster.wait_until_idle()
    assert sorted(await list_contents(ana)) == ["User lives in Ghent.", "User plays the cello."]
    await delete_memory(cluster, ana, "Ghent")
    await reprocess_conversation(cluster, ana, conversation["id"])
    assert await list_contents(ana) == ["User plays the cello."]


@pytest.mark.parametrize("is_initially_owner", [True, False])
async def test_correcting_the_speaker_deletes_the_unmodified_memories(cluster, ana, is_initially_owner):
    segments = [
        {"text": text, "speaker": "SPEAKER_01", "is_user": is_initially_owner, "start": start, "end": start + 5}
        for start, text in ((0, "I live in Ghent."), (10, "I play the cello."))
    ]
    segments.append({"text": "Good morning.", "speaker": "SPEAKER_00", "is_user": False, "start": 20, "end": 25})
    conversation = await ana.json("POST", "/v1/conversations/from-segments", {"transcript_segments": segments})

    async def assign_owner(value):
        url = f"/v1/conversations/{conversation['id']}/assign-speaker/1?assign_type=is_user&value={value}"
        await ana.json("PATCH", url)
        await cluster.wait_until_idle()

    await assign_owner("true")
    await ana.json("PATCH", f"/v3/memories/{(await find_memory(ana, 'cello'))['id']}", {"value": "I play the viola"})
    assert len(await list_contents(ana)) == 2
    await assign_owner("false")
    assert await list_contents(ana) == ["I play the viola"]

"""The effect of transcript corrections and cascading deletes on tasks, through the real conversations service."""

import pytest

from services.tasks.tests.factories import (
    ACCEPTED_FIELDS,
    TASKS_URL,
    build_legacy_row,
    build_proposal,
    create_task,
    list_candidates,
    list_descriptions,
    list_tasks,
    resolve_candidate,
    seed_rows,
)
from services.tasks.tests.integration.planning import factories as planning

CONVERSATIONS_URL = "/v1/conversations"


async def correct_text(cluster, user, conversation_id, text):
    [segment] = (await user.json("GET", f"{CONVERSATIONS_URL}/{conversation_id}"))["transcript_segments"]
    body = {"segment_id": segment["id"], "text": text}
    await user.json("PATCH", f"{CONVERSATIONS_URL}/{conversation_id}/segments/text", body)
    await cluster.wait_until_idle()


@pytest.mark.parametrize("sentence", ["I will send the lease on Monday.", "Remind me to send the lease."])
async def test_speaker_correction_retracts_unmodified_task_and_keeps_edited_task(cluster, ana, sentence):
    conversation_id = await planning.record_conversation(cluster, ana, sentence, "I will call the bank on Friday.")
    ids_by_description = {task["description"]: task["id"] for task in await list_tasks(ana)}
    await ana.json("PATCH", f"{TASKS_URL}/{ids_by_description['Call the bank']}", {"description": "Bank!"})

    params = {"assign_type": "is_user", "value": "false"}
    await ana.json("PATCH", f"{CONVERSATIONS_URL}/{conversation_id}/assign-speaker/0", params=params)
    await cluster.wait_until_idle()

    assert await list_descriptions(ana) == ["Bank!"]
    accepted = await list_candidates(ana, status="accepted")
    assert [candidate["result_task_id"] for candidate in accepted] == [ids_by_description["Call the bank"]]
    assert await list_candidates(ana, surface="suggested") == []


async def test_removing_statement_from_transcript_retracts_the_only_task(cluster, ana):
    conversation_id = await planning.record_conversation(
        cluster, ana, "I will order the marzipan tomorrow.", source="phone"
    )
    assert await planning.list_headlines(ana) == ["Order the marzipan"]
    await correct_text(cluster, ana, conversation_id, "It was a nice day.")
    assert await list_tasks(ana) == []
    assert await list_candidates(ana) == []
    assert await planning.find_paths_containing(cluster, "marzipan") == []


async def test_deleted_task_stays_deleted_after_typo_correction(cluster, ana):
    conversation_id = await planning.record_conversation(cluster, ana, "I will buy marzipna tomorrow.")
    await ana.json("DELETE", f"{TASKS_URL}/{(await list_tasks(ana))[0]['id']}")
    corrected = "I will call the bank on Friday. I will buy marzipan tomorrow."
    await correct_text(cluster, ana, conversation_id, corrected)
    assert await list_descriptions(ana) == ["Call the bank"]


@pytest.mark.both_backends
async def test_cascade_unlinks_and_keeps_tasks_with_owner_text(cluster, ana):
    sentences = ("I will order the marzipan tomorrow.", "I will call the bank on Friday.")
    conversation_id = await planning.record_conversation(cluster, ana, *sentences)
    ids_by_description = {task["description"]: task["id"] for task in await list_tasks(ana)}
    await ana.json("PATCH", f"{TASKS_URL}/{ids_by_description['Order the marzipan']}", {"description": "Get sweets"})
    await ana.json("PATCH", f"{TASKS_URL}/{ids_by_description['Call the bank']}", {"completed": True})
    await create_task(ana, "Typed", conversation_id=conversation_id)

    await ana.json("DELETE", f"{CONVERSATIONS_URL}/{conversation_id}?cascade=true")

    remaining = [(task["description"], task["conversation_id"], task["provenance"]) for task in await list_tasks(ana)]
    assert remaining == [("Get sweets", None, []), ("Typed", None, [])]
    assert await planning.find_paths_containing(cluster, "marzipan") == []


async def test_cascade_keeps_task_rewritten_under_format_1(cluster, ana):
    conversation_id = await planning.record_conversation(cluster, ana, "It was a nice day.")
    refs = [planning.build_conversation_ref(conversation_id)]
    candidate = build_proposal("Order the marzipan", evidence_refs=refs) | ACCEPTED_FIELDS | {"result_task_id": "t1"}
    task = build_legacy_row("Get sweets", source="conversation", provenance=refs, candidate_id="old")
    await seed_rows(cluster, "candidates", {"old": candidate})
    await seed_rows(cluster, "action_items", {"t1": task | {"conversation_id": conversation_id}})
    await cluster.restart("tasks")

    await ana.json("DELETE", f"{CONVERSATIONS_URL}/{conversation_id}?cascade=true")

    assert await list_descriptions(ana) == ["Get sweets"]
    assert await list_candidates(ana) == []


async def test_renaming_conversation_entry_renames_its_pending_candidate(cluster, ana):
    conversation_id = await planning.record_conversation(cluster, ana, "I should probably repaint the hall.")
    body = {"old_description": "Repaint the hall", "description": "Paint it blue"}
    await ana.json("PATCH", f"{CONVERSATIONS_URL}/{conversation_id}/action-items/0", body)
    await resolve_candidate(ana, (await list_candidates(ana))[0])
    await ana.json("DELETE", f"{CONVERSATIONS_URL}/{conversation_id}?cascade=true")
    assert await list_descriptions(ana) == ["Paint it blue"]

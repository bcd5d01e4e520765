import asyncio
from zoneinfo import ZoneInfo

import pytest

from services.tasks.tests.factories import TASKS_URL, create_task, read_document_versions, read_rows, request_error
from services.tasks.tests.integration.planning.factories import (
    build_chat_request,
    build_deferral,
    build_poll_request,
    build_question,
    create_goal,
    poll_intents,
    record_conversation,
)

POLL_URL = "/v1/chat/materialize-prompts"
DEFER_URL = "/v1/chat/deferrals"
VALIDATE_URL = "/v1/chat-first/blocks/validate"
KATHMANDU = ZoneInfo("Asia/Kathmandu")


def get_sources(intents):
    return [intent["source"] for intent in intents]


def advance_to_local_time(cluster, hour, minute=0):
    """Advance the clock to the next `hour`:`minute` in Kathmandu."""
    now = cluster.now().astimezone(KATHMANDU)
    cluster.advance_clock(seconds=(now.replace(hour=hour, minute=minute) - now).total_seconds() % 86400)


async def validate_blocks(user, *blocks, **fields):
    return await user.json(
        "POST", VALIDATE_URL, build_chat_request(user, run_id="r", attempt_id="a", blocks=list(blocks)) | fields
    )


async def complete_cold_start(user):
    goal = await create_goal(user)
    task = await create_task(user)
    assert await poll_intents(user, *await poll_intents(user)) == []
    return goal, task


async def test_validation_returns_a_verdict_and_writes_nothing(cluster, ana):
    task = {"type": "taskCard", "task_id": (await create_task(ana))["id"]}
    goal = {"type": "goalLink", "goal_id": (await create_goal(ana))["id"], "summary": "Books"}
    question = build_question("task", task["task_id"])
    locked = await create_task(ana, "Secret", is_locked=True)
    await cluster.wait_until_idle()
    before = await read_document_versions(cluster)

    accepted = await validate_blocks(ana, task, goal, question | {"cold_start_sequence": None})

    assert [block.pop("id")[:4] for block in accepted["blocks"]] == ["cfb_"] * 3
    assert accepted["blocks"] == [task, goal, question | {"options": [question["options"][0] | {"defer": False}]}]
    assert await validate_blocks(ana, task) == await validate_blocks(ana, task, run_id="other")
    cold_start = build_question("cold_start", "c") | {"cold_start_sequence": {"sequence_id": "c", "step": 1}}
    for blocks, fields, code in (
        ([{"type": "poem"}], {"owner_fence": "ben"}, "invalid_request"),
        ([question | {"options": question["options"] * 2}], {}, "invalid_request"),
        ([build_question("cold_start", "c")], {}, "invalid_request"),
        ([task], {"owner_fence": "ben", "control_generation": 4}, "capability_unavailable"),
        ([task | {"task_id": "nope"}], {"control_generation": 4}, "generation_mismatch"),
        ([task, task, task | {"task_id": locked["id"]}], {}, "entity_unavailable"),
        ([cold_start], {}, "entity_unavailable"),
        ([task, task], {}, "invalid_request"),
    ):
        assert await validate_blocks(ana, *blocks, **fields) == {"accepted": False, "code": code, "blocks": []}
    assert (await ana.post(VALIDATE_URL, content=b"{")).json()["code"] == "invalid_request"
    assert await read_document_versions(cluster) == before


async def test_capture_and_memory_links_are_validated_by_their_services(cluster, ana):
    omi_conversation_id = await record_conversation(cluster, ana, "I like green tea.")
    phone_conversation_id = await record_conversation(cluster, ana, "I like figs.", source="phone")
    memory = await ana.json("POST", "/v3/memories", {"content": "Plays the cello"})
    capture_link = {"type": "captureLink", "summary": "S"}
    memory_link = {"type": "memoryLink", "summary": "S"}

    assert (
        await validate_blocks(
            ana, capture_link | {"conversation_id": omi_conversation_id}, memory_link | {"memory_id": memory["id"]}
        )
    )["accepted"]
    for block in (capture_link | {"conversation_id": phone_conversation_id}, memory_link | {"memory_id": "nope"}):
        assert (await validate_blocks(ana, block))["code"] == "entity_unavailable"


@pytest.mark.both_backends
async def test_sparse_cold_start_is_created_once_and_blocks_openers_until_closed(cluster, ana):
    assert await poll_intents(ana, window_foreground=False) == []
    [cold_start], concurrent_result = await asyncio.gather(poll_intents(ana), poll_intents(ana))
    terminal_receipt = {"sequence_id": "cold-start:0", "receipt_id": "end", "terminal_state": "completed"}
    receipts_field = "cold_start_sequence_terminal_receipts"
    expected_error = (409, "invalid cold-start terminal receipt")

    assert (concurrent_result, cold_start["source"], cold_start["delivery_state"]) == (
        [cold_start],
        "cold_start_sparse",
        "pending_kernel_receipt",
    )
    assert cold_start["blocks"][0]["options"][0]["option_id"] == "cold-start:0:outcome:progress"
    assert (
        await request_error(ana, "POST", POLL_URL, build_poll_request(ana, **{receipts_field: [terminal_receipt]}))
        == expected_error
    )
    await create_goal(ana)
    cluster.advance_clock(days=1)
    assert await poll_intents(ana, cold_start) == await poll_intents(ana, cold_start) == []
    assert get_sources(await poll_intents(ana, **{receipts_field: [terminal_receipt]})) == ["daily_opener"]
    assert (
        await request_error(
            ana,
            "POST",
            POLL_URL,
            build_poll_request(ana, **{receipts_field: [terminal_receipt | {"receipt_id": "other"}]}),
        )
        == expected_error
    )


async def test_invalid_receipt_is_rejected_and_preceding_receipts_are_committed(ana):
    [cold_start] = await poll_intents(ana)
    receipt = {"intent_id": cold_start["intent_id"], "receipt_id": "r1"}
    expected_error = (409, "invalid materialization receipt")

    assert (await ana.post(POLL_URL, json=build_poll_request(ana, receipts=[receipt, receipt]))).status_code == 422
    assert (
        await request_error(
            ana, "POST", POLL_URL, build_poll_request(ana, receipts=[receipt, receipt | {"intent_id": "nope"}])
        )
        == expected_error
    )
    assert await poll_intents(ana) == []
    assert (
        await request_error(ana, "POST", POLL_URL, build_poll_request(ana, receipts=[receipt | {"receipt_id": "r2"}]))
        == expected_error
    )


async def test_daily_opener_uses_the_owner_time_zone(cluster, ana):
    await cluster.seed_documents({"users/ana": {"time_zone": "Asia/Kathmandu"}})
    advance_to_local_time(cluster, 1)
    goal, task = await complete_cold_start(ana)

    advance_to_local_time(cluster, 23, 55)  # A new day in UTC.
    assert await poll_intents(ana) == []
    advance_to_local_time(cluster, 0, 5)
    [opener] = await poll_intents(ana)

    assert opener["continuity_key"] == f"daily:{cluster.now().astimezone(KATHMANDU).date()}"
    assert opener["blocks"] == [
        {"type": "goalLink", "goal_id": goal["id"], "summary": "Read 20 books"},
        {"type": "taskCard", "task_id": task["id"]},
    ]
    advance_to_local_time(cluster, 12)
    assert await poll_intents(ana, opener) == []


async def test_poll_omits_the_opener_while_privacy_is_unavailable(cluster, ana):
    await complete_cold_start(ana)
    cluster.advance_clock(days=1)
    await cluster.stop("privacy")

    assert await poll_intents(ana) == []
    await cluster.start("privacy")
    assert get_sources(await poll_intents(ana)) == ["daily_opener"]


async def test_deferral_is_released_once_after_a_day_or_a_change_but_not_after_a_delete(cluster, ana):
    await poll_intents(ana, *await poll_intents(ana))
    changed, unchanged, deleted = [build_question("task", (await create_task(ana, text))["id"], text) for text in "ABC"]
    for card in (changed, unchanged, deleted):
        assert (await ana.json("POST", DEFER_URL, build_deferral(ana, card, card["text"])))["state"] == "pending"
    assert await request_error(ana, "POST", DEFER_URL, build_deferral(ana, unchanged, "A")) == (
        409,
        "deferral continuity conflict",
    )
    assert (
        await ana.post(DEFER_URL, json=build_deferral(ana, unchanged) | {"subject": changed["subject"]})
    ).status_code == 422
    assert await poll_intents(ana) == []

    await ana.json("PATCH", f"{TASKS_URL}/{changed['subject']['id']}", {"completed": True})
    await ana.json("DELETE", f"{TASKS_URL}/{deleted['subject']['id']}")

    assert (await ana.json("POST", DEFER_URL, build_deferral(ana, changed, "A")))["state"] == "released"
    [first] = await poll_intents(ana)
    cluster.advance_clock(hours=24)
    [second] = await poll_intents(ana, first)
    assert [(intent["source"], intent["blocks"][0]["text"]) for intent in (first, second)] == [
        ("deferral_reraise", "A"),
        ("deferral_reraise", "B"),
    ]
    assert await poll_intents(ana, second) == []


async def test_proactive_questions_are_limited_per_window_and_declined_ones_use_no_budget(model_server, cluster, ana):
    model_response = {
        "worth_asking": True,
        "question": "Which shop?",
        "answers": [{"label": "Any", "answer": "Any shop."}],
    }
    model_server.script_responses("UnpromptedQuestion", model_response | {"worth_asking": False}, 400, model_response)
    await complete_cold_start(ana)

    for number in range(5):
        await create_task(ana, f"Task {number}")
        await cluster.wait_until_idle()

    questions = await poll_intents(ana)
    assert (get_sources(questions), len(model_server.questions)) == (["agent_judgment"] * 2, 4)
    assert [option["defer"] for option in questions[0]["blocks"][0]["options"]] == [False, True]
    await poll_intents(ana, *questions)
    budget = (await read_rows(cluster, "chat_first_proactive_state"))["budget"]
    assert (len(budget["materialized_at"]), budget["reservations"]) == (2, [])
    cluster.advance_clock(minutes=31)
    await create_goal(ana, "Swim")
    await cluster.wait_until_idle()
    assert "agent_judgment" in get_sources(await poll_intents(ana))

"""Planning's handling of processed, merged, split and deleted conversations, and of recurrence signals."""

import pytest

from afterword.tasks.domain.planning import recurrence
from services.tasks.tests.factories import (
    EVIDENCE,
    TASKS_URL,
    create_task,
    list_candidates,
    list_tasks,
    read_rows,
    resolve_candidate,
    seed_rows,
)
from services.tasks.tests.integration.planning.factories import (
    INTELLIGENCE_URL,
    append_note,
    build_conversation_ref,
    build_deferral,
    build_fenced_options,
    build_question,
    create_goal,
    create_workstream,
    find_paths_containing,
    get_feedback_subject,
    list_cards,
    list_headlines,
    poll_intents,
    record_conversation,
    send_feedback,
)

CONVERSATIONS_URL = "/v1/conversations"
LEASE_FIELDS = {"title": "Office lease", "objective": "Sign the lease for the office with Ines"}
LEASE_SENTENCE = "I will send the office lease to the landlord tomorrow."


async def list_arrival_links(user):
    return [intent["blocks"][0] for intent in await poll_intents(user) if intent["source"] == "capture_arrival"]


async def list_appended_events(user, url):
    return (await user.json("GET", f"{url}/events"))[1:]


@pytest.mark.both_backends
async def test_commitment_flows_to_task_card_outcome_and_chat_without_the_memory_service(cluster, ana):
    await cluster.stop("memory")

    conversation_id = await record_conversation(
        cluster, ana, "I will send the lease tomorrow.", "I should probably repaint the hall."
    )
    by_status = {candidate["status"]: candidate for candidate in await list_candidates(ana)}
    assert by_status["accepted"]["task_change"]["description"] == "Send the lease"
    await resolve_candidate(ana, by_status["pending"])
    lease, hall = await list_tasks(ana)
    assert [lease["conversation_id"], hall["description"]] == [conversation_id, "Repaint the hall"]

    receipt = await ana.json(
        "POST", "/v1/work-intents", {"origin": "task", "task_id": lease["id"]}, **build_fenced_options()
    )
    [card] = await list_cards(ana)
    assert (card["subject_id"], card["destination_workstream_id"]) == (lease["id"], receipt["workstream_id"])
    assert card["evidence_refs"][0]["id"] == conversation_id

    feedback = await send_feedback(ana, card, "do_now")
    await ana.json("PATCH", f"{TASKS_URL}/{lease['id']}", {"completed": True})
    outcome = get_feedback_subject(card) | {
        "attribution_chain_id": feedback["attribution_chain_id"],
        "outcome_code": "task_completed",
    }
    assert (await ana.json("POST", f"{INTELLIGENCE_URL}/outcomes", outcome, **build_fenced_options()))[
        "subject_id"
    ] == lease["id"]
    assert await list_cards(ana) == []

    await create_goal(ana, "Move in by May")
    arrival, cold_start = await poll_intents(ana)
    assert arrival["blocks"][0]["conversation_id"] == conversation_id
    assert (cold_start["source"], cold_start["blocks"][1]["task_id"]) == ("cold_start_rich", hall["id"])
    assert await poll_intents(ana, arrival, cold_start) == []


async def test_conversation_is_associated_once_with_the_matching_open_workstream(cluster, ana):
    await cluster.stop("memory")
    url, _ = await create_workstream(ana, **LEASE_FIELDS)
    paused_url, _ = await create_workstream(
        ana, "Find the landlord", title="Landlord", objective="Send the landlord the office lease"
    )
    await ana.json("PATCH", paused_url, {"status": "paused"}, **build_fenced_options())
    other_urls = [
        (await create_workstream(ana, f"Practise the {name}"))[0] for name in ("cello", "harp", "oboe", "tuba", "drum")
    ]

    conversation_id = await record_conversation(cluster, ana, LEASE_SENTENCE)
    await ana.json("POST", f"{CONVERSATIONS_URL}/{conversation_id}/reprocess")
    await cluster.wait_until_idle()

    [event] = await list_appended_events(ana, url)
    assert (event["kind"], [ref["id"] for ref in event["evidence_refs"]]) == ("system", [conversation_id])
    assert "landlord" not in event["summary"]
    assert [await list_appended_events(ana, other_url) for other_url in (paused_url, *other_urls)] == [[]] * 6


async def test_model_match_must_be_listed_material_and_minimized(model_server, cluster, ana):
    url, receipt = await create_workstream(ana, **LEASE_FIELDS)
    valid_response = {
        "workstream_id": receipt["workstream_id"],
        "material": True,
        "summary": "The papers are about to go out.",
    }
    invalid_responses = [
        valid_response | {"workstream_id": "other"},
        valid_response | {"material": False},
        lambda data: valid_response | {"summary": data["evidence"][:20]},
    ]
    model_server.script_responses("WorkstreamMatch", *invalid_responses, 400, valid_response)

    for number in range(5):
        await record_conversation(cluster, ana, LEASE_SENTENCE, minutes_ago=60 * (number + 1))

    assert [event["summary"] for event in await list_appended_events(ana, url)] == [valid_response["summary"]]
    assert len(model_server.get_requests("WorkstreamMatch")) == 5


@pytest.mark.both_backends
async def test_cascading_delete_removes_the_conversation_text_from_all_planning_rows(cluster, ana):
    conversation_id = await record_conversation(cluster, ana, "I will order the marzipan tomorrow.")
    refs = {"evidence_refs": [build_conversation_ref(conversation_id)]}
    [task] = await list_tasks(ana)
    [card] = await list_cards(ana)
    url, _ = await create_workstream(ana, "Plan the party")
    await append_note(ana, url, "Agreed on marzipan", "conversation", **refs)
    await append_note(ana, url, "My own note", **refs)
    checkpoint = {"runtime_id": "r", "last_event_sequence": 2, "context_summary": "Marzipan is next"}
    await ana.json("PUT", f"{url}/checkpoints/r", checkpoint | refs, **build_fenced_options())
    event = {"kind": "evidence", "summary": "Chose marzipan"} | refs
    await ana.json(
        "POST", f"/v1/goals/{(await create_goal(ana))['id']}/progress-events", event, **build_fenced_options()
    )
    await ana.json(
        "POST", "/v1/chat/deferrals", build_deferral(ana, build_question("task", task["id"], "Got the marzipan?"))
    )
    await send_feedback(ana, card, "do_now")
    undelivered_intents = await poll_intents(ana)
    assert "marzipan" in str(undelivered_intents).lower()

    await ana.json("DELETE", f"{CONVERSATIONS_URL}/{conversation_id}?cascade=true")

    assert await find_paths_containing(cluster, "marzipan") == []
    events = await list_appended_events(ana, url)
    assert [(event["sequence"], event["evidence_refs"]) for event in events] == [(2, []), (3, [])]
    assert events[1]["summary"] == "My own note"
    assert await list_headlines(ana) == ["Plan the party"]
    assert await poll_intents(ana, *undelivered_intents) == []


async def test_non_cascading_delete_removes_only_the_arrival_intent(cluster, ana):
    url, _ = await create_workstream(ana, **LEASE_FIELDS)
    conversation_id = await record_conversation(cluster, ana, LEASE_SENTENCE)
    assert len(await list_arrival_links(ana)) == 1

    await ana.json("DELETE", f"{CONVERSATIONS_URL}/{conversation_id}?cascade=false")
    await cluster.wait_until_idle()

    assert (await list_arrival_links(ana), len(await list_appended_events(ana, url))) == ([], 1)


async def test_citations_move_through_a_merge_and_a_split_without_duplicates(cluster, ana):
    url, _ = await create_workstream(ana, **LEASE_FIELDS)
    first = await record_conversation(cluster, ana, LEASE_SENTENCE, minutes_ago=30)
    second = await record_conversation(cluster, ana, "I will buy the figs.")
    [segment] = (await ana.json("GET", f"{CONVERSATIONS_URL}/{second}"))["transcript_segments"]
    await append_note(ana, url, evidence_refs=[build_conversation_ref(second, transcript_segment_ids=[segment["id"]])])

    async def list_cited_ids():
        return [ref["id"] for event in await list_appended_events(ana, url) for ref in event["evidence_refs"]]

    await ana.json("POST", f"{CONVERSATIONS_URL}/merge", {"conversation_ids": [first, second], "reprocess": True})
    await cluster.wait_until_idle()
    [merged] = await ana.json("GET", CONVERSATIONS_URL)
    assert await list_cited_ids() == [merged["id"]] * 2
    assert [link["conversation_id"] for link in await list_arrival_links(ana)] == [merged["id"]]

    segments = (await ana.json("GET", f"{CONVERSATIONS_URL}/{merged['id']}"))["transcript_segments"]
    await ana.json(
        "POST", f"{CONVERSATIONS_URL}/{merged['id']}/split", {"segment_id": segments[1]["id"], "reprocess": True}
    )
    await cluster.wait_until_idle()
    second_part, first_part = await ana.json("GET", CONVERSATIONS_URL)
    assert await list_cited_ids() == [first_part["id"], second_part["id"]]
    assert [link["conversation_id"] for link in await list_arrival_links(ana)] == [first_part["id"]]


async def record_roof_mentions(cluster, user, *days_ago):
    conversation_ids = [
        await record_conversation(cluster, user, "I still have not fixed the roof.", minutes_ago=day_count * 1440)
        for day_count in days_ago
    ]
    cluster.advance_clock(minutes=10)  # Memory consolidates shortly after a write.
    await cluster.wait_until_idle()
    return conversation_ids


async def list_recurrence_candidates(user):
    return [
        candidate
        for candidate in await list_candidates(user)
        if candidate["source_surface"] == "canonical_memory_recurrence"
    ]


async def test_recurring_signal_creates_one_candidate_after_it_reaches_the_threshold(cluster, ana, monkeypatch):
    monkeypatch.setattr(recurrence, "MIN_OCCURRENCES", 3)
    conversation_ids = await record_roof_mentions(cluster, ana, 9, 7)
    [row] = (await read_rows(cluster, "task_recurrence_inbox")).values()
    assert (row["status"], row["last_outcome"], await list_recurrence_candidates(ana)) == (
        "completed",
        "below_threshold",
        [],
    )

    conversation_ids += await record_roof_mentions(cluster, ana, 5) + await record_roof_mentions(cluster, ana, 3)

    [candidate] = await list_recurrence_candidates(ana)
    assert (candidate["subject_kind"], candidate["status"], candidate["ownership_confidence"]) == (
        "workstream",
        "pending",
        0.5,
    )
    assert "roof" in candidate["workstream_proposal"]["title"]
    for conversation_id in conversation_ids:
        await ana.json("DELETE", f"{CONVERSATIONS_URL}/{conversation_id}?cascade=true")
    await cluster.wait_until_idle()
    assert await find_paths_containing(cluster, "roof") == []


async def test_cascading_delete_removes_copied_workstream_text_and_keeps_owner_text(cluster, ana):
    conversation_id = await record_conversation(cluster, ana, "I will order the marzipan tomorrow.")
    [task] = await list_tasks(ana)
    receipt = await ana.json(
        "POST", "/v1/work-intents", {"origin": "task", "task_id": task["id"]}, **build_fenced_options()
    )
    url = f"/v1/workstreams/{receipt['workstream_id']}"
    await ana.json("PATCH", url, {"title": task["description"], "objective": "A good party"}, **build_fenced_options())
    await create_task(ana, "Buy candles", workstream_id=receipt["workstream_id"])
    assert {card["goal_or_workstream_label"] for card in await list_cards(ana)} == {"Order the marzipan"}

    await ana.json("DELETE", f"{CONVERSATIONS_URL}/{conversation_id}?cascade=true")

    assert await find_paths_containing(cluster, "marzipan") == []
    assert (await ana.json("GET", url))["workstream"]["objective"] == "A good party"


async def test_legacy_pending_signal_is_processed_with_the_next_signal(cluster, ana):
    counts = {"occurrence_count": 2, "distinct_day_count": 2, "unresolved": True, "confidence": 0.8}
    signal = counts | {"title": "Taxes", "objective": "File them", "anchor_task_description": "Find the forms"}
    row = {"loop_key": "loop_1", "status": "pending", "account_generation": 0}
    await seed_rows(cluster, "task_recurrence_inbox", {"old": row | {"signal": signal | {"evidence_refs": [EVIDENCE]}}})

    await record_roof_mentions(cluster, ana, 3, 1)

    assert [row["status"] for row in (await read_rows(cluster, "task_recurrence_inbox")).values()] == ["completed"] * 2
    assert "Taxes" in [candidate["workstream_proposal"]["title"] for candidate in await list_recurrence_candidates(ana)]

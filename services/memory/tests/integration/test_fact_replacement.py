"""Which facts are current after several conversations, with the built-in extractor and the built-in rules."""

from datetime import timedelta

import pytest

from services.conversations.tests.extraction import test_end_to_end as model_responses
from services.memory.tests.actions import create_conversation, create_memory, reprocess_conversation
from services.memory.tests.factories import BASE_TIME, IMMEDIATE_MAINTENANCE, build_historical_row
from services.memory.tests.inspection import find_memory, list_contents

pytestmark = pytest.mark.settings(**IMMEDIATE_MAINTENANCE)
REVIEWS_URL = "/v3/memories/review-queue"


async def post_conversation(user, utterances, started_at):
    """`utterances` are pairs of speaker and text, of which Dana is the owner. Return the conversation's id."""
    segments = [
        {"text": text, "speaker": speaker, "is_user": speaker == "Dana", "start": 10 * index, "end": 10 * index + 5}
        for index, (speaker, text) in enumerate(utterances)
    ]
    body = {"transcript_segments": segments, "started_at": started_at.isoformat()}
    return (await user.json("POST", "/v1/conversations/from-segments", body))["id"]


@pytest.mark.parametrize(
    ("texts", "current_word", "replaced_word"),
    [
        (["I live in Tartu.", "I moved to the Osprey team."], "Tartu", None),
        (["I live in Tartu. Sorry, I mean Tallinn."], "Tallinn", "Tartu"),
        (["I have two children.", "I have three children."], "three children", "two"),
        (["I work at the port.", "I joined the library in 2011, and stayed a year."], "works at the port", None),
    ],
)
async def test_only_a_changed_value_is_replaced(cluster, ana, texts, current_word, replaced_word):
    for index, text in enumerate(texts):
        await create_conversation(cluster, ana, text, minute=60 * index)

    contents = " ".join(await list_contents(ana))
    assert current_word in contents
    assert not replaced_word or replaced_word not in contents


async def test_values_that_look_alike_are_both_kept(cluster, ana):
    await create_conversation(cluster, ana, "I take the 14 bus.")
    await create_conversation(cluster, ana, "I take the 41 bus too.", minute=60)

    assert await find_memory(ana, "14") != await find_memory(ana, "41")


async def test_three_wordings_are_one_memory_that_outlasts_a_reprocess_and_the_loss_of_a_source(cluster, ana):
    texts = ["I play the cello.", "Cello is my instrument.", "I am a cellist."]
    conversation_ids = [
        await create_conversation(cluster, ana, text, minute=60 * index) for index, text in enumerate(texts)
    ]

    await reprocess_conversation(cluster, ana, conversation_ids[1])

    (memory,) = await ana.json("GET", "/v3/memories")
    assert memory["content"] == "User plays the cello."
    assert [evidence["source_id"] for evidence in memory["evidence"]] == conversation_ids

    await ana.json("DELETE", f"/v1/conversations/{conversation_ids[0]}?cascade=true")

    (memory,) = await ana.json("GET", "/v3/memories")
    assert [evidence["source_id"] for evidence in memory["evidence"]] == conversation_ids[1:]


async def test_a_relative_date_is_stored_as_a_calendar_date(cluster, ana):
    await post_conversation(ana, [("Dana", "I adopted a greyhound yesterday.")], BASE_TIME.replace(month=3, day=10))
    await cluster.wait_until_idle()

    assert "9 March 2026" in (await find_memory(ana, "greyhound"))["content"]


async def test_an_idiom_neither_stores_nor_replaces_a_home(cluster, ana):
    await create_memory(ana, "I live in Bath")
    await cluster.wait_until_idle()
    utterances = [
        ("Tom", "How's the model going?"),
        ("Dana", "Honestly, I live in Excel these days. I'm working at Halden this week."),
        ("Tom", "Ha."),
    ]
    cluster.advance_clock(minutes=5)

    await post_conversation(ana, utterances, cluster.now() - timedelta(minutes=1))
    await cluster.wait_until_idle()

    contents = await list_contents(ana, include_archive=True)
    assert "I live in Bath" in contents
    assert "Excel" not in repr(contents)
    assert await ana.json("GET", REVIEWS_URL) == []


async def test_a_models_fact_is_stored_only_if_its_quote_supports_it(model_server, cluster, ana):
    facts = [
        model_responses.fact("Hang on a second.", "User is a pilot."),
        model_responses.fact("I keep bees.", "User keeps bees.", turn=1),
    ]
    model_server.script_responses(model_responses.NOTES, model_responses.notes(facts))

    await create_conversation(cluster, ana, "Hang on a second.", "I keep bees.")

    assert await list_contents(ana) == ["User keeps bees."]


async def state_home(cluster, user, origin):
    if origin == "typed":
        await create_memory(user, "I live in Bath")
    elif origin == "typed in Omi":
        await cluster.seed_documents(build_historical_row("m1", "I live in Bath", manually_added=True))
    else:
        await create_conversation(cluster, user, "I live in Bath.")
        await user.json("POST", f"/v3/memories/{(await find_memory(user, 'Bath'))['id']}/review?value=true")
    await cluster.wait_until_idle()


async def report_move(cluster, user):
    cluster.advance_clock(minutes=30)
    await post_conversation(user, [("Dana", "I have moved to Turin.")], cluster.now() - timedelta(minutes=1))
    await cluster.wait_until_idle()


@pytest.mark.parametrize("origin", ["typed", "confirmed", "typed in Omi"])
async def test_a_captured_fact_replaces_the_owners_only_when_the_owner_accepts_its_review(cluster, ana, origin):
    await state_home(cluster, ana, origin)
    home = await find_memory(ana, "Bath")

    await report_move(cluster, ana)
    await report_move(cluster, ana)
    cluster.advance_clock(hours=73)
    await cluster.wait_until_idle()

    assert await list_contents(ana) == [home["content"]]
    (review,) = await ana.json("GET", REVIEWS_URL)
    assert (review["candidate"]["content"], review["conflict_with"]) == ("User has moved to Turin.", [home["id"]])

    await ana.json("POST", f"{REVIEWS_URL}/{review['review_id']}/resolve", {"decision": "accept"})
    await cluster.wait_until_idle()

    assert await list_contents(ana) == ["User has moved to Turin."]


async def test_a_changed_count_status_or_habit_replaces_one_of_omis_rows(cluster, ana):
    for index, content in enumerate(["Has two children", "Is single", "Swims twice a week", "Has two bicycles"]):
        await cluster.seed_documents(build_historical_row(f"m{index}", content))

    await create_conversation(cluster, ana, "I have three children.", "I am engaged.", "I swim every day.", minute=60)

    assert sorted(await list_contents(ana)) == [
        "Has two bicycles",
        "User has three children.",
        "User is engaged.",
        "User swims every day.",
    ]

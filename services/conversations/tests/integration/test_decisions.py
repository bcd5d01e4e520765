"""Stored decisions through correction, merge, split, export and redaction."""

import json
import re

from services.conversations.tests.factories import (
    build_segment,
    create_conversation,
    merge_conversations,
    restore_section,
    split_conversation,
)
from services.conversations.tests.inspection import CONVERSATIONS_URL, export_section, get_conversation
from services.conversations.tests.integration.test_disclosure import build_key_owner, get_conversation_as

TILES = "We decided to use the green tiles."
VENUE = "We agreed to hold the launch in Leeds."


def build_exchange(*lines):
    """Alternate between a guest and the owner."""
    return [
        build_segment(
            line, 5 * index, speaker=("Priya", "Dana")[index % 2], speaker_id=index % 2, is_user=index % 2 == 1
        )
        for index, line in enumerate(lines)
    ]


def list_cited_texts(conversation):
    """Return each decision's text, with the texts of the segments that it cites."""
    texts_by_id = {segment["id"]: segment["text"] for segment in conversation["transcript_segments"]}
    return [
        (decision["text"], [texts_by_id[segment_id] for segment_id in decision["segment_ids"]])
        for decision in conversation["structured"].get("decisions", [])
    ]


async def test_a_decision_is_served_with_its_quote_and_follows_corrections(cluster, ana):
    conversation_id = await create_conversation(ana, transcript_segments=build_exchange(TILES, "Good."))
    conversation = await get_conversation(ana, conversation_id)
    segment_id = conversation["transcript_segments"][0]["id"]
    assert conversation["structured"]["decisions"] == [{"text": TILES, "quote": TILES, "segment_ids": [segment_id]}]

    results = []
    for text in ("We decided to use the blue tiles.", "We looked at the tiles."):
        url = f"{CONVERSATIONS_URL}/{conversation_id}/segments/text"
        await ana.json("PATCH", url, {"segment_id": segment_id, "text": text})
        await cluster.wait_until_idle()
        conversation = await get_conversation(ana, conversation_id)
        results.append([text for text, _ in list_cited_texts(conversation)])

    assert results == [["We decided to use the blue tiles."], []]
    assert "Decisions" not in conversation["structured"]["overview"]


async def test_decisions_follow_their_segments_through_merge_and_split(cluster, ana):
    ids = [
        await create_conversation(ana, transcript_segments=build_exchange(line, "Good."), start_seconds=60 * index)
        for index, line in enumerate((TILES, VENUE))
    ]
    merged = await merge_conversations(cluster, ana, ids)
    assert list_cited_texts(merged) == [(TILES, [TILES]), (VENUE, [VENUE])]
    assert merged["structured"]["overview"].count("## Decisions") == 1

    first, second = await split_conversation(cluster, ana, merged["id"], merged["transcript_segments"][2]["id"])

    assert (list_cited_texts(first), list_cited_texts(second)) == ([(TILES, [TILES])], [(VENUE, [VENUE])])
    assert first["structured"]["overview"].endswith("## Decisions\n- We decided to use the green tiles (Priya)")
    assert "tiles" not in json.dumps(second["structured"])


async def test_decisions_are_exported_and_restored(cluster, ana):
    conversation_id = await create_conversation(ana, transcript_segments=build_exchange(TILES, "Good."))
    export = await export_section(cluster, ana, "conversations")
    other_user = cluster.sign_in("ben")

    await restore_section(cluster, other_user, "conversations", records=export.records)

    assert list_cited_texts(await get_conversation(other_user, conversation_id)) == [(TILES, [TILES])]


async def test_a_key_gets_no_restricted_decision(cluster, ana):
    lines = (TILES, "We decided to start my chemotherapy in May.")
    conversation_id = await create_conversation(ana, transcript_segments=build_exchange(*lines))
    assert len(list_cited_texts(await get_conversation(ana, conversation_id))) == 2

    conversation = await get_conversation_as(cluster, build_key_owner(ana), conversation_id)

    assert [decision.text for decision in conversation.structured.decisions] == [TILES]
    assert "chemotherapy" not in str(conversation)


async def test_a_key_gets_no_restricted_statement_through_reported_speech(cluster, ana):
    lines = (
        "How did it go at the clinic?",
        "I was diagnosed with depression last year. I'll pick up my sertraline prescription tomorrow.",
        "And the site?",
        "The door code for the Swindon site is 4471. My salary is ninety thousand.",
    )
    conversation_id = await create_conversation(ana, transcript_segments=build_exchange(*lines))
    assert "depression" in (await get_conversation(ana, conversation_id))["structured"]["overview"]

    summary = (await get_conversation_as(cluster, build_key_owner(ana), conversation_id)).structured

    assert not re.search("depression|sertraline|4471|ninety", f"{summary.title} {summary.overview}", re.IGNORECASE)

import asyncio
import random
import re

import pytest

from afterword.common.ml.embedder import get_embedder
from afterword.conversations.extraction import ConversationExtractor
from afterword.conversations.extraction.classifiers import SentenceClassifier
from afterword.conversations.extraction.notes.builder import UNSUPPORTED_LANGUAGE_NOTICE
from afterword.conversations.extraction.pipeline import BuiltinExtractor
from eval import capture as evaluation
from services.conversations.tests.extraction.factories import facts, read, tasks, turns


@pytest.mark.parametrize(
    ("language", "speech"),
    [
        ("ja", "毎朝コーヒーを飲みます"),
        ("en", "Ich wohne in Gent und arbeite bei Siemens"),
        ("it", "i bambini giocano"),
    ],
)
async def test_another_language_keeps_its_words_and_says_that_it_needs_a_model(language, speech):
    reading = await read(speech, language=language)

    assert (reading.title, facts(reading)) == (speech, [])
    assert reading.overview == f"{speech}\n\n{UNSUPPORTED_LANGUAGE_NOTICE}"


@pytest.mark.parametrize("language", ["", "ja"])
async def test_english_is_read_whatever_language_is_set(language):
    assert facts(await read("I like marzipan.", language=language)) == ["User likes marzipan."]


async def test_extraction_works_without_the_embedding_model():
    reading = await read("I live in Ghent. I'm tired. I will send the lease on Monday.", embedder=False)

    assert (facts(reading), tasks(reading)) == (["User lives in Ghent."], ["Send the lease"])


async def test_an_unknown_time_zone_counts_as_utc():
    extractor = ConversationExtractor(BuiltinExtractor(SentenceClassifier(None)))
    speech = turns("I will send the lease today at 5 pm")
    reading = await extractor.read(speech, time_zone="No/Where", language="en", owner_name="")

    assert reading.extraction.tasks[0].due_at.ToJsonString() == "2026-03-04T17:00:00Z"


async def test_no_words_give_a_plain_title():
    assert (await read([])).title == "Conversation"


async def test_garbled_speech_never_fails_and_every_quote_is_the_owners():
    chance = random.Random(7)
    lines = [turn.text.split() for exchange in evaluation.exchanges("development") for turn in exchange.turns]

    def garbled():
        first, second = chance.choice(lines), chance.choice(lines)
        text = " ".join(first[: chance.randint(1, len(first))] + second[chance.randint(0, len(second)) :])
        return re.sub("[.,?]", "", text.lower()) if chance.random() < 0.3 else text

    said = turns(" // ".join(chance.choice(["", "Ines> "]) + garbled() for _ in range(1000)))
    found = (await read(said, embedder=False)).extraction.facts

    by_id = {turn.segment_id: turn for turn in said}
    assert found and all(by_id[fact.segment_id].is_user and fact.quote in by_id[fact.segment_id].text for fact in found)


async def test_a_very_long_transcript_is_read_to_its_end_while_other_work_goes_on():
    filler = [f"Ines> The fence in plot {number} was painted green." for number in range(6000)]
    reading = asyncio.create_task(read(" // ".join([*filler, "I live in Ghent.", *filler[:7]])))
    turns_taken = 0
    while not reading.done():
        turns_taken += 1
        await asyncio.sleep(0.001)

    assert facts(reading.result()) == ["User lives in Ghent."]
    assert turns_taken > 20


async def test_capture_on_held_out_exchanges_meets_its_targets():
    embedder = get_embedder({})
    if not await embedder.wait_for_model():
        pytest.skip("the targets are for the built-in path with its embedding model")
    tally = await evaluation.measure(ConversationExtractor(BuiltinExtractor(SentenceClassifier(embedder))), "held_out")

    assert evaluation.recall(tally, "fact", "task") >= 0.8
    assert evaluation.precision(tally, "fact", "task") >= 0.9
    assert tally["guests' items"] == 0


def test_the_evaluation_counts_misses_junk_wrong_signs_and_guests_items():
    item = evaluation.Item
    labels = [item("fact", "NOT meat"), item("task", "lease", "03-09"), item("guest", "pilot")]
    found = [item("fact", "User eats meat."), item("task", "Send the lease", "03-10"), item("fact", "User is a pilot.")]
    tally = evaluation.score(labels, found)

    assert (evaluation.recall(tally, "fact", "task"), evaluation.precision(tally, "fact", "task")) == (1 / 2, 1 / 3)
    assert (tally["dates found"], tally["guests' items"]) == (0, 1)

"""Runs the built-in extractor and the memory rules, without a cluster, on each line of `fact_cases.txt`."""

from datetime import timedelta
from pathlib import Path

import pytest

from afterword.api.memory.v1.item_pb2 import Citation
from afterword.api.memory.v1.memory_pb2 import Evidence
from afterword.common.ml.embedder import get_embedder
from afterword.conversations.extraction import Turn, create_extractor
from afterword.memory.domain import consolidation, fingerprints, intake
from services.memory.tests.factories import BASE_TIME, CIPHER

LINES = (Path(__file__).parent / "fact_cases.txt").read_text(encoding="utf-8").splitlines()
CASES = [line for line in LINES if line and not line.startswith("#")]
EXTRACTOR = create_extractor({}, None)


async def extract_drafts(text, conversation_number):
    spoken_at = BASE_TIME + timedelta(hours=conversation_number)
    turn = Turn("s1", text, "SPEAKER_00", True, 0, 5, spoken_at)
    facts = (await EXTRACTOR.read([turn], time_zone="UTC", language="en", owner_name="")).extraction.facts
    for index, fact in enumerate(facts):
        fact.id = f"{conversation_number}.{index}"
    citation = Citation(conversation_id=str(conversation_number))
    return [intake.build_captured_item("ana", CIPHER, fact, citation, Evidence(), spoken_at) for fact in facts]


def store_draft(items, draft):
    """Merge or route `draft`, comparing it only with the `items` that its topic keys would find."""
    now = BASE_TIME + timedelta(days=1)
    topic_keys = fingerprints.compute_related_topic_keys(CIPHER, draft)
    current_items = filter(consolidation.is_comparable, items.values())
    related_items = [item for item in current_items if fingerprints.compute_topic_key(CIPHER, item) in topic_keys]
    if target := next((item for item in related_items if intake.is_same_fact(item, draft)), None):
        intake.merge_evidence(target, draft, now)
    else:
        items[draft.memory.id] = draft
        consolidation.apply_decision(draft, consolidation.decide_route(draft, related_items, now), items, CIPHER, now)


@pytest.mark.parametrize("case", CASES)
async def test_the_current_memories_cite_the_expected_conversations(case):
    if not await get_embedder({}).wait_for_model():
        pytest.skip("the cases are labelled for the extractor with its embedding model")
    texts, _, labels = case.partition(" => ")
    expected = labels.split(", ")
    items = {}

    for number, text in enumerate(texts.split(" | "), start=1):
        for draft in await extract_drafts(text, number):
            store_draft(items, draft)

    current_items = filter(consolidation.is_comparable, items.values())
    actual = {"+".join(sorted({citation.conversation_id for citation in item.citations})) for item in current_items}
    required = {label for label in expected if not label.endswith("?")}
    assert {sources for sources in actual if f"{sources}?" not in expected} == required

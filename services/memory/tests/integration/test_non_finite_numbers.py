"""A NaN or an infinity in a stored row is dropped, and the rest of the row is served."""

import json
from math import inf, nan

import pytest

from services.memory.tests.actions import (
    restore_memories,
)
from services.memory.tests.factories import (
    IMMEDIATE_MAINTENANCE,
    build_fact,
    build_historical_row,
    build_omi_item_row,
)
from services.memory.tests.fake_source_service import FakeSourceService
from services.memory.tests.inspection import (
    export_memories,
    list_contents,
)

pytestmark = pytest.mark.settings(**IMMEDIATE_MAINTENANCE)
EVIDENCE = [{"evidence_id": "e", "independence_group": "e", "capture_confidence": nan}]


@pytest.mark.both_backends
async def test_rows_of_every_origin_are_listed_and_exported(cluster, ana, ben):
    cipher = cluster.get_cipher("ana")
    encrypted_evidence = cipher.encrypt_text(json.dumps(EVIDENCE))
    await cluster.seed_documents(
        build_historical_row("a", capture_confidence=nan, veracity=0.25, evidence=EVIDENCE)
        | build_historical_row("b", arguments={"weight": inf, "unit": "kg"})
        | build_historical_row(
            "c", cipher.encrypt_text("Note c"), evidence=encrypted_evidence, data_protection_level="enhanced"
        )
        | build_omi_item_row("d", confidence=-inf, item_revision=nan, evidence=EVIDENCE)
    )
    await (await FakeSourceService.replace_conversations(cluster)).sync_source(
        ana, "c1", build_fact("f", "tea", confidence=nan)
    )
    memories = await ana.json("GET", "/v3/memories")
    assert [memory["content"] for memory in memories] == ["User like tea", "Note a", "Note b", "Note c", "Note d"]
    assert (memories[1]["veracity"], memories[2]["arguments"]["unit"]) == (0.25, "kg")
    records, unreadable_count = await export_memories(cluster, ana)
    assert (len(records), unreadable_count) == (5, 0)
    omi_record = json.dumps(json.loads(records[0]) | {"id": "e", "veracity": nan}).encode()
    assert await restore_memories(cluster, ben, [*records, omi_record]) == (6, 0)
    assert len(await list_contents(ben)) == 6

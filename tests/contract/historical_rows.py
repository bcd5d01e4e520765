"""Seeds accounts with rows in Omi's stored layouts."""

from datetime import UTC, datetime

import pytest

from tests.contract.fixture_loader import load_fixture

MEMORY_FIXTURE = load_fixture("historical_memories")
USE_FIXTURE_SECRET = pytest.mark.settings(ENCRYPTION_SECRET=MEMORY_FIXTURE["encryption_secret"])
CASES = {case["name"]: case for case in MEMORY_FIXTURE["cases"]}
LISTED_IDS = [CASES[name]["document_id"] for name in MEMORY_FIXTURE["list_order"]]
LOCKED_IDS = [CASES[name]["document_id"] for name in ("locked_short", "locked_encrypted_long")]
CREATED_AT = datetime(2025, 5, 1, 9, tzinfo=UTC)


def _decode_timestamps(node):
    if isinstance(node, list):
        return [_decode_timestamps(element) for element in node]
    if isinstance(node, dict):
        timestamp = node.get("$timestamp")
        if timestamp:
            return datetime.fromisoformat(timestamp)
        return {name: _decode_timestamps(value) for name, value in node.items()}
    return node


async def seed_historical_memories(cluster):
    """Store the fixture's memories, and return a client for their owner."""
    uid = MEMORY_FIXTURE["uid"]
    await cluster.seed_documents(
        {f"users/{uid}/memories/{case['document_id']}": _decode_timestamps(case["stored"]) for case in CASES.values()}
    )
    return cluster.sign_in(uid)


async def seed_historical_tasks(cluster, uid):
    timestamps = {"created_at": CREATED_AT, "updated_at": CREATED_AT}
    rows = {
        "oldest": {"completed": False, "due_at": None, "conversation_id": None},
        "null-completed": {"completed": None, "due_at": CREATED_AT},
        "status-only": {"status": "completed"},
        "desktop": {"completed": False, "priority": "urgent!", "metadata": "{}", "from_staged": True},
        "locked": {"completed": False, "is_locked": True},
        "soft-deleted": {"completed": False, "deleted": True},
    }
    await cluster.seed_documents(
        {f"users/{uid}/action_items/{name}": timestamps | row | {"description": name} for name, row in rows.items()}
    )

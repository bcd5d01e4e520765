"""Builders of stored rows, extracted facts, items and owners."""

from datetime import UTC, datetime, timedelta

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1.extraction_pb2 import ExtractedFact
from afterword.api.memory.v1.item_pb2 import Citation
from afterword.api.memory.v1.memory_pb2 import Evidence
from afterword.api.memory.v1.memory_service_pb2 import Submission
from afterword.common.crypto import get_cipher
from afterword.memory.domain import intake

BASE_TIME = datetime(2026, 1, 5, 9, tzinfo=UTC)
CIPHER = get_cipher("unit-test-encryption-secret-0123456789abcdef", "ana")
IMMEDIATE_MAINTENANCE = {"AFTERWORD_MEMORY_SETTLE_SECONDS": "0"}
"""Maintenance starts without delay, so `cluster.wait_until_idle()` waits for it."""
NO_MAINTENANCE = {"AFTERWORD_MEMORY_SETTLE_SECONDS": "9999999"}


def build_historical_row(row_id, content=None, minute=0, uid="ana", **fields):
    """Return `{path: document}` for a row of `memories`, written `minute` minutes after BASE_TIME."""
    timestamp = BASE_TIME + timedelta(minutes=minute)
    document = {
        "id": row_id,
        "uid": uid,
        "content": content or f"Note {row_id}",
        "created_at": timestamp,
        "updated_at": timestamp,
        "category": "system",
    }
    return {f"users/{uid}/memories/{row_id}": document | fields}


def build_omi_item_row(memory_id, content=None, minute=0, uid="ana", **fields):
    """Return `{path: document}` for a row of `memory_items` in Omi's format."""
    timestamp = BASE_TIME + timedelta(minutes=minute)
    document = {
        "memory_id": memory_id,
        "uid": uid,
        "version": 1,
        "tier": "long_term",
        "status": "active",
        "processing_state": "processed",
        "content": content or f"Note {memory_id}",
        "source_state": "active",
        "sensitivity_labels": [],
        "visibility": "private",
        "user_asserted": False,
        "captured_at": timestamp,
        "updated_at": timestamp,
        "promotion": {"category": "system"},
    }
    return {f"users/{uid}/memory_items/{memory_id}": document | fields}


def merge_rows(rows):
    return {path: document for row in rows for path, document in row.items()}


def build_owner(user, surface, **fields):
    return Owner(uid=user.uid, surface=surface, **fields)


def build_fact(fact_id, value, predicate="like", day=0, **fields):
    phrase = f"{predicate.replace('_', ' ')} {value}"
    defaults = {"content": f"User {phrase}", "quote": f"I {phrase}", "confidence": 0.9, "segment_id": "s1"}
    return ExtractedFact(
        id=fact_id,
        subject="user",
        predicate=predicate,
        arguments=[{"slot": "object", "value": value}],
        spoken_at=BASE_TIME + timedelta(days=day),
        **defaults | fields,
    )


def build_captured_item(value, predicate="like", day=0, conversation_id="c1", **fact_fields):
    """Return a Short-term item, captured `day` days after BASE_TIME, whose memory id is `value`."""
    fact = build_fact(f"{conversation_id}-{value}", value, predicate, day, **fact_fields)
    citation = Citation(conversation_id=conversation_id, first_conversation_id=conversation_id, extracted=True)
    evidence = Evidence(source_id=conversation_id)
    item = intake.build_captured_item("ana", CIPHER, fact, citation, evidence, BASE_TIME + timedelta(days=day))
    item.memory.id = value
    return item


def build_submitted_item(content, day=0, **submission_fields):
    submission = Submission(content=content, **submission_fields)
    return intake.build_submitted_item("ana", submission, Evidence(), BASE_TIME + timedelta(days=day))

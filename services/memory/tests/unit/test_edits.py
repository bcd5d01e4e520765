"""What each field of an update does to an item."""

from copy import deepcopy
from datetime import timedelta

import pytest

from afterword.api.memory.v1.item_pb2 import AdmissionReceipt
from afterword.api.memory.v1.memory_service_pb2 import UpdateMemoryRequest
from afterword.common.clock import to_datetime
from afterword.common.errors import FailedPreconditionError, InvalidArgumentError, TooLargeError
from afterword.memory.domain import edits, lifecycle, policy
from services.memory.tests.factories import BASE_TIME, build_captured_item

NOW = BASE_TIME + timedelta(hours=1)


def update_item(item, **fields):
    edits.apply_update(item, UpdateMemoryRequest(**fields), NOW)


def test_a_content_edit_clears_derived_fields_and_resets_to_short_term():
    item = build_captured_item("tea")
    item.vector = b"vector"
    lifecycle.promote_item(item, AdmissionReceipt(basis="consolidation"), BASE_TIME)
    update_item(item, content=" I like coffee ")
    assert item.memory.content == "I like coffee"
    assert not item.vector
    assert not item.HasField("assertion")
    assert lifecycle.is_short_term(item)
    assert policy.is_searchable(item)
    assert (item.ledger[-1].action, item.ledger[-1].previous_content) == ("edited", "User like tea")


@pytest.mark.parametrize(
    ("fields", "action"),
    [
        ({"content": "I like coffee"}, "edited"),
        ({"visibility": "public"}, "made_public"),
        ({"category": "workflow"}, "recategorised"),
        ({"tags": {"values": ["drink"]}}, "tagged"),
        ({"is_baseline": True}, "baseline_set"),
        ({"user_review": False}, "rejected"),
        ({"archived": True}, "archived"),
    ],
)
def test_an_update_is_recorded_once_and_repeating_it_changes_nothing(fields, action):
    item = build_captured_item("tea")
    update_item(item, **fields)
    assert [entry.action for entry in item.ledger] == ["captured", action]
    assert to_datetime(item.memory.updated_at) == NOW
    assert lifecycle.is_owner_modified(item)
    expected = deepcopy(item)
    update_item(item, **fields)
    assert item == expected


def test_marking_read_sets_both_flags_and_keeps_updated_at():
    item = build_captured_item("tea")
    update_item(item, is_read=True)
    assert item.memory.is_read
    assert item.memory.HasField("is_dismissed")
    assert to_datetime(item.memory.updated_at) == BASE_TIME
    assert not lifecycle.is_owner_modified(item)


@pytest.mark.parametrize(
    "fact_fields", [{"content": "Was diagnosed with diabetes"}, {"sensitivity_labels": ["credential"]}]
)
def test_an_edited_item_stays_restricted_and_is_listed_to_its_owner(fact_fields):
    item = build_captured_item("tea", **fact_fields)
    update_item(item, content="Edited")
    assert policy.is_restricted(item)
    assert policy.is_current(item)


def test_invalid_updates_are_rejected():
    with pytest.raises(InvalidArgumentError):
        edits.validate_update(UpdateMemoryRequest(content=" "))
    with pytest.raises(FailedPreconditionError):
        edits.validate_update(UpdateMemoryRequest(visibility="shared"))
    with pytest.raises(TooLargeError):
        update_item(build_captured_item("tea"), content="x" * lifecycle.MAX_MEMORY_BYTES)

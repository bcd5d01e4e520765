"""State transitions, state validation and the ledger's limits."""

from datetime import timedelta

import pytest

from afterword.api.memory.v1.item_pb2 import DELETION_CAUSE_CASCADE, DELETION_CAUSE_DELETE, Deletion
from afterword.api.memory.v1.memory_pb2 import MEMORY_LAYER_LONG_TERM
from afterword.common.clock import to_datetime
from afterword.common.errors import MalformedValueError
from afterword.memory.domain import lifecycle
from services.memory.tests.factories import BASE_TIME, build_captured_item


def test_a_short_term_item_expires_after_48_hours():
    item = build_captured_item("tea")
    assert not lifecycle.is_expired(item, BASE_TIME + timedelta(hours=47))
    assert lifecycle.is_expired(item, BASE_TIME + timedelta(hours=48))


def test_updated_at_increases_even_if_the_clock_is_behind():
    item = build_captured_item("tea")
    lifecycle.advance_updated_at(item, BASE_TIME - timedelta(hours=1))
    assert to_datetime(item.memory.updated_at) > BASE_TIME


def test_long_term_without_an_admission_receipt_is_invalid():
    item = build_captured_item("tea")
    lifecycle.require_valid_state(item)
    lifecycle.set_layer(item, MEMORY_LAYER_LONG_TERM)
    with pytest.raises(MalformedValueError, match="invalid memory state"):
        lifecycle.require_valid_state(item)


def test_a_tombstone_with_a_quote_is_invalid():
    item = build_captured_item("tea")
    lifecycle.tombstone_item(item, Deletion(cause=DELETION_CAUSE_DELETE))
    lifecycle.require_valid_state(item)
    item.citations[0].quote = "I like tea"
    with pytest.raises(MalformedValueError):
        lifecycle.require_valid_state(item)


@pytest.mark.parametrize(("cause", "citation_count"), [(DELETION_CAUSE_DELETE, 1), (DELETION_CAUSE_CASCADE, 0)])
def test_a_tombstone_has_no_text_and_keeps_citations_only_for_a_direct_delete(cause, citation_count):
    item = build_captured_item("tea", content="User likes marzipan", quote="I like marzipan")
    lifecycle.tombstone_item(item, Deletion(cause=cause))
    assert "marzipan" not in str(item)
    assert len(item.citations) == citation_count


@pytest.mark.parametrize("content_length", [0, 100_000])
def test_a_full_ledger_keeps_its_first_and_newest_entries(content_length):
    item = build_captured_item("tea")
    for index in range(250):
        lifecycle.append_ledger_entry(item, f"action{index}", BASE_TIME, previous_content="x" * content_length)
    assert (item.ledger[0].action, item.ledger[-1].action) == ("captured", "action249")
    assert len(item.ledger) <= lifecycle.MAX_LEDGER_ENTRIES
    assert sum(entry.ByteSize() for entry in item.ledger) <= lifecycle.MAX_LEDGER_BYTES

"""List filters and merge suggestions."""

import pytest

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, SURFACE_DEVELOPER_KEY, SURFACE_MCP, Owner
from afterword.api.conversations.v1.conversation_service_pb2 import ConversationFilter
from afterword.api.conversations.v1.merge_service_pb2 import MERGE_REASON_ADJOINING, MERGE_REASON_DOUBLE_RECORDING
from afterword.common.errors import FailedPreconditionError
from afterword.conversations.domain.list_filter import ListFilter
from afterword.conversations.domain.suggestions import build_suggestions, group_adjacent_entries
from services.conversations.tests.unit.builders import build_list_entry


@pytest.mark.parametrize(
    ("surface", "expected_ids"),
    [(SURFACE_APP, ["locked", "discarded", "processing"]), (SURFACE_MCP, ["locked"]), (SURFACE_DEVELOPER_KEY, [])],
)
def test_surface_restricts_the_filter(surface, expected_ids):
    list_filter = ListFilter.from_request(Owner(surface=surface), ConversationFilter(include_discarded=True))
    entries = [
        build_list_entry("locked", is_locked=True),
        build_list_entry("discarded", is_discarded=True),
        build_list_entry("processing", status="processing"),
    ]
    assert [entry.id for entry in entries if list_filter.is_match(entry)] == expected_ids


@pytest.mark.parametrize(
    "fields",
    [
        {"categories": ["unknown"]},
        {"start_date": {"seconds": 2}, "end_date": {"seconds": 1}},
        {"sources": ["omi", "phone"], "statuses": ["completed", "processing"]},
    ],
)
def test_invalid_filter_is_rejected(fields):
    with pytest.raises(FailedPreconditionError):
        ListFilter.from_request(Owner(surface=SURFACE_APP), ConversationFilter(**fields))


def test_recordings_within_the_maximum_gap_are_grouped():
    entries = [
        build_list_entry("a", 0, 60),
        build_list_entry("b", 240, 300),
        build_list_entry("text", 310, 320, source="external_integration"),
        build_list_entry("c", 481, 500),
    ]
    assert [[entry.id for entry in group] for group in group_adjacent_entries(entries)] == [["a", "b"]]


def test_different_devices_are_suggested_only_as_a_double_recording():
    devices = {"a": "pendant", "b": "phone", "c": "watch", "d": "watch", "e": "laptop"}
    entries = [
        build_list_entry(entry_id, index, 60, device_id=devices[entry_id]) for index, entry_id in enumerate(devices)
    ]
    suggestions = [
        (suggestion.conversation_ids, suggestion.reason) for suggestion in build_suggestions(entries, {"a", "b"})
    ]
    assert suggestions == [(["c", "d"], MERGE_REASON_ADJOINING), (["a", "b"], MERGE_REASON_DOUBLE_RECORDING)]

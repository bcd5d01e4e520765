"""List order, filters and cursors."""

from datetime import timedelta

import pytest

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, SURFACE_MCP, Owner
from afterword.api.memory.v1.memory_service_pb2 import ListMemoriesRequest
from afterword.common.errors import FailedPreconditionError, MalformedValueError
from afterword.memory.domain import lifecycle
from afterword.memory.domain.cursors import Cursor, decode_cursor, encode_cursor
from afterword.memory.domain.list_entries import ListEntry, ListPosition
from afterword.memory.domain.list_filters import RestrictedFilter, build_list_filter, build_word_filter
from services.memory.tests.factories import BASE_TIME, CIPHER, build_captured_item, build_submitted_item

APP = Owner(surface=SURFACE_APP)
KEY = Owner(surface=SURFACE_MCP)


def test_positions_sort_newest_first_and_then_by_id():
    items = [build_captured_item("b"), build_captured_item("a"), build_captured_item("c", day=1)]
    assert [position.memory_id for position in sorted(map(ListPosition.from_item, items))] == ["c", "a", "b"]


@pytest.mark.parametrize(
    ("filters", "is_listed"),
    [
        ({"categories": ["work"]}, True),
        ({"categories": ["manual"]}, False),
        ({"reviewed": False}, True),
        ({"manually_added": True}, False),
        ({"created_after": BASE_TIME, "created_before": BASE_TIME}, True),
        ({"updated_after": BASE_TIME + timedelta(seconds=1)}, False),
        ({"device_scope": "explicit", "client_device_id": "ios_1"}, True),
    ],
)
def test_request_filters(filters, is_listed):
    entry = ListEntry.from_item(build_captured_item("tea"))
    assert build_list_filter(ListMemoriesRequest(owner=APP, **filters))(entry) == is_listed


@pytest.mark.parametrize("filters", [{"categories": ["unknown"]}, {"device_scope": "current"}, {"device_scope": "x"}])
def test_an_invalid_filter_is_rejected(filters):
    with pytest.raises(FailedPreconditionError):
        build_list_filter(ListMemoriesRequest(owner=APP, **filters))


def test_include_archive_applies_only_to_first_party_apps():
    item = build_captured_item("tea")
    lifecycle.archive_item(item, "archived", BASE_TIME)
    entry = ListEntry.from_item(item)
    assert build_list_filter(ListMemoriesRequest(owner=APP, include_archive=True))(entry)
    assert not build_list_filter(ListMemoriesRequest(owner=KEY, include_archive=True))(entry)


def test_restricted_entries_before_the_offset_are_not_counted_as_withheld():
    restricted = ListEntry.from_item(build_captured_item("insulin", sensitivity_labels=["health"]))
    unrestricted = ListEntry.from_item(build_captured_item("tea"))
    entry_filter = RestrictedFilter(KEY, lambda _: True, offset=1)
    assert list(filter(entry_filter, [restricted, unrestricted, restricted])) == [unrestricted]
    assert entry_filter.withheld_count == 1


def test_a_key_cannot_match_a_masked_secret():
    entry = ListEntry.from_item(build_submitted_item("The wifi password is marzipan42"))
    assert build_word_filter(APP, "Marzipan42")(entry)
    assert build_word_filter(KEY, "wifi")(entry)
    assert not build_word_filter(KEY, "Marzipan42")(entry)


def test_a_cursor_decodes_only_unmodified_and_in_its_own_scope():
    cursor = Cursor(ListPosition(-5, "id:with:colons"), issued_at=7)
    token = encode_cursor(CIPHER, "list 0", cursor)
    assert decode_cursor(CIPHER, "list 0", token) == cursor
    for scope, invalid_token in (("list 1", token), ("list 0", "x" + token), ("list 0", "é")):
        with pytest.raises(MalformedValueError):
            decode_cursor(CIPHER, scope, invalid_token)

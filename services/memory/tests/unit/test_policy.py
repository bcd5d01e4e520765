"""Which callers may read and change which items."""

import pytest

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, SURFACE_MCP, Owner
from afterword.common.errors import LockedError, NotFoundError
from afterword.memory.domain import lifecycle, policy
from services.memory.tests.factories import BASE_TIME, build_captured_item, build_submitted_item

APP = Owner(surface=SURFACE_APP)
KEY = Owner(surface=SURFACE_MCP)
GRANTED_KEY = Owner(surface=SURFACE_MCP, restricted_access=True)


def test_a_restricted_item_needs_the_grant_and_an_archived_item_a_first_party_app():
    restricted = build_captured_item("insulin", sensitivity_labels=["health"])
    archived = build_captured_item("tea")
    lifecycle.archive_item(archived, "archived", BASE_TIME)
    assert [policy.can_access(owner, restricted) for owner in (APP, GRANTED_KEY, KEY)] == [True, True, False]
    assert [policy.can_access(owner, archived) for owner in (APP, GRANTED_KEY, KEY)] == [True, False, False]


def test_captured_text_is_checked_for_restriction_and_submitted_text_is_not():
    content = "Was diagnosed with diabetes"
    assert policy.is_restricted(build_captured_item("x", content=content))
    assert not policy.is_restricted(build_submitted_item(content))


def test_a_submitted_secret_is_searchable_but_not_shareable():
    item = build_submitted_item("The wifi password is marzipan42")
    assert policy.is_searchable(item)
    assert not policy.is_shareable(item)


def test_an_inaccessible_item_is_not_found_even_if_it_is_locked():
    item = build_captured_item("insulin", sensitivity_labels=["health"])
    item.memory.is_locked = True
    with pytest.raises(NotFoundError):
        policy.require_editable(KEY, item)
    with pytest.raises(LockedError):
        policy.require_editable(APP, item)


def test_the_preview_of_a_locked_item_is_a_truncated_copy_without_the_headline():
    item = build_submitted_item("x" * 100)
    item.memory.headline = "Summary"
    item.memory.is_locked = True
    preview = policy.to_client_memory(item)
    assert (preview.content, preview.headline) == ("x" * 70 + "...", "")
    assert item.memory.content == "x" * 100

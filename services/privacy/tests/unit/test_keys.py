import pytest

from afterword.api.privacy.v1.key_service_pb2 import MemoryGrant
from afterword.common.errors import FailedPreconditionError, InvalidArgumentError, UnauthenticatedError
from afterword.privacy.domain.keys import DEVELOPER, MCP, validate_key_name


def test_a_key_name_is_stripped():
    assert validate_key_name(" script\n") == "script"


@pytest.mark.parametrize("name", ["", " \t", "copy of OMI_MCP_" + "A" * 32])
def test_a_key_name_that_is_blank_or_contains_a_key_is_rejected(name):
    with pytest.raises(InvalidArgumentError):
        validate_key_name(name)


def test_the_secret_is_the_key_without_its_family_prefix():
    assert DEVELOPER.extract_secret("omi_dev_abc") == "abc"


@pytest.mark.parametrize(
    ("raw_key", "expected_message"),
    [("omi_mcp_abc", "an MCP API key.*needs a Developer API key"), ("sk_abc", "^Invalid API Key$")],
)
def test_a_key_of_another_family_is_unauthenticated(raw_key, expected_message):
    with pytest.raises(UnauthenticatedError, match=expected_message):
        DEVELOPER.extract_secret(raw_key)


@pytest.mark.parametrize("family", [DEVELOPER, MCP], ids=["developer", "mcp"])
def test_the_restricted_scope_is_granted_only_on_request(family):
    assert family.restricted_scope not in family.resolve_requested_scopes(None)
    assert family.resolve_requested_scopes([family.restricted_scope] * 2) == [family.restricted_scope]


def test_a_scope_of_another_family_is_rejected():
    with pytest.raises(FailedPreconditionError, match="Invalid scopes"):
        MCP.resolve_requested_scopes(["memories:read"])


@pytest.mark.parametrize(
    ("family", "stored_scopes", "created_by_omi", "expected"),
    [
        (DEVELOPER, None, True, list(DEVELOPER.default_scopes)),
        (DEVELOPER, [], True, []),
        (MCP, [], True, list(MCP.default_scopes)),
        (MCP, [], False, []),
        (DEVELOPER, ["goals:read", 7], True, ["goals:read"]),
        (DEVELOPER, "goals:read", True, []),
    ],
)
def test_stored_scopes_default_only_where_the_owner_chose_none(family, stored_scopes, created_by_omi, expected):
    assert family.resolve_stored_scopes(stored_scopes, created_by_omi=created_by_omi) == expected


def test_only_memory_scopes_depend_on_the_memory_grant():
    grant = DEVELOPER.build_memory_grant(["memories:read", "goals:write"])

    assert grant == MemoryGrant(read=True)
    assert DEVELOPER.is_scope_granted("memories:read", grant)
    assert not DEVELOPER.is_scope_granted("memories:write", grant)
    assert DEVELOPER.is_scope_granted("goals:write", MemoryGrant())

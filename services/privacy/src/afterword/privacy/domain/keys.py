"""Developer and MCP keys: their two families, their scopes, and the memory grant."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from afterword.api.common.v1.owner_pb2 import SURFACE_DEVELOPER_KEY, SURFACE_MCP, Surface
from afterword.api.privacy.v1 import key_service_pb2 as pb
from afterword.common.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    UnauthenticatedError,
)

INVALID_KEY_MESSAGE = "Invalid API Key"
_RAW_KEY_PATTERN = re.compile(r"omi_(?:dev|mcp)_[0-9a-f]{32}", re.IGNORECASE)


def hash_secret(secret: str) -> str:
    """Unsalted SHA-256, as Omi stores it. A secret has 128 random bits, so brute force is infeasible."""
    return hashlib.sha256(secret.encode()).hexdigest()


def validate_key_name(name: str) -> str:
    """Returns `name` without surrounding whitespace. Raises InvalidArgumentError if it is blank or contains a key."""
    name = name.strip()
    if not name:
        raise InvalidArgumentError("Key name cannot be empty")
    if _RAW_KEY_PATTERN.search(name):
        raise InvalidArgumentError("API key name must not contain a raw API key")
    return name


@dataclass(frozen=True)
class KeyFamily:
    display_name: str
    """With its indefinite article, for error messages."""
    prefix: str
    route_prefix: str
    collection: str
    app_id: str
    consumer: str
    surface: Surface.ValueType
    scopes: tuple[str, ...]
    default_scopes: tuple[str, ...]
    read_memories_scope: str
    write_memories_scope: str
    restricted_scope: str
    """The opt-in scope that sets `Owner.restricted_access`. It is in neither `scopes` nor `default_scopes`."""

    def extract_secret(self, raw_key: str) -> str:
        """`raw_key` without its prefix. Raises UnauthenticatedError if it is not a key of this family."""
        if raw_key.startswith(self.prefix):
            return raw_key.removeprefix(self.prefix)
        for other in FAMILIES.values():
            if raw_key.startswith(other.prefix):
                raise UnauthenticatedError(
                    f"This is {other.display_name} API key ({other.prefix}...), which works on {other.route_prefix}. "
                    f"This route needs {self.display_name} API key ({self.prefix}...)."
                )
        raise UnauthenticatedError(INVALID_KEY_MESSAGE)

    def abbreviate_key(self, secret: str) -> str:
        return f"{self.prefix}{secret[:4]}...{secret[-4:]}"

    def resolve_requested_scopes(self, requested_scopes: Sequence[str] | None) -> list[str]:
        """The scopes of a new key; None selects the defaults. Raises FailedPreconditionError for an unknown scope."""
        if requested_scopes is None:
            return list(self.default_scopes)
        available_scopes = [*self.scopes, self.restricted_scope]
        if not set(requested_scopes) <= set(available_scopes):
            raise FailedPreconditionError(f"Invalid scopes. Available: {available_scopes}")
        return list(dict.fromkeys(requested_scopes))

    def resolve_stored_scopes(self, stored_scopes: object, *, created_by_omi: bool) -> list[str]:
        """Null selects the defaults. So does an empty list on an MCP key of Omi's, where scopes were not selectable."""
        scopes_were_not_selectable = created_by_omi and self is MCP
        if stored_scopes is None or (not stored_scopes and scopes_were_not_selectable):
            return list(self.default_scopes)
        if not isinstance(stored_scopes, list):
            return []
        return [scope for scope in stored_scopes if isinstance(scope, str)]

    def build_memory_grant(self, scopes: Sequence[str]) -> pb.MemoryGrant:
        return pb.MemoryGrant(read=self.read_memories_scope in scopes, write=self.write_memories_scope in scopes)

    def is_scope_granted(self, scope: str, grant: pb.MemoryGrant) -> bool:
        """Only the two memory scopes depend on `grant`."""
        return {self.read_memories_scope: grant.read, self.write_memories_scope: grant.write}.get(scope, True)


_RESOURCES = ("conversations", "memories", "action_items", "goals")
_MCP_SCOPES = (
    "memories.read",
    "memories.write",
    "conversations.read",
    "action_items.read",
    "action_items.write",
    "goals.read",
    "chat.read",
    "screen_activity.read",
    "people.read",
)
DEVELOPER = KeyFamily(
    display_name="a Developer",
    prefix="omi_dev_",
    route_prefix="/v1/dev/user",
    collection="dev_api_keys",
    app_id="developer_api",
    consumer="developer_api",
    surface=SURFACE_DEVELOPER_KEY,
    scopes=tuple(f"{resource}:{access}" for resource in _RESOURCES for access in ("read", "write")),
    default_scopes=tuple(f"{resource}:read" for resource in _RESOURCES),
    read_memories_scope="memories:read",
    write_memories_scope="memories:write",
    restricted_scope="restricted:read",
)
MCP = KeyFamily(
    display_name="an MCP",
    prefix="omi_mcp_",
    route_prefix="/v1/mcp",
    collection="mcp_api_keys",
    app_id="mcp-api",
    consumer="mcp",
    surface=SURFACE_MCP,
    scopes=_MCP_SCOPES,
    default_scopes=_MCP_SCOPES,
    read_memories_scope="memories.read",
    write_memories_scope="memories.write",
    restricted_scope="restricted.read",
)
FAMILIES = {pb.KEY_FAMILY_DEVELOPER: DEVELOPER, pb.KEY_FAMILY_MCP: MCP}

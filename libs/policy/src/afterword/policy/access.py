"""Which callers may read restricted statements and secrets."""

from enum import Enum

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, Owner


def can_read_secrets(owner: Owner) -> bool:
    """True only for the owner's own apps and background work. No grant unmasks a secret."""
    return owner.surface == SURFACE_APP


def can_read_restricted(owner: Owner) -> bool:
    """True for the owner's own apps, and for a key or integration with the explicit grant."""
    return owner.surface == SURFACE_APP or owner.restricted_access


class AccessLevel(Enum):
    """Each level has its own search index, so that withheld text neither matches a query nor affects a rank."""

    OWNER = "owner"
    GRANTED = "granted"
    """Reads restricted statements. Secrets are masked."""
    DEFAULT = "default"
    """Reads neither restricted statements nor secrets."""

    @classmethod
    def from_owner(cls, owner: Owner) -> AccessLevel:
        if can_read_secrets(owner):
            return cls.OWNER
        return cls.GRANTED if can_read_restricted(owner) else cls.DEFAULT

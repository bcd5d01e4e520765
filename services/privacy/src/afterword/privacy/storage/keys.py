"""Keys in Omi's top-level `dev_api_keys` and `mcp_api_keys`, and each account's memory grants."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from afterword.api.privacy.v1.key_service_pb2 import ApiKey, MemoryGrant
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.clock import parse_time, to_datetime
from afterword.common.errors import FailedPreconditionError, UnavailableError
from afterword.common.store import ContentionError, Document, DocumentStore, Index, Reader, Row, Write, build_path
from afterword.privacy.domain.keys import FAMILIES, KeyFamily

BY_HASH = {family: Index(family.collection, equal=("hashed_key",)) for family in FAMILIES.values()}
BY_USER = {family: Index(family.collection, equal=("user_id",)) for family in FAMILIES.values()}
GRANTS_COLLECTION = "memory_control"
GRANTS_PATH = (GRANTS_COLLECTION, "app_key_memory_grants")
MAX_KEYS_PER_FAMILY = 1000


@dataclass(frozen=True)
class StoredKey:
    family: KeyFamily
    uid: str
    key: ApiKey
    row: Row

    @classmethod
    def from_row(cls, family: KeyFamily, row: Row) -> StoredKey:
        """Lenient: a key that authenticates must also be listed, or its owner could not revoke it."""
        data = row.data
        key = ApiKey(
            id=row.id,
            name=str(data.get("name") or ""),
            key_prefix=str(data.get("key_prefix") or family.prefix),
            scopes=family.resolve_stored_scopes(data.get("scopes"), created_by_omi=not data.get("needs_grant")),
            app_id=family.app_id,
        )
        key.created_at.SetInParent()
        for name in ("created_at", "last_used_at"):
            with suppress(ValueError):
                getattr(key, name).FromDatetime(parse_time(data.get(name)))
        return cls(family, str(data.get("user_id") or ""), key, row)


async def find_key(reader: Reader, family: KeyFamily, hashed_key: str) -> StoredKey | None:
    rows = await reader.query(BY_HASH[family].build_query("", hashed_key, limit=1))
    return StoredKey.from_row(family, rows[0]) if rows else None


async def list_keys(account: Account, family: KeyFamily) -> list[ApiKey]:
    rows = await account.scan(BY_USER[family].build_query("", account.uid))
    return [StoredKey.from_row(family, row).key for row in rows]


async def save_key(tx: AccountTransaction, family: KeyFamily, key: ApiKey, hashed_key: str) -> None:
    """Store a new key and its memory grant. Raises FailedPreconditionError beyond `MAX_KEYS_PER_FAMILY`."""
    key_document = {
        "id": key.id,
        "name": key.name,
        "key_prefix": key.key_prefix,
        "app_id": key.app_id,
        "user_id": tx.uid,
        "hashed_key": hashed_key,
        "scopes": list(key.scopes),
        "needs_grant": True,
        "created_at": to_datetime(key.created_at),
        "last_used_at": None,
    }
    tx.put(build_path(family.collection, key.id), key_document)
    grants_document, grants = await _get_grants(tx, family)
    if len(grants) >= MAX_KEYS_PER_FAMILY:
        raise FailedPreconditionError(
            f"The account has the maximum of {MAX_KEYS_PER_FAMILY} keys in this family. Revoke one first."
        )
    grant = family.build_memory_grant(key.scopes)
    grants[key.id] = {"enabled": True, "default_read": grant.read, "write": grant.write, "archive_read": False}
    tx.put(tx.build_path(*GRANTS_PATH), grants_document)


async def delete_key(tx: AccountTransaction, family: KeyFamily, key_id: str) -> None:
    """Delete the key and its memory grant, unless it belongs to another account."""
    row = await tx.get(build_path(family.collection, key_id))
    if not row or row.data.get("user_id") != tx.uid:
        return
    tx.delete(row.path)
    grants_document, grants = await _get_grants(tx, family)
    if grants.pop(key_id, None) is not None:
        tx.put(tx.build_path(*GRANTS_PATH), grants_document)


async def get_memory_grant(account: Account, stored_key: StoredKey) -> MemoryGrant:
    """The stored grant. A key of Omi's may predate grants, and then its grant is derived from its scopes."""
    _, grants = await _get_grants(account, stored_key.family)
    grant = grants.get(stored_key.key.id)
    if grant is None and not stored_key.row.data.get("needs_grant"):
        return stored_key.family.build_memory_grant(stored_key.key.scopes)
    if not isinstance(grant, dict) or grant.get("enabled") is not True:
        return MemoryGrant()
    return MemoryGrant(read=grant.get("default_read") is True, write=grant.get("write") is True)


async def update_last_used(store: DocumentStore, stored_key: StoredKey, now: datetime) -> None:
    """Best effort. Conditional on the version that was read, so that a concurrently revoked key is not recreated."""
    row = stored_key.row
    with suppress(ContentionError, UnavailableError):
        await store.commit([Write(row.path, {"last_used_at": now}, merge=True)], {row.path: row.version})


async def _get_grants(account: Account, family: KeyFamily) -> tuple[Document, Document]:
    """The grants document, and the mutable map within it from `family`'s key ids to their grants."""
    row = await account.get(account.build_path(*GRANTS_PATH))
    document = row.data if row else {}
    node = document
    for name in ("grants", family.consumer, "apps", family.app_id, "keys"):
        if not isinstance(node.get(name), dict):
            node[name] = {}
        node = node[name]
    return document, node

"""Which fields a service encrypts.

Under an account, every non-empty string, list and map is encrypted by default, in undeclared collections too. The
exceptions are identifiers, timestamps, states, indexed fields, and whatever a `Collection` exempts.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, cached_property, lru_cache

from afterword.common.crypto import Cipher
from afterword.common.encryption.values import (
    LOOKUP_DIGEST,
    METADATA_FIELDS,
    REWRITE_TIMES,
    compute_lookup_digest,
    encrypt_value,
)
from afterword.common.store import DELETE, Document, Index

ACCOUNTS_COLLECTION = "users"
_STRUCTURAL_FIELD = re.compile(r"id|uid|status|state|data_protection_level|.*_(?:id|ids|at)")


class Layout(StrEnum):
    """Which fields of an account's rows are encrypted in one service. The account's head stores it."""

    FORMAT_1 = "format_1"
    STANDALONE = "standalone"
    UPSTREAM = "upstream"


@dataclass(frozen=True)
class Collection:
    """The encryption rules of one collection. The migration rewrites only declared collections."""

    name: str
    parents: tuple[str, ...] = ()
    """The collections under which this one is nested. Empty if it is directly under the account."""
    plaintext: tuple[str, ...] = ()
    """Fields that hold no user text, or that the repository encrypts in Omi's own layout."""
    only: tuple[str, ...] | None = None
    """If set, no other field is encrypted. `()` declares a collection that holds no plaintext from the user."""
    despite_index: tuple[str, ...] = ()
    """Indexed fields that are encrypted anyway. Their indexes then match only the rows that Omi wrote."""
    lookup_field: str | None = None
    """An encrypted string field whose keyed digest is stored in `LOOKUP_DIGEST`."""
    owner_index: Index | None = None
    """For a top-level collection: the index that selects an account's rows by uid."""
    read_by_upstream: bool = False
    """Omi's backend reads these rows, so they keep Omi's layout while `AFTERWORD_UPSTREAM_URL` is set."""

    def should_encrypt(self, field_name: str) -> bool:
        if self.only is not None:
            return field_name in self.only
        return field_name not in self._exempt_fields and not _is_structural(field_name)

    @cached_property
    def _exempt_fields(self) -> frozenset[str]:
        indexed_fields = {
            field_name.removeprefix("-")
            for index in Index.declared
            if index.collection == self.name
            for field_name in (*index.equal, *index.order, index.contains, index.among)
            if field_name
        }
        return frozenset(indexed_fields.difference(self.despite_index).union(self.plaintext))


class EncryptionPolicy:
    """One service's collections under the current settings."""

    def __init__(self, collections: Iterable[Collection], *, has_upstream: bool) -> None:
        self.collections = tuple(collections)
        self._by_name = {collection.name: collection for collection in self.collections}
        shares_rows = has_upstream and any(collection.read_by_upstream for collection in self.collections)
        self.layout = Layout.UPSTREAM if shares_rows else Layout.STANDALONE

    def encrypt_document(self, path: str, data: Document, cipher: Cipher, *, merge: bool = False) -> Document:
        """Returns the stored form of `data`, which is a whole document, or with `merge` some of its fields."""
        collection = self._find_collection(path)
        if collection is None or collection.only == ():
            return data
        stored = {name: value for name, value in data.items() if name not in METADATA_FIELDS}
        if merge:
            stored[REWRITE_TIMES] = DELETE
        if collection.read_by_upstream and self.layout is Layout.UPSTREAM:
            return stored
        for name, value in stored.items():
            if value and isinstance(value, str | dict | list | tuple) and collection.should_encrypt(name):
                stored[name] = encrypt_value(value, cipher)
        if collection.lookup_field in data:
            text = data[collection.lookup_field]
            if text and isinstance(text, str):
                stored[LOOKUP_DIGEST] = compute_lookup_digest(text, cipher)
            elif merge:
                stored[LOOKUP_DIGEST] = DELETE
        return stored

    def _find_collection(self, path: str) -> Collection | None:
        """Returns None for an undeclared top-level collection, which is read without an account's key."""
        name = path.rsplit("/", 2)[-2]
        if name in self._by_name:
            return self._by_name[name]
        is_under_account = path.startswith(f"{ACCOUNTS_COLLECTION}/") and path.count("/") > 1
        return _get_default_collection(name) if is_under_account else None


@cache
def _get_default_collection(name: str) -> Collection:
    return Collection(name)


@lru_cache(maxsize=4096)
def _is_structural(field_name: str) -> bool:
    return _STRUCTURAL_FIELD.fullmatch(field_name) is not None

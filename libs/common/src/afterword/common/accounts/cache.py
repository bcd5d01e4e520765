"""A replica's view of each account, checked against the head on every use and so never stale."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol

from cachetools import TLRUCache

from afterword.common.accounts.head import Head
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.locks import KeyedLock

type Changes = dict[str, set[str]]
"""Ids written or deleted, by collection path below the account: `goals`, `goals/g1/events`."""


@dataclass(frozen=True, slots=True)
class _Entry[T]:
    view: T
    generation: int
    head: Head
    expires_at: float
    size: int


def _get_expiry_time[T](_uid: str, entry: _Entry[T], _now: float) -> float:
    return entry.expires_at


class CachedView(Protocol):
    """A per-account value that `AccountCache` keeps consistent with the account's head."""

    async def apply_changes(self, account: Account, changes: Changes, /) -> None:
        """Read the changed rows again and update in place. `changes` may repeat a change that was already applied."""

    def estimate_size(self) -> int:
        """The size in bytes. Called on every use, since a view may grow as it is read."""


class AccountCache[T: CachedView]:
    """Holds one view for each account, within `max_bytes` in total and `max_seconds` of age.

    Views are shared between requests, so callers must not modify what they return. One view that exceeds `max_bytes`
    by itself is kept in addition, because it would otherwise be loaded again for every request.
    """

    def __init__(self, load: Callable[[Account], Awaitable[T]], max_bytes: int, max_seconds: float) -> None:
        self._load = load
        self._max_seconds = max_seconds
        self._entries: TLRUCache[str, _Entry[T]] = TLRUCache(
            max_bytes, _get_expiry_time, getsizeof=lambda entry: entry.size
        )
        self._oversized: TLRUCache[str, _Entry[T]] = TLRUCache(1, _get_expiry_time)
        self._account_lock = KeyedLock[str]()

    async def get(self, account: Account) -> T:
        """Return the view, at least as new as `account.head`.

        Raises RuntimeError in a transaction that has already written, whose uncommitted rows could enter the cache.
        """
        if isinstance(account, AccountTransaction) and account.raw.writes:
            raise RuntimeError("AccountCache.get must be called before the transaction's first write")
        async with self._account_lock.acquire(account.uid):
            # The entry is removed during the update, so that a failure never leaves a partly updated view cached.
            entry = self._pop_entry(account.uid)
            if entry and entry.generation == account.generation and await self._try_update_entry(entry, account):
                view = entry.view
                head = max(entry.head, account.head, key=lambda head: head.sequence)
                expires_at = entry.expires_at
            else:
                view = await self._load(account)
                head = account.head
                expires_at = time.monotonic() + self._max_seconds
            size = view.estimate_size()
            entries = self._entries if size <= self._entries.maxsize else self._oversized
            entries[account.uid] = _Entry(view, account.generation, head, expires_at, size)
            return view

    def evict_account(self, uid: str) -> None:
        self._pop_entry(uid)

    def evict_expired(self) -> None:
        self._entries.expire()
        self._oversized.expire()

    def _pop_entry(self, uid: str) -> _Entry[T] | None:
        return (self._entries if uid in self._entries else self._oversized).pop(uid, None)

    async def _try_update_entry(self, entry: _Entry[T], account: Account) -> bool:
        """Apply the changes since `entry.head`. Returns False if the head no longer lists all of them."""
        if entry.head.sequence >= account.head.sequence:
            return True
        if (paths := await account.head.read_changes_since(entry.head, account)) is None:
            return False
        changes: Changes = {}
        for path in paths:
            collection, _, document_id = path.rpartition("/")
            changes.setdefault(collection, set()).add(document_id)
        await entry.view.apply_changes(account, changes)
        return True

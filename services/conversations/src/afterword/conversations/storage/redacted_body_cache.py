"""Redacted list bodies, cached separately from the owner's, which `ConversationListCache` holds."""

from typing import NamedTuple

from cachetools import LRUCache

from afterword.common.accounts.cache import Changes
from afterword.common.accounts.transaction import Account
from afterword.conversations.storage.schema import CONVERSATIONS_COLLECTION
from afterword.policy.access import AccessLevel

MAX_BYTES_PER_ACCOUNT = 16 * 2**20
ENTRY_OVERHEAD_BYTES = 300


class RedactedBody(NamedTuple):
    row_version: int
    json: bytes
    withheld_count: int


class RedactedBodyCache:
    def __init__(self) -> None:
        self._bodies: LRUCache[tuple[str, AccessLevel], RedactedBody] = LRUCache(
            MAX_BYTES_PER_ACCOUNT, _estimate_body_size
        )

    @classmethod
    async def load(cls, _: Account) -> RedactedBodyCache:
        return cls()

    async def apply_changes(self, _: Account, changes: Changes) -> None:
        for conversation_id in changes.get(CONVERSATIONS_COLLECTION, ()):
            for level in AccessLevel:
                self._bodies.pop((conversation_id, level), None)

    def estimate_size(self) -> int:
        return ENTRY_OVERHEAD_BYTES + int(self._bodies.currsize)

    def get_body(self, conversation_id: str, level: AccessLevel, min_row_version: int) -> RedactedBody | None:
        body = self._bodies.get((conversation_id, level))
        return body if body and body.row_version >= min_row_version else None

    def put_body(self, conversation_id: str, level: AccessLevel, body: RedactedBody) -> None:
        if _estimate_body_size(body) <= MAX_BYTES_PER_ACCOUNT:
            self._bodies[conversation_id, level] = body


def _estimate_body_size(body: RedactedBody) -> int:
    return ENTRY_OVERHEAD_BYTES + len(body.json)

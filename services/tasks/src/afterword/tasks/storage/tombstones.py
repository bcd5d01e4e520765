"""`task_tombstones`: records of deletions, without text, so that no restore or reprocessing undoes one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from afterword.api.common.v1.anchor_pb2 import Anchor
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.clock import EPOCH
from afterword.common.codec import storage_codec
from afterword.common.lenient_decoding import decode_leniently
from afterword.common.store import DELETE, Document, Index, Row, Unindexed, build_collection_query
from afterword.tasks.domain.evidence import CitationKey
from afterword.tasks.domain.similarity import extract_terms
from afterword.tasks.storage.queries import scan_rows_among

COLLECTION = "task_tombstones"
BY_CONVERSATION = Index(COLLECTION, among="conversation_id")
Unindexed(COLLECTION)
TERMS_FIELD = "terms"
"""Holds keyed digests, which are never exported."""
_TERM_DIGEST_LENGTH = 16


class DeletionReason(StrEnum):
    DELETED = "deleted"
    """By the owner, directly or by cascade. `restore_deleted` restores the row."""
    REPLACED = "replaced"
    """By a later extraction or by another row. Restoring it would create a duplicate."""


@dataclass(frozen=True)
class Tombstone:
    path: str
    deleted_at: datetime
    reason: DeletionReason | None
    """None in format 1."""
    conversation_id: str
    """Set, with the fields below, only for a task that has no Candidate to act as its tombstone."""
    terms: frozenset[str]
    segment_ids: tuple[str, ...]
    anchor: Anchor

    @property
    def cited_segment_ids(self) -> tuple[str, ...]:
        return (self.anchor.segment_id,) if self.anchor.segment_id else self.segment_ids

    @property
    def citation(self) -> CitationKey:
        return self.conversation_id, self.cited_segment_ids

    @property
    def is_unanchored(self) -> bool:
        """Whether it has terms that have not been located in the transcript."""
        return bool(self.conversation_id and self.terms) and not self.anchor.word_ids


def decode_tombstone(row: Row) -> Tombstone:
    """A value of the wrong type, which an imported file may contain, is read as absent."""

    def get_field[T](name: str, default: T) -> T:
        value = row.data.get(name)
        return value if isinstance(value, type(default)) else default

    reason = get_field("reason", "")
    return Tombstone(
        path=row.path,
        deleted_at=get_field("deleted_at", EPOCH),
        reason=DeletionReason(reason) if reason in DeletionReason else None,
        conversation_id=get_field("conversation_id", ""),
        terms=frozenset(map(str, get_field(TERMS_FIELD, list[str]()))),
        segment_ids=tuple(map(str, get_field("segment_ids", list[str]()))),
        anchor=decode_leniently(Anchor, get_field("anchor", dict[str, object]())),
    )


def build_tombstone_path(account: Account, target_path: str) -> str:
    """Return the path of the tombstone for the document at `target_path`."""
    return account.build_path(COLLECTION, target_path.removeprefix(f"{account.root}/").replace("/", ":"))


def build_target_path(account: Account, tombstone_path: str) -> str:
    """The inverse of `build_tombstone_path`, for a document directly under the account."""
    _, _, tombstone_id = tombstone_path.rpartition("/")
    collection, _, document_id = tombstone_id.partition(":")
    return account.build_path(collection, document_id)


def digest_terms(account: Account, description: str) -> frozenset[str]:
    """Return a keyed digest of each term of `description`. The digests can be compared, but not reversed."""
    terms = extract_terms(description)
    return frozenset(account.cipher.compute_digest("task term", term)[:_TERM_DIGEST_LENGTH] for term in terms)


async def list_tombstones(account: Account) -> list[Tombstone]:
    return list(map(decode_tombstone, await account.scan(build_collection_query(account.root, COLLECTION))))


async def list_by_conversations(account: Account, conversation_ids: Iterable[str]) -> list[Tombstone]:
    return list(map(decode_tombstone, await scan_rows_among(account, BY_CONVERSATION, conversation_ids)))


def delete_with_tombstone(tx: AccountTransaction, path: str, reason: DeletionReason = DeletionReason.DELETED) -> None:
    tx.delete(path)
    save_tombstone(tx, path, reason)


def save_tombstone(tx: AccountTransaction, target_path: str, reason: DeletionReason = DeletionReason.DELETED) -> None:
    tx.put(build_tombstone_path(tx, target_path), {"deleted_at": tx.now, "reason": reason.value})


def set_source(
    tx: AccountTransaction, target_path: str, conversation_id: str, description: str, segment_ids: Sequence[str]
) -> None:
    """Add the fields by which capture matches the task at `target_path` to its tombstone, which must exist."""
    fields: Document = {
        "conversation_id": conversation_id,
        TERMS_FIELD: sorted(digest_terms(tx, description)),
        "segment_ids": list(segment_ids),
    }
    tx.update(build_tombstone_path(tx, target_path), fields)


def set_anchor(tx: AccountTransaction, tombstone: Tombstone, anchor: Anchor) -> None:
    tx.update(tombstone.path, {"anchor": storage_codec.encode(anchor)})


def clear_source(tx: AccountTransaction, tombstone: Tombstone) -> None:
    """Afterwards `tombstone` blocks a restore, but matches no extracted item."""
    tx.update(tombstone.path, dict.fromkeys(("conversation_id", TERMS_FIELD, "segment_ids", "anchor"), DELETE))

"""Tombstones of deleted and replaced conversations: their state and lineage, and no text."""

import struct
import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from afterword.api.conversations.v1 import source_service_pb2 as pb
from afterword.api.conversations.v1.conversation_pb2 import Conversation
from afterword.api.conversations.v1.workings_pb2 import Descent, Workings
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.store import Document, Row
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.storage.audio_encryption import get_encrypted_name
from afterword.conversations.storage.conversation_codec import decrypt_workings, encrypt_workings
from afterword.conversations.storage.overflow import OverflowStore, release_blob
from afterword.conversations.storage.schema import WORKINGS_FIELD, build_conversation_path, is_live

COLLECTION = "conversation_tombstones"
REPLACED = "replaced"
DELETED = "deleted"
RETRACTED = "retracted"
"""Deleted together with its memories and tasks."""
SOURCE_STATES = {
    REPLACED: pb.SOURCE_STATE_REPLACED,
    DELETED: pb.SOURCE_STATE_DELETED,
    RETRACTED: pb.SOURCE_STATE_RETRACTED,
}
NEVER_STORED_REVISION = 1
"""The revision of a tombstone for an id that had no row."""
IMPORTED_REVISION = 2
"""The revision of a tombstone that was restored from an export."""
CHUNK_DIGESTS_FIELD = "chunk_digests"
"""For a replaced conversation: `compute_chunk_digest` of each chunk that was transferred to a successor."""
_DIGEST = struct.Struct(">I")


class ConversationRows(NamedTuple):
    """The two rows that can exist under a conversation id."""

    row: Row | None
    tombstone: Row | None

    @property
    def is_unused(self) -> bool:
        return self.row is None and self.tombstone is None

    @property
    def result_ids(self) -> list[str]:
        """The ids that directly replaced the conversation. Empty if it is live, deleted or unknown."""
        return list(self.tombstone.data.get("result_ids", ())) if self.tombstone and not is_live(self.row) else []


def build_tombstone_path(account: Account, conversation_id: str) -> str:
    return account.build_path(COLLECTION, conversation_id)


async def get_tombstone(account: Account, conversation_id: str) -> Row | None:
    return await account.get(build_tombstone_path(account, conversation_id))


async def get_conversation_rows(account: Account, conversation_id: str) -> ConversationRows:
    (rows,) = await list_conversation_rows(account, [conversation_id])
    return rows


async def list_conversation_rows(account: Account, conversation_ids: Sequence[str]) -> list[ConversationRows]:
    """Reads all rows and tombstones in one call, so that they are consistent."""
    paths = [
        path
        for conversation_id in conversation_ids
        for path in (build_conversation_path(account, conversation_id), build_tombstone_path(account, conversation_id))
    ]
    rows = await account.get_many(paths)
    return [ConversationRows(row, tombstone) for row, tombstone in zip(rows[::2], rows[1::2], strict=True)]


def get_revision(tombstone: Row) -> int:
    return max(int(tombstone.data["revision"]), tombstone.version)


def is_never_stored(tombstone: Row) -> bool:
    """Whether the id never had a row. It is then only a caller's text, which no event, job or export may contain."""
    return bool(tombstone.data["revision"] == NEVER_STORED_REVISION)


async def load_lineage(account: Account, overflow: OverflowStore, tombstone: Row) -> ConversationAggregate:
    """An aggregate that has only its id and descents. Raises MalformedValueError."""
    expanded = await overflow.expand_row(account, tombstone)
    workings = decrypt_workings(expanded.data if expanded else {}, account.cipher)
    return ConversationAggregate(Conversation(id=tombstone.id), [], workings)


def encode_replaced(result_ids: Sequence[str], row: Row | None = None) -> Document:
    """`row` is the replaced conversation's, or None for an imported tombstone."""
    return {
        "state": REPLACED,
        "revision": row.version + 1 if row else IMPORTED_REVISION,
        "result_ids": list(result_ids),
    }


def encode_deleted(account: Account, row: Row | None, descents: Sequence[Descent], *, cascade: bool) -> Document:
    """Keeps `descents`, because memories and tasks may still cite the conversation's ancestors."""
    revision = row.version + 1 if row else NEVER_STORED_REVISION
    return {"state": RETRACTED if cascade else DELETED, "revision": revision} | _encode_descents(account, descents)


def encode_imported(account: Account, state: str, descents: Sequence[Descent]) -> Document:
    """`state` is `DELETED` or `RETRACTED`."""
    return {"state": state, "revision": IMPORTED_REVISION} | _encode_descents(account, descents)


def save_replaced(tx: AccountTransaction, row: Row, result_ids: Sequence[str], chunk_names: Iterable[str]) -> None:
    """Record that a merge or split replaced the conversation in `row`, and transferred `chunk_names`."""
    digests = _encode_chunk_digests(map(compute_chunk_digest, chunk_names))
    tx.put(build_tombstone_path(tx, row.id), encode_replaced(result_ids, row) | digests)


def save_redirect(tx: AccountTransaction, conversation_id: str, result_ids: Sequence[str]) -> None:
    """Make `conversation_id`, which has no live row, resolve to `result_ids`."""
    tx.put(build_tombstone_path(tx, conversation_id), encode_replaced(result_ids))


async def add_result_id(tx: AccountTransaction, conversation_id: str, result_id: str) -> None:
    rows = await get_conversation_rows(tx, conversation_id)
    tx.update(build_tombstone_path(tx, conversation_id), {"result_ids": [*rows.result_ids, result_id]})


def mark_retracted(tx: AccountTransaction, tombstone: Row) -> None:
    tx.update(tombstone.path, {"state": RETRACTED, "revision": get_revision(tombstone) + 1})


def delete_tombstone(tx: AccountTransaction, tombstone: Row) -> None:
    tx.delete(tombstone.path)
    release_blob(tx, tombstone)


def compute_chunk_digest(name: str) -> int:
    """A chunk and its encrypted copy have the same digest."""
    return zlib.crc32(get_encrypted_name(name).encode())


def decode_chunk_digests(tombstone: Row | None) -> set[int] | None:
    """None unless a merge or split in this account wrote the tombstone."""
    if tombstone is None or CHUNK_DIGESTS_FIELD not in tombstone.data:
        return None
    return {digest for (digest,) in _DIGEST.iter_unpack(tombstone.data[CHUNK_DIGESTS_FIELD])}


def save_chunk_digests(tx: AccountTransaction, tombstone: Row, digests: Iterable[int]) -> None:
    tx.update(tombstone.path, _encode_chunk_digests(digests))


def _encode_chunk_digests(digests: Iterable[int]) -> Document:
    """Four bytes for each chunk, so that the tombstones of 100 long recordings fit one commit."""
    return {CHUNK_DIGESTS_FIELD: b"".join(map(_DIGEST.pack, digests))}


def _encode_descents(account: Account, descents: Sequence[Descent]) -> Document:
    """Omits session ids, which are a caller's text."""
    if not descents:
        return {}
    workings = Workings(descents=descents)
    for descent in workings.descents:
        descent.ClearField("client_session_id")
    return {WORKINGS_FIELD: encrypt_workings(workings, account.cipher)}

"""A conversation's embeddings, encrypted in `conversations/{id}/vectors/{index}`.

Each is keyed by a digest of its text, so an edit embeds only the changed texts, and a stale vector is never used.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.errors import MalformedValueError
from afterword.common.ml.embedder import DIMENSIONS, Embedder
from afterword.common.store import Row
from afterword.conversations.storage.schema import build_conversation_path

COLLECTION = "vectors"
DIGEST_BYTES = 12
ENTRY_BYTES = DIGEST_BYTES + DIMENSIONS
PART_BYTES = 2000 * ENTRY_BYTES
type VectorsByDigest = dict[bytes, bytes]


def compute_digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=DIGEST_BYTES).digest()


async def get_vectors(account: Account, conversation_ids: Sequence[str]) -> list[VectorsByDigest]:
    """The vectors of each conversation, in order."""
    results = []
    first_rows = await account.get_many([_build_part_path(account, row_id, 0) for row_id in conversation_ids])
    for conversation_id, first_row in zip(conversation_ids, first_rows, strict=True):
        part_count = first_row.data["parts"] if first_row else 0
        other_paths = [_build_part_path(account, conversation_id, index) for index in range(1, part_count)]
        other_rows = await account.get_many(other_paths) if other_paths else []
        content = b"".join(_decrypt_part(account, row) for row in [first_row, *other_rows])
        entries = (content[offset : offset + ENTRY_BYTES] for offset in range(0, len(content), ENTRY_BYTES))
        results.append({entry[:DIGEST_BYTES]: entry[DIGEST_BYTES:] for entry in entries})
    return results


def encode_parts(vectors: VectorsByDigest) -> list[bytes]:
    """Always at least one part."""
    content = b"".join(digest + vector for digest, vector in vectors.items())
    return [content[offset : offset + PART_BYTES] for offset in range(0, max(1, len(content)), PART_BYTES)]


async def save_part(tx: AccountTransaction, conversation_id: str, parts: Sequence[bytes], index: int) -> None:
    """Save part 0 last: readers take the part count from it, and saving it deletes any surplus parts."""
    path = _build_part_path(tx, conversation_id, index)
    previous_row = await tx.get(path) if index == 0 else None
    if previous_row:
        for surplus_index in range(len(parts), previous_row.data["parts"]):
            tx.delete(_build_part_path(tx, conversation_id, surplus_index))
    tx.put(path, {"model": Embedder.name, "parts": len(parts), "sealed": tx.cipher.encrypt(parts[index])})


def _build_part_path(account: Account, conversation_id: str, index: int) -> str:
    return build_conversation_path(account, conversation_id, COLLECTION, str(index))


def _decrypt_part(account: Account, row: Row | None) -> bytes:
    """Empty for a part that is missing, corrupt or from another model, whose texts are then embedded again."""
    with suppress(MalformedValueError):
        if row and row.data["model"] == Embedder.name:
            return account.cipher.decrypt(row.data["sealed"])
    return b""

"""Idempotency receipts. A receipt commits with the change that it records, so a failed request leaves none."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from google.protobuf.message import Message

from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.codec import rest_codec, storage_codec
from afterword.common.errors import ConflictError
from afterword.common.hashing import compute_hashed_id, encode_canonical_json
from afterword.common.store import Document

MUTATION_RECEIPTS = "workflow_mutation_receipts"
KEY_REUSED_MESSAGE = "idempotency key was reused with different content"


@dataclass(frozen=True, slots=True)
class Receipt:
    """The row that stores the outcome of one idempotency key."""

    _tx: AccountTransaction
    _path: str
    _metadata: Document
    stored_outcome: Document | None
    """The row that the key's first use stored, or None if this is the first use."""

    def save_outcome(self, outcome: Document) -> None:
        self._tx.put(self._path, self._metadata | outcome)

    async def run_once[M: Message](self, result_type: type[M], mutate: Callable[[], Awaitable[M]]) -> M:
        """Call `mutate` and store its result. A repeated key returns the stored result, even if it is outdated."""
        if self.stored_outcome is not None:
            return storage_codec.decode(result_type, self.stored_outcome["result"])
        result = await mutate()
        self.save_outcome({"result": storage_codec.encode(result)})
        return result


def compute_request_hash(uid: str, generation: int, content: Message | Document | str) -> str:
    """Hash a request's `content`, which must exclude the owner: a retry may carry another credential."""
    if isinstance(content, Message):
        content = rest_codec.encode(content)
    if not isinstance(content, str):
        content = encode_canonical_json(content)
    return compute_hashed_id("request", uid, generation, content)


async def load_receipt(
    tx: AccountTransaction,
    path: str,
    request_hash: str,
    conflict_message: str = KEY_REUSED_MESSAGE,
    hash_field: str = "request_hash",
) -> Receipt:
    """Read the receipt at `path`. Raises ConflictError if its `hash_field` differs from `request_hash`."""
    row = await tx.get(path)
    if row and row.data.get(hash_field) != request_hash:
        raise ConflictError(conflict_message)
    return Receipt(tx, path, {hash_field: request_hash, "created_at": tx.now}, row.data if row else None)


async def load_mutation_receipt(
    tx: AccountTransaction,
    generation: int,
    operation: str,
    key: str,
    content: Message | Document,
    conflict_message: str = KEY_REUSED_MESSAGE,
) -> Receipt:
    """Read the receipt of `key` in `MUTATION_RECEIPTS`. Raises ConflictError if `key` was used for other `content`.

    A key is scoped to the account, `generation` and `operation`, which should include the id of its target.
    """
    path = tx.build_path(MUTATION_RECEIPTS, compute_hashed_id("mutation", tx.uid, generation, operation, key))
    return await load_receipt(tx, path, compute_request_hash(tx.uid, generation, content), conflict_message)

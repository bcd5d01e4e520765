"""Documents of any size. The large fields of an oversized one are stored in an encrypted blob that it points to.

A blob is written before the commit that points to it, and is never modified. A sweep job for each blob deletes it if
that commit never happened, or once the document no longer points to it.
"""

import asyncio
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec

from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.blobs import BlobNotFoundError, BlobStore
from afterword.common.errors import MalformedValueError, UnavailableError
from afterword.common.store import Document, Row, build_path

BLOB_PREFIX = "overflow"
POINTER_FIELD = "overflow_blob"
SWEEP_JOB_KIND = "sweep_overflow"
MAX_INLINE_BYTES = 300_000
STAGING_TTL = timedelta(minutes=10)
"""How long a blob exists before its first sweep. A draft must be saved within half of it."""
_OVERFLOW_FIELDS = frozenset(
    {
        *("transcript_segments", "workings", "structured", "source_text", "external_data", "geolocation"),
        *("apps_results", "plugins_results", "audio_files", "conversation_audio", "base64"),
    }
)


class ExpandedRow(NamedTuple):
    row: Row
    data: Document
    """`row.data` merged with its blob. It still has `POINTER_FIELD` if the blob is missing or corrupt."""


@dataclass(frozen=True)
class DocumentDraft:
    """A document that fits the store's size limit, and whose overflow blob, if any, has been written."""

    path: str
    data: Document
    replaced_row: Row | None = None
    staged_at: datetime | None = None
    """When the sweep of its new blob was enqueued. None if it has no new blob."""


class OverflowStore:
    def __init__(self, blobs: BlobStore) -> None:
        self._blobs = blobs

    async def expand_row(self, account: Account, row: Row | None) -> ExpandedRow | None:
        """If the blob cannot be read, reads the row again in case it was replaced. None if the row does not exist."""
        while row and POINTER_FIELD in row.data:
            try:
                ciphertext = await self._blobs.get(_build_blob_path(account, row.data[POINTER_FIELD]))
                overflow_fields = msgspec.msgpack.decode(account.cipher.decrypt(ciphertext))
            except BlobNotFoundError, MalformedValueError:
                failed_version = row.version
                row = await account.get(row.path)
                if row and row.version == failed_version:
                    break
            else:
                inline_fields = {name: value for name, value in row.data.items() if name != POINTER_FIELD}
                return ExpandedRow(row, inline_fields | overflow_fields)
        return ExpandedRow(row, row.data) if row else None

    async def save_blob(self, account: Account, blob_id: str, fields: Document) -> None:
        ciphertext = await asyncio.to_thread(account.cipher.encrypt, msgspec.msgpack.encode(fields))
        await self._blobs.put(_build_blob_path(account, blob_id), ciphertext)

    async def delete_blobs(self, account: Account, blob_ids: list[str]) -> None:
        await self._blobs.delete([_build_blob_path(account, blob_id) for blob_id in blob_ids])


def measure_document(data: Document) -> int:
    """The approximate stored size in bytes."""
    return len(msgspec.msgpack.encode(data))


def is_oversized(data: Document) -> bool:
    """False for a document whose blob could not be read, which must keep its pointer."""
    return POINTER_FIELD not in data and measure_document(data) > MAX_INLINE_BYTES


def select_overflow_fields(data: Document) -> Document:
    return {name: value for name, value in data.items() if name in _OVERFLOW_FIELDS}


def build_inline_document(data: Document, blob_id: str) -> Document:
    """`data` with a pointer to `blob_id` in place of its overflow fields."""
    inline_fields = {name: value for name, value in data.items() if name not in _OVERFLOW_FIELDS}
    summary = data.get("structured")
    if isinstance(summary, dict):  # Lists filter on the category.
        inline_fields["structured"] = {"category": summary.get("category")}
    return inline_fields | {POINTER_FIELD: blob_id}


def save_draft(tx: AccountTransaction, draft: DocumentDraft) -> None:
    """Raises UnavailableError if the draft is so old that its blob could be swept before the commit."""
    if draft.staged_at and tx.now - draft.staged_at > STAGING_TTL / 2:
        raise UnavailableError("The staged overflow blob expired before the commit")
    tx.put(draft.path, draft.data)
    if draft.replaced_row and draft.replaced_row.data.get(POINTER_FIELD) != draft.data.get(POINTER_FIELD):
        release_blob(tx, draft.replaced_row)


def release_blob(tx: AccountTransaction, row: Row) -> None:
    """Enqueue the sweep of the blob of `row`, if it has one. Call when `row` is deleted or replaced."""
    if blob_id := row.data.get(POINTER_FIELD):
        enqueue_sweep(tx, row.path, blob_id)


def enqueue_sweep(tx: AccountTransaction, path: str, blob_id: str, run_at: datetime | None = None) -> None:
    tx.enqueue_job(SWEEP_JOB_KIND, {"path": path, "blob": blob_id}, key=blob_id, run_at=run_at)


def _build_blob_path(account: Account, blob_id: str) -> str:
    return build_path(BLOB_PREFIX, account.uid, blob_id)

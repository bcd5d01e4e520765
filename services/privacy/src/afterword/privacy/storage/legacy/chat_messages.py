"""Omi's chat messages, which no service owns. They are exported and restored with every field."""

from collections.abc import AsyncIterator

from afterword.common.accounts import verbatim_rows
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.store import Document, Row, build_collection_query
from afterword.privacy.domain.profile import ENHANCED

MESSAGES_COLLECTION = "messages"
PROTECTION_LEVEL_FIELD = "data_protection_level"
PAGE_SIZE = 100


def iterate_row_pages(account: Account) -> AsyncIterator[list[Row]]:
    return account.iterate_pages(build_collection_query(account.root, MESSAGES_COLLECTION), PAGE_SIZE)


def build_record(account: Account, row: Row) -> Document:
    """The export record of `row`: decrypted, and so without a protection level. Raises MalformedValueError."""
    record = verbatim_rows.build_record(row)
    protection_level = record.pop(PROTECTION_LEVEL_FIELD, None)
    if protection_level == ENHANCED and isinstance(record.get("text"), str):
        record["text"] = account.cipher.decrypt_text(record["text"])
    return record


def build_document(account: Account, record: bytes) -> Document:
    """The stored form of an export record. Raises InvalidArgumentError if `record` has no id."""
    document = verbatim_rows.parse_record(record)
    return document | _build_encrypted_fields(account, document)


async def save_missing_rows(tx: AccountTransaction, documents: list[Document]) -> int:
    """Store each of `documents` whose id does not exist yet, and return how many were stored."""
    documents_by_path = {tx.build_path(MESSAGES_COLLECTION, document["id"]): document for document in documents}
    rows = await tx.get_many(list(documents_by_path))
    missing_paths = [path for path, row in zip(documents_by_path, rows, strict=True) if row is None]
    for path in missing_paths:
        tx.put(path, documents_by_path[path])
    return len(missing_paths)


async def iterate_unprotected_message_ids(account: Account) -> AsyncIterator[list[str]]:
    query = build_collection_query(account.root, MESSAGES_COLLECTION, fields=(PROTECTION_LEVEL_FIELD,))
    async for rows in account.iterate_pages(query):
        yield [row.id for row in rows if row.data.get(PROTECTION_LEVEL_FIELD) != ENHANCED]


async def protect_message(tx: AccountTransaction, message_id: str) -> bool:
    """Encrypt the message unless it is already encrypted. Returns whether it exists."""
    row = await tx.get(tx.build_path(MESSAGES_COLLECTION, message_id))
    if row and row.data.get(PROTECTION_LEVEL_FIELD) != ENHANCED:
        tx.update(row.path, _build_encrypted_fields(tx, row.data))
    return row is not None


def _build_encrypted_fields(account: Account, message: Document) -> Document:
    fields = {PROTECTION_LEVEL_FIELD: ENHANCED}
    if isinstance(message.get("text"), str):
        fields["text"] = account.cipher.encrypt_text(message["text"])
    return fields

"""Encrypts historical transcripts, photos and audio."""

from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial
from itertools import batched

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.clock import to_datetime
from afterword.common.store import DELETE, Row, build_collection_query
from afterword.conversations.app import audio_protection
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.app.media import stage_photo
from afterword.conversations.app.persistence import update_conversation
from afterword.conversations.domain.aggregate import ConversationAggregate, build_not_found_error
from afterword.conversations.storage import photos
from afterword.conversations.storage.conversations import StoredConversation
from afterword.conversations.storage.overflow import DocumentDraft, save_draft
from afterword.conversations.storage.schema import (
    CONVERSATIONS_COLLECTION,
    ENHANCED_LEVEL,
    PLAINTEXT_PHOTOS_FIELD,
    PROTECTION_LEVEL_FIELD,
    TRANSCRIPT_FIELD,
    is_live,
)

PAGE_SIZE = 100
_SCANNED_FIELDS = (PROTECTION_LEVEL_FIELD, PLAINTEXT_PHOTOS_FIELD, TRANSCRIPT_FIELD, "visibility", "deleted")


async def list_unprotected_ids(
    dependencies: ConversationDependencies, owner: Owner, *, exhaustive: bool
) -> AsyncIterator[list[str]]:
    """Without `exhaustive`, omits orphaned audio and, as released, shared and public conversations."""
    account = await dependencies.accounts.open_account(owner)
    audio_ids = await audio_protection.find_ids_with_plaintext_audio(dependencies, account)
    query = build_collection_query(account.root, CONVERSATIONS_COLLECTION, fields=_SCANNED_FIELDS)
    async for page in account.iterate_pages(query, PAGE_SIZE):
        eligible_rows = (row for row in page if is_live(row) and (exhaustive or not _is_shared(row)))
        if conversation_ids := [row.id for row in eligible_rows if row.id in audio_ids or _has_plaintext_content(row)]:
            audio_ids.difference_update(conversation_ids)
            yield conversation_ids
    if exhaustive:
        for orphan_ids in batched(sorted(audio_ids), PAGE_SIZE):
            yield list(orphan_ids)


async def protect_conversation(
    dependencies: ConversationDependencies, owner: Owner, conversation_id: str, *, audio_only: bool
) -> None:
    """Raises NotFoundError if the conversation is not live, after encrypting any audio that remains under its id."""
    account = await dependencies.accounts.open_account(owner)
    stored = await dependencies.conversations.get_conversation(account, conversation_id)
    if stored is None:
        await audio_protection.encrypt_orphaned_audio(dependencies, account, conversation_id)
        raise build_not_found_error()
    await audio_protection.encrypt_audio(dependencies, account, stored.aggregate)
    if not audio_only and _has_plaintext_content(stored.row):
        await _encrypt_transcript(dependencies, owner, stored)
        await _encrypt_photos(dependencies, account, stored)


async def _encrypt_transcript(dependencies: ConversationDependencies, owner: Owner, stored: StoredConversation) -> None:
    """Saving the transcript also sets `PLAINTEXT_PHOTOS_FIELD`, until `_encrypt_photos` completes."""
    updated_at = stored.row.updated_at

    def mark_transcript_changed(aggregate: ConversationAggregate) -> None:
        nonlocal updated_at
        updated_at = to_datetime(aggregate.conversation.updated_at)
        aggregate.require_readable()
        aggregate.segments = list(aggregate.segments)  # A new list is encoded again, which encrypts it.

    async def preserve_update_time(tx: AccountTransaction, _: ConversationAggregate) -> None:
        tx.preserve_update_time(stored.row.path, updated_at)

    await update_conversation(dependencies, owner, stored.aggregate.id, mark_transcript_changed, preserve_update_time)


async def _encrypt_photos(dependencies: ConversationDependencies, account: Account, stored: StoredConversation) -> None:
    conversation_id = stored.aggregate.id

    async def apply_photo(draft: DocumentDraft, tx: AccountTransaction) -> None:
        if await tx.get(draft.path) == draft.replaced_row:  # Skips a photo that was replaced or deleted meanwhile.
            save_draft(tx, draft)

    async def clear_plaintext_mark(tx: AccountTransaction) -> None:
        if row := await tx.get(stored.row.path):
            tx.update(row.path, {PLAINTEXT_PHOTOS_FIELD: DELETE})
            tx.preserve_update_time(row.path, row.updated_at)

    async for row, data in dependencies.photos.iterate_rows(account, conversation_id):
        if not photos.is_encrypted(data):
            draft = replace(await stage_photo(dependencies, account, conversation_id, row.id, data), replaced_row=row)
            await dependencies.accounts.run_transaction(account.owner, partial(apply_photo, draft))
    await dependencies.accounts.run_transaction(account.owner, clear_plaintext_mark)


def _is_shared(row: Row) -> bool:
    return row.data.get("visibility") in ("shared", "public")


def _has_plaintext_content(row: Row) -> bool:
    """Some rows are labelled `enhanced` although their transcript was only compressed."""
    transcript = row.data.get(TRANSCRIPT_FIELD)
    has_plaintext_transcript = bool(transcript) and not isinstance(transcript, str)
    is_labelled_enhanced = row.data.get(PROTECTION_LEVEL_FIELD) == ENHANCED_LEVEL
    return not is_labelled_enhanced or PLAINTEXT_PHOTOS_FIELD in row.data or has_plaintext_transcript

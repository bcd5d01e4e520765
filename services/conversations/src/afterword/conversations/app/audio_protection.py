"""Replaces the plaintext audio blobs that Omi or format 1 stored with encrypted ones.

A plaintext blob is deleted only after its copy has been verified, and readers accept either, so a crash at any step
loses nothing and a retry completes the work.
"""

import logging
import re
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from itertools import batched

from afterword.common.accounts.transaction import Account, AccountTransaction
from afterword.common.background.tasks import gather_with_limit
from afterword.common.errors import AccountClosedError, UnavailableError
from afterword.common.store import build_path
from afterword.conversations.app import cleanup
from afterword.conversations.app.dependencies import ConversationDependencies
from afterword.conversations.domain.aggregate import ConversationAggregate, build_not_found_error
from afterword.conversations.storage import audio, conversations, tombstones
from afterword.conversations.storage.audio_encryption import is_plaintext, write_encrypted_copy
from afterword.conversations.storage.legacy import recordings
from afterword.conversations.storage.schema import is_live

MAX_CONCURRENT_COPIES = 4
BLOB_BATCH_SIZE = 100
"""Each batch is completed before the next starts, so a call that times out has still made progress."""
CLEANUP_DELAY = timedelta(minutes=10)
SPEECH_PROFILE_ID = "speech_profile"
"""`{uid}/speech_profile.wav` is named like a recording, but Omi's backend reads it."""
_MIXDOWN_PART_PATTERN = re.compile(rf"{audio.PLAYBACK_PREFIX}/[^/]+/[^/]+/[^/]+/\d+")
"""The name of a mixdown part, which is already encrypted."""
log = logging.getLogger(__name__)


async def find_ids_with_plaintext_audio(dependencies: ConversationDependencies, account: Account) -> set[str]:
    """The conversation ids, live or not, under which a plaintext blob is stored."""
    prefixes = [f"{build_path(prefix, account.uid)}/" for prefix in audio.ALL_PREFIXES]
    segment_lists = (name.split("/") for name in await _list_plaintext_blobs(dependencies, prefixes))
    conversation_ids = {conversation_id for _, _, conversation_id, *rest in segment_lists if rest}
    recording_ids = {
        name.partition("/")[2].removesuffix(recordings.RECORDING_SUFFIX)
        for name in await dependencies.recordings.list_account_paths(account.uid)
        if is_plaintext(name)
    }
    return conversation_ids | (recording_ids - {SPEECH_PROFILE_ID})


async def encrypt_audio(
    dependencies: ConversationDependencies, account: Account, aggregate: ConversationAggregate
) -> None:
    """Encrypt a live conversation's chunks, derived audio and recordings. Raises NotFoundError if it is deleted."""
    if any(is_plaintext(loan.name) for loan in aggregate.workings.loans):
        raise UnavailableError("The conversation's audio chunks are still being relocated")
    recording_names = await dependencies.recordings.list_conversation_paths(account, aggregate)
    prefixes = [audio.build_conversation_prefix(prefix, account, aggregate.id) for prefix in audio.ALL_PREFIXES]
    names = [*await _list_plaintext_blobs(dependencies, prefixes), *filter(is_plaintext, recording_names)]
    if not names:
        return

    async def schedule_cleanup(tx: AccountTransaction) -> None:
        """Deletes the copies if the conversation is deleted while they are written and this process then crashes."""
        cleanup.enqueue_cleanup(tx, [aggregate.id], run_at=tx.now + CLEANUP_DELAY)

    await dependencies.accounts.run_transaction(account.owner, schedule_cleanup)
    for batch in batched(names, BLOB_BATCH_SIZE):
        await _replace_blobs(dependencies, account, aggregate.id, batch, expect_live=True)


async def encrypt_orphaned_audio(
    dependencies: ConversationDependencies, account: Account, conversation_id: str
) -> None:
    """Encrypt what remains under an id that is not live: Omi keeps audio after deletion, and a merge, recordings."""
    rows = await tombstones.get_conversation_rows(account, conversation_id)
    # Chunks under a tombstone are referenced by name from a successor, or are about to be deleted.
    root_prefixes = audio.DERIVED_PREFIXES if rows.tombstone else audio.ALL_PREFIXES
    prefixes = [audio.build_conversation_prefix(prefix, account, conversation_id) for prefix in root_prefixes]
    names = await _list_plaintext_blobs(dependencies, prefixes)
    recording_name = recordings.build_plaintext_path(account.uid, conversation_id)
    if conversation_id != SPEECH_PROFILE_ID and await dependencies.blobs.stat(recording_name):
        names.append(recording_name)
    for batch in batched(names, BLOB_BATCH_SIZE):
        await _replace_blobs(dependencies, account, conversation_id, batch, expect_live=False)


async def _replace_blobs(
    dependencies: ConversationDependencies,
    account: Account,
    conversation_id: str,
    names: Sequence[str],
    *,
    expect_live: bool,
) -> None:
    blobs = dependencies.blobs
    results = await gather_with_limit(
        MAX_CONCURRENT_COPIES, (write_encrypted_copy(blobs, name, account.cipher) for name in names)
    )
    copy_names = {name: copy_name for name, copy_name in zip(names, results, strict=True) if copy_name}
    try:
        is_still_live = await dependencies.accounts.run_transaction(
            account.owner, partial(_invalidate_readers, conversation_id)
        )
    except AccountClosedError:  # The purge may already have passed these prefixes.
        await blobs.delete(list(copy_names.values()))
        raise
    if expect_live and not is_still_live:
        await _discard_copies(dependencies, account, conversation_id, list(copy_names.values()))
        raise build_not_found_error()
    await blobs.delete(list(copy_names))
    if len(copy_names) < len(names):
        log.warning("some audio blobs were not encrypted", extra={"conversation_id": conversation_id})


async def _invalidate_readers(conversation_id: str, tx: AccountTransaction) -> bool:
    """Restart any merge or split that has listed the plaintext names. Returns whether the row is live."""
    row = await conversations.get_row(tx, conversation_id)
    if row is None or not is_live(row):
        return False
    tx.preserve_update_time(row.path, row.updated_at)
    return True


async def _discard_copies(
    dependencies: ConversationDependencies, account: Account, conversation_id: str, copy_names: list[str]
) -> None:
    """The conversation was deleted or replaced meanwhile. A successor may reference either name of a chunk."""
    _, tombstone = await tombstones.get_conversation_rows(account, conversation_id)
    if tombstone and tombstone.data["state"] == tombstones.REPLACED:
        await cleanup.delete_orphaned_blobs(dependencies, account, conversation_id)
    elif tombstone:
        await dependencies.blobs.delete(copy_names)


async def _list_plaintext_blobs(dependencies: ConversationDependencies, prefixes: Sequence[str]) -> list[str]:
    listings = await gather_with_limit(MAX_CONCURRENT_COPIES, map(dependencies.blobs.list, prefixes))
    names = (blob.name for listing in listings for blob in listing)
    return [name for name in names if is_plaintext(name) and not _MIXDOWN_PART_PATTERN.fullmatch(name)]

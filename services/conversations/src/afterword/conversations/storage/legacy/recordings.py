"""Omi's whole-conversation recordings, `{uid}/{conversation_id}.wav`. We write one only to restore or encrypt it."""

import asyncio
from collections.abc import Iterable

from afterword.common.accounts.transaction import Account
from afterword.common.background.tasks import gather_with_limit
from afterword.common.blobs import BlobInfo, BlobNotFoundError, BlobStore
from afterword.common.errors import TooLargeError
from afterword.common.store import build_path
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.storage.audio_encryption import (
    ENCRYPTED_SUFFIX,
    encrypt_frames,
    get_encrypted_name,
    read_first_blob,
)

RECORDING_SUFFIX = ".wav"
MAX_CONCURRENT_STATS = 8


def build_plaintext_path(uid: str, conversation_id: str) -> str:
    return build_path(uid, f"{conversation_id}{RECORDING_SUFFIX}")


def build_recording_paths(uid: str, conversation_ids: Iterable[str]) -> list[str]:
    """Each plaintext path, then its encrypted one. A reader that tries them in order cannot miss a concurrent move."""
    plaintext_paths = (build_plaintext_path(uid, conversation_id) for conversation_id in conversation_ids)
    return [path for plaintext_path in plaintext_paths for path in (plaintext_path, get_encrypted_name(plaintext_path))]


class RecordingRepository:
    def __init__(self, blobs: BlobStore) -> None:
        self._blobs = blobs

    async def list_conversation_paths(self, account: Account, aggregate: ConversationAggregate) -> list[str]:
        """The stored recordings of `aggregate` and of its ancestors."""
        paths = build_recording_paths(account.uid, [aggregate.id, *aggregate.ancestor_ids])
        return [
            blob.name for blob in await gather_with_limit(MAX_CONCURRENT_STATS, map(self._blobs.stat, paths)) if blob
        ]

    async def list_account_paths(self, uid: str) -> list[str]:
        """A uid may equal one of our prefixes, but only recordings have exactly two path segments."""
        paths = (blob.name for blob in await self._blobs.list(f"{build_path(uid)}/"))
        suffixes = (RECORDING_SUFFIX, RECORDING_SUFFIX + ENCRYPTED_SUFFIX)
        return [path for path in paths if path.count("/") == 1 and path.endswith(suffixes)]

    async def read_recording(self, account: Account, conversation_id: str, max_bytes: int) -> bytes | None:
        """The WAV file, or None if there is none. Raises MalformedValueError, or TooLargeError above `max_bytes`."""
        blob = await self._stat_recording(account, conversation_id)
        if blob is None:
            return None
        if blob.size > max_bytes:
            raise TooLargeError(f"The recording exceeds the limit of {max_bytes} bytes")
        try:
            return await read_first_blob(
                self._blobs, build_recording_paths(account.uid, [conversation_id]), account.cipher
            )
        except BlobNotFoundError:
            return None

    async def add_recording(self, account: Account, conversation_id: str, wav: bytes) -> bool:
        """Store `wav` encrypted. Returns False if the conversation already has a recording."""
        if await self._stat_recording(account, conversation_id):
            return False
        path = get_encrypted_name(build_plaintext_path(account.uid, conversation_id))
        await self._blobs.put(path, await asyncio.to_thread(encrypt_frames, wav, account.cipher))
        return True

    async def delete_recordings(self, uid: str, conversation_ids: Iterable[str]) -> None:
        await self._blobs.delete(build_recording_paths(uid, conversation_ids))

    async def delete_all_recordings(self, uid: str) -> int:
        """Returns the number of blobs deleted."""
        paths = await self.list_account_paths(uid)
        await self._blobs.delete(paths)
        return len(paths)

    async def _stat_recording(self, account: Account, conversation_id: str) -> BlobInfo | None:
        for path in build_recording_paths(account.uid, [conversation_id]):
            if blob := await self._blobs.stat(path):
                return blob
        return None

"""Audio chunks and the audio that is derived from them, in the blob store."""

import asyncio
from collections.abc import Collection

from afterword.common.accounts.transaction import Account
from afterword.common.background.tasks import gather_with_limit
from afterword.common.blobs import BlobNotFoundError, BlobStore
from afterword.common.errors import UnavailableError
from afterword.common.store import build_path
from afterword.conversations.domain.aggregate import ConversationAggregate
from afterword.conversations.domain.chunks import Chunk, assign_tracks, build_encrypted_chunk_name, encrypt_frame
from afterword.conversations.storage.audio_encryption import (
    get_encrypted_name,
    is_encrypted_copy,
    is_plaintext,
    read_first_blob,
)
from afterword.conversations.storage.legacy.opus import decode_opus

CHUNKS_PREFIX = "chunks"
PLAYBACK_PREFIX = "playback"
DERIVED_PREFIXES = (PLAYBACK_PREFIX, "merged", "audio")
ALL_PREFIXES = (CHUNKS_PREFIX, *DERIVED_PREFIXES)
"""Blob names have the form `{prefix}/{uid}/{conversation_id}/...`."""
MIXDOWN_PART_BYTES = 2**20
MAX_CONCURRENT_COPIES = 8


def build_conversation_prefix(prefix: str, account: Account, conversation_id: str) -> str:
    return f"{build_path(prefix, account.uid, conversation_id)}/"


class AudioRepository:
    def __init__(self, blobs: BlobStore) -> None:
        self._blobs = blobs

    async def list_chunks(self, account: Account, aggregate: ConversationAggregate) -> list[Chunk]:
        """The conversation's own chunks, and those that it references under other conversations."""
        sizes = await self.list_chunk_sizes(account, aggregate.id)
        for name in [name for name in sizes if is_plaintext(name) and get_encrypted_name(name) in sizes]:
            if await self._is_superseded(account, _build_chunk_path(account, aggregate.id, name)):
                del sizes[name]
        chunks = {name: Chunk(name, size, aggregate.id, name) for name, size in sizes.items()}
        for loan in aggregate.workings.loans:
            chunks[loan.new_name] = Chunk(loan.new_name, loan.size, loan.lender_id, loan.name)
        return assign_tracks(chunks.values(), aggregate.conversation.audio_files)

    async def list_chunk_sizes(self, account: Account, conversation_id: str) -> dict[str, int]:
        """By file name, the size of each blob that is stored under the conversation's chunk prefix."""
        prefix = build_conversation_prefix(CHUNKS_PREFIX, account, conversation_id)
        return {blob.name.removeprefix(prefix): blob.size for blob in await self._blobs.list(prefix)}

    async def read_pcm(self, account: Account, conversation_id: str, chunk: Chunk) -> bytes:
        """Raises BlobNotFoundError or MalformedValueError."""
        listed_path = _build_chunk_path(account, chunk.stored_conversation_id, chunk.stored_name)
        relocated_path = _build_chunk_path(account, conversation_id, chunk.name)
        # The chunk may have been relocated, and then encrypted, since it was listed.
        paths = (listed_path, relocated_path, get_encrypted_name(relocated_path))
        content = await read_first_blob(self._blobs, paths, account.cipher)
        if ".opus" in chunk.name:
            content = await asyncio.to_thread(decode_opus, content)
        return content[: len(content) // 2 * 2]

    async def save_chunk(self, account: Account, conversation_id: str, timestamp: float, pcm: bytes) -> Chunk:
        name = build_encrypted_chunk_name(timestamp)
        content = encrypt_frame(pcm, account.cipher)
        await self._blobs.put(_build_chunk_path(account, conversation_id, name), content)
        return Chunk(name, len(content), conversation_id, name)

    async def copy_referenced_chunks(self, account: Account, aggregate: ConversationAggregate) -> None:
        """Copy each referenced chunk under `aggregate`. Raises UnavailableError if a copy fails verification."""
        copies = (
            self._copy_blob(
                _build_chunk_path(account, loan.lender_id, loan.name),
                _build_chunk_path(account, aggregate.id, loan.new_name),
            )
            for loan in aggregate.workings.loans
        )
        await gather_with_limit(MAX_CONCURRENT_COPIES, copies)

    async def delete_chunks(self, account: Account, conversation_id: str, names: Collection[str]) -> None:
        await self._blobs.delete([_build_chunk_path(account, conversation_id, name) for name in sorted(names)])

    async def delete_all_chunks(self, account: Account, conversation_id: str) -> None:
        await self._delete_prefix(build_conversation_prefix(CHUNKS_PREFIX, account, conversation_id))

    async def delete_derived_audio(self, account: Account, conversation_id: str) -> None:
        prefixes = (build_conversation_prefix(prefix, account, conversation_id) for prefix in DERIVED_PREFIXES)
        await asyncio.gather(*map(self._delete_prefix, prefixes))

    async def read_mixdown_part(self, account: Account, conversation_id: str, fingerprint: str, index: int) -> bytes:
        """Raises BlobNotFoundError."""
        path = _build_mixdown_path(account, conversation_id, fingerprint, index)
        return account.cipher.decrypt(await self._blobs.get(path))

    async def save_mixdown_part(
        self, account: Account, conversation_id: str, fingerprint: str, index: int, content: bytes
    ) -> None:
        path = _build_mixdown_path(account, conversation_id, fingerprint, index)
        await self._blobs.put(path, account.cipher.encrypt(content))

    async def delete_outdated_mixdowns(self, account: Account, conversation_id: str, current_fingerprint: str) -> None:
        prefix = build_conversation_prefix(PLAYBACK_PREFIX, account, conversation_id)
        await self._delete_prefix(prefix, excluded_directory=current_fingerprint)

    async def _delete_prefix(self, prefix: str, excluded_directory: str | None = None) -> None:
        names = [
            blob.name
            for blob in await self._blobs.list(prefix)
            if blob.name.removeprefix(prefix).partition("/")[0] != excluded_directory
        ]
        if names:
            await self._blobs.delete(names)

    async def _copy_blob(self, source_path: str, target_path: str) -> None:
        try:
            expected_checksum = await self._blobs.get_checksum(source_path)
        except BlobNotFoundError:  # There is nothing to copy, so nothing can be lost.
            return
        try:
            await self._blobs.copy(source_path, target_path)
            is_verified = await self._blobs.get_checksum(target_path) == expected_checksum
        except BlobNotFoundError:
            is_verified = False
        if not is_verified:
            raise UnavailableError("The copy of an audio chunk failed checksum verification")

    async def _is_superseded(self, account: Account, plaintext_path: str) -> bool:
        """Whether an interrupted or concurrent migration has stored the same audio under the encrypted name."""
        try:
            content = await self._blobs.get(plaintext_path)
        except BlobNotFoundError:
            return True
        return await is_encrypted_copy(self._blobs, get_encrypted_name(plaintext_path), content, account.cipher)


def _build_chunk_path(account: Account, conversation_id: str, name: str) -> str:
    return build_conversation_prefix(CHUNKS_PREFIX, account, conversation_id) + name


def _build_mixdown_path(account: Account, conversation_id: str, fingerprint: str, index: int) -> str:
    return f"{build_conversation_prefix(PLAYBACK_PREFIX, account, conversation_id)}{fingerprint}/{index}"

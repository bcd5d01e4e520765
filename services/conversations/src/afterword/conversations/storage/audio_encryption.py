"""Encrypted copies of plaintext audio blobs, in the frame layout of Omi's `.enc` chunks."""

import asyncio
import re
from collections.abc import Iterable
from contextlib import suppress

from afterword.common.blobs import BlobNotFoundError, BlobStore
from afterword.common.crypto import Cipher
from afterword.common.errors import MalformedValueError, UnavailableError
from afterword.conversations.domain import chunks

ENCRYPTED_SUFFIX = ".enc"
FRAME_BYTES = 4 * 2**20
_CHUNK_TIMESTAMP_PATTERN = re.compile(r"/\d+\.\d+(?=[^/]*$)")


def is_plaintext(name: str) -> bool:
    return not name.endswith(ENCRYPTED_SUFFIX)


def get_encrypted_name(name: str) -> str:
    """`1.000.bin` becomes `1.000.enc`. Any other plaintext name gains `.enc`, and an encrypted name is unchanged."""
    return name.removesuffix(".bin") + ENCRYPTED_SUFFIX if is_plaintext(name) else name


def encrypt_frames(content: bytes, cipher: Cipher) -> bytes:
    offsets = range(0, len(content), FRAME_BYTES)
    return b"".join(chunks.encrypt_frame(content[offset : offset + FRAME_BYTES], cipher) for offset in offsets)


async def read_first_blob(blobs: BlobStore, names: Iterable[str], cipher: Cipher) -> bytes:
    """The decrypted content of the first of `names` that exists. Raises BlobNotFoundError or MalformedValueError."""
    for name in dict.fromkeys(names):
        with suppress(BlobNotFoundError):
            content = await blobs.get(name)
            return content if is_plaintext(name) else chunks.decrypt_frames(content, cipher)
    raise BlobNotFoundError


async def is_encrypted_copy(blobs: BlobStore, name: str, content: bytes, cipher: Cipher) -> bool:
    """Whether the blob `name` exists and decrypts to `content`."""
    try:
        return await asyncio.to_thread(chunks.decrypt_frames, await blobs.get(name), cipher) == content
    except BlobNotFoundError, MalformedValueError:
        return False


async def write_encrypted_copy(blobs: BlobStore, plaintext_name: str, cipher: Cipher) -> str | None:
    """Stores a verified copy and returns its name. Never overwrites a blob, and leaves `plaintext_name` in place.

    Returns None if `plaintext_name` is gone, or if other content occupies every name that the copy could have.
    """
    try:
        content = await blobs.get(plaintext_name)
    except BlobNotFoundError:
        return None
    preferred_name = get_encrypted_name(plaintext_name)
    # Omi can hold different audio as `1.000.bin` and `1.000.enc`. `1.0000.enc` has the same timestamp.
    alternative_name = _CHUNK_TIMESTAMP_PATTERN.sub(r"\g<0>0", preferred_name)
    for name in (preferred_name, alternative_name):
        is_unused = await blobs.stat(name) is None
        if is_unused:
            await blobs.put(name, await asyncio.to_thread(encrypt_frames, content, cipher))
        if await is_encrypted_copy(blobs, name, content, cipher):
            return name
        if is_unused:
            await blobs.delete([name])
            raise UnavailableError("The encrypted copy of an audio blob failed verification")
    return None

"""A conversation's photos. Each is a separate document, and a large image overflows to a blob."""

from collections.abc import AsyncIterator
from contextlib import suppress

from afterword.api.conversations.v1.photo_pb2 import Photo
from afterword.common.accounts.transaction import Account
from afterword.common.clock import EPOCH
from afterword.common.crypto import Cipher
from afterword.common.errors import MalformedValueError
from afterword.common.lenient_decoding import decode_leniently
from afterword.common.store import Document, Row, build_collection_query
from afterword.conversations.storage.overflow import POINTER_FIELD, ExpandedRow, OverflowStore
from afterword.conversations.storage.schema import ENHANCED_LEVEL, PROTECTION_LEVEL_FIELD, build_conversation_path

COLLECTION = "photos"
PAGE_SIZE = 20


class PhotoRepository:
    def __init__(self, overflow: OverflowStore) -> None:
        self._overflow = overflow

    async def iterate_rows(self, account: Account, conversation_id: str) -> AsyncIterator[ExpandedRow]:
        """Holds at most `PAGE_SIZE` images in memory."""
        query = build_collection_query(build_conversation_path(account, conversation_id), COLLECTION)
        async for page in account.iterate_pages(query, PAGE_SIZE):
            for row in page:
                if expanded := await self._overflow.expand_row(account, row):
                    yield expanded

    async def iterate_photos(self, account: Account, conversation_id: str) -> AsyncIterator[Photo | None]:
        """Unordered. Yields None for a photo whose image is missing or cannot be decrypted."""
        async for expanded in self.iterate_rows(account, conversation_id):
            yield _decode_photo(expanded, account.cipher)

    async def list_photos(self, account: Account, conversation_id: str) -> list[Photo]:
        """The readable photos, oldest first."""
        photos = [photo async for photo in self.iterate_photos(account, conversation_id) if photo]
        for photo in photos:
            if not photo.HasField("created_at"):  # The released schema requires a time.
                photo.created_at.FromDatetime(EPOCH)
        return sorted(photos, key=lambda photo: photo.created_at.ToMicroseconds())

    async def delete_overflow_blobs(self, account: Account, conversation_id: str) -> None:
        conversation_path = build_conversation_path(account, conversation_id)
        rows = await account.scan(build_collection_query(conversation_path, COLLECTION, fields=(POINTER_FIELD,)))
        if blob_ids := [row.data[POINTER_FIELD] for row in rows if row.data]:
            await self._overflow.delete_blobs(account, blob_ids)


def build_photo_path(account: Account, conversation_id: str, photo_id: str) -> str:
    return build_conversation_path(account, conversation_id, COLLECTION, photo_id)


def decode_metadata(row: Row) -> Photo:
    """The photo without its image."""
    photo = decode_leniently(Photo, row.data | {"base64": None})
    photo.id = photo.id or row.id
    return photo


def is_encrypted(data: Document) -> bool:
    return data.get(PROTECTION_LEVEL_FIELD) == ENHANCED_LEVEL


def encrypt_image(data: Document, cipher: Cipher) -> Document:
    """Returns `data` unchanged if it has no plaintext image."""
    if is_encrypted(data) or not isinstance(data.get("base64"), str):
        return data
    return data | {"base64": cipher.encrypt_text(data["base64"]), PROTECTION_LEVEL_FIELD: ENHANCED_LEVEL}


def _decode_photo(expanded: ExpandedRow, cipher: Cipher) -> Photo | None:
    photo = decode_metadata(expanded.row)
    image = expanded.data.get("base64")
    if isinstance(image, str):
        with suppress(MalformedValueError):
            photo.base64 = cipher.decrypt_text(image) if is_encrypted(expanded.data) else image
            return photo
    return None

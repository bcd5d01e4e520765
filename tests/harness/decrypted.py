"""Reads stored rows as the services see them, for tests that assert on their content."""

from afterword.common.crypto import get_cipher
from afterword.common.encryption import decrypt_row
from afterword.common.store import Reader


class DecryptingReader(Reader):
    """Wraps a document store. It has `get`, `get_many`, `query`, `scan` and `count`, and ignores the fence."""

    def __init__(self, documents, encryption_secret):
        self._documents = documents
        self._encryption_secret = encryption_secret

    async def get_many(self, paths):
        return [self._decrypt_row(row) if row else None for row in await self._documents.get_many(paths)]

    async def query(self, query):
        return [self._decrypt_row(row) for row in await self._documents.query(query)]

    async def count(self, query):
        return await self._documents.count(query)

    async def read_account(self, uid):
        """Return `{path: document}` for the user document and everything under it."""
        root = f"users/{uid}"
        rows = await self.get_many([root, *await self._documents.list_descendants(root, 100_000)])
        return {row.path: row.data for row in rows if row}

    def _decrypt_row(self, row):
        collection, uid = row.path.split("/")[:2]
        if collection != "users":
            uid = str(row.data.get("user_id"))
        return decrypt_row(row, get_cipher(self._encryption_secret, uid))

"""A cached index of historical rows by the sources in their evidence, which no store index covers."""

from collections import defaultdict
from collections.abc import Iterable

from afterword.common.accounts.cache import Changes
from afterword.common.accounts.transaction import Account
from afterword.common.crypto import Cipher
from afterword.common.errors import MalformedValueError
from afterword.common.store import Document
from afterword.memory.storage import layout
from afterword.memory.storage.errors import HISTORICAL_UNAVAILABLE
from afterword.memory.storage.legacy import historical_rows
from afterword.memory.storage.queries import iterate_collection

SCAN_PAGE_SIZE = 1000
_BASE_BYTES = 200
_BYTES_PER_SOURCE = 400


class HistoricalEvidenceIndex:
    def __init__(self, row_ids_by_source_id: dict[str, list[str]]) -> None:
        self._row_ids_by_source_id = row_ids_by_source_id

    @classmethod
    async def load(cls, account: Account) -> HistoricalEvidenceIndex:
        """Reads every historical row of `account`."""
        row_ids_by_source_id: defaultdict[str, list[str]] = defaultdict(list)
        fields = ("evidence", "data_protection_level")
        async for rows in iterate_collection(
            account, layout.HISTORICAL, HISTORICAL_UNAVAILABLE, fields=fields, page_size=SCAN_PAGE_SIZE
        ):
            for row in rows:
                for source_id in _extract_source_ids(row.data, account.cipher):
                    row_ids_by_source_id[source_id].append(row.id)
        return cls(dict(row_ids_by_source_id))

    async def apply_changes(self, account: Account, changes: Changes) -> None:
        """No effect: historical rows are never added or updated, and callers load each id again before using it."""

    def estimate_size(self) -> int:
        return _BASE_BYTES + _BYTES_PER_SOURCE * len(self._row_ids_by_source_id)

    def find_ids_citing(self, source_ids: Iterable[str]) -> set[str]:
        return {row_id for source_id in source_ids for row_id in self._row_ids_by_source_id.get(source_id, ())}


def _extract_source_ids(document: Document, cipher: Cipher) -> list[str]:
    try:
        evidence = historical_rows.decrypt_document(document, cipher).get("evidence")
    except MalformedValueError:
        return []
    if not isinstance(evidence, list):
        return []
    source_ids = (entry.get("source_id") for entry in evidence if isinstance(entry, dict))
    return [source_id for source_id in source_ids if isinstance(source_id, str)]

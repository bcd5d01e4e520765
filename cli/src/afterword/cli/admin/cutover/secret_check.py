"""Verifies `ENCRYPTION_SECRET` against a sample of the rows that Omi's backend encrypted."""

from collections import Counter

from afterword.cli.admin.cutover.report import CutoverReport, SkippedEntry
from afterword.common.crypto import get_cipher
from afterword.common.encryption.policy import ACCOUNTS_COLLECTION
from afterword.common.errors import MalformedValueError, StartupError
from afterword.common.store import GroupIndex, Reader, Row
from afterword.conversations.storage.schema import ENHANCED_LEVEL, PROTECTION_LEVEL_FIELD

ENCRYPTED_FIELDS = {"conversations": "transcript_segments", "memories": "content"}
"""By collection, the field that Omi encrypts in an `enhanced` row."""
MAX_SAMPLES_PER_COLLECTION = 100
MAX_SAMPLES_PER_ACCOUNT = 5


async def check_secret(documents: Reader, secret: str, report: CutoverReport) -> None:
    """Raises StartupError unless `secret` decrypts at least half of the sample. Writes nothing."""
    for collection, field_name in ENCRYPTED_FIELDS.items():
        for row in await _sample_encrypted_rows(documents, collection, field_name):
            report.sampled_row_count += 1
            try:
                get_cipher(secret, _get_uid(row)).decrypt_text(row.data[field_name])
            except MalformedValueError:
                report.skipped.append(SkippedEntry("encrypted row", row.path, "cannot be decrypted"))
            else:
                report.decrypted_row_count += 1
    if 2 * report.decrypted_row_count < report.sampled_row_count:
        raise StartupError(
            f"ENCRYPTION_SECRET decrypts {report.decrypted_row_count} of {report.sampled_row_count} sampled rows,"
            " so it is not the secret of Omi's backend. Nothing was written."
        )
    if not report.sampled_row_count:
        report.warnings.append("The store has no row that Omi encrypted, so ENCRYPTION_SECRET is unverified.")


async def _sample_encrypted_rows(documents: Reader, collection: str, field_name: str) -> list[Row]:
    """The scan fetches only the protection level, and stops when the sample is full."""
    samples: list[Row] = []
    sample_counts = Counter[str]()
    async for page in documents.iterate_pages(GroupIndex(collection).build_query("", fields=(PROTECTION_LEVEL_FIELD,))):
        for listed_row in filter(_is_enhanced, page):
            uid = _get_uid(listed_row)
            row = await documents.get(listed_row.path) if sample_counts[uid] < MAX_SAMPLES_PER_ACCOUNT else None
            if row and row.data.get(field_name) and isinstance(row.data[field_name], str):
                samples.append(row)
                sample_counts[uid] += 1
            if len(samples) == MAX_SAMPLES_PER_COLLECTION:
                return samples
    return samples


def _is_enhanced(row: Row) -> bool:
    return row.path.startswith(f"{ACCOUNTS_COLLECTION}/") and row.data.get(PROTECTION_LEVEL_FIELD) == ENHANCED_LEVEL


def _get_uid(row: Row) -> str:
    return row.path.split("/")[1]

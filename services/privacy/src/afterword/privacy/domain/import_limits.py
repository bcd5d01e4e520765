"""The limits on an import's sizes, counts and durations."""

from dataclasses import dataclass

MAX_RECORD_BYTES = 48 * 2**20
MAX_RECORD_VALUES = 2_000_000
MAX_RECORD_CONTAINERS = 250_000
MAX_STRING_BYTES = 8 * 2**20
MAX_DEPTH = 32
MAX_SECTION_KEYS = 1000
"""For the top-level object, and for `task_data`."""

# Every record but a conversation is stored as one document of at most 1 MB.
MAX_DOCUMENT_RECORD_BYTES = 8 * 2**20
MAX_DOCUMENT_RECORD_VALUES = 200_000

# These two keep the work that an archive causes in proportion to its size. Distinct ids do not compress below two
# bytes each, and real records hold fewer than five values per compressed byte.
MAX_RECORDS_PER_COMPRESSED_BYTE = 1
MAX_VALUES_PER_COMPRESSED_BYTE = 25
MIN_RECORD_ALLOWANCE = 10_000

MIN_BYTES_PER_READ_TIMEOUT = 2**16


@dataclass(frozen=True)
class ImportLimits:
    """The limits that an operator can raise for a very large account."""

    max_bytes: int
    max_records: int
    max_archive_members: int


@dataclass(frozen=True)
class ImportTimeouts:
    read_seconds: float
    """The time in which an upload must deliver each `MIN_BYTES_PER_READ_TIMEOUT`."""
    retry_seconds: float
    """How long one batch is retried while its service is unavailable or throttled."""

"""Erases the stale row copies that `PRAGMA secure_delete` misses.

SQLite zeroes a deleted cell. But when it rebalances a b-tree, it leaves copies of moved cells in a page's unallocated
region, between the cell pointer array and the cell content area, where they outlive the row. No SQL statement short
of VACUUM clears that region and SQLite never interprets it, so it is zeroed here, in the file.
The layouts are those of https://www.sqlite.org/fileformat2.html.
"""

import os
import struct
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from afterword.common.files import flush_descriptor, open_private_file

DATABASE_HEADER = struct.Struct(">16xH34xI44x")
"""The page size, and the largest root page, which is nonzero only with auto-vacuum."""
BTREE_HEADER = struct.Struct(">B2xHH")
"""The page type, the cell count, and the offset of the cell content area."""
BTREE_HEADER_BYTES = {0x02: 12, 0x05: 12, 0x0A: 8, 0x0D: 8}
"""By page type: interior index, interior table, leaf index, leaf table."""
CELL_POINTER_BYTES = 2
MAX_PAGE_BYTES = 65536
MAX_PAGE_COUNT = 0x02000000
"""Overflow and freelist pages start with a page number. Below this, its first byte is never a b-tree page type."""
WAL_HEADER = struct.Struct(">8xI20x")
"""The page size."""
WAL_FRAME_HEADER = struct.Struct(">I20x")
"""The page number."""

_descriptors_lock = threading.Lock()
_descriptors: dict[Path, int] = {}
_reference_counts: Counter[Path] = Counter()


@contextmanager
def open_database_file(file: Path) -> Iterator[int]:
    """A descriptor that the process shares. Hold it for longer than the connections to `file`.

    Closing any descriptor of a file releases all of the process's POSIX locks on it, SQLite's included.
    """
    file = file.resolve()
    with _descriptors_lock:
        if file not in _descriptors:
            _descriptors[file] = open_private_file(file)
        _reference_counts[file] += 1
    try:
        yield _descriptors[file]
    finally:
        with _descriptors_lock:
            _reference_counts[file] -= 1
            if not _reference_counts[file]:
                del _reference_counts[file]
                os.close(_descriptors.pop(file))


def read_wal_page_numbers(wal_file: Path) -> set[int]:
    """The database pages that have a frame in the write-ahead log."""
    with wal_file.open("rb", buffering=0) as wal:
        header = wal.read(WAL_HEADER.size)
        if len(header) < WAL_HEADER.size:
            return set()
        frame_bytes = WAL_FRAME_HEADER.size + WAL_HEADER.unpack(header)[0]
        offsets = range(WAL_HEADER.size, wal_file.stat().st_size - frame_bytes + 1, frame_bytes)
        return {WAL_FRAME_HEADER.unpack(os.pread(wal.fileno(), WAL_FRAME_HEADER.size, offset))[0] for offset in offsets}


def zero_unallocated_regions(descriptor: int, page_numbers: Iterable[int] | None = None) -> bool:
    """Durably zero the unallocated region of each b-tree page in `page_numbers` (None: every page).

    Nothing else may write to the file meanwhile. Returns False, without writing, if b-tree pages cannot be told from
    others by their first byte: with auto-vacuum, or from MAX_PAGE_COUNT pages (128 GiB).
    """
    page_bytes, largest_root_page = DATABASE_HEADER.unpack(os.pread(descriptor, DATABASE_HEADER.size, 0))
    page_bytes = MAX_PAGE_BYTES if page_bytes == 1 else page_bytes
    page_count = os.fstat(descriptor).st_size // page_bytes
    if largest_root_page or page_count >= MAX_PAGE_COUNT:
        return False
    candidates = range(2, page_count + 1)  # Page 1 holds only the schema.
    has_written = False
    for page_number in candidates if page_numbers is None else sorted(filter(candidates.__contains__, page_numbers)):
        page_offset = (page_number - 1) * page_bytes
        page = os.pread(descriptor, page_bytes, page_offset)
        start, end = _find_unallocated_region(page)
        if page.count(0, start, end) < end - start:
            os.pwrite(descriptor, bytes(end - start), page_offset + start)
            has_written = True
    if has_written:
        flush_descriptor(descriptor)
    return True


def _find_unallocated_region(page: bytes) -> tuple[int, int]:
    """The region's start and end offsets, which are equal unless `page` is a well-formed b-tree page."""
    page_type, cell_count, content_offset = BTREE_HEADER.unpack_from(page)
    if page_type not in BTREE_HEADER_BYTES:
        return 0, 0
    start = BTREE_HEADER_BYTES[page_type] + cell_count * CELL_POINTER_BYTES
    end = content_offset or MAX_PAGE_BYTES
    return (start, end) if start <= end <= len(page) else (0, 0)

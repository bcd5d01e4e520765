"""Checks an export's JSON against the import limits, in one pass that is far cheaper than parsing it."""

from array import array
from dataclasses import dataclass
from itertools import accumulate
from typing import IO

from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.common.errors import InvalidArgumentError, TooLargeError
from afterword.privacy.domain import import_limits as limits
from afterword.privacy.storage.json_chunks import JsonChunk, read_json_chunks

SMALL_FILE_BYTES = 2**20
"""A truncated file up to this size is left to the parser, whose error names the section."""
_DEPTH_CHANGES = bytes.maketrans(b"{[]}", b"\x01\x01\xff\xff")
"""As signed bytes: 1 for an opening bracket, and -1 for a closing one."""

# Pairs of consecutive depths.
_SECTION_START = bytes([1, 2])
_RECORD_START_IN_LIST = bytes([2, 3])
_RECORD_START_IN_TASK_DATA = bytes([3, 4])

_DECOMPRESSION_ADVICE = "Extract the archive and import its JSON, or create the archive without compression."


def check_json_limits(file: IO[bytes], max_records: int, compressed_size: int | None = None) -> int:
    """Returns the record count, unknown sections included. Raises InvalidArgumentError or TooLargeError.

    `compressed_size` is the size of `file` inside an archive, or None if it was uploaded uncompressed.
    """
    counter = _StructureCounter()
    for chunk in iterate_cooperatively_on_thread(read_json_chunks(file)):
        counter.add_chunk(chunk)
        if counter.record_count > max_records:
            raise TooLargeError(f"The file has more than the limit of {max_records:,} records")
        if compressed_size is not None:
            _check_compression(counter, compressed_size)
    if counter.depth and counter.byte_count > SMALL_FILE_BYTES:
        raise InvalidArgumentError(
            f"The file is truncated or has unbalanced brackets, at {counter.describe_location()}"
        )
    return counter.record_count


@dataclass
class _RecordSize:
    """The counts since the last chunk in which a record began. The value of an unknown key counts too."""

    byte_count: int = 0
    value_count: int = 0
    container_count: int = 0

    def find_exceeded_limit(self) -> str | None:
        if self.value_count > limits.MAX_RECORD_VALUES:
            return f"{limits.MAX_RECORD_VALUES:,} keys and values"
        if self.container_count > limits.MAX_RECORD_CONTAINERS:
            return f"{limits.MAX_RECORD_CONTAINERS:,} objects and lists"
        if self.byte_count > limits.MAX_RECORD_BYTES:
            return f"{limits.MAX_RECORD_BYTES >> 20} MiB"
        return None


class _StructureCounter:
    """Runs Python code for each chunk and each section, never for each record or bracket."""

    def __init__(self) -> None:
        self.depth = self.record_count = self.value_count = self.byte_count = 0
        self._section_count = 0
        self._record_start = _RECORD_START_IN_LIST
        self._record_size = _RecordSize()

    def add_chunk(self, chunk: JsonChunk) -> None:
        if not self.value_count and chunk.text.lstrip()[:1] not in (b"", b"{"):
            raise InvalidArgumentError("The file is not an export: it must be a JSON object or a ZIP archive")
        brackets = chunk.structure.translate(None, b",:")
        depths = self._compute_depths(brackets)
        new_record_count = self._count_records(brackets, depths)
        self.depth = depths[-1]
        self.record_count += new_record_count
        self.value_count += len(chunk.structure)
        self.byte_count += len(chunk.text)
        if new_record_count:
            self._record_size = _RecordSize()
            return
        self._record_size.byte_count += len(chunk.text)
        self._record_size.value_count += len(chunk.structure)
        self._record_size.container_count += len(brackets) // 2
        if limit := self._record_size.find_exceeded_limit():
            raise TooLargeError(f"At {self.describe_location()}, a record is larger than the limit of {limit}")

    def describe_location(self) -> str:
        return f"record {self.record_count:,} of the file" if self.record_count else "the start of the file"

    def _compute_depths(self, brackets: bytes) -> bytes:
        """The depth before each bracket, and after the last."""
        depths = list(accumulate(array("b", brackets.translate(_DEPTH_CHANGES)), initial=self.depth))
        distinct_depths = set(depths)
        if -1 in distinct_depths:
            raise InvalidArgumentError("The file is not valid JSON: it has more closing brackets than opening ones")
        if limits.MAX_DEPTH + 1 in distinct_depths:
            raise InvalidArgumentError(
                f"At or after {self.describe_location()}, a value is nested more than {limits.MAX_DEPTH} deep"
            )
        return bytes(depths)

    def _count_records(self, brackets: bytes, depths: bytes) -> int:
        record_count = 0
        start = 0
        while (section_index := depths.find(_SECTION_START, start)) >= 0:
            self._section_count += 1
            if self._section_count > limits.MAX_SECTION_KEYS:
                raise TooLargeError(f"The file has more than the limit of {limits.MAX_SECTION_KEYS:,} keys")
            record_count += depths.count(self._record_start, start, section_index)
            is_list = brackets[section_index] == ord("[")
            self._record_start = _RECORD_START_IN_LIST if is_list else _RECORD_START_IN_TASK_DATA
            start = section_index + 1
        return record_count + depths.count(self._record_start, start)


def _check_compression(counter: _StructureCounter, compressed_size: int) -> None:
    max_records = max(limits.MIN_RECORD_ALLOWANCE, limits.MAX_RECORDS_PER_COMPRESSED_BYTE * compressed_size)
    max_values = max(limits.MAX_RECORD_VALUES, limits.MAX_VALUES_PER_COMPRESSED_BYTE * compressed_size)
    if counter.record_count > max_records:
        limit = "one record"
    elif counter.value_count > max_values:
        limit = f"{limits.MAX_VALUES_PER_COMPRESSED_BYTE} values"
    else:
        return
    raise TooLargeError(f"The archive's JSON exceeds the limit of {limit} per compressed byte. {_DECOMPRESSION_ADVICE}")

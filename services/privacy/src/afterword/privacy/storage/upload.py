"""An uploaded export, held in unnamed temporary files so that nothing outlives the process."""

import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from afterword.api.common.v1.account_data_service_pb2 import MediaFile, RestoreSectionRequest
from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.common.errors import InvalidArgumentError, TooLargeError, UnavailableError
from afterword.policy.export_sections import MEDIA
from afterword.privacy.domain.export_format import JSON_NAME, MEDIA_DIRECTORY
from afterword.privacy.domain.import_limits import MAX_RECORD_BYTES, ImportLimits
from afterword.privacy.storage import zip_archive
from afterword.privacy.storage.json_limits import check_json_limits
from afterword.privacy.storage.json_records import MAX_IGNORED_NAMES, MAX_NAME_LENGTH, JsonRecordReader
from afterword.privacy.storage.zip_archive import translate_archive_errors

MAX_COMPRESSION_RATIO = 200
MIN_UNCOMPRESSED_ALLOWANCE_BYTES = 64 * 2**20
MAX_BATCH_ITEMS = 200
MAX_BATCH_BYTES = 2**20

type _SectionItem = tuple[str, bytes | MediaFile]
"""A section's name, and one of its records or files."""


class Upload(ExitStack):
    """Call `append_chunk`, `check_limits`, `parse_batches` and `read_batches`, in that order. All of them block."""

    def __init__(self, limits: ImportLimits) -> None:
        super().__init__()
        self._limits = limits
        self._file: Any = self._create_temporary_file()
        self._spool_by_section: dict[str, IO[bytes]] = {}
        self._archive: zipfile.ZipFile | None = None
        self._json_member: zipfile.ZipInfo | None = None
        self._media_members: dict[str, zipfile.ZipInfo] = {}
        self.size = 0
        self.ignored_names: list[str] = []
        """The unknown JSON keys and archive members."""

    def check_size(self, size: int, description: str = "The file") -> None:
        if size > self._limits.max_bytes:
            raise TooLargeError(f"{description} is larger than the limit of {self._limits.max_bytes} bytes")

    def append_chunk(self, chunk: bytes) -> None:
        """Accepts the chunk that crosses the limit, so that its sender can stop and get `check_limits`'s error."""
        self.check_size(self.size)
        with _translate_disk_errors():
            self.size += self._file.write(chunk)

    def check_limits(self) -> int:
        """Returns the approximate number of records and files. No record is parsed."""
        self.check_size(self.size)
        if not self.size:
            raise InvalidArgumentError("The file is empty")
        with _translate_disk_errors(), translate_archive_errors():
            self._file.seek(0)
            if self._file.read(2) == b"PK":
                self._open_archive()
            compressed_size = min(self.size, self._json_member.compress_size) if self._json_member else None
            record_count = check_json_limits(self._open_json(), self._limits.max_records, compressed_size)
        return record_count + len(self._media_members)

    def parse_batches(self) -> Iterator[RestoreSectionRequest]:
        """Yield every batch in the file's order, parsing lazily."""
        yield from _group_into_batches(self._spool_records())
        yield from self.read_batches(MEDIA)

    def read_batches(self, section: str) -> Iterator[RestoreSectionRequest]:
        return _group_into_batches(self._read_items(section))

    def _spool_records(self) -> Iterator[_SectionItem]:
        """Also writes each record to its section's spool file, because a restore reads sections in another order."""
        with _translate_disk_errors(), translate_archive_errors():
            reader = JsonRecordReader(self._open_json())
            for section, record in iterate_cooperatively_on_thread(reader):
                if section not in self._spool_by_section:
                    self._spool_by_section[section] = self._create_temporary_file()
                self._spool_by_section[section].write(record + b"\n")
                yield section, record
            for spool in self._spool_by_section.values():
                spool.flush()
            if self._archive:  # The media members' headers are checked when they are read.
                zip_archive.check_member_headers(self._archive, excluded_members=set(self._media_members.values()))
        self.ignored_names = [*reader.ignored_keys, *self.ignored_names][:MAX_IGNORED_NAMES]

    def _read_items(self, section: str) -> Iterator[_SectionItem]:
        if section == MEDIA and self._archive:
            for name, member in self._media_members.items():
                with translate_archive_errors(), self._archive.open(member) as file:
                    content = file.read(member.file_size + 1)  # An unbounded read inflates past the declared size.
                yield section, MediaFile(name=name, content=content)
        elif spool := self._spool_by_section.get(section):
            spool.seek(0)
            yield from ((section, line[:-1]) for line in spool)

    def _open_json(self) -> IO[bytes]:
        if self._archive and self._json_member:
            return self.enter_context(self._archive.open(self._json_member))
        file: IO[bytes] = self._file
        file.seek(0)
        return file

    def _open_archive(self) -> None:
        """Check the archive's limits, and locate its JSON and media. A repacked archive has them in a subdirectory."""
        reader = self.enter_context(zip_archive.BoundedReader(self._file.raw))
        reader.max_members = self._limits.max_archive_members
        self._archive = self.enter_context(zipfile.ZipFile(reader))
        reader.max_members = None
        zip_archive.check_central_directory(self._archive)
        members = zip_archive.index_members(self._archive)
        json_path = zip_archive.find_json_path(members)
        uncompressed_size = sum(member.file_size for member in members.values())
        if uncompressed_size > max(MIN_UNCOMPRESSED_ALLOWANCE_BYTES, MAX_COMPRESSION_RATIO * self.size):
            raise TooLargeError(f"The archive unpacks to more than the limit of {MAX_COMPRESSION_RATIO} times its size")
        self._json_member = members.pop(json_path)
        self.check_size(self._json_member.file_size, f"The archive's {JSON_NAME}")
        media_prefix = json_path.removesuffix(zip_archive.get_basename(json_path)) + MEDIA_DIRECTORY
        for path, member in members.items():
            if not path.startswith(media_prefix):
                self.ignored_names.append(path[:MAX_NAME_LENGTH])
            elif member.file_size > MAX_RECORD_BYTES:
                raise TooLargeError(f"A photo or audio file is larger than the limit of {MAX_RECORD_BYTES >> 20} MiB")
            else:
                self._media_members[path.removeprefix(media_prefix)] = member

    def _create_temporary_file(self) -> IO[bytes]:
        with _translate_disk_errors():
            return self.enter_context(tempfile.TemporaryFile())


def _group_into_batches(items: Iterable[_SectionItem]) -> Iterator[RestoreSectionRequest]:
    """Each batch has one section, and either fits in one RPC and one commit or holds a single item."""
    batch = RestoreSectionRequest()
    item_count = byte_count = 0
    for section, item in items:
        item_bytes = len(item) if isinstance(item, bytes) else item.ByteSize()
        is_full = item_count == MAX_BATCH_ITEMS or byte_count + item_bytes > MAX_BATCH_BYTES
        if item_count and (is_full or section != batch.section):
            yield batch
            batch = RestoreSectionRequest()
            item_count = byte_count = 0
        batch.section = section
        if isinstance(item, bytes):
            batch.records.append(item)
        else:
            batch.files.append(item)
        item_count += 1
        byte_count += item_bytes
    if item_count:
        yield batch


@contextmanager
def _translate_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError("The server has no space for the file in its temporary directory") from error

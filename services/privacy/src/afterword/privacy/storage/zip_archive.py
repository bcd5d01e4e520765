"""Opens and validates an uploaded ZIP archive."""

import errno
import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from afterword.common.background.scheduling import iterate_cooperatively_on_thread
from afterword.common.errors import InvalidArgumentError, TooLargeError
from afterword.privacy.domain.export_format import JSON_NAME

MAX_CENTRAL_DIRECTORY_BYTES = 64 * 2**20
CENTRAL_DIRECTORY_SIGNATURE = b"PK\x01\x02"
ENCRYPTED_FLAG = 1
CORRUPT_ARCHIVE_MESSAGE = "The ZIP archive is truncated or corrupt"


class BoundedReader(io.BufferedReader):
    """Limits the central directory, which `zipfile` reads in one call of any size and then parses entry by entry."""

    max_members: int | None = None
    """Set only while the central directory is read."""

    def read(self, size: int | None = -1, /) -> bytes:
        if (size or 0) > MAX_CENTRAL_DIRECTORY_BYTES:
            raise TooLargeError(
                f"The archive's central directory is larger than the limit of {MAX_CENTRAL_DIRECTORY_BYTES >> 20} MiB"
            )
        content = super().read(size)
        if self.max_members is not None and content.count(CENTRAL_DIRECTORY_SIGNATURE) > self.max_members:
            raise TooLargeError(f"The archive has more than the limit of {self.max_members:,} members")
        return content


def index_members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """The archive's files by path, without file managers' metadata. Some Windows tools write `\\` as the separator."""
    members = {member.filename.replace("\\", "/"): member for member in archive.infolist()}
    return {path: member for path, member in members.items() if not path.endswith("/") and not _is_metadata_file(path)}


def find_json_path(paths: Iterable[str]) -> str:
    """The one `JSON_NAME` among `paths`, or else the one JSON file. Raises InvalidArgumentError if there is none."""
    json_paths = [path for path in paths if path.endswith(".json")]
    json_paths = [path for path in json_paths if get_basename(path) == JSON_NAME] or json_paths
    if len(json_paths) != 1:
        raise InvalidArgumentError(f"The archive is not an export: it must hold one {JSON_NAME}")
    return json_paths[0]


def get_basename(path: str) -> str:
    return path.rpartition("/")[2]


def check_central_directory(archive: zipfile.ZipFile) -> None:
    """The central directory has no checksum, so corruption could hide a member without raising any error."""
    for member in archive.infolist():
        is_encrypted = member.flag_bits & ENCRYPTED_FLAG
        if is_encrypted or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InvalidArgumentError("The archive must have no password, and no compression other than deflate")
        if CENTRAL_DIRECTORY_SIGNATURE in member.comment:  # A corrupt comment length covers the following entries.
            raise zipfile.BadZipFile


def check_member_headers(archive: zipfile.ZipFile, excluded_members: set[zipfile.ZipInfo]) -> None:
    """Opening a member compares its name in the central directory with the one in its local header."""
    for member in iterate_cooperatively_on_thread(archive.infolist()):
        if member not in excluded_members:
            archive.open(member).close()


@contextmanager
def translate_archive_errors() -> Iterator[None]:
    """Raise InvalidArgumentError for each error that `zipfile` raises on a corrupt archive."""
    try:
        yield
    except zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OverflowError:
        raise InvalidArgumentError(CORRUPT_ARCHIVE_MESSAGE) from None
    except OSError as error:
        if error.errno != errno.EINVAL:  # EINVAL is a seek to an impossible offset.
            raise
        raise InvalidArgumentError(CORRUPT_ARCHIVE_MESSAGE) from None


def _is_metadata_file(path: str) -> bool:
    """Whether a file manager added it: `.DS_Store`, `__MACOSX/._photo.jpg`, `Thumbs.db`."""
    basename = get_basename(path)
    return basename.startswith("._") or basename in (".DS_Store", "Thumbs.db", "desktop.ini")

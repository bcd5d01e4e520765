"""Blobs as files in a directory."""

import asyncio
import hashlib
import os
import re
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from afterword.common.background.progress import record_progress
from afterword.common.blobs import BlobInfo, BlobNotFoundError, BlobStore
from afterword.common.errors import UnavailableError
from afterword.common.files import (
    create_private_directories,
    flush_descriptor,
    flush_path,
    open_private_file,
    restrict_tree_to_owner,
)

# Capitals are escaped too: `Ana` and `ana` are two accounts, even on a case-insensitive file system.
_ESCAPED_CHARACTER = re.compile(r"[^a-z0-9_.-]|^\.")
# A long escaped segment is spread over nested directories, each but the last ending in `+`.
_MAX_FILE_NAME_LENGTH = 200
TEMPORARY_FILE_PREFIX = ".draft-"
ABANDONED_FILE_AGE_SECONDS = 600


class FileBlobStore(BlobStore):
    def __init__(self, root: Path) -> None:
        self._root = root
        restrict_tree_to_owner(root)

    async def put(self, name: str, data: bytes) -> None:
        def write_file(temporary_file: Path) -> None:
            with open(temporary_file, "wb", opener=open_private_file) as file:
                file.write(data)
                file.flush()
                flush_descriptor(file.fileno())

        await _run_on_thread(lambda: self._create_atomically(name, write_file))

    async def get(self, name: str, start: int = 0, end: int | None = None) -> bytes:
        def read_range() -> bytes:
            with self._build_file_path(name).open("rb") as file:
                file.seek(start)
                return file.read(-1 if end is None else end - start)

        return await _run_on_thread(read_range)

    async def stat(self, name: str) -> BlobInfo | None:
        try:
            return await _run_on_thread(lambda: BlobInfo(name, self._build_file_path(name).stat().st_size))
        except BlobNotFoundError:
            return None

    async def get_checksum(self, name: str) -> str:
        def compute_digest() -> str:
            with self._build_file_path(name).open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()

        return await _run_on_thread(compute_digest)

    async def list(self, prefix: str, limit: int | None = None, *, noncurrent: bool = False) -> list[BlobInfo]:
        def list_files() -> list[BlobInfo]:
            blobs = []
            for directory, _, files in os.walk(self._build_file_path(prefix.removesuffix("/"))):
                for file in (Path(directory, name) for name in files):
                    with suppress(FileNotFoundError):
                        name = unquote(file.relative_to(self._root).as_posix().replace("+/", ""))
                        blobs.append(BlobInfo(name, file.stat().st_size))
            return sorted(blobs, key=lambda blob: blob.name)[:limit]

        return await _run_on_thread(list_files)

    async def copy(self, source: str, target: str) -> None:
        # A file is never changed in place, so a hard link is equivalent to a copy.
        await _run_on_thread(
            lambda: self._create_atomically(
                target, lambda temporary_file: temporary_file.hardlink_to(self._build_file_path(source))
            )
        )

    async def delete(self, names: Sequence[str]) -> None:
        def delete_files() -> None:
            files = [self._build_file_path(name) for name in names]
            for file in files:
                file.unlink(missing_ok=True)
            for directory in {file.parent for file in files}:
                with suppress(FileNotFoundError):
                    flush_path(directory)
                with suppress(OSError):  # Stops at the first directory that is not empty.
                    while directory != self._root:
                        directory.rmdir()
                        directory = directory.parent
            self._delete_abandoned_files()

        await _run_on_thread(delete_files)

    async def close(self) -> None:
        """Nothing is held open."""

    def _delete_abandoned_files(self) -> None:
        """A crash during a write leaves a temporary file, which no listing shows."""
        for temporary_file in self._root.glob(f"{TEMPORARY_FILE_PREFIX}*"):
            with suppress(FileNotFoundError):
                if time.time() - temporary_file.stat().st_ctime > ABANDONED_FILE_AGE_SECONDS:
                    temporary_file.unlink()

    def _build_file_path(self, name: str) -> Path:
        def escape_segment(segment: str) -> str:
            text = _ESCAPED_CHARACTER.sub(lambda match: "%" + match[0].encode().hex("%"), segment)
            pieces = [
                text[start : start + _MAX_FILE_NAME_LENGTH] for start in range(0, len(text), _MAX_FILE_NAME_LENGTH)
            ]
            return "+/".join(pieces)

        return self._root.joinpath(*map(escape_segment, name.split("/")))

    def _create_atomically(self, name: str, create_file: Callable[[Path], None]) -> None:
        """Call `create_file` on a temporary path and rename the result, so that no reader sees a partial file."""
        target = self._build_file_path(name)
        temporary_file = self._root / f"{TEMPORARY_FILE_PREFIX}{uuid.uuid4().hex}"
        create_private_directories(self._root)
        try:
            create_file(temporary_file)
            while not _try_move_file(temporary_file, target):
                pass
        finally:
            temporary_file.unlink(missing_ok=True)


def _try_move_file(temporary_file: Path, target: Path) -> bool:
    """Rename durably. Returns False if a concurrent delete removed the empty target directory."""
    try:
        create_private_directories(target.parent)
        descriptor = os.open(target.parent, os.O_RDONLY)
        try:
            temporary_file.replace(target)
            flush_descriptor(descriptor)
        finally:
            os.close(descriptor)
    except FileNotFoundError:
        if not temporary_file.exists():
            raise
        return False
    return True


async def _run_on_thread[T](operation: Callable[[], T]) -> T:
    try:
        return await asyncio.to_thread(operation)
    except FileNotFoundError:
        raise BlobNotFoundError from None
    except OSError as error:
        raise UnavailableError("Storage is unavailable") from error
    finally:
        record_progress()

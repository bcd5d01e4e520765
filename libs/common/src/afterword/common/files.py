"""File permissions and durability for the embedded back end."""

import fcntl
import logging
import os
import stat
from contextlib import suppress
from pathlib import Path

PRIVATE_FILE_MODE = 0o600
PRIVATE_DIRECTORY_MODE = 0o700
GROUP_AND_OTHER_BITS = 0o077
log = logging.getLogger(__name__)


def open_private_file(path: str | Path, flags: int = os.O_RDWR | os.O_CREAT) -> int:
    """`os.open`, creating the file for its owner only. It also serves as the `opener` of `open`."""
    return os.open(path, flags, PRIVATE_FILE_MODE)


def restrict_to_owner(path: Path) -> None:
    """Remove group and other permissions from `path`, if it exists."""
    try:
        mode = stat.S_IMODE(path.stat().st_mode)
        if mode & GROUP_AND_OTHER_BITS:
            path.chmod(mode & ~GROUP_AND_OTHER_BITS)
    except FileNotFoundError:
        return
    except OSError:  # Another user owns it, or the file system has no permission bits.
        log.warning("cannot restrict a data file to its owner", exc_info=True)


def restrict_tree_to_owner(root: Path) -> None:
    """Restrict `root` and everything below it. `root` is last, so that its mode shows that a walk has finished."""
    with suppress(FileNotFoundError):
        if root.stat().st_mode & GROUP_AND_OTHER_BITS:
            for directory, _, file_names in root.walk(top_down=False):
                for name in file_names:
                    restrict_to_owner(directory / name)
                restrict_to_owner(directory)


def create_private_directories(directory: Path) -> None:
    """Durably create `directory` and its missing parents, each for its owner only."""
    if not directory.is_dir():
        create_private_directories(directory.parent)
        directory.mkdir(PRIVATE_DIRECTORY_MODE, exist_ok=True)
        flush_path(directory.parent)


def flush_descriptor(descriptor: int) -> None:
    """Flush to the drive. On macOS `fsync` stops at the drive's cache, and `F_FULLFSYNC` does not."""
    if (full_fsync := getattr(fcntl, "F_FULLFSYNC", None)) is not None:
        with suppress(OSError):  # Some file systems, such as SMB, do not support it.
            fcntl.fcntl(descriptor, full_fsync)
            return
    os.fsync(descriptor)


def flush_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        flush_descriptor(descriptor)
    finally:
        os.close(descriptor)

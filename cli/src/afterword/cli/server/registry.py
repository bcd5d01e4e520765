"""Records the data directory of each running `afterword up`, so that a command finds it from any working directory."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def register_server(data_directory: Path) -> Iterator[None]:
    """Hold a locked registry entry for the duration of the block. The lock ends with the process, even in a crash."""
    with ExitStack() as stack:
        with suppress(OSError):  # A read-only home directory must not stop the server; `--data` still works.
            registry = _get_registry_directory()
            registry.mkdir(mode=0o700, parents=True, exist_ok=True)
            entry = stack.enter_context(tempfile.NamedTemporaryFile(dir=registry))
            fcntl.flock(entry, fcntl.LOCK_EX)
            entry.write(os.fsencode(data_directory.resolve()))
            entry.flush()
        yield


def list_running_data_directories() -> set[Path]:
    """The data directories of this user's running servers. Removes the entries of servers that crashed."""
    directories = set()
    for entry_path in _get_registry_directory().glob("*"):
        with suppress(FileNotFoundError), entry_path.open("rb") as entry:
            if not (content := entry.read()):  # Its server has not locked it yet.
                continue
            try:
                fcntl.flock(entry, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                directories.add(Path(os.fsdecode(content)))
            else:
                entry_path.unlink()
    return directories


def _get_registry_directory() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser() / "afterword" / "servers"

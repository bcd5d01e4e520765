"""The data directory: the embedded stores, the secrets, and the addresses of the server that uses them."""

import json
import os
import secrets
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import click

from afterword.cli.server.registry import list_running_data_directories
from afterword.common.errors import StartupError
from afterword.common.files import flush_descriptor, open_private_file

SECRET_FILES = {"AFTERWORD_SERVICE_SECRET": "service.secret", "ENCRYPTION_SECRET": "encryption.secret"}
LOCAL_DATA_DIRECTORY = Path(".afterword")


def get_default_data_directory() -> Path:
    return LOCAL_DATA_DIRECTORY if LOCAL_DATA_DIRECTORY.is_dir() else Path("~/.afterword").expanduser()


def find_data_directory() -> Path:
    """The default data directory, unless the only running server uses another. Raises UsageError if several do."""
    default = get_default_data_directory()
    running = list_running_data_directories()
    if default == LOCAL_DATA_DIRECTORY or not running or default.resolve() in running:
        return default
    if len(running) > 1:
        raise click.UsageError(
            f"Several servers are running. Give --data one of: {', '.join(map(str, sorted(running)))}"
        )
    return running.pop()


_build_data_option = partial(
    click.option, "--data", "data_directory", type=click.Path(file_okay=False, path_type=Path), envvar="AFTERWORD_DATA"
)
server_data_option = _build_data_option(
    default=get_default_data_directory,
    help="The data directory.  [default: ./.afterword if it exists, else ~/.afterword]",
)
data_option = _build_data_option(
    default=find_data_directory,
    help="The data directory.  [default: ./.afterword if it exists, else the running server's, else ~/.afterword]",
)


def load_environment(data_directory: Path, generate: tuple[str, ...] = ()) -> dict[str, str]:
    """The process's environment, with unset secrets read from `data_directory`, or created if named in `generate`."""
    env = {name: value for name, value in os.environ.items() if value} | {"AFTERWORD_DATA": str(data_directory)}
    for name, file_name in SECRET_FILES.items():
        file = data_directory / file_name
        if name not in env and (name in generate or file.exists()):
            env[name] = _read_or_create_secret(file)
    return env


def require_encryption_secret_of_existing_data(data_directory: Path) -> None:
    """Raises StartupError if a store exists without its secret, since a new secret could not decrypt it."""
    if "ENCRYPTION_SECRET" not in load_environment(data_directory) and (data_directory / "documents.db").exists():
        raise StartupError(
            f"{data_directory} holds encrypted data, but {SECRET_FILES['ENCRYPTION_SECRET']} is missing from it."
            " Restore that file from a backup, or set ENCRYPTION_SECRET to the secret that the data was stored with."
        )


def write_server_addresses(data_directory: Path, addresses: dict[str, str]) -> None:
    """Record where `afterword up` listens, for the other commands."""
    data_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(data_directory / "server.json", "w", opener=open_private_file) as file:
        json.dump(addresses, file)


def read_server_addresses(data_directory: Path) -> dict[str, str]:
    """`AFTERWORD_URL` and each `AFTERWORD_*_ADDR` of the last `afterword up` on `data_directory`."""
    file = data_directory / "server.json"
    return json.loads(file.read_text()) if file.exists() else {}


def _read_or_create_secret(file: Path) -> str:
    try:
        if not file.exists():
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=file.parent) as temporary_file, suppress(FileExistsError):
                temporary_file.write(secrets.token_urlsafe(48))
                temporary_file.flush()
                flush_descriptor(temporary_file.fileno())
                file.hardlink_to(temporary_file.name)  # Atomic, and the first of two processes wins.
        return file.read_text().strip()
    except OSError as error:
        raise StartupError(f"Cannot use {file}: {error.strerror}") from None

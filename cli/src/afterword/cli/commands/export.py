import os
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import click

from afterword.cli.connection import Connection, add_connection_options, require_success


@click.command("export")
@click.argument("file", default="omi-export.zip", type=click.Path(dir_okay=False, readable=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@add_connection_options
def export_account(connection: Connection, file: Path, force: bool) -> None:
    """Save everything in an account to FILE, unencrypted.  [default: omi-export.zip]

    A name that ends in .zip also gets photos and audio; any other gets the JSON alone.
    FILE appears only once the whole export has arrived.
    """
    from rich.console import Console
    from rich.filesize import decimal
    from rich.progress import FileSizeColumn, Progress, SpinnerColumn, TransferSpeedColumn

    if file.exists() and not (force and file.is_file()):
        raise click.ClickException(f"{file} already exists. Give another name, or --force to replace a file.")
    is_zip = file.suffix.lower() == ".zip"
    console = Console(stderr=True)
    columns = SpinnerColumn(), "Exporting", FileSizeColumn(), TransferSpeedColumn()
    progress = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    try:
        with (
            tempfile.TemporaryDirectory(dir=file.parent, prefix=".afterword-") as temporary_directory,
            tempfile.NamedTemporaryFile(dir=temporary_directory, delete=False) as temporary_file,
            connection.open_http_client() as client,
            client.stream("GET", "/v1/users/export", params={"format": "zip" if is_zip else "json"}) as response,
            progress,
        ):
            require_success(response)
            task = progress.add_task("", total=None)
            for chunk in response.iter_bytes():
                progress.advance(task, temporary_file.write(chunk))
            temporary_file.flush()
            os.fsync(temporary_file.fileno())
            Path(temporary_file.name).replace(file)
    except OSError as error:
        raise click.ClickException(f"Cannot write {file}: {error.strerror}") from None
    click.echo(f"Saved {file} ({decimal(file.stat().st_size)}).")
    for warning in _read_warnings(file, is_zip=is_zip):
        click.echo(f"Warning: {warning}", err=True)


def _read_warnings(file: Path, *, is_zip: bool) -> Iterator[str]:
    """The export's own reports of omitted data. The count of unreadable rows is at the end of its JSON."""
    with ExitStack() as stack:
        if is_zip:
            archive = stack.enter_context(zipfile.ZipFile(file))
            if "unreadable-media.txt" in archive.namelist():
                yield archive.read("unreadable-media.txt").decode().strip()
            json_file = stack.enter_context(archive.open("omi-export.json"))
            json_size = archive.getinfo("omi-export.json").file_size
        else:
            json_file = stack.enter_context(file.open("rb"))
            json_size = file.stat().st_size
        json_file.seek(max(0, json_size - 100))
        if match := re.search(rb'"unreadable_rows": ([1-9]\d*)', json_file.read()):
            yield f"{int(match[1])} stored rows could not be read."

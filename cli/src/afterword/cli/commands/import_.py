import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from afterword.cli.connection import Connection, add_connection_options, require_success

if TYPE_CHECKING:
    from rich.progress import Progress

CHUNK_BYTES = 2**20


@click.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--restore-deleted", is_flag=True, help="Also restore the records in FILE that you have since deleted.")
@add_connection_options
def import_account(connection: Connection, file: Path, restore_deleted: bool) -> None:
    """Restore an account from an export: Afterword's JSON or ZIP, or Omi's omi-export.json.

    Nothing is stored until all of FILE has been checked. What the account already has is left as it is, so if an
    import is interrupted, run it again. Records that you have deleted stay deleted, unless you give --restore-deleted.
    """
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        result = _upload_export(connection, file, progress, restore_deleted=restore_deleted)
    for section, counts in sorted(result.get("sections", {}).items()):
        click.echo(f"{section}: {counts['restored']} restored, {counts['skipped']} skipped")
    click.echo(f"Restored {result['restored']}; skipped {result['skipped']}.")
    if ignored := result.get("ignored"):
        click.echo(f"Ignored these unknown keys or files: {', '.join(map(repr, ignored))}", err=True)
    _report_deleted_records(result)


def _report_deleted_records(result: Any) -> None:
    """Fails the command if deleted records were skipped and no live record was restored."""
    from afterword.privacy.domain.export_format import STATE_SECTIONS

    if not (deleted_count := result.get("skipped_deleted")):
        return
    subject = "1 record was" if deleted_count == 1 else f"{deleted_count} records were"
    message = f"{subject} skipped as deleted from this account. To restore deleted records, add --restore-deleted."
    if not any(counts["restored"] for section, counts in result["sections"].items() if section not in STATE_SECTIONS):
        raise click.ClickException(f"Nothing was restored. {message}")
    click.echo(message, err=True)


def _upload_export(connection: Connection, file: Path, progress: Progress, *, restore_deleted: bool) -> Any:
    """Upload `file`, and return the final progress message."""
    size = file.stat().st_size if file.is_file() else None
    headers = {"Accept": "application/x-ndjson"} | ({} if size is None else {"Content-Length": str(size)})
    parameters = {"restore_deleted": restore_deleted}
    upload_task = progress.add_task("Sending", total=size)
    validation_task = progress.add_task("Checking", total=None)
    restore_task = progress.add_task("Restoring", total=None)

    def read_chunks() -> Iterator[bytes]:
        with file.open("rb") as source:
            while chunk := source.read(CHUNK_BYTES):
                yield chunk
                progress.advance(upload_task, len(chunk))

    with (
        connection.open_http_client() as client,
        client.stream(
            "POST", "/v1/users/import", params=parameters, content=read_chunks(), headers=headers
        ) as response,
    ):
        require_success(response)
        for line in response.iter_lines():
            update = json.loads(line)
            if "detail" in update:
                raise click.ClickException(f"The server returned {update['status']}: {update['detail']}")
            if update["complete"]:
                return update
            progress.update(validation_task, total=update["total"], completed=update["checked"])
            progress.update(restore_task, total=update["total"], completed=update["restored"] + update["skipped"])
    raise click.ClickException("The import stopped early. Run it again to resume.")

import sqlite3
from pathlib import Path

import click

from afterword.cli.admin.backlogs import require_store
from afterword.cli.data_directory import data_option, load_environment


@click.command("backup")
@click.argument("target", type=click.Path(path_type=Path))
@click.option(
    "--secrets/--no-secrets",
    default=True,
    show_default=True,
    help="Copy the data directory's secrets. Without ENCRYPTION_SECRET the backup cannot be read.",
)
@data_option
def create_backup(target: Path, secrets: bool, data_directory: Path) -> None:
    """Copy the embedded store to the new directory TARGET, while it runs. To restore: `afterword up --data TARGET`."""
    from afterword.cli.admin.backup import back_up

    if load_environment(data_directory).get("AFTERWORD_BACKEND", "embedded") != "embedded":
        raise click.ClickException("This backs up the embedded store only. Use Firestore's own backups.")
    require_store(data_directory)
    if target.exists():
        raise click.ClickException(f"{target} already exists.")
    try:
        back_up(data_directory, target, with_secrets=secrets)
    except (OSError, sqlite3.Error) as error:
        raise click.ClickException(f"No backup was made: {error}") from None
    click.echo(f"Backed up {data_directory} to {target}.")

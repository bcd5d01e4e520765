from pathlib import Path
from typing import TYPE_CHECKING

import click

from afterword.cli.admin.backlogs import json_option, map_backlogs, print_jobs
from afterword.cli.data_directory import data_option

if TYPE_CHECKING:
    from afterword.common.background.backlog import Backlog


@click.group("dead-letters")
def manage_dead_letters() -> None:
    """List and replay the jobs and events that exhausted their retries."""


@manage_dead_letters.command("list")
@data_option
@json_option
def list_dead_letters(data_directory: Path, as_json: bool) -> None:
    """Show each dead letter, with the type and location of its last error."""
    print_jobs(map_backlogs(data_directory, lambda backlog: backlog.list_dead_letters()), as_json, "No dead letters.")


@manage_dead_letters.command("replay")
@click.argument("ids", nargs=-1)
@click.option("--kind", help="Every dead letter of this kind.")
@click.option("--all", "replay_all", is_flag=True, help="Every dead letter.")
@data_option
def replay_dead_letters(ids: tuple[str, ...], kind: str | None, replay_all: bool, data_directory: Path) -> None:
    """Run dead letters again. This is safe at any time, since every handler is idempotent."""
    if sum(map(bool, (ids, kind, replay_all))) != 1:
        raise click.UsageError("Give IDS, or --kind, or --all.")

    async def replay_backlog(backlog: Backlog) -> list[str]:
        dead_letters = await backlog.list_dead_letters()
        selected_ids = [row.id for row in dead_letters if replay_all or row.id in ids or row.data["kind"] == kind]
        return [job_id for job_id in selected_ids if await backlog.replay_dead_letter(job_id)]

    replayed_ids = [job_id for job_ids in map_backlogs(data_directory, replay_backlog).values() for job_id in job_ids]
    click.echo(f"Replayed {len(replayed_ids)}.")
    if missing_ids := [job_id for job_id in ids if job_id not in replayed_ids]:
        raise click.ClickException(f"No such dead letter: {', '.join(missing_ids)}")

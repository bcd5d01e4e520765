from datetime import timedelta
from pathlib import Path

import click

from afterword.cli.admin.backlogs import json_option, map_backlogs, print_jobs
from afterword.cli.data_directory import data_option


@click.command("stuck-jobs")
@click.option(
    "--minutes", type=click.IntRange(0, 10**6), default=5, show_default=True, help="How late counts as stuck."
)
@data_option
@json_option
def list_stuck_jobs(minutes: int, data_directory: Path, as_json: bool) -> None:
    """Show jobs that are still waiting, running or being retried."""
    min_age = timedelta(minutes=minutes)
    print_jobs(
        map_backlogs(data_directory, lambda backlog: backlog.list_stuck_jobs(min_age)), as_json, "No stuck jobs."
    )

import asyncio
from pathlib import Path

import click

from afterword.cli.data_directory import data_option, load_environment, read_server_addresses

PARTS = ["memory", "tasks", "conversations", "privacy", "gateway"]


@click.command("check")
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@data_option
def check_parts(parts: tuple[str, ...], data_directory: Path) -> None:
    """Check the settings of these parts, or of all, and whatever they depend on. It writes no data.

    In a pod, name the pod's own part. Exits with 1 if anything fails.
    """
    from afterword.cli.admin.checks import run_checks

    env = load_environment(data_directory)
    if addresses := read_server_addresses(data_directory):  # `afterword up` uses it, so its defaults apply.
        env = {"AFTERWORD_AUTH": "local"} | addresses | env

    async def print_results() -> bool:
        passed = True
        async for name, status, detail in run_checks(parts or PARTS, env):
            colour = {"ok": "green", "note": "yellow", "FAIL": "red"}[status]
            click.echo(f"{click.style(status.ljust(4), fg=colour)}  {name}: {detail}")
            passed &= status != "FAIL"
        return passed

    if not asyncio.run(print_results()):
        raise click.exceptions.Exit(1)

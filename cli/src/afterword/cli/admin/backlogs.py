"""Shared by the job commands: access to each service's backlog, and the printing of jobs."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from afterword.cli.data_directory import load_environment

if TYPE_CHECKING:
    from afterword.common.background.backlog import Backlog
    from afterword.common.store import Row

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")


def map_backlogs[T](data_directory: Path, operation: Callable[[Backlog], Awaitable[T]]) -> dict[str, T]:
    """The result of `operation` by service name. It reads the store directly, so no service needs to be running."""
    from afterword.cli.server.hosting import connect_backend
    from afterword.common.background.backlog import Backlog
    from afterword.common.clock import get_system_time
    from afterword.common.settings import SERVICES

    env = load_environment(data_directory)
    if env.get("AFTERWORD_BACKEND", "embedded") == "embedded":
        require_store(data_directory)

    async def apply_operation() -> dict[str, T]:
        async with connect_backend(env) as backend:
            return {name: await operation(Backlog(name, backend.documents, get_system_time)) for name in SERVICES}

    return asyncio.run(apply_operation())


def require_store(data_directory: Path) -> None:
    """Raises ClickException if there is none: opening a mistyped path would create an empty store and find no jobs."""
    if not (data_directory / "documents.db").is_file():
        raise click.ClickException(f"{data_directory} holds no store. Give --data, or set AFTERWORD_BACKEND=gcp.")


def print_jobs(rows_by_service: Mapping[str, Sequence[Row]], as_json: bool, empty_message: str) -> None:
    jobs: list[dict[str, Any]] = [
        {
            "id": row.id,
            "service": service,
            "kind": row.data["kind"],
            "uid": row.data["uid"],
            "since": (row.data.get("dead_at") or row.data["run_at"]).isoformat(timespec="seconds"),
            "attempts": row.data["attempts"],
            "error": row.data.get("error"),
        }
        for service, rows in rows_by_service.items()
        for row in rows
    ]
    if as_json:
        click.echo("".join(f"{json.dumps(job)}\n" for job in jobs), nl=False)
        return
    for job in jobs:
        click.echo("{id}  {service}  {kind}  user {uid!r}  since {since}  attempts {attempts}".format_map(job))
        if job["error"]:
            click.echo(f"    {job['error']}")
    if not jobs:
        click.echo(empty_message)

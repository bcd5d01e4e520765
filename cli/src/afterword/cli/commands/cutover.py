import asyncio
import json
from dataclasses import asdict
from pathlib import Path

import click

from afterword.cli.admin.backlogs import require_store
from afterword.cli.admin.cutover.report import CutoverReport
from afterword.cli.data_directory import data_option, load_environment


@click.command("cutover")
@click.option("--dry-run", is_flag=True, help="Check and report, and write nothing.")
@click.option(
    "--redis-url",
    envvar="AFTERWORD_CUTOVER_REDIS_URL",
    show_envvar=True,
    help="Omi's Redis, as redis://:PASSWORD@HOST:PORT. It is only read.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the report as one JSON object.")
@data_option
def run_cutover_command(dry_run: bool, redis_url: str | None, as_json: bool, data_directory: Path) -> None:
    """Take over Omi's data: check the encryption secret, and carry share links and open recordings.

    Run it before any service starts, and again after the traffic has moved. It is idempotent. Exits with 1, having
    written nothing, if ENCRYPTION_SECRET does not decrypt Omi's rows or Redis cannot be read.
    """
    from afterword.cli.admin.cutover.procedure import run_cutover
    from afterword.cli.server.hosting import connect_backend
    from afterword.common.settings import StorageSettings

    env = load_environment(data_directory)
    storage = StorageSettings.from_env(env)
    if storage.backend == "embedded":
        require_store(data_directory)

    async def connect_and_run() -> CutoverReport:
        has_upstream = "AFTERWORD_UPSTREAM_URL" in env
        async with connect_backend(env) as backend:
            return await run_cutover(
                backend, storage.encryption_secret, redis_url, has_upstream=has_upstream, dry_run=dry_run
            )

    report = asyncio.run(connect_and_run())
    click.echo(json.dumps(asdict(report)) if as_json else _format_report(report))


def _format_report(report: CutoverReport) -> str:
    lines = [
        f"Encrypted rows that the secret decrypts: {report.decrypted_row_count} of {report.sampled_row_count} sampled",
        f"Conversations read: {report.conversation_count}",
        f"Conversation share links: {report.conversation_share_count}",
        f"Task share links: {report.task_share_count}",
        f"Open recordings to adopt: {report.open_recording_count}",
        f"Not carried: {len(report.skipped)}",
        *(f"  {entry.kind} {entry.id!r}: {entry.reason}" for entry in report.skipped),
        *(f"Warning: {warning}" for warning in report.warnings),
    ]
    if report.cutover_at:
        lines.append(f"Recordings that Omi completes after {report.cutover_at} are adopted.")
    if report.is_dry_run:
        lines.append("Dry run: nothing was written.")
    return "\n".join(lines)

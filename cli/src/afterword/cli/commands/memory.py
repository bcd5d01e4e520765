import asyncio
from pathlib import Path
from typing import Any

import click

from afterword.cli.connection import create_operator_channels
from afterword.cli.data_directory import data_option


@click.group("memory")
def manage_memories() -> None:
    """Maintain one account's memories, on a running server."""


@manage_memories.command("maintain")
@click.argument("uid")
@data_option
def maintain_memories(uid: str, data_directory: Path) -> None:
    """Consolidate now, and import the canonical rows that Omi's backend left."""
    outcomes = _call_rpc(data_directory, "MaintainMemories", uid).outcomes
    click.echo(", ".join(f"{outcomes[name]} {name.replace('_', ' ')}" for name in sorted(outcomes)) or "Nothing to do.")


@manage_memories.command("repair")
@click.argument("uid")
@click.option(
    "--limit", type=click.IntRange(1, 10_000), default=100, show_default=True, help="The most rows to process."
)
@click.option("--dry-run", is_flag=True, help="Count the rows, and write nothing.")
@data_option
def repair_memories(uid: str, limit: int, dry_run: bool, data_directory: Path) -> None:
    """Give historical rows their canonical successors. Nothing that a client sees changes."""
    response = _call_rpc(data_directory, "RepairMemories", uid, limit=limit, dry_run=dry_run)
    verb = "Would materialise" if dry_run else "Materialised"
    remaining = "more" if response.more else "none"
    click.echo(f"{verb} {response.materialised}; {response.unreadable} unreadable; {remaining} left.")


def _call_rpc(data_directory: Path, method_name: str, uid: str, **fields: Any) -> Any:
    from afterword.api.common.v1.owner_pb2 import SURFACE_APP, Owner
    from afterword.api.memory.v1 import maintenance_service_pb2 as pb
    from afterword.api.memory.v1.maintenance_service_pb2_grpc import MaintenanceServiceStub

    async def send_request() -> Any:
        channels = create_operator_channels(data_directory)
        owner = Owner(uid=uid, surface=SURFACE_APP)
        owner.credential_issued_at.GetCurrentTime()
        try:
            stub = MaintenanceServiceStub(channels.get_channel("memory"))
            return await getattr(stub, method_name)(getattr(pb, f"{method_name}Request")(owner=owner, **fields))
        finally:
            await channels.close()

    return asyncio.run(send_request())

import asyncio
from pathlib import Path
from typing import Any

import click

from afterword.cli.data_directory import load_environment, server_data_option


@click.command("serve")
@click.argument("part", type=click.Choice(["memory", "tasks", "conversations", "privacy", "gateway"]))
@server_data_option
@click.option("--port", type=click.IntRange(1, 65535), help="[default: 8000, or the port of the service's address]")
def serve_part(part: Any, data_directory: Path, port: int | None) -> None:
    """Run one part, as a pod does. Parts start in any order."""
    from afterword.cli.server.hosting import connect_backend, run_service, run_until_signalled

    env = load_environment(data_directory)

    async def serve_gateway() -> None:
        from afterword.gateway.main import run_gateway

        async with run_gateway(env, port or 8000):
            await asyncio.Future()

    async def serve_service() -> None:
        async with connect_backend(env) as backend, run_service(part, env, backend, port) as service:
            try:
                await asyncio.Future()
            finally:
                await service.drain()

    run_until_signalled(f"afterword-{part}", serve_gateway if part == "gateway" else serve_service, env)

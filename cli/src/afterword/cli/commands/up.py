import asyncio
from pathlib import Path

import click

from afterword.cli.data_directory import (
    SECRET_FILES,
    load_environment,
    require_encryption_secret_of_existing_data,
    server_data_option,
    write_server_addresses,
)
from afterword.cli.server.registry import register_server


@click.command("up")
@server_data_option
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="The REST port.")
@click.option("--demo", is_flag=True, help="Show it working on sample conversations, as the user `demo`.")
def run_server(data_directory: Path, port: int, demo: bool) -> None:
    """Run the gateway and the four services in one process."""
    from afterword.cli.server.hosting import run_all_parts, run_until_signalled

    env = load_environment(data_directory, generate=("AFTERWORD_SERVICE_SECRET",))
    if env.get("AFTERWORD_BACKEND", "embedded") == "embedded":
        require_encryption_secret_of_existing_data(data_directory)
        env = load_environment(data_directory, generate=tuple(SECRET_FILES))
    env.setdefault("AFTERWORD_AUTH", "local")

    async def serve_all_parts() -> None:
        async with run_all_parts(env, port) as addresses:
            write_server_addresses(data_directory, addresses)
            if demo:
                from afterword.cli.server.demo import run_demo

                await asyncio.to_thread(run_demo, data_directory, addresses["AFTERWORD_URL"])
            click.echo(f"Afterword is running at {addresses['AFTERWORD_URL']}. Press Ctrl-C to stop.")
            await asyncio.Future()

    with register_server(data_directory):
        run_until_signalled("afterword", serve_all_parts, {"AFTERWORD_LOG_LEVEL": "WARNING"} | env)

"""Runs parts in this process until it receives a stop signal."""

import asyncio
import gc
import importlib
import itertools
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

import uvloop

from afterword.common.clock import Clock, get_system_time
from afterword.common.errors import StartupError
from afterword.common.settings import SERVICES, ServiceName, StorageSettings
from afterword.common.telemetry import configure_logging
from afterword.common.telemetry.export import TelemetrySettings, export_telemetry, is_export_enabled

if TYPE_CHECKING:
    from afterword.common.backend import Backend
    from afterword.common.service import Service

PORTS_PER_PROCESS = 100
_FIRST_PORT = 10_000 + os.getpid() % 211 * PORTS_PER_PROCESS
_ports = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + PORTS_PER_PROCESS))


def run_until_signalled(name: str, main: Callable[[], Coroutine[Any, Any, None]], env: Mapping[str, str]) -> None:
    """Run `main`, with the telemetry service name `name`. SIGINT or SIGTERM cancels it, for a graceful shutdown."""

    async def run_with_signal_handlers() -> None:
        task = asyncio.create_task(main())
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(signal_number, task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    sys.setswitchinterval(0.0002)  # A busy worker thread would otherwise stall each loop iteration for 5 ms.
    gc.set_threshold(20_000, 20, 100)  # Caches hold millions of objects, and the default rescans them too often.
    settings = TelemetrySettings.from_env(env)
    configure_logging(settings.log_level)
    with export_telemetry(name, settings):
        uvloop.run(run_with_signal_handlers())


@asynccontextmanager
async def connect_backend(env: Mapping[str, str]) -> AsyncIterator[Backend]:
    from afterword.common.backend import open_backend
    from afterword.common.telemetry.metered import instrument_backend

    backend = open_backend(StorageSettings.from_env(env))
    try:
        yield instrument_backend(backend) if is_export_enabled(env) else backend
    finally:
        await backend.close()


@asynccontextmanager
async def run_service(
    name: ServiceName, env: Mapping[str, str], backend: Backend, port: int | None = None, clock: Clock = get_system_time
) -> AsyncIterator[Service]:
    """One service, ready for calls; by default on the port of its own address."""
    from afterword.common.service import Service

    service = Service(name, env, backend, clock)
    try:
        importlib.import_module(f"afterword.{name}.main").wire_service(service)
        await service.start(port or int(service.network.get_address(name).rpartition(":")[2]))
        yield service
    finally:
        await service.stop()


@asynccontextmanager
async def run_all_parts(env: Mapping[str, str], port: int) -> AsyncIterator[dict[str, str]]:
    """All five parts. Yields `AFTERWORD_URL` and each service's address, a free port unless one is set."""
    from afterword.gateway.main import run_gateway

    addresses = {name: env.get(name, free_address) for name, free_address in find_free_addresses().items()}
    env = {**env, **addresses}
    async with AsyncExitStack() as stack:
        backend = await stack.enter_async_context(connect_backend(env))
        for name in reversed(SERVICES):  # Those that others call start first and stop last.
            await stack.enter_async_context(run_service(name, env, backend))
        port = await stack.enter_async_context(run_gateway(env, port))
        yield {"AFTERWORD_URL": f"http://127.0.0.1:{port}", **addresses}


def find_free_port() -> int:
    """A port that will still be free when the caller binds it.

    An ephemeral port could be assigned to an outgoing connection meanwhile. These ports are below the ephemeral
    range, and each process has its own block.
    """
    for port in itertools.islice(_ports, PORTS_PER_PROCESS):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise StartupError("No port is free for the services. Set each AFTERWORD_*_ADDR.")


def find_free_addresses() -> dict[str, str]:
    return {f"AFTERWORD_{name.upper()}_ADDR": f"127.0.0.1:{find_free_port()}" for name in SERVICES}

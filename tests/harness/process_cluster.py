"""Afterword as subprocesses, started through its CLI."""

import atexit
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import AsyncExitStack, suppress

import httpx

from afterword.cli.server.hosting import find_free_addresses, find_free_port
from afterword.common.settings import SERVICES
from tests.harness.clients import SECRETS, ClientFactory, wait_until

COMMAND = [sys.executable, "-m", "afterword.cli"]
_STATE_DIRECTORY = tempfile.TemporaryDirectory()  # Keeps test servers out of the developer's server registry.
atexit.register(_STATE_DIRECTORY.cleanup)


def get_clean_environment():
    """Return this process's environment without the variables that configure Afterword."""
    excluded_prefixes = ("AFTERWORD_", "ENCRYPTION_", "GOOGLE_", "OTEL_")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(excluded_prefixes)}
    return inherited | {"XDG_STATE_HOME": _STATE_DIRECTORY.name}


class ProcessCluster(ClientFactory):
    """One `afterword up` process, or five `afterword serve` processes if `separate`. Output goes to the file `log`."""

    def __init__(self, settings, log, *, separate=False):
        self.env = SECRETS | find_free_addresses() | settings
        self.log = log
        self.resources = AsyncExitStack()
        self.processes = {}
        port = str(find_free_port())
        self.url = f"http://127.0.0.1:{port}"
        part_commands = {name: ["serve", name] for name in SERVICES} | {"gateway": ["serve", "gateway", "--port", port]}
        self.commands = part_commands if separate else {"up": ["up", "--port", port]}

    async def __aenter__(self):
        self.resources.callback(self.kill)
        try:
            await self.start()
        except BaseException:
            await self.resources.aclose()
            raise
        return self

    async def __aexit__(self, *_):
        await self.resources.aclose()

    async def start(self):
        """Start each process that is not running, and wait until `/healthz` succeeds."""
        with self.log.open("ab") as log:
            for name, arguments in self.commands.items():
                if name not in self.processes:
                    env = get_clean_environment() | self.env
                    self.processes[name] = subprocess.Popen([*COMMAND, *arguments], env=env, stdout=log, stderr=log)
        anonymous_client = self.create_client()

        async def is_ready():
            if any(process.poll() is not None for process in self.processes.values()):
                raise RuntimeError(f"a server process exited:\n{self.log.read_text()}")
            with suppress(httpx.TransportError):
                return (await anonymous_client.get("/healthz")).is_success

        await wait_until(is_ready, 120)

    def kill(self, *names, signal_number=signal.SIGKILL):
        """Signal the processes in `names`, by default all, and return their exit codes."""
        processes = [self.processes.pop(name) for name in names or list(self.processes)]
        for process in processes:
            process.send_signal(signal_number)
        return [process.wait() for process in processes]

"""A real Redis server on loopback."""

import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from afterword.cli.server.hosting import find_free_port

TOOLS_DIRECTORY = Path(__file__).parents[2] / ".tools/redis/bin"
MISSING_MESSAGE = "redis-server is needed: put it on PATH, or run `make redis`"
PASSWORD = "test-only-redis-password"
START_TIMEOUT_SECONDS = 30


def find_executable():
    return shutil.which("redis-server", path=TOOLS_DIRECTORY) or shutil.which("redis-server")


@contextmanager
def run_redis_server(directory):
    """Yield the URL of an empty server that persists nothing."""
    port = find_free_port()
    options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--requirepass", PASSWORD]
    url = f"redis://:{PASSWORD}@127.0.0.1:{port}"
    with subprocess.Popen([find_executable(), *options], cwd=directory, stdout=subprocess.DEVNULL) as process:
        try:
            _wait_for_port(port)
            yield url
        finally:
            process.kill()


def _wait_for_port(port):
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)
    raise TimeoutError(f"redis-server did not listen within {START_TIMEOUT_SECONDS} s")

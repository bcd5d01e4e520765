"""Google's emulators on loopback. `python -m tests.harness.emulators` keeps a set running for many test runs."""

import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

import httpx

from afterword.cli.server.hosting import find_free_port

HOST_VARIABLES = ("FIRESTORE_EMULATOR_HOST", "PUBSUB_EMULATOR_HOST", "STORAGE_EMULATOR_HOST")
MISSING_MESSAGE = (
    "Java and the packages google-cloud-cli-firestore-emulator and google-cloud-cli-pubsub-emulator are needed"
)


@cache
def _find_jar(name):
    if not (shutil.which("dpkg") and shutil.which("java")):
        return None
    listing = subprocess.run(["dpkg", "-L", f"google-cloud-cli-{name}-emulator"], capture_output=True, text=True)
    return next((line for line in listing.stdout.splitlines() if line.endswith(".jar")), None)


def get_running_hosts():
    hosts = {name: os.environ.get(name, "") for name in HOST_VARIABLES}
    return hosts if all(host.removeprefix("http://").startswith("127.") for host in hosts.values()) else None


def is_available():
    return bool(get_running_hosts() or (_find_jar("firestore") and _find_jar("pubsub")))


def build_cloud_settings(hosts):
    """Return settings for a new, uniquely named project and bucket on the emulators at `hosts`."""
    name = f"demo-{uuid.uuid4().hex[:12]}"
    return {**hosts, "AFTERWORD_BACKEND": "gcp", "GOOGLE_CLOUD_PROJECT": name, "AFTERWORD_BUCKET": name}


@contextmanager
def run_emulators():
    """Yield the three `*_EMULATOR_HOST` variables, starting the emulators unless the environment names them."""
    if hosts := get_running_hosts():
        yield hosts
        return
    firestore_port, pubsub_port, storage_port = (str(find_free_port()) for _ in HOST_VARIABLES)
    firestore_class = "com.google.cloud.datastore.emulator.firestore.CloudFirestore"
    storage_emulator = [sys.executable, "-m", "gcp_storage_emulator", "start", "--in-memory", "-q"]
    firestore_emulator = ["java", "-Xmx3g", "-cp", _find_jar("firestore"), firestore_class]
    commands = {
        firestore_port: [*firestore_emulator, "--host", "127.0.0.1", "--port", firestore_port],
        pubsub_port: ["java", "-Xmx1g", "-jar", _find_jar("pubsub"), "--host=127.0.0.1", f"--port={pubsub_port}"],
        storage_port: [*storage_emulator, "-H", "127.0.0.1", "--port", storage_port],
    }
    with ExitStack() as stack:
        for command in commands.values():
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
        for port in commands:
            _wait_for_port(port)
        hosts = (f"127.0.0.1:{firestore_port}", f"127.0.0.1:{pubsub_port}", f"http://127.0.0.1:{storage_port}")
        yield dict(zip(HOST_VARIABLES, hosts, strict=True))


def _wait_for_port(port):
    deadline = time.monotonic() + 90
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/", trust_env=False)
        time.sleep(0.2)
    raise TimeoutError(f"no emulator responded on port {port} within 90 s")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with run_emulators() as emulator_hosts, suppress(KeyboardInterrupt):
        sys.stdout.write("export " + " ".join(f"{name}={host}" for name, host in emulator_hosts.items()) + "\n")
        sys.stdout.flush()
        signal.pause()

"""Two replica processes of the gateway and of each service, with client-side round-robin load balancing."""

import asyncio
import itertools
import signal
import subprocess
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field

import grpc
import httpx
from grpc_health.v1 import health_pb2, health_pb2_grpc

from afterword.cli.server.hosting import find_free_port
from afterword.common.settings import SERVICES
from tests.harness.clients import SECRETS, ClientFactory, wait_until
from tests.harness.process_cluster import COMMAND, get_clean_environment


@dataclass(eq=False)
class Replica:
    part: str
    name: str
    port: int = field(default_factory=find_free_port)
    settings: dict = field(default_factory=dict)
    process: subprocess.Popen | None = None
    is_ready: bool = False


class ReplicatedCluster(ClientFactory):
    """Entering the context starts no process, so that each `Replica.settings` can be set before `start_all`."""

    def __init__(self, settings, log_directory, command=COMMAND):
        self.log_directory = log_directory
        self.command = command
        self.resources = AsyncExitStack()
        self.replicas = [Replica(part, f"{part}-{number}") for part in (*SERVICES, "gateway") for number in (1, 2)]
        self.env = SECRETS | settings
        for part in SERVICES:
            ports = ",".join(f"127.0.0.1:{replica.port}" for replica in self.list_replicas(part))
            self.env[f"AFTERWORD_{part.upper()}_ADDR"] = f"ipv4:{ports}"
        self.url = f"http://127.0.0.1:{self.list_replicas('gateway')[0].port}"
        self._request_counter = itertools.count()

    async def __aenter__(self):
        self._unbalanced_client = super().create_client()
        return self

    async def __aexit__(self, *_):
        for replica in self.replicas:
            if replica.process:
                await self.stop(replica)
        await self.resources.aclose()

    def list_replicas(self, part):
        return [replica for replica in self.replicas if replica.part == part]

    def create_client(self, token=None, **headers):
        async def select_gateway(request):
            gateways = [replica for replica in self.list_replicas("gateway") if replica.is_ready] or self.list_replicas(
                "gateway"
            )
            request.url = request.url.copy_with(port=gateways[next(self._request_counter) % len(gateways)].port)

        client = super().create_client(token, **headers)
        client.event_hooks = {"request": [select_gateway]}
        return client

    async def start_all(self):
        await asyncio.gather(*(self.start(replica) for replica in self.replicas if not replica.process))
        for gateway in self.list_replicas("gateway"):
            await wait_until(lambda gateway=gateway: self._is_gateway_healthy(gateway, "/healthz"), 60)

    async def start(self, replica):
        log_path = self.log_directory / f"{replica.name}.log"
        command = [*self.command, "serve", replica.part, "--port", str(replica.port)]
        env = get_clean_environment() | self.env | replica.settings
        with log_path.open("ab") as log:
            replica.process = process = subprocess.Popen(command, env=env, stdout=log, stderr=log)

        async def is_ready():
            await asyncio.sleep(0.2)
            if process.poll() is not None:
                raise RuntimeError(f"{replica.name} exited:\n{log_path.read_text()[-3000:]}")
            if replica.part == "gateway":
                return await self._is_gateway_healthy(replica, "/readyz")
            return await _is_serving(replica)

        replica.is_ready = await wait_until(is_ready, 300)

    async def stop(self, replica, signal_number=signal.SIGKILL):
        """Signal `replica`, and return its exit code."""
        process = replica.process
        replica.process = None
        replica.is_ready = False
        process.send_signal(signal_number)
        return await asyncio.to_thread(process.wait)

    async def _is_gateway_healthy(self, gateway, path):
        with suppress(httpx.TransportError):
            return (await self._unbalanced_client.get(f"http://127.0.0.1:{gateway.port}{path}")).is_success


async def _is_serving(replica):
    async with grpc.aio.insecure_channel(f"127.0.0.1:{replica.port}") as channel:
        with suppress(grpc.RpcError):
            reply = await health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=5)
            return reply.status == reply.SERVING

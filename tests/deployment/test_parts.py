"""Starts each part as its pod would: its image's dependencies, and its manifest's command, settings and probes.

Each pod gets a loopback address of its own, so the manifests' ports are used as they are.
"""

import asyncio
import random
import subprocess
import sys
from contextlib import AsyncExitStack, suppress

import grpc
import httpx
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from afterword.memory.app.job_kinds import MAINTENANCE_JOB
from tests.deployment.tools import K8S_DIRECTORY, PARTS, load_objects, run_command
from tests.harness import emulators
from tests.harness.clients import SECRETS, ClientFactory, wait_until
from tests.harness.collector import Collector
from tests.harness.process_cluster import get_clean_environment
from tests.operations.factories import build_conversation, has_memory_and_task

pytestmark = [pytest.mark.deployment, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """A virtual environment for each image, built with the Dockerfile's commands."""
    directory = tmp_path_factory.mktemp("images")
    run_command("uv", "build", "--quiet", "--wheel", "--out-dir", directory)
    for part in PARTS:
        env = get_clean_environment() | {"UV_PROJECT_ENVIRONMENT": str(directory / part)}
        run_command("uv", "sync", "--quiet", "--frozen", "--python", sys.executable, "--only-group", part, env=env)
        run_command(
            "uv", "pip", "install", "--quiet", "--python", directory / part, "--no-deps", *directory.glob("*.whl")
        )
    return {part: directory / part for part in PARTS}


@pytest.mark.parametrize(
    ("part", "module"), [("gateway", "google.cloud.firestore"), ("memory", "uvicorn"), ("privacy", "onnxruntime")]
)
def test_an_image_lacks_the_other_parts_dependencies(images, part, module):
    result = subprocess.run([images[part] / "bin/python", "-c", f"import {module}"], capture_output=True, text=True)
    assert "ModuleNotFoundError" in result.stderr


class LocalPods:
    def __init__(self, overlay, images, external_settings, directory):
        self._objects = load_objects(overlay)
        self._images = images
        self._external_settings = external_settings
        self._directory = directory
        network = f"127.{random.randint(1, 250)}.{random.randint(1, 250)}"
        self.hosts = {part: f"{network}.{number}" for number, part in enumerate((*PARTS, "maintenance"), 1)}
        run_command(
            K8S_DIRECTORY / "overlays/gke/make-certificate",
            directory / "tls",
            *(f"IP:{host}" for host in self.hosts.values()),
        )

    def get_container(self, name):
        return self._get_pod_spec(name)["containers"][0]

    def build_command(self, name, *arguments):
        container = self.get_container(name)
        image = self._images[container["image"].split(":")[0].replace("-", "/").split("/")[-1]]
        return [image / "bin" / container["command"][0], *(arguments or container["args"])]

    def build_env(self, name):
        container = self.get_container(name)
        env = {}
        for source in container["envFrom"]:
            if "secretRef" in source:
                env |= SECRETS
            else:
                env |= self._find_resource(source["configMapRef"]["name"], "ConfigMap")["data"]
        for variable in container["env"]:
            env[variable["name"]] = variable.get("value") or SECRETS[variable["valueFrom"]["secretKeyRef"]["key"]]
        replacements = {f"afterword-{part}:": f"{host}:" for part, host in self.hosts.items()}
        replacements["0.0.0.0"] = self.hosts[name]
        if any(mount["name"] == "tls" for mount in container.get("volumeMounts", [])):
            replacements["/etc/afterword"] = str(self._directory)
        for pod_value, local_value in replacements.items():
            env = {variable: value.replace(pod_value, local_value) for variable, value in env.items()}
        return env | self._external_settings

    async def run_probe(self, name, probe_name):
        container = self.get_container(name)
        with suppress(httpx.TransportError, grpc.RpcError):
            if http_probe := container[probe_name].get("httpGet"):
                port = next(port["containerPort"] for port in container["ports"] if port["name"] == http_probe["port"])
                async with httpx.AsyncClient(trust_env=False) as client:
                    return (await client.get(f"http://{self.hosts[name]}:{port}{http_probe['path']}")).is_success
            grpc_probe = container[probe_name]["grpc"]
            async with grpc.aio.insecure_channel(f"{self.hosts[name]}:{grpc_probe['port']}") as channel:
                request = health_pb2.HealthCheckRequest(service=grpc_probe.get("service"))
                reply = await health_pb2_grpc.HealthStub(channel).Check(request)
                return reply.status == reply.SERVING

    def _get_pod_spec(self, name):
        spec = self._find_resource(f"afterword-{name}", "Deployment", "CronJob")["spec"]
        return spec.get("jobTemplate", {"spec": spec})["spec"]["template"]["spec"]

    def _find_resource(self, name, *kinds):
        return next(
            resource for resource in self._objects if resource["kind"] in kinds and resource["metadata"]["name"] == name
        )


@pytest.mark.parametrize("overlay", ["overlays/local", "overlays/gke"])
async def test_the_pods_start_pass_their_probes_and_work_together(overlay, images, emulator_hosts, tmp_path):
    async with AsyncExitStack() as stack:
        collector = stack.enter_context(Collector())
        # Every external dependency is emulated on loopback or disabled.
        external_settings = emulators.build_cloud_settings(emulator_hosts) | collector.settings
        del external_settings["AFTERWORD_BACKEND"]
        external_settings |= {"AFTERWORD_AUTH": "local", "AFTERWORD_FIREBASE_PROJECT": "", "AFTERWORD_PUBLIC_URL": ""}
        external_settings |= {"AFTERWORD_DATA": str(tmp_path / "unused")}
        pods = LocalPods(overlay, images, external_settings, tmp_path)

        def run_in_pod(name, *arguments):
            command = pods.build_command(name, *arguments)
            env = get_clean_environment() | pods.build_env(name)
            return asyncio.to_thread(run_command, *command, cwd=tmp_path, env=env)

        for part in PARTS:
            process = subprocess.Popen(
                pods.build_command(part), cwd=tmp_path, env=get_clean_environment() | pods.build_env(part)
            )
            stack.callback(stack.enter_context(process).kill)
        for part in PARTS:
            for probe_name in ("startupProbe", "readinessProbe", "livenessProbe"):
                await wait_until(lambda part=part, probe_name=probe_name: pods.run_probe(part, probe_name), 240)

        clients = ClientFactory()
        clients.env = SECRETS
        clients.url = f"http://{pods.hosts['gateway']}:8000"
        clients.resources = stack
        ana = clients.sign_in()

        async def is_cluster_ready():
            return (await ana.get("/healthz")).is_success

        await wait_until(is_cluster_ready)
        await ana.json("POST", "/v1/conversations/from-segments", build_conversation())
        await wait_until(lambda: has_memory_and_task(ana), 120)
        assert len((await ana.json("GET", "/v1/users/export"))["conversations"]) == 1
        assert MAINTENANCE_JOB in pods.get_container("maintenance")["args"]
        assert await run_in_pod("maintenance") == "Replayed 0.\n"
        for part in ("gateway", "memory", "privacy"):
            await run_in_pod(part, "check", part)
        assert not (tmp_path / "unused").exists()

"""The fixtures that all tests share."""

import asyncio
import logging
import os
import subprocess
from contextlib import ExitStack

import pytest
from hypothesis import settings as hypothesis_settings

from tests.harness import emulators, redis_server
from tests.harness.cluster import InProcessCluster
from tests.harness.loopback import run_loopback_server
from tests.harness.model_server import ModelServer
from tests.harness.process_cluster import COMMAND, get_clean_environment

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


class _ThreadSafeLoggerDict(dict):
    """pytest iterates the loggers around each test, while a model-loading thread may import a library that adds one."""

    def values(self):
        return list(super().values())


def pytest_configure(config):
    logging.root.manager.loggerDict = _ThreadSafeLoggerDict(logging.root.manager.loggerDict)
    if not emulators.is_available() and os.environ.get("CI"):
        raise pytest.UsageError(f"CI must run the cloud tests. {emulators.MISSING_MESSAGE}.")
    if not redis_server.find_executable() and os.environ.get("CI"):
        raise pytest.UsageError(f"CI must run the cutover tests. {redis_server.MISSING_MESSAGE}.")
    if emulators.is_available() and getattr(config.option, "numprocesses", None) and not hasattr(config, "workerinput"):
        stack = ExitStack()  # Parallel workers inherit one set through the environment.
        config.add_cleanup(stack.close)
        os.environ.update(stack.enter_context(emulators.run_emulators()))


def pytest_terminal_summary(terminalreporter):
    if not emulators.is_available():
        terminalreporter.write_line(
            f"Skipped: every test on Google's emulators. {emulators.MISSING_MESSAGE}.", yellow=True
        )
    if not redis_server.find_executable():
        terminalreporter.write_line(f"Skipped: every test on Redis. {redis_server.MISSING_MESSAGE}.", yellow=True)


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_backends"):
        metafunc.parametrize("backend_name", ["embedded", "gcp"])


@pytest.fixture(scope="session")
def emulator_hosts():
    if not emulators.is_available():
        pytest.skip(emulators.MISSING_MESSAGE)
    with emulators.run_emulators() as hosts:
        yield hosts


@pytest.fixture
def backend_name(request):
    return "gcp" if request.node.get_closest_marker("emulators") else "embedded"


@pytest.fixture
def model_server():
    server = ModelServer()
    with run_loopback_server(server) as server.url:
        yield server


@pytest.fixture
def settings(request, backend_name, tmp_path):
    """The environment for a fresh back end, plus any `@pytest.mark.settings(NAME="value")`."""
    env = {"AFTERWORD_DATA": str(tmp_path / "data")}
    if backend_name == "gcp":
        env |= emulators.build_cloud_settings(request.getfixturevalue("emulator_hosts"))
    if "model_server" in request.fixturenames:
        env |= {"AFTERWORD_LLM_URL": request.getfixturevalue("model_server").url, "AFTERWORD_LLM_MODEL": "scripted"}
    for marker in reversed(list(request.node.iter_markers("settings"))):
        env |= marker.kwargs
    return env


@pytest.fixture
async def cluster(settings, caplog):
    caplog.set_level(logging.INFO, "afterword")
    async with InProcessCluster(settings) as running_cluster:
        yield running_cluster


@pytest.fixture
def ana(cluster):
    return cluster.sign_in("ana")


@pytest.fixture
def ben(cluster):
    return cluster.sign_in("ben")


@pytest.fixture
def cli(tmp_path):
    """Runs `afterword ...` as a subprocess. With `cluster`, it uses that cluster's servers and stores."""

    async def run_cli(*arguments, cluster=None, **env):
        if cluster:
            env = cluster.env | {"AFTERWORD_URL": cluster.url} | env
        env = get_clean_environment() | {"AFTERWORD_DATA": str(tmp_path / "data")} | env
        command = [*COMMAND, *map(str, arguments)]
        return await asyncio.to_thread(subprocess.run, command, env=env, capture_output=True, text=True, timeout=150)

    return run_cli

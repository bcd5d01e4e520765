"""A process that cannot start reports the cause."""

import socket
from pathlib import Path

import pytest

from afterword.common.errors import StartupError
from afterword.common.store import Write
from tests.harness.clients import SECRETS
from tests.harness.cluster import InProcessCluster
from tests.harness.process_cluster import ProcessCluster


@pytest.mark.parametrize(
    ("arguments", "env", "expected_message"),
    [
        (["serve", "memory"], {"AFTERWORD_SERVICE_SECRET": "s" * 32}, "ENCRYPTION_SECRET: must be set"),
        (["up"], {"ENCRYPTION_SECRET": "hunter2"}, "ENCRYPTION_SECRET: String should have at least 32"),
        (["up"], SECRETS | {"AFTERWORD_BACKEND": "gcp"}, "needs GOOGLE_CLOUD_PROJECT and AFTERWORD_BUCKET"),
        (["serve", "gateway"], {"AFTERWORD_SERVICE_SECRET": "s" * 32}, "AFTERWORD_AUTH=firebase needs"),
    ],
)
async def test_an_invalid_setting_is_reported_without_its_value(cli, arguments, env, expected_message):
    result = await cli(*arguments, **env)
    assert result.returncode == 1 and expected_message in result.stderr
    assert "Traceback" not in result.stderr and "hunter2" not in result.stderr


async def test_a_port_in_use_is_reported(cli):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = await cli("serve", "gateway", "--port", listener.getsockname()[1], **SECRETS)
    assert result.returncode == 1 and "Cannot listen on 127.0.0.1" in result.stderr


async def test_startup_rejects_data_with_another_secret_or_a_later_format(settings):
    async with InProcessCluster(settings):
        pass
    with pytest.raises(StartupError, match="ENCRYPTION_SECRET is not the one"):
        await InProcessCluster(settings | {"ENCRYPTION_SECRET": "x" * 32}).__aenter__()
    async with InProcessCluster(settings) as cluster:
        await cluster.documents.commit([Write("afterword/format", {"version": 99}, merge=True)])
    with pytest.raises(StartupError, match="format 99"):
        await InProcessCluster(settings).__aenter__()


async def test_token_prints_a_token_and_nothing_else(cluster, cli):
    result = await cli("token", "ana", cluster=cluster)
    assert len(result.stdout.split()) == 1
    assert (await cluster.create_client(result.stdout.strip()).get("/v1/action-items")).status_code == 200


async def test_missing_encryption_secret_is_reported_and_not_replaced(settings, cli):
    async with InProcessCluster(settings):
        pass
    result = await cli("up", "--port", "0")
    assert result.returncode == 1 and "encryption.secret is missing" in result.stderr
    assert not (Path(settings["AFTERWORD_DATA"]) / "encryption.secret").exists()


async def test_token_from_another_directory_uses_the_running_server(settings, cli, tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.chdir(home)
    registry = {"XDG_STATE_HOME": str(tmp_path / "state")}
    defaults = registry | {"HOME": str(home), "AFTERWORD_DATA": ""}
    async with ProcessCluster(settings | registry | {"AFTERWORD_SERVICE_SECRET": ""}, tmp_path / "log") as cluster:
        token = (await cli("token", "ana", **defaults)).stdout.strip()
        assert (await cluster.create_client(token).get("/v1/action-items")).status_code == 200
    after_crash = await cli("token", "ana", **defaults)
    assert after_crash.returncode == 1 and "No server is running" in after_crash.stderr
    assert list(home.iterdir()) == []

import asyncio
import json

import pytest

from afterword.common.accounts.fence import build_background_owner
from afterword.common.background import jobs
from afterword.common.errors import UnavailableError
from afterword.common.store import Write, run_transaction
from tests.harness.clients import wait_until
from tests.harness.cluster import InProcessCluster


async def enqueue_job(cluster, kind, handler):
    service = cluster.services["tasks"]
    service.jobs.register_handler(kind, handler)

    async def apply_enqueue(tx):
        service.jobs.enqueue(tx, build_background_owner("ana", 0), kind)

    await run_transaction(cluster.documents, apply_enqueue)


@pytest.mark.both_backends
async def test_a_dead_letter_is_listed_without_its_message_and_runs_again_when_replayed(cluster, cli, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_FAILURES", 1)
    runs = []

    async def fail_first_run(job):
        runs.append(job)
        if len(runs) == 1:
            raise ValueError("what Ana said")

    await enqueue_job(cluster, "polish", fail_first_run)
    await wait_until(lambda: cluster.documents.query(jobs.JOB_TABLES["tasks"].dead_letter_index.build_query("")))

    list_result = await cli("dead-letters", "list", "--json", cluster=cluster)
    dead_letter = json.loads(list_result.stdout)
    assert (dead_letter["service"], dead_letter["kind"], dead_letter["uid"]) == ("tasks", "polish", "ana")
    assert dead_letter["error"].startswith("ValueError at") and "Ana said" not in list_result.stdout

    replay_result = await cli("dead-letters", "replay", dead_letter["id"], "no/such", cluster=cluster)
    assert (replay_result.returncode, replay_result.stdout) == (1, "Replayed 1.\n")
    assert "No such dead letter: no/such" in replay_result.stderr
    await cluster.wait_until_idle()
    assert len(runs) == 2


async def test_only_an_overdue_job_is_listed_as_stuck(cluster, cli):
    async def raise_unavailable(_):
        raise UnavailableError("later")

    await enqueue_job(cluster, "fresh", raise_unavailable)
    cluster.advance_clock(minutes=-10)
    await enqueue_job(cluster, "late", raise_unavailable)
    output = (await cli("stuck-jobs", cluster=cluster)).stdout
    assert "tasks  late  user 'ana'" in output and "fresh" not in output


@pytest.mark.parametrize("command", [["stuck-jobs"], ["backup", "copy"]])
async def test_a_missing_data_directory_is_an_error_and_is_not_created(cli, tmp_path, command):
    result = await cli(*command, "--data", tmp_path / "typo")
    assert result.returncode == 1 and "holds no store" in result.stderr
    assert not (tmp_path / "typo").exists()


@pytest.mark.both_backends
async def test_check_passes_on_a_working_system(cluster, cli):
    result = await cli("check", cluster=cluster)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "ENCRYPTION_SECRET matches" in result.stdout


async def test_check_reports_every_failure_and_prints_no_secret(cluster, cli):
    await cluster.stop("tasks")
    wrong_secret = "not-the-secret-" * 3
    result = await cli(
        "check", "privacy", cluster=cluster, ENCRYPTION_SECRET=wrong_secret, AFTERWORD_SERVICE_SECRET=wrong_secret
    )
    failed_checks = [line.split()[1] for line in result.stdout.splitlines() if line.startswith("FAIL")]
    assert (result.returncode, failed_checks) == (1, ["tasks:", "credential:", "documents:"])
    assert wrong_secret not in result.stdout + result.stderr


async def test_check_reports_each_invalid_setting(cli):
    result = await cli("check", "gateway", AFTERWORD_MAX_REQUESTS="many", AFTERWORD_LOG_LEVEL="loud")
    assert result.returncode == 1
    for name in ("AFTERWORD_SERVICE_SECRET", "AFTERWORD_MAX_REQUESTS", "AFTERWORD_LOG_LEVEL"):
        assert name in result.stdout


async def test_a_backup_taken_during_writes_is_a_consistent_snapshot_of_rows_and_blobs(cluster, ana, cli, tmp_path):
    await ana.json("PATCH", "/v1/users/language", {"language": "fr"})
    number = 0
    is_backup_running = True

    async def replace_blob_repeatedly():
        nonlocal number
        while is_backup_running:
            await cluster.blobs.put(f"audio/{number + 1}", b"sound")
            await cluster.documents.commit([Write("things/latest", {"number": number + 1})])
            await cluster.blobs.delete([f"audio/{number}"])
            number += 1

    writer = asyncio.create_task(replace_blob_repeatedly())
    result = await cli("backup", tmp_path / "copy", cluster=cluster)
    is_backup_running = False
    await writer
    assert result.returncode == 0, result.stderr

    async with InProcessCluster({"AFTERWORD_DATA": str(tmp_path / "copy")}) as restored:
        latest = (await restored.documents.get("things/latest")).data["number"]
        assert 0 < latest < number
        assert await restored.blobs.get(f"audio/{latest}") == b"sound"
        assert (await restored.sign_in("ana").json("GET", "/v1/users/language"))["language"] == "fr"
    assert "already exists" in (await cli("backup", tmp_path / "copy", cluster=cluster)).stderr

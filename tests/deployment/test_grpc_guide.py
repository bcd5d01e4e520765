import asyncio
import os
import re
import sys
from pathlib import Path

import pytest

from afterword.common.errors import ERROR_TYPES_BY_REASON
from afterword.gateway.http.statuses import get_http_status
from tests.deployment.tools import ROOT, run_command
from tests.harness.process_cluster import get_clean_environment

GUIDE = (ROOT / "docs/grpc.md").read_text()


def get_code_block(language):
    return re.search(f"```{language}\n(.*?)```", GUIDE, re.DOTALL)[1]


async def test_the_python_example_prints_the_documented_output(cluster):
    env = get_clean_environment() | cluster.env
    output = await asyncio.to_thread(run_command, sys.executable, "-c", get_code_block("python"), env=env)
    assert output == get_code_block("text")


@pytest.mark.deployment
async def test_the_grpcurl_example_creates_a_task(cluster, ana):
    env = get_clean_environment() | cluster.env | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    output = await asyncio.to_thread(run_command, "bash", "-e", "-c", get_code_block("sh"), env=env)
    assert "afterword.api.tasks.v1.CandidateService" in output and '"SERVING"' in output
    assert "Book the dentist" in (await ana.get("/v1/action-items")).text


def test_the_error_table_matches_the_error_classes():
    rows = re.findall(r"^\| `(\w+)` \| (.*?) \| (.*?) \|", GUIDE, re.MULTILINE)
    for code, reasons, statuses in rows:
        for error in (ERROR_TYPES_BY_REASON[reason] for reason in re.findall(r"`(\w+)`", reasons)):
            assert (error.code, str(get_http_status(error)) in statuses) == (code, True)
    assert len(rows) > 10

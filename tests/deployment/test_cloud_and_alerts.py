import json
import shutil
from pathlib import Path

import pytest
import yaml

from tests.deployment.tools import ROOT, run_command

pytestmark = pytest.mark.deployment
MONITORING_DIRECTORY = ROOT / "deploy/monitoring"


def test_the_cloud_configuration_is_valid_for_the_google_provider(tmp_path):
    installed_providers = next(Path(shutil.which("tofu")).parents[1].glob("plugins/*"))
    # The provider is installed under Terraform's registry name, and OpenTofu requires its own.
    providers = shutil.copytree(installed_providers, tmp_path / "providers/registry.opentofu.org").parent
    directory = shutil.copytree(ROOT / "deploy/cloud", tmp_path / "cloud")
    run_command("tofu", "fmt", "-check", "-diff", cwd=directory)
    run_command("tofu", "init", "-backend=false", f"-plugin-dir={providers}", cwd=directory)
    assert json.loads(run_command("tofu", "validate", "-json", cwd=directory))["diagnostics"] == []


def test_alerts_fire_only_on_an_unhealthy_cluster():
    assert "SUCCESS" in run_command("promtool", "test", "rules", MONITORING_DIRECTORY / "alerts.test.yaml")


def test_every_dashboard_query_is_valid(tmp_path):
    panels = json.loads((MONITORING_DIRECTORY / "dashboard.json").read_text())["panels"]
    rules = [
        {"record": "panel", "expr": panel["targets"][0]["expr"].replace("$__rate_interval", "5m")} for panel in panels
    ]
    (tmp_path / "rules.yaml").write_text(yaml.dump({"groups": [{"name": "panels", "rules": rules}]}))
    assert len(rules) > 10
    run_command("promtool", "check", "rules", tmp_path / "rules.yaml")

"""Runs the deployment tools, which `make deploy-check` installs."""

import subprocess
from functools import cache
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
K8S_DIRECTORY = ROOT / "deploy/k8s"
PARTS = ("gateway", "memory", "tasks", "conversations", "privacy")


def run_command(*command, cwd=ROOT, **options):
    """Run `command`, assert that it exits with 0, and return its standard output."""
    result = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True, timeout=600, **options)
    assert result.returncode == 0, f"{command}:\n{result.stdout}{result.stderr}"
    return result.stdout


@cache
def render_manifests(directory):
    return run_command("kustomize", "build", K8S_DIRECTORY / directory)


def load_objects(directory):
    return list(yaml.safe_load_all(render_manifests(directory)))

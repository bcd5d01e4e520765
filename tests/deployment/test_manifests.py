"""Every base and overlay is applied to a real kube-apiserver. No kubelet runs; test_parts.py runs the commands."""

import secrets
import subprocess
import time
from contextlib import ExitStack

import pytest

from afterword.cli.server.hosting import find_free_port
from tests.deployment.tools import K8S_DIRECTORY, PARTS, load_objects, render_manifests, run_command

pytestmark = pytest.mark.deployment
KUSTOMIZATIONS = sorted(
    str(file.parent.relative_to(K8S_DIRECTORY))
    for file in K8S_DIRECTORY.rglob("kustomization.yaml")
    if "templates" not in file.parts
)


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    directory = tmp_path_factory.mktemp("kubernetes")
    token = secrets.token_hex()
    etcd_url = f"http://127.0.0.1:{find_free_port()}"
    peer_url = f"http://127.0.0.1:{find_free_port()}"
    port = find_free_port()
    (directory / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    run_command("openssl", "genrsa", "-out", "sa.key", "2048", cwd=directory)
    commands = [
        f"etcd --listen-client-urls {etcd_url} --advertise-client-urls {etcd_url} --listen-peer-urls {peer_url}",
        f"""kube-apiserver --etcd-servers={etcd_url} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
        --secure-port={port} --endpoint-reconciler-type=none --cert-dir=certs --token-auth-file=tokens.csv
        --authorization-mode=RBAC --service-cluster-ip-range=10.0.0.0/24 --service-account-key-file=sa.key
        --service-account-signing-key-file=sa.key --service-account-issuer=https://127.0.0.1:{port}""",
    ]
    server = f"--kubeconfig=/dev/null -s https://127.0.0.1:{port} --certificate-authority=certs/apiserver.crt"

    def run_kubectl(arguments, text=None):
        command = f"kubectl {server} --token={token} --cache-dir=cache {arguments}".split()
        return subprocess.run(command, input=text, cwd=directory, capture_output=True, text=True, timeout=120)

    with ExitStack() as stack:
        log = stack.enter_context((directory / "log").open("w"))
        for command in commands:
            stack.callback(stack.enter_context(subprocess.Popen(command.split(), cwd=directory, stderr=log)).kill)
        deadline = time.monotonic() + 150
        while run_kubectl("get --raw /readyz").returncode:
            assert time.monotonic() < deadline, (directory / "log").read_text()[-3000:]
            time.sleep(1)
        assert run_kubectl("apply -f -", render_manifests("templates/namespace")).returncode == 0
        yield run_kubectl


def apply_dry_run(kubectl, text):
    return kubectl(
        "apply -n afterword --server-side --dry-run=server --validate=strict --warnings-as-errors -f -", text
    )


@pytest.mark.parametrize("directory", KUSTOMIZATIONS)
def test_a_kustomization_applies_with_strict_validation_and_restricted_pod_security(kubectl, directory):
    result = apply_dry_run(kubectl, render_manifests(directory))
    assert result.returncode == 0, result.stderr
    assert len(result.stdout.splitlines()) == len(load_objects(directory))


@pytest.mark.parametrize(
    ("valid_text", "invalid_text", "expected_error"),
    [
        ("readinessProbe", "readynessProbe", "readynessProbe"),
        ("runAsNonRoot: true", "runAsNonRoot: false", "restricted"),
    ],
)
def test_an_invalid_manifest_is_rejected(kubectl, valid_text, invalid_text, expected_error):
    result = apply_dry_run(kubectl, render_manifests("base/tasks").replace(valid_text, invalid_text))
    assert result.returncode != 0
    assert expected_error in result.stderr


@pytest.mark.parametrize("part", PARTS)
def test_a_base_is_complete_and_selects_only_its_own_pods(part):
    by_kind = {resource["kind"]: resource for resource in load_objects(f"base/{part}")}
    pod = by_kind["Deployment"]["spec"]["template"]
    assert {resource["metadata"]["name"] for resource in by_kind.values()} == {f"afterword-{part}"}
    assert pod["metadata"]["labels"]["app.kubernetes.io/component"] == part
    assert pod["spec"]["serviceAccountName"] == by_kind["ServiceAccount"]["metadata"]["name"]
    assert by_kind["HorizontalPodAutoscaler"]["spec"]["scaleTargetRef"]["name"] == f"afterword-{part}"
    for selector in (
        by_kind["Service"]["spec"]["selector"],
        by_kind["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"],
        by_kind["NetworkPolicy"]["spec"]["podSelector"]["matchLabels"],
    ):
        assert selector == pod["metadata"]["labels"]


def test_the_gateway_is_not_given_the_master_secret():
    assert "secretRef" in render_manifests("base/memory")
    assert "secretRef" not in render_manifests("base/gateway") and "ENCRYPTION_SECRET" not in render_manifests(
        "base/gateway"
    )

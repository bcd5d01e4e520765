"""Model files are used only if they have the expected SHA-256. The hub client is replaced by local directories."""

import hashlib
import logging

import huggingface_hub
import pytest

from afterword.common.ml import embedder, model_files

REPOSITORY = "example/model"
REVISION = "a" * 40


@pytest.fixture
def manifest():
    return model_files.ModelManifest(REVISION, {"model.onnx": hashlib.sha256(b"expected").hexdigest()})


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """The content that the hub serves for each revision. The cache of a revision is `tmp_path / revision`."""
    content_by_revision = {}

    def snapshot_download(repository, *, revision="main", local_files_only, force_download=False, **options):
        file = tmp_path / revision / "model.onnx"
        if not local_files_only and (force_download or not file.exists()):
            content = content_by_revision[revision]
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(content)
        if not file.exists():
            raise FileNotFoundError
        return file.parent

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    return content_by_revision


def list_warnings(caplog):
    return [record.message for record in caplog.records if record.levelno == logging.WARNING]


def test_configured_directory_with_a_wrong_checksum_is_not_used(tmp_path, caplog):
    for name in ("onnx/model_quantized.onnx", "tokenizer.json"):
        file = tmp_path / embedder.REPOSITORY / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(b"another model")
    assert (
        model_files.find_model_directory(
            {"AFTERWORD_MODELS": str(tmp_path)}, embedder.REPOSITORY, embedder.MODEL_MANIFEST
        )
        is None
    )
    assert "SHA-256" in list_warnings(caplog)[0]


def test_a_failed_download_is_logged_as_a_warning(hub, caplog):
    assert model_files.find_model_directory({}, embedder.REPOSITORY, embedder.MODEL_MANIFEST) is None
    assert "model download failed" in list_warnings(caplog)


def test_a_corrupt_cached_file_is_downloaded_again(hub, manifest, tmp_path):
    hub["main"] = b"expected"
    (tmp_path / "main").mkdir()
    (tmp_path / "main/model.onnx").write_bytes(b"expec")
    assert (model_files.find_model_directory({}, REPOSITORY, manifest) / "model.onnx").read_bytes() == b"expected"


def test_the_pinned_revision_is_used_once_main_has_changed_and_then_needs_no_network(hub, manifest, tmp_path):
    hub |= {"main": b"changed", REVISION: b"expected"}
    assert model_files.find_model_directory({}, REPOSITORY, manifest) == tmp_path / REVISION
    hub.clear()
    assert model_files.find_model_directory({}, REPOSITORY, manifest) == tmp_path / REVISION


def test_download_with_a_wrong_checksum_raises(hub, manifest):
    hub |= {"main": b"changed", REVISION: b"changed"}
    with pytest.raises(model_files.ChecksumError, match=r"model\.onnx"):
        model_files.download_model(REPOSITORY, manifest)

"""Finds the files of a local model: in the `AFTERWORD_MODELS` directory, or on the model hub."""

import hashlib
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from afterword.common.settings import EnvSettings

DEFAULT_REVISION = "main"
log = logging.getLogger(__name__)


class ModelSettings(EnvSettings):
    models: Path | None = None
    """A folder filled by `afterword models download`. When set, nothing is fetched from the model hub."""


@dataclass(frozen=True)
class ModelManifest:
    """The exact files of a model. Vectors from any other version could not be compared with the stored ones."""

    revision: str
    """A hub commit that has these files. It is tried second, since some hub mirrors serve only DEFAULT_REVISION."""
    sha256_by_name: Mapping[str, str]


class ChecksumError(Exception):
    """A model file does not have the SHA-256 in its manifest."""


def find_model_directory(env: Mapping[str, str], repository: str, manifest: ModelManifest) -> Path | None:
    """The directory with a hub repository's verified files, or None if they cannot be obtained.

    It may download them, so call it off the event loop.
    """
    if configured_directory := ModelSettings.from_env(env).models:
        try:
            return _verify_files(configured_directory.expanduser() / repository, manifest)
        except OSError:
            return None
        except ChecksumError:
            log.warning("a file in AFTERWORD_MODELS has an unexpected SHA-256", extra={"model": repository})
            return None
    with suppress(Exception):  # Cached files are used without asking the hub, so start-up needs no network.
        return download_model(repository, manifest, cached_only=True)
    try:
        return download_model(repository, manifest)
    except Exception:  # The hub client's errors have no common base class.
        log.warning("model download failed", exc_info=True, extra={"model": repository})
        return None


def download_model(
    repository: str, manifest: ModelManifest, output_directory: Path | None = None, *, cached_only: bool = False
) -> Path:
    """Fetch into the hub's cache, or into `output_directory`. Raises ChecksumError or the hub's error."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    def fetch_revision(revision: str) -> Path:
        directory = snapshot_download(
            repository,
            revision=revision,
            allow_patterns=list(manifest.sha256_by_name),
            local_dir=output_directory / repository if output_directory else None,
            max_workers=1,  # One file is nearly all of the bytes, so one connection is enough.
            local_files_only=cached_only,
            force_download=not cached_only,  # Replaces a corrupt copy.
        )
        return _verify_files(Path(directory), manifest)

    disable_progress_bars()
    try:
        return fetch_revision(DEFAULT_REVISION)
    except ChecksumError, FileNotFoundError:
        return fetch_revision(manifest.revision)


def _verify_files(directory: Path, manifest: ModelManifest) -> Path:
    for name, expected in manifest.sha256_by_name.items():
        with (directory / name).open("rb") as file:
            actual = hashlib.file_digest(file, "sha256").hexdigest()
        if actual != expected:
            raise ChecksumError(f"{name} has SHA-256 {actual}, expected {expected}")
    return directory

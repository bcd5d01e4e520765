"""Validates imported artifacts, and derives the ids that make an import idempotent."""

import re
import uuid
from collections.abc import Iterable
from typing import NamedTuple

from afterword.api.memory.v1.import_service_pb2 import Artifact
from afterword.common.crypto import Cipher
from afterword.common.errors import FieldViolation, InvalidArgumentError

_RUN_ID_PATTERN = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:-]{0,149}")
_TEXT_FIELDS = ("external_id", "title", "snippet", "content", "content_hash", "client_device_id")


class ImportSource(NamedTuple):
    source_type: str
    account_hash: str


def parse_source(source_type: str, account_hash: str) -> ImportSource:
    """Raises InvalidArgumentError if `source_type` is blank."""
    normalized_type = re.sub(r"[\s-]+", "_", source_type.strip().lower())
    if not normalized_type:
        raise InvalidArgumentError.from_violations(FieldViolation("must not be blank", ("source_type",)))
    return ImportSource(normalized_type, account_hash.strip())


def normalize_artifacts(artifacts: Iterable[Artifact]) -> None:
    """Strip the text fields in place. Raises InvalidArgumentError for an artifact that nothing identifies."""
    for index, artifact in enumerate(artifacts):
        for field_name in _TEXT_FIELDS:
            setattr(artifact, field_name, getattr(artifact, field_name).strip())
        if not any([artifact.external_id, artifact.content_hash, artifact.title, artifact.snippet, artifact.content]):
            violation = FieldViolation("needs an external_id, a content_hash or some text", ("items", index))
            raise InvalidArgumentError.from_violations(violation)


def compute_run_id(cipher: Cipher, source: ImportSource, requested_id: str) -> str:
    """Return `requested_id` if it is a valid id, and otherwise a UUID derived from it."""
    run_id = requested_id.strip()
    if _RUN_ID_PATTERN.fullmatch(run_id):
        return run_id
    return str(uuid.UUID(cipher.compute_digest("import run", *source, run_id)[:32], version=4))


def index_artifacts(cipher: Cipher, source: ImportSource, artifacts: Iterable[Artifact]) -> dict[str, Artifact]:
    """Return `artifacts` by derived id. Of duplicates, the first is kept."""
    artifacts_by_id: dict[str, Artifact] = {}
    for artifact in artifacts:
        content_hash = artifact.content_hash or cipher.compute_digest(
            artifact.title, artifact.snippet, artifact.content
        )
        artifact_id = cipher.compute_digest("import artifact", *source, artifact.external_id, content_hash)[:32]
        artifacts_by_id.setdefault(artifact_id, artifact)
    return artifacts_by_id

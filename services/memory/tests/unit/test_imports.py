"""Validation and deduplication of imported artifacts."""

import pytest

from afterword.api.memory.v1.import_service_pb2 import Artifact
from afterword.common.errors import InvalidArgumentError
from afterword.memory.domain import imports
from services.memory.tests.factories import CIPHER

SOURCE = imports.ImportSource("apple_notes", "")


def test_the_source_type_is_normalized_and_must_not_be_blank():
    assert imports.parse_source(" Apple-Notes ", " ") == SOURCE
    with pytest.raises(InvalidArgumentError, match="source_type"):
        imports.parse_source(" ", "")


def test_a_blank_artifact_is_reported_by_index():
    with pytest.raises(InvalidArgumentError, match=r"items\.1"):
        imports.normalize_artifacts([Artifact(title="Hello"), Artifact(title=" ")])


def test_artifacts_that_differ_only_in_padding_have_one_id():
    artifacts = [Artifact(snippet="Hi"), Artifact(snippet=" Hi "), Artifact(snippet="Bye")]
    imports.normalize_artifacts(artifacts)
    assert len(imports.index_artifacts(CIPHER, SOURCE, artifacts)) == 2


def test_an_invalid_run_id_is_replaced_by_a_stable_uuid():
    assert imports.compute_run_id(CIPHER, SOURCE, " run-1 ") == "run-1"
    run_id = imports.compute_run_id(CIPHER, SOURCE, "a/b")
    assert len(run_id) == 36
    assert imports.compute_run_id(CIPHER, SOURCE, "a/b") == run_id

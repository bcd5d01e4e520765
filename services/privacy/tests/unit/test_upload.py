import io
import json
import re
import zipfile
from contextlib import suppress
from unittest.mock import patch

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword.common.errors import InvalidArgumentError, TooLargeError
from afterword.policy.export_sections import SERVICE_BY_SECTION
from afterword.privacy.domain.import_limits import ImportLimits
from afterword.privacy.storage import json_chunks, zip_archive
from afterword.privacy.storage.upload import Upload
from services.privacy.tests.factories import build_zip

EXPORT = json.dumps(
    {"people": [{"id": "p", "name": "José 毎朝"}], "task_data": {"goals": [{"id": "g"}]}}, ensure_ascii=False
).encode()
ARCHIVE = build_zip({"omi-export.json": EXPORT, "media/c/photo.jpg": b"photo" * 9})
JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(1 - 2**63, 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


def read_upload(content):
    with Upload(ImportLimits(2**30, 1_000_000, 100_000)) as upload:
        upload.append_chunk(content)
        upload.check_limits()
        validated_batches = list(upload.parse_batches())
        batches = [batch for section in SERVICE_BY_SECTION for batch in upload.read_batches(section)]
    assert len(batches) == len(validated_batches)
    return batches


@given(st.lists(st.dictionaries(st.text(), JSON_VALUES, max_size=3), max_size=3), st.booleans())
def test_records_are_parsed_unchanged(records, escaped):
    batches = read_upload(json.dumps({"memories": records}, ensure_ascii=escaped).encode())
    assert [json.loads(record) for batch in batches for record in batch.records] == records


@given(
    st.lists(st.recursive(st.text('"\\{}[],:NaInfity-é') | st.floats(), st.lists, max_leaves=6), max_size=4),
    st.integers(4, 16),
)
def test_structure_and_non_finite_numbers_are_found_wherever_a_chunk_ends(value, chunk_bytes):
    text = json.dumps([value], ensure_ascii=False)

    with patch.object(json_chunks, "CHUNK_BYTES", chunk_bytes):
        chunks = list(json_chunks.read_json_chunks(io.BytesIO(text.encode())))

    outside_strings = re.sub(r'"(?:[^"\\]|\\.)*"', "", text)
    assert b"".join(chunk.structure for chunk in chunks).decode() == re.sub(r"[^][{},:]", "", outside_strings)
    replaced = b"".join(chunk.replace_non_finite_numbers() for chunk in chunks)
    assert msgspec.json.decode(replaced) == json.loads(text, parse_constant=lambda _: None)


@pytest.mark.parametrize("content", [EXPORT, ARCHIVE], ids=["json", "zip"])
def test_a_file_truncated_at_any_byte_is_rejected(content):
    for length in range(len(content)):
        with pytest.raises(InvalidArgumentError):
            read_upload(content[:length])


def test_an_archive_with_any_byte_corrupted_is_rejected_or_reads_identically():
    expected = read_upload(ARCHIVE)
    for position in range(len(ARCHIVE)):
        for bit_mask in (0x01, 0x80, 0xFF):
            corrupted = bytearray(ARCHIVE)
            corrupted[position] ^= bit_mask
            with suppress(InvalidArgumentError, TooLargeError):
                assert read_upload(bytes(corrupted)) == expected, (position, bit_mask)


def test_an_oversized_central_directory_is_rejected_before_it_is_read(monkeypatch):
    monkeypatch.setattr(zip_archive, "MAX_CENTRAL_DIRECTORY_BYTES", 100_000)
    with pytest.raises(TooLargeError, match="central directory"):
        read_upload(build_zip({f"media/{index}": b"" for index in range(2000)}, zipfile.ZIP_STORED))

"""The JSON and ZIP exports that format 1 wrote are imported without data loss."""

import pytest

from services.privacy.tests.inspection import read_export_archive
from tests.compatibility import format_1

RECORD_SECTIONS = ("conversations", "memories", "action_items", "people", "folders", "chat_messages")


def index_by_id(records):
    return {record["id"]: record for record in records}


@pytest.mark.parametrize("export_format", ["json", "zip"])
async def test_an_export_is_restored_completely_and_encrypted(cluster, ana, tmp_path, export_format):
    fixture_directory = tmp_path / "fixture"
    manifest = format_1.extract_fixture("embedded", fixture_directory)
    expected_export, expected_media = read_export_archive((fixture_directory / "export.zip").read_bytes())

    await ana.json("POST", "/v1/users/import", content=(fixture_directory / f"export.{export_format}").read_bytes())
    await cluster.wait_until_idle()

    export, media = read_export_archive((await ana.get("/v1/users/export?format=zip")).content)
    expected_export, export = format_1.remove_deleted_task([expected_export, export])
    for override in expected_export["task_data"]["task_attention_overrides"]:
        del override["id"], override["override_id"]  # A restore derives these again, for the importing account.
    for section in RECORD_SECTIONS:
        expected_records = index_by_id(expected_export[section])
        records = index_by_id(export[section])
        assert expected_records and records.keys() == expected_records.keys()
        assert format_1.find_differences(expected_records, records, section) == []
    assert format_1.find_differences(expected_export["task_data"], export["task_data"], "task_data") == []
    assert media == (expected_media if export_format == "zip" else {})
    assert export["profile"]["name"] == manifest["responses"]["/v1/users/profile"]["name"]
    assert format_1.find_words(await format_1.read_stored_bytes(cluster), format_1.PLAINTEXT_WORDS) == []

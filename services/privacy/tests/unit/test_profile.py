from datetime import UTC, datetime

import pytest

from afterword.common.errors import FailedPreconditionError
from afterword.privacy.domain.profile import Profile, normalize_settings


def test_a_known_field_of_the_wrong_type_is_dropped_and_an_unknown_field_is_kept():
    profile = Profile.from_document({"name": 7, "created_at": "2024-05-01T10:00:00", "plan": 2})

    assert profile.fields == {"created_at": datetime(2024, 5, 1, 10, tzinfo=UTC), "plan": 2}


@pytest.mark.parametrize(("language", "expected"), [("", False), ("pt_BR", False), ("EN-us", False), ("ko", True)])
def test_single_language_mode_depends_on_the_primary_subtag(language, expected):
    assert Profile({"language": language}).settings.single_language_mode is expected


def test_malformed_interruption_settings_disable_nudges():
    assert not Profile({"interruptions": {"opted_in": True, "daily_limit": "many"}}).preferences.nudges_enabled


def test_an_unknown_time_zone_reads_as_utc():
    assert Profile({"time_zone": "Mars/Olympus"}).time_zone.key == "UTC"


@pytest.mark.parametrize(
    ("stored", "new", "expected"),
    [("Europe/Rome", "Asia/Tokyo", True), ("Europe/Rome", "Nowhere", False), ("Mars/Olympus", "Nowhere", True)],
)
def test_an_unknown_time_zone_cannot_replace_a_known_one(stored, new, expected):
    assert Profile({"time_zone": stored}).can_set_time_zone(new) is expected


def test_only_unset_personal_fields_are_restorable():
    imported = Profile({"name": "Ana", "language": "it", "subscription": {}, "data_protection_level": "standard"})

    assert imported.select_restorable_fields(Profile({"language": "en"})) == {"name": "Ana"}


def test_the_language_setting_is_stripped_and_must_not_be_blank():
    assert normalize_settings({"language": " ko "}) == {"language": "ko"}
    assert normalize_settings({"private_cloud_sync_enabled": False}) == {"private_cloud_sync_enabled": False}
    with pytest.raises(FailedPreconditionError, match="Language is required"):
        normalize_settings({"language": " "})

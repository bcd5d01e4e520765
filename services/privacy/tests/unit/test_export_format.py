import pytest

from afterword.common.errors import InvalidArgumentError
from afterword.policy.export_sections import MEDIA, PROFILE, SERVICE_BY_SECTION, TASK_DATA_SECTIONS
from afterword.privacy.domain.export_format import (
    AFTER_TASK_DATA,
    BEFORE_TASK_DATA,
    FORMAT_VERSION,
    check_format_version,
)


def test_every_restorable_section_is_exported_exactly_once():
    exported_sections = [PROFILE, *BEFORE_TASK_DATA, *TASK_DATA_SECTIONS, *AFTER_TASK_DATA, MEDIA]

    assert sorted(exported_sections) == sorted(SERVICE_BY_SECTION)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_version_up_to_the_current_one_is_accepted(version):
    check_format_version(version)


@pytest.mark.parametrize("version", [0, FORMAT_VERSION + 1, True, 1.0, "1"])
def test_a_later_or_malformed_format_version_is_rejected(version):
    with pytest.raises(InvalidArgumentError, match="format_version"):
        check_format_version(version)

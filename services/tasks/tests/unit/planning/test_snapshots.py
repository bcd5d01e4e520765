from datetime import timedelta

import pytest

from afterword.api.tasks.v1.snapshot_pb2 import ContextSnapshot
from afterword.common.errors import ConflictError, InvalidArgumentError, PermissionDeniedError
from afterword.tasks.domain.planning import snapshots as rules
from services.tasks.tests.factories import BASE_TIME


def build_snapshot(generated_minute, expiry_minute):
    return ContextSnapshot(
        generated_at=BASE_TIME + timedelta(minutes=generated_minute),
        expires_at=BASE_TIME + timedelta(minutes=expiry_minute),
    )


def test_scope_is_the_calling_device_or_global():
    assert rules.resolve_device_scope("mac", "") == rules.resolve_device_scope("mac", "mac") == "mac"
    assert rules.resolve_device_scope("", "") == rules.GLOBAL_SCOPE
    with pytest.raises(InvalidArgumentError):
        rules.resolve_device_scope("", "mac")
    with pytest.raises(PermissionDeniedError):
        rules.resolve_device_scope("phone", "mac")


def test_maximum_ttl_and_clock_skew_are_inclusive():
    rules.validate_time_window(build_snapshot(5, 65), BASE_TIME)


@pytest.mark.parametrize(
    ("minutes", "message"),
    [((1, 1), "must precede"), ((-1, 0), "expire in the future"), ((0, 61), "TTL"), ((6, 7), "too far")],
)
def test_invalid_time_window_is_rejected(minutes, message):
    with pytest.raises(InvalidArgumentError, match=message):
        rules.validate_time_window(build_snapshot(*minutes), BASE_TIME)


def test_replacement_must_be_newer_or_equal():
    previous = build_snapshot(0, 5)

    for snapshot in (build_snapshot(0, 5), build_snapshot(1, 2)):
        rules.validate_replacement(snapshot, previous)
    for snapshot in (build_snapshot(0, 6), build_snapshot(-1, 5)):
        with pytest.raises(ConflictError):
            rules.validate_replacement(snapshot, previous)

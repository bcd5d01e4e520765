from datetime import UTC, datetime, timedelta

import pytest

from afterword.api.common.v1.push_source_service_pb2 import Nudge, Push
from afterword.privacy.domain.push import MAX_TEXT_BYTES, MAX_TTL_SECONDS, build_fcm_message

NOW = datetime(2026, 3, 2, 9, tzinfo=UTC)


def test_only_a_push_with_a_title_is_a_visible_notification():
    silent = build_fcm_message(Push(data={"type": "merge_completed"}), NOW)
    visible = build_fcm_message(Push(title="Due soon", body="Call Ben"), NOW)

    assert "notification" not in silent
    assert silent["apns"]["headers"]["apns-push-type"] == "background"
    assert visible["notification"] == {"title": "Due soon", "body": "Call Ben"}
    assert visible["apns"]["headers"]["apns-push-type"] == "alert"


def test_free_text_is_truncated_at_a_character_boundary_and_ids_are_not_truncated():
    ids = "c," * MAX_TEXT_BYTES

    message = build_fcm_message(Push(data={"description": "毎" * MAX_TEXT_BYTES, "ids": ids}), NOW)

    assert message["data"] == {"description": "毎" * (MAX_TEXT_BYTES // 3), "ids": ids}


@pytest.mark.parametrize(("remaining_seconds", "expected_ttl"), [(-5, 0), (90, 90), (10**8, MAX_TTL_SECONDS)])
def test_a_nudges_ttl_is_its_remaining_time_clamped_to_the_fcm_range(remaining_seconds, expected_ttl):
    push = Push(title="Due soon", nudge=Nudge(expires_at=NOW + timedelta(seconds=remaining_seconds)))

    assert build_fcm_message(push, NOW)["android"]["ttl"] == f"{expected_ttl}s"

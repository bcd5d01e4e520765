from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from afterword.api.privacy.v1.interruption_service_pb2 import Gate, InterruptionSettings
from afterword.common.codec import get_enum_names, storage_codec
from afterword.privacy.domain.gates import Gates, Interruption

TIME_ZONE = ZoneInfo("Asia/Kathmandu")
PERMISSIVE_SETTINGS = {"opted_in": True, "frequency_level": 5}
HOUR = timedelta(hours=1)


def parse_local_time(time, day=2):
    return datetime.fromisoformat(f"2026-03-0{day}T{time}").replace(tzinfo=TIME_ZONE).astimezone(UTC)


def build_interruption(time, day=2, key="other", ttl=HOUR):
    return Interruption(key, parse_local_time(time, day), parse_local_time(time, day) + ttl)


def find_gate_name(settings, at="12:00", ledger=(), urgent=True, ttl=HOUR):
    gates = Gates(storage_codec.decode(InterruptionSettings, settings), TIME_ZONE, list(ledger))
    return get_enum_names(Gate.DESCRIPTOR).get(
        gates.find_blocking_gate(build_interruption(at, key="card", ttl=ttl), urgent=urgent)
    )


def test_the_first_blocking_gate_decides():
    case = {"at": "23:00", "urgent": False, "ttl": timedelta(), "ledger": [build_interruption("22:30", key="card")]}
    settings = {"notifications_enabled": False, "task_notifications_enabled": False, "focus_suppressed": True}
    settings |= {"snoozed_until": parse_local_time("23:01"), "daily_limit": 1}
    for gate, settings_update, case_update in [
        ("not_enrolled", {"opted_in": True}, {}),
        ("master_disabled", {"notifications_enabled": True}, {}),
        ("frequency_disabled", {"frequency_level": 1}, {}),
        ("task_disabled", {"task_notifications_enabled": True}, {}),
        ("focus_suppressed", {"focus_suppressed": False}, {}),
        ("snoozed", {"snoozed_until": parse_local_time("23:00")}, {}),
        ("quiet_hours", {"quiet_hours_end": "22:00"}, {}),
        ("expired", {}, {"ttl": HOUR}),
        ("can_wait", {}, {"urgent": True}),
        ("duplicate", {}, {"ledger": [build_interruption("22:30", key="card", ttl=HOUR / 2)]}),
        ("frequency_budget", {"frequency_level": 2}, {}),
        ("daily_budget", {"daily_limit": 2}, {}),
        ("minimum_spacing", {"minimum_spacing_minutes": 30}, {}),
    ]:
        assert find_gate_name(settings, **case) == gate
        settings |= settings_update
        case |= case_update
    assert find_gate_name(settings, **case) is None


@pytest.mark.parametrize(
    ("start", "end", "blocked_times", "allowed_times"),
    [
        ("22:00", "08:00", ["22:00", "00:00", "07:59"], ["08:00", "21:59"]),
        ("13:00", "14:00", ["13:00"], ["14:00", "03:00"]),
    ],
)
def test_quiet_hours_are_local_include_their_start_and_may_span_midnight(start, end, blocked_times, allowed_times):
    settings = PERMISSIVE_SETTINGS | {"quiet_hours_start": start, "quiet_hours_end": end}
    assert [time for time in blocked_times + allowed_times if find_gate_name(settings, time)] == blocked_times


def test_the_daily_budget_follows_the_owners_day_and_not_utc():
    assert (
        find_gate_name(PERMISSIVE_SETTINGS, ledger=[build_interruption("00:10"), build_interruption("02:00")])
        == "daily_budget"
    )
    assert (
        find_gate_name(PERMISSIVE_SETTINGS, ledger=[build_interruption("23:50", day=1), build_interruption("02:00")])
        is None
    )


def test_the_ledger_retains_an_entry_until_it_is_both_expired_and_two_days_old():
    stale = build_interruption("11:00", day=1)
    unexpired = build_interruption("11:00", day=1, ttl=timedelta(days=7))
    recent = build_interruption("13:00", day=1)
    gates = Gates(InterruptionSettings(), TIME_ZONE, [stale, unexpired, recent])

    assert gates.list_retained_entries(parse_local_time("12:00", day=3)) == [unexpired, recent]

"""Decides whether a nudge may interrupt the owner. Gates are evaluated in order, and the first that blocks decides."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from afterword.api.privacy.v1 import interruption_service_pb2 as pb
from afterword.common.clock import to_datetime

INTERVAL_MINUTES_BY_FREQUENCY_LEVEL = {1: 60, 2: 30, 3: 10, 4: 3}
LEDGER_RETENTION = timedelta(days=2)
"""Longer than any local day or minimum spacing, even across a change of time zone."""


@dataclass(frozen=True)
class Interruption:
    """A ledger entry. The field names are stored."""

    key: str
    at: datetime
    expires_at: datetime


@dataclass(frozen=True)
class Gates:
    settings: pb.InterruptionSettings
    time_zone: ZoneInfo
    ledger: list[Interruption]
    """The nudges sent to any of the owner's devices."""

    def find_blocking_gate(self, nudge: Interruption, *, urgent: bool) -> pb.Gate.ValueType:
        """GATE_UNSPECIFIED if `nudge` may be sent at `nudge.at`."""
        settings = self.settings
        now = nudge.at
        interval_minutes = INTERVAL_MINUTES_BY_FREQUENCY_LEVEL.get(settings.frequency_level, 0)
        is_blocked_by_gate = {
            pb.GATE_NOT_ENROLLED: not settings.opted_in,
            pb.GATE_MASTER_DISABLED: not settings.notifications_enabled,
            pb.GATE_FREQUENCY_DISABLED: settings.frequency_level == 0,
            pb.GATE_TASK_DISABLED: not settings.task_notifications_enabled,
            pb.GATE_FOCUS_SUPPRESSED: settings.focus_suppressed,
            pb.GATE_SNOOZED: now < to_datetime(settings.snoozed_until),
            pb.GATE_QUIET_HOURS: self._is_in_quiet_hours(now),
            pb.GATE_EXPIRED: nudge.expires_at <= now,
            pb.GATE_CAN_WAIT: not urgent,
            pb.GATE_DUPLICATE: any(entry.key == nudge.key and entry.expires_at > now for entry in self.ledger),
            pb.GATE_FREQUENCY_BUDGET: self._has_sent_within(interval_minutes, now),
            pb.GATE_DAILY_BUDGET: self.count_sent_today(now) >= settings.daily_limit,
            pb.GATE_MINIMUM_SPACING: self._has_sent_within(settings.minimum_spacing_minutes, now),
        }
        return next((gate for gate, is_blocked in is_blocked_by_gate.items() if is_blocked), pb.GATE_UNSPECIFIED)

    def count_sent_today(self, now: datetime) -> int:
        today = now.astimezone(self.time_zone).date()
        return sum(entry.at.astimezone(self.time_zone).date() == today for entry in self.ledger)

    def list_retained_entries(self, now: datetime) -> list[Interruption]:
        """The ledger entries that can still affect a gate."""
        return [entry for entry in self.ledger if entry.expires_at > now or now - entry.at < LEDGER_RETENTION]

    def _has_sent_within(self, minutes: int, now: datetime) -> bool:
        return minutes > 0 and any(now - entry.at < timedelta(minutes=minutes) for entry in self.ledger)

    def _is_in_quiet_hours(self, now: datetime) -> bool:
        start = self.settings.quiet_hours_start
        end = self.settings.quiet_hours_end
        local_time = f"{now.astimezone(self.time_zone):%H:%M}"
        spans_midnight = start > end
        if spans_midnight:
            return local_time >= start or local_time < end
        return start <= local_time < end

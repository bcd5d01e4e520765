"""Rate limits for proactive questions. A turn is reserved before the model call, and spent when it is delivered."""

from datetime import datetime, timedelta, tzinfo

from afterword.api.tasks.v1.chat_first_pb2 import ProactiveBudget
from afterword.common.clock import to_datetime, to_timestamp

MAX_TURNS_PER_DAY = 10
MAX_TURNS_PER_WINDOW = 2
WINDOW_DURATION = timedelta(minutes=30)
RESERVATION_TTL = timedelta(hours=24)
TURN_RETENTION = timedelta(days=2)


def try_reserve_turn(budget: ProactiveBudget, intent_id: str, now: datetime, time_zone: tzinfo) -> bool:
    """Returns False if the limit for the window, or for the current day in `time_zone`, has been reached."""
    release_reservation(budget, intent_id, now)
    turn_times = [to_datetime(timestamp) for timestamp in budget.materialized_at]
    today = now.astimezone(time_zone).date()
    reserved_count = len(budget.reservations)
    day_count = reserved_count + sum(turn_time.astimezone(time_zone).date() == today for turn_time in turn_times)
    window_count = reserved_count + sum(now - turn_time < WINDOW_DURATION for turn_time in turn_times)
    if day_count >= MAX_TURNS_PER_DAY or window_count >= MAX_TURNS_PER_WINDOW:
        return False
    budget.reservations.add(intent_id=intent_id, expires_at=to_timestamp(now + RESERVATION_TTL))
    return True


def release_reservation(budget: ProactiveBudget, intent_id: str, now: datetime) -> None:
    """Remove the reservation of `intent_id`, and any that has expired."""
    remaining = [
        reservation
        for reservation in budget.reservations
        if reservation.intent_id != intent_id and to_datetime(reservation.expires_at) > now
    ]
    budget.ClearField("reservations")
    budget.reservations.extend(remaining)


def spend_turn(budget: ProactiveBudget, intent_id: str, now: datetime) -> None:
    """Replace the reservation of `intent_id` with a turn delivered at `now`."""
    release_reservation(budget, intent_id, now)
    recent_turns = [timestamp for timestamp in budget.materialized_at if now - to_datetime(timestamp) < TURN_RETENTION]
    budget.ClearField("materialized_at")
    budget.materialized_at.extend(recent_turns)
    budget.materialized_at.add().FromDatetime(now)

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from afterword.api.tasks.v1.chat_first_pb2 import ProactiveBudget
from afterword.tasks.domain.planning.question_budget import release_reservation, spend_turn, try_reserve_turn

KATHMANDU = ZoneInfo("Asia/Kathmandu")
START_TIME = datetime(2027, 3, 1, 1, tzinfo=KATHMANDU).astimezone(UTC)


def test_daily_limit_uses_the_owner_time_zone():
    budget = ProactiveBudget()
    for turn in range(10):
        now = START_TIME + timedelta(hours=turn)
        assert try_reserve_turn(budget, f"i{turn}", now, KATHMANDU)
        spend_turn(budget, f"i{turn}", now)

    assert not try_reserve_turn(budget, "late", START_TIME + timedelta(hours=22), KATHMANDU)
    assert try_reserve_turn(budget, "tomorrow", START_TIME + timedelta(hours=23, minutes=1), KATHMANDU)


def test_reservations_count_toward_the_window_until_released_or_expired():
    budget = ProactiveBudget()
    assert [try_reserve_turn(budget, intent_id, START_TIME, UTC) for intent_id in "abc"] == [True, True, False]

    release_reservation(budget, "a", START_TIME)

    assert try_reserve_turn(budget, "c", START_TIME, UTC)
    assert not try_reserve_turn(budget, "d", START_TIME + timedelta(hours=23), UTC)
    assert try_reserve_turn(budget, "d", START_TIME + timedelta(hours=24), UTC)

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from afterword.conversations.extraction.times.parser import when_of


def resolve_time(words, spoken="2026-03-04 10:00", zone="UTC"):
    when, zone = when_of(words), ZoneInfo(zone)
    instant = when and when.resolve(datetime.fromisoformat(spoken).replace(tzinfo=zone), zone)
    return instant and f"{instant:%Y-%m-%d %H:%M}"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("today", "2026-03-04 17:00"),
        ("tonight", "2026-03-04 20:00"),
        ("tomorrow at 9:30 a.m.", "2026-03-05 09:30"),
        ("at eight tomorrow evening", "2026-03-05 20:00"),
        ("the day after tomorrow", "2026-03-06 17:00"),
        ("at three", "2026-03-04 15:00"),
        ("at nine", "2026-03-04 21:00"),
        ("at 9 am", "2026-03-05 09:00"),
        ("at 12 am on Friday", "2026-03-06 00:00"),
        ("at a quarter to five", "2026-03-04 16:45"),
        ("at five forty five", "2026-03-04 17:45"),
        ("by midnight", "2026-03-04 23:59"),
        ("Friday morning", "2026-03-06 09:00"),
        ("Wednesday", "2026-03-11 17:00"),
        ("next Friday", "2026-03-13 17:00"),
        ("Tuesday next week", "2026-03-10 17:00"),
        ("a week from Friday", "2026-03-13 17:00"),
        ("this weekend", "2026-03-07 17:00"),
        ("the end of the week", "2026-03-06 17:00"),
        ("the end of next month", "2026-04-30 17:00"),
        ("the twenty-first", "2026-03-21 17:00"),
        ("the 2nd", "2026-04-02 17:00"),
        ("the third of January", "2027-01-03 17:00"),
        ("May 5, 2028", "2028-05-05 17:00"),
        ("2026-07-01 at 14:00", "2026-07-01 14:00"),
        ("in half an hour", "2026-03-04 10:30"),
        ("in a couple of weeks", "2026-03-18 17:00"),
        ("tomorrow at 3 pm Eastern", "2026-03-05 20:00"),
        ("first thing tomorrow", "2026-03-05 09:00"),
        ("COB Thurs", "2026-03-05 17:00"),
        ("close of play on Friday", "2026-03-06 17:00"),
        ("EOW", "2026-03-06 17:00"),
        ("month end", "2026-03-31 17:00"),
        ("the start of next week", "2026-03-09 17:00"),
        ("mid next week", "2026-03-11 17:00"),
        ("the middle of next month", "2026-04-15 17:00"),
        ("Friday 13th at the latest", "2026-03-13 17:00"),
        ("over the next couple of days", "2026-03-06 17:00"),
        ("the third floor", None),
        ("February 30", None),
        ("the Monday meeting", None),
        ("at 5 shops", None),
        ("", None),
    ],
)
def test_times_are_counted_from_when_they_were_spoken(words, expected):
    assert resolve_time(words) == expected


@pytest.mark.parametrize(
    ("words", "spoken", "zone", "utc"),
    [
        ("at 5 pm today", "2026-03-04 08:00", "Asia/Kathmandu", "2026-03-04 11:15"),
        ("tomorrow at 9 am", "2026-03-04 23:30", "America/Los_Angeles", "2026-03-05 17:00"),
        ("tomorrow at 9 am", "2026-03-05 00:30", "Pacific/Auckland", "2026-03-05 20:00"),
        ("Monday at 9 am", "2026-03-06 09:00", "America/New_York", "2026-03-09 13:00"),
        ("Monday at 9 am", "2026-10-23 09:00", "Europe/Brussels", "2026-10-26 08:00"),
        ("in 24 hours", "2026-03-07 12:00", "America/New_York", "2026-03-08 17:00"),
        ("tomorrow at 2:30 am", "2026-03-07 12:00", "America/New_York", "2026-03-08 07:30"),
        ("today", "2026-03-04 19:00", "Europe/Brussels", "2026-03-04 22:59"),
    ],
)
def test_local_time_holds_across_zones_and_changes_of_the_clocks(words, spoken, zone, utc):
    assert resolve_time(words, spoken, zone) == utc


@pytest.mark.parametrize(
    ("previous", "correction", "expected"),
    [
        ("Friday at 3 pm", "Monday", "2026-03-09 15:00"),
        ("Friday at 3 pm", "4 pm", "2026-03-06 16:00"),
        ("tonight", "Saturday", "2026-03-07 17:00"),
        ("in an hour", "Friday", "2026-03-06 17:00"),
    ],
)
def test_correction_keeps_what_it_does_not_replace(previous, correction, expected):
    instant = when_of(correction).fill_from(when_of(previous)).resolve(datetime(2026, 3, 4, 10, tzinfo=UTC), UTC)

    assert f"{instant:%Y-%m-%d %H:%M}" == expected

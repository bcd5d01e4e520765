"""Turns a spoken time into an instant, from when it was said and in the user's time zone."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from dateutil.relativedelta import relativedelta

END_OF_WORK = time(17)
END_OF_DAY = time(23, 59)
FRIDAY = 4
EARLIEST_MORNING_HOUR = 7
"""A bare "at 3" is in the afternoon, and a bare "at 8" in the morning."""


@dataclass
class TimeExpression:
    """A spoken time. A field that was not spoken is None."""

    minutes_ahead: int | None = None
    days_ahead: int | None = None
    weeks_ahead: int | None = None
    """Calendar weeks, which start on Monday: 0 for "this week"."""
    months_ahead: int | None = None
    weekday: int | None = None
    year: int | None = None
    month: int | None = None
    day: int | None = None
    """31 stands for the last day of any month."""
    clock: time | None = None
    either_half: bool = False
    """The clock time could be before or after noon."""
    part_of_day: time | None = None
    zone: tzinfo | None = None

    def fill_from(self, previous: TimeExpression) -> TimeExpression:
        """Apply this correction to `previous`: a new day keeps its clock time, and a new clock time keeps its day."""
        if self.minutes_ahead is not None or previous.minutes_ahead is not None:
            return self
        if self.clock is None and self.part_of_day is None:
            return replace(self, clock=previous.clock, either_half=previous.either_half, zone=previous.zone)
        day_fields = (self.days_ahead, self.weeks_ahead, self.months_ahead, self.weekday, self.month, self.day)
        if any(value is not None for value in day_fields):
            return self
        zone = self.zone or previous.zone
        return replace(
            previous, clock=self.clock, either_half=self.either_half, part_of_day=self.part_of_day, zone=zone
        )

    def resolve(self, spoken_at: datetime, user_zone: tzinfo) -> datetime | None:
        """Return the instant in UTC, or None if there is no such date.

        Days are counted on the wall clock and hours in elapsed time, so both are right across a change of clocks.
        """
        if self.minutes_ahead is not None:
            return spoken_at.astimezone(UTC) + timedelta(minutes=self.minutes_ahead)
        now = spoken_at.astimezone(self.zone or user_zone)
        try:
            day = self._resolve_date(now.date())
        except ValueError, OverflowError:
            return None
        days = [day] if day else [now.date(), now.date() + timedelta(days=1)]
        options = [
            datetime.combine(day, clock, now.tzinfo).astimezone(UTC)
            for day in days
            for clock in self._list_clock_times()
        ]
        ahead = [option for option in options if option > spoken_at]
        if self.clock is None and days[0] == now.date() and options[0] <= spoken_at and day:
            return datetime.combine(day, END_OF_DAY, now.tzinfo).astimezone(UTC)
        return (ahead or options)[0]

    def _list_clock_times(self) -> list[time]:
        """Return the times of day that may be meant, likeliest first."""
        if self.clock is None:
            return [self.part_of_day or END_OF_WORK]
        if not self.either_half:
            return [self.clock]
        early, late = (self.clock.replace(hour=self.clock.hour % 12 + half) for half in (0, 12))
        if self.part_of_day:
            return [early if self.part_of_day.hour < 12 else late]
        return [early, late] if early.hour >= EARLIEST_MORNING_HOUR else [late]

    def _resolve_date(self, today: date) -> date | None:
        if self.month is not None:
            day = self.day or 31
            years = [self.year] if self.year else [today.year, today.year + 1]
            dates = [date(year, self.month, 1) + relativedelta(day=day) for year in years]
            chosen = next((option for option in dates if option >= today), dates[0])
            return chosen if day == 31 else chosen.replace(day=day)
        if self.day is not None:
            months = self.months_ahead if self.months_ahead is not None else int(self.day < today.day)
            return today + relativedelta(months=months, day=self.day)
        if self.weeks_ahead is not None:
            weekday = FRIDAY if self.weekday is None else self.weekday
            chosen = today + timedelta(weeks=self.weeks_ahead, days=weekday - today.weekday())
            return chosen + timedelta(weeks=1) if chosen < today and self.weekday is not None else max(chosen, today)
        if self.weekday is not None:
            return today + timedelta(
                days=(self.weekday - today.weekday() - 1) % 7 + 1 + (self.days_ahead or 0) // 7 * 7
            )
        if self.days_ahead is not None or self.months_ahead is not None:
            return today + relativedelta(months=self.months_ahead or 0, days=self.days_ahead or 0)
        return None

"""Converts the timestamps of turns to seconds from the start."""

from datetime import datetime

from afterword.transcripts import timestamps
from afterword.transcripts.model import ParseOptions, Transcript

DAY_SECONDS = 86400


class OffsetCalculator:
    """Turns stamps into seconds from the start, whether they give that, the time of day, or a day and a time."""

    def __init__(self, transcript: Transcript, options: ParseOptions) -> None:
        self._transcript = transcript
        self._options = options
        self._first_timestamp: datetime | None = None
        self._origin: float | None = None

    def compute_offset(self, timestamp: str, location: str) -> float | None:
        if timestamps.has_day(timestamp):
            return self._compute_dated_offset(timestamp, location)
        value = timestamps.parse_seconds(timestamp, location)
        if self._origin is None:
            # No transcript stays silent for its first hours, so such a time is the clock on the wall.
            self._origin = value if "m" in timestamp.lower() or value >= 5 * 3600 else 0
            if self._origin and (day := self._transcript.started_at) and self._transcript.day_only:
                minutes, second = divmod(int(value) % DAY_SECONDS, 60)
                self._transcript.started_at = day.replace(hour=minutes // 60, minute=minutes % 60, second=second)
                self._transcript.day_only = False
                self._transcript.hashed_start = self._transcript.hashed_start and self._transcript.started_at
        return (value - self._origin) % DAY_SECONDS if self._origin else value

    def _compute_dated_offset(self, timestamp: str, location: str) -> float | None:
        if not (parsed_time := timestamps.parse_optional_datetime(timestamp, location, self._options)):
            return None
        if self._first_timestamp is None:
            self._first_timestamp = self._transcript.started_at = self._transcript.hashed_start = parsed_time
            self._transcript.day_only = False
        return (parsed_time.replace(tzinfo=None) - self._first_timestamp.replace(tzinfo=None)).total_seconds()

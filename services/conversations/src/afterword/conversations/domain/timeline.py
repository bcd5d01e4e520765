"""Conversions between a conversation's timeline (seconds from its start) and wall time (epoch seconds)."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from google.protobuf.timestamp_pb2 import Timestamp

from afterword.api.conversations.v1.workings_pb2 import Stretch
from afterword.common.clock import EPOCH, to_timestamp

TIME_TOLERANCE_SECONDS = 1e-4
"""Two wall times that differ by at most this much are equal but for floating-point error."""
_MIN_EPOCH_SECONDS = datetime(1, 1, 3, tzinfo=UTC).timestamp()
_MAX_EPOCH_SECONDS = datetime(9999, 12, 29, tzinfo=UTC).timestamp()


def seconds_to_datetime(epoch_seconds: float) -> datetime:
    """Clamps `epoch_seconds` to the range of `datetime`."""
    return EPOCH + timedelta(seconds=min(max(epoch_seconds, _MIN_EPOCH_SECONDS), _MAX_EPOCH_SECONDS))


def seconds_to_timestamp(epoch_seconds: float) -> Timestamp:
    return to_timestamp(seconds_to_datetime(epoch_seconds))


def to_epoch_seconds(timestamp: Timestamp) -> float:
    return timestamp.seconds + timestamp.nanos / 1e9


def shift_seconds(seconds: float, shift: float) -> float:
    """The sum, rounded to the microsecond so that the opposite shift restores `seconds` exactly."""
    return round(seconds + shift, 6) if shift else seconds


class TimeMap:
    """A piecewise map from timeline offsets to wall time. The first stretch also covers all earlier offsets."""

    def __init__(self, stretches: Sequence[Stretch]) -> None:
        self.stretches = list(stretches)
        self._starts = [stretch.start for stretch in stretches]

    def find_stretch(self, offset: float) -> Stretch:
        return self.stretches[max(0, bisect_right(self._starts, offset) - 1)]

    def to_wall_time(self, offset: float) -> float:
        stretch = self.find_stretch(offset)
        return stretch.wall + offset - stretch.start

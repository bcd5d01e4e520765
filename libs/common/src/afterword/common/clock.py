"""The injectable clock, and conversions between time types."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from google.protobuf.timestamp_pb2 import Timestamp

type Clock = Callable[[], datetime]
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def get_system_time() -> datetime:
    return datetime.now(UTC)


def to_datetime(timestamp: Timestamp) -> datetime:
    return EPOCH + timedelta(0, timestamp.seconds, timestamp.nanos // 1000)


def to_timestamp(value: datetime) -> Timestamp:
    timestamp = Timestamp()
    timestamp.FromDatetime(value)
    return timestamp


def parse_time(value: object) -> datetime:
    """Convert a datetime or an ISO 8601 string to UTC. A naive value is assumed to be UTC. Raises ValueError."""
    parsed = datetime.fromisoformat(value) if isinstance(value, str) else value
    if not isinstance(parsed, datetime):
        raise ValueError("expected a datetime or an ISO 8601 string")
    try:
        return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("time out of range") from None

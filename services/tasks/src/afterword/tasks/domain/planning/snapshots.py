"""Rules for device snapshots: device scope, validity window and ordering."""

from datetime import datetime, timedelta

from afterword.api.tasks.v1.snapshot_pb2 import ContextSnapshot, OpenLoopSnapshot
from afterword.common.clock import to_datetime
from afterword.common.errors import ConflictError, InvalidArgumentError, PermissionDeniedError

type Snapshot = ContextSnapshot | OpenLoopSnapshot
GLOBAL_SCOPE = "global"
"""The scope of a caller that has no device id."""
MAX_SNAPSHOT_TTL = timedelta(hours=1)
MAX_CLOCK_SKEW = timedelta(minutes=5)


def resolve_device_scope(caller_device_id: str, requested_device_id: str) -> str:
    """Return the caller's scope. A non-empty `requested_device_id` must equal `caller_device_id`."""
    if requested_device_id and not caller_device_id:
        raise InvalidArgumentError("X-App-Platform and X-Device-Id-Hash are required for device-scoped state")
    if requested_device_id and requested_device_id != caller_device_id:
        raise PermissionDeniedError("Device scope mismatch")
    return caller_device_id or GLOBAL_SCOPE


def get_type_name(snapshot: Snapshot) -> str:
    """The name that receipt ids and released error messages use."""
    return "context" if isinstance(snapshot, ContextSnapshot) else "open-loop"


def validate_time_window(snapshot: Snapshot, now: datetime) -> None:
    generated_at = to_datetime(snapshot.generated_at)
    expires_at = to_datetime(snapshot.expires_at)
    if generated_at >= expires_at:
        raise InvalidArgumentError("snapshot generated_at must precede expires_at")
    if expires_at <= now:
        raise InvalidArgumentError("snapshot must expire in the future")
    if expires_at - generated_at > MAX_SNAPSHOT_TTL:
        raise InvalidArgumentError("snapshot TTL exceeds one hour")
    if generated_at - now > MAX_CLOCK_SKEW:
        raise InvalidArgumentError("snapshot generated_at is too far in the future")


def validate_replacement(snapshot: Snapshot, previous: Snapshot) -> None:
    """Raises ConflictError unless `snapshot` is newer than `previous` or equal to it."""
    generated_at = to_datetime(snapshot.generated_at)
    previous_generated_at = to_datetime(previous.generated_at)
    if generated_at < previous_generated_at:
        raise ConflictError(f"{get_type_name(snapshot)} snapshot is older than stored state")
    if generated_at == previous_generated_at and snapshot != previous:
        raise ConflictError(f"{get_type_name(snapshot)} snapshot timestamp was reused for different state")

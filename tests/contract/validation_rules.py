"""Validation rules of Omi's API that its schemas cannot express. Any other 422 for a schema-valid request is a bug."""

import re

MESSAGE_PATTERNS = [
    # Blank text, empty updates, and updates that clear a required field.
    "(cannot|must not) be (empty|blank)|must have non-empty|needs an external_id, a content_hash or some text",
    "at least one .*field|Missing memory (read )?mutation value",
    "cannot be null",
    "visibility must be 'public' or 'private'",
    "query is required|description is too long",
    # Ids and dates that must exist.
    "folder_ids must not contain duplicates|Unknown folder IDs|expected a real YYYY-MM-DD date",
    # Timestamp order.
    "end time must be after start time|start time cannot be negative|finished_at must be after started_at",
    "must expire in the future|end_seconds must not be before start_seconds",
    # The tag of a union must be sent, although its schema gives a default.
    r"^origin: must be in list|(subject_kind|proposed_action): must not be in list \[0\]",
    # Fields that depend on each other.
    "must have the same length|completed must agree with status|metric min must not exceed max",
    "device_local evidence needs a device_id|local_screen evidence must be device_local",
    "^query.value: Field required",  # Or `name` in the body.
    "runtime_id path and body must match",
    "(signals|option ids) must be distinct|may have only one receipt",
    "create the goal first, then focus it|status must be paused, achieved or abandoned",
    "the question must be about the subject|cold_start_sequence must be",
    "reason is only valid with dismiss|later_until is only valid with later|need an intervention_id",
    "X-App-Platform and X-Device-Id-Hash are required",
    # Our own limits: out-of-range counters and times, and a field that Omi lacks.
    "must be an integer that fits in 64 bits|times are out of range",
    "(speaker_id|version|last_event_sequence|order): must be an integer that fits in 32 bits",
    "time_zone must be an IANA (time zone )?name",
]
_EXPECTED_MESSAGE = re.compile("|".join(MESSAGE_PATTERNS), re.IGNORECASE)


def list_unexpected_violations(response):
    """Return the messages of a 422 `response` that match none of MESSAGE_PATTERNS."""
    # The import schema requires only an object, so the import tests cover its validation.
    if response.status_code != 422 or response.request.url.path == "/v1/users/import":
        return []
    detail = response.json()["detail"]
    if isinstance(detail, list):
        detail = [f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in detail]
    if isinstance(detail, dict):
        detail = detail["message"]
    messages = [detail] if isinstance(detail, str) else detail
    return [message for message in messages if not _EXPECTED_MESSAGE.search(message)]

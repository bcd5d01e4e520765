"""The title and start in the names that recording tools give their files."""

import re
from datetime import UTC, datetime, timedelta, timezone
from pathlib import PurePath

from afterword.transcripts.model import Transcript

_NAME_TIME = re.compile(
    r"""(?P<prefix>GMT)?(?<!\d)(?P<year>20\d\d)(?P<separator>[-_. ]?)(?P<month>[01]\d)(?P=separator)(?P<day>[0-3]\d)
    (?: (?:[-_T ]|\ at\ )?(?P<hour>[0-2]?\d)[-_.:h ]?(?P<minute>[0-5]\d)
        (?:[-_.:m]?(?P<second>[0-5]\d)s?)?m?(?:[-.]\d{3})?
        (?:\ ?(?P<meridiem>[AP]M))?
        (?:\ ?(?P<utc>Z|UTC|GMT)(?:(?P<sign>[-+])(?P<offset_hours>[01]?\d)(?:[_:]?(?P<offset_minutes>[0-5]\d))?)?)?
    )?(?!\d)""",
    re.VERBOSE,
)
_TOOL_WORDS = re.compile(
    r"(?:(?:^|[-–. ]++)(?:(?i:(?:meeting )?(?:recording|transcript(?:ion)?)|notes by gemini|otter ai)"
    r"|[ECMP][SD]T|[BIJ]ST|[CE]ES?T|AE[SD]T|\(\s*\d?\s*\))(?!\w))+\s*$"
)
_MEETING_CODE = re.compile(r"[a-z]{3}-[a-z]{4}-[a-z]{3}")
_RECORDING_NAME = re.compile(
    r"(?i)(?<![a-z])(transcript(ion)?|recording|whisper|call|interview|podcast|voicemail|audio|mp[34]|m4a|wav|ogg)(?![a-z])"
)


def apply_file_name(transcript: Transcript, file_name: str) -> None:
    """Fill in what the content does not give. Only a name that a tool generated supplies a title."""
    stem = PurePath(file_name).stem[:255]
    title, started_at, has_hour = parse_name(stem)
    if started_at and (
        not transcript.started_at
        or (transcript.day_only and has_hour and started_at.date() == transcript.started_at.date())
    ):
        transcript.started_at, transcript.day_only = started_at, not has_hour
    if not transcript.title and (started_at or stem.startswith("WhatsApp Chat") or stem.endswith("_otter_ai")):
        transcript.title = title
    if _RECORDING_NAME.search(stem) and "note" not in stem.lower():
        transcript.is_typed_note = False


def parse_name(name: str) -> tuple[str, datetime | None, bool]:
    """The title in `name`, its time, and whether that time has an hour."""
    match = _NAME_TIME.search(name)
    started_at = _build_datetime(match) if match else None
    if match and started_at:
        name = f"{name[: match.start()]} {name[match.end() :]}"
    title = _TOOL_WORDS.sub("", name.replace("_", " ")).strip(" -–.")
    is_descriptive = re.search(r"[^\W\d]{3}", title) and not _MEETING_CODE.fullmatch(title)
    return title if is_descriptive else "", started_at, bool(match and match["hour"])


def _build_datetime(match: re.Match[str]) -> datetime | None:
    year, month, day, hour, minute, second = (
        int(match[name] or 0) for name in ("year", "month", "day", "hour", "minute", "second")
    )
    if match["meridiem"]:
        hour = hour % 12 + 12 * (match["meridiem"] == "PM")
    zone = UTC if match["prefix"] or match["utc"] else None
    if match["sign"]:
        offset = timedelta(hours=int(match["offset_hours"]), minutes=int(match["offset_minutes"] or 0))
        zone = timezone(offset if match["sign"] == "+" else -offset)
    try:
        return datetime(year, month, day, hour, minute, second, tzinfo=zone)
    except ValueError:
        return None

"""YAML front matter, which may precede any text format."""

import re
from dataclasses import replace

import yaml

from afterword.transcripts import timestamps
from afterword.transcripts.model import ParseOptions, Source, Transcript, TranscriptParseError
from afterword.transcripts.sentences import split_lines

MAX_CHARACTERS = 20_000
HASHED_DATE_KEYS = ("date", "start", "started", "recorded", "when")
DATE_KEYS = (*HASHED_DATE_KEYS, "started_at", "start_time", "datetime", "created", "created_at")


def split_front_matter(source: Source) -> tuple[Source, dict[str, str]]:
    """`source` with its front matter emptied, and the scalar values by lowercase key."""
    lines = source.lines
    first = next((index for index, line in enumerate(lines) if line), 0)
    last = next((index for index in range(first + 1, len(lines)) if lines[index] in ("---", "...")), None)
    if lines[first] != "---" or last is None or not re.match(r"[a-z#]|(Title|Date):", "".join(lines[first + 1 : last])):
        return source, {}
    text = "\n".join(split_lines(source.text)[first + 1 : last]).expandtabs()
    if len(text) > MAX_CHARACTERS:
        raise TranscriptParseError(f"the front matter exceeds {MAX_CHARACTERS:,} characters", f"line {first + 1}")
    try:
        values = yaml.load(text, yaml.BaseLoader)  # Constructs only strings, lists and dicts.
    except yaml.YAMLError, RecursionError:
        # Templates often leave a colon in a title unquoted.
        values = dict(line.split(": ", 1) for line in lines[first + 1 : last] if ": " in line)
    if not isinstance(values, dict):
        return source, {}
    metadata = {key.lower(): value for key, value in values.items() if isinstance(value, str) and value}
    return replace(source, lines=[""] * (last + 1) + lines[last + 1 :]), metadata


def apply_metadata(transcript: Transcript, metadata: dict[str, str], options: ParseOptions) -> None:
    transcript.title = metadata.get("title", transcript.title)
    if zone := metadata.get("time_zone") or metadata.get("timezone"):
        transcript.fields["time_zone"] = zone
    key = next((key for key in DATE_KEYS if key in metadata), None)
    if key is None or (transcript.started_at and not transcript.day_only):
        return
    text = metadata[key]
    if not timestamps.has_hour(text) and (hour := re.match(timestamps.STAMP, metadata.get("time", ""))):
        text = f"{text} {hour[0]}"
    transcript.started_at = timestamps.parse_optional_datetime(text, f"front matter `{key}`", options)
    transcript.day_only = not timestamps.has_hour(text)
    if key in HASHED_DATE_KEYS:
        transcript.hashed_start = transcript.started_at

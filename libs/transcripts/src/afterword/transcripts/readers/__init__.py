"""One reader for each format. A reader returns None for another format, so the first result is used."""

import json
import re
from collections.abc import Callable
from typing import Any

from afterword.transcripts.model import ParseOptions, Source, Transcript, TranscriptParseError
from afterword.transcripts.readers import (
    assemblyai,
    aws,
    captions,
    deepgram,
    fireflies,
    front_matter,
    granola,
    limitless,
    meet,
    otter,
    plain,
    rev,
    segments,
    tables,
    teams,
    whatsapp,
    youtube,
    zoom,
)

type TextReader = Callable[[Source], Transcript | None]
type JsonReader = Callable[[Any, ParseOptions], Transcript | None]

TEXT_READERS: tuple[TextReader, ...] = (
    whatsapp.read_chat,
    tables.read_table,
    captions.read_captions,
    limitless.read_markdown,
    teams.read_transcript_panel,
    teams.read_document,
    meet.read_document,
    otter.read_document,
    granola.read_document,
    rev.read_document,
    zoom.read_chat,
    youtube.read_transcript_panel,
)
JSON_READERS: tuple[JsonReader, ...] = (
    deepgram.read_json,
    aws.read_json,
    assemblyai.read_json,
    fireflies.read_json,
    rev.read_json,
    limitless.read_json,
    youtube.read_json,
)
_JSON_START = re.compile(r'\s*+(\[\s*+)?\{\s*+"')


def read_source(source: Source) -> Transcript:
    """Raises TranscriptParseError."""
    if source.name.lower().endswith((".json", ".json3")) or _JSON_START.match(source.text):
        return _read_json(_load_json(source.text), source.options)
    body, metadata = front_matter.split_front_matter(source)
    transcript = next(filter(None, (reader(body) for reader in TEXT_READERS)), None) or plain.read_text(body)
    front_matter.apply_metadata(transcript, metadata, source.options)
    return transcript


def _load_json(text: str) -> Any:
    try:
        return json.loads(text, strict=False) if text.strip() else []
    except json.JSONDecodeError as error:
        location = f"line {error.lineno}, column {error.colno}"
        raise TranscriptParseError(f"not valid JSON: {error.msg}", location) from None
    except RecursionError, ValueError:
        raise TranscriptParseError("its JSON is nested too deeply, or has too long a number") from None


def _read_json(root: Any, options: ParseOptions) -> Transcript:
    for reader in JSON_READERS:
        try:
            if transcript := reader(root, options):
                return transcript
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
            vendor = reader.__module__.rpartition(".")[2]
            raise TranscriptParseError(
                f"it resembles {vendor} JSON, but a field is missing or invalid: {error}"
            ) from None
    return segments.read_segments(root, options)

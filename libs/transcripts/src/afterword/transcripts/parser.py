"""Decodes a file, selects its reader and validates the result."""

import json

from afterword.transcripts import file_names, readers
from afterword.transcripts.decoding import extract_text
from afterword.transcripts.model import ParseOptions, Source, Transcript, TranscriptParseError
from afterword.transcripts.sentences import normalize_text, split_lines

SUFFIXES = (".txt", ".md", ".markdown", ".docx", ".vtt", ".srt", ".sbv", ".json", ".json3", ".tsv", ".csv")
MAX_LINES = 2_000_000
MAX_TITLE_CHARACTERS = 200


def parse_transcript(content: bytes, file_name: str, options: ParseOptions | None = None) -> Transcript:
    """Raises TranscriptParseError. The content selects the format, since any transcript may be saved as `.txt`."""
    options = options or ParseOptions()
    text = extract_text(content, file_name, options.encoding)
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise TranscriptParseError(f"it has more than the limit of {MAX_LINES:,} lines")
    transcript = readers.read_source(Source(file_name, text, list(map(normalize_text, split_lines(text))), options))
    transcript.turns = [turn for turn in transcript.turns if turn.text]
    if not transcript.turns:
        raise TranscriptParseError("nothing is said in it")
    _validate_forwarded_values(transcript)
    file_names.apply_file_name(transcript, file_name)
    transcript.title = normalize_text(transcript.title.encode(errors="ignore").decode())[:MAX_TITLE_CHARACTERS]
    return transcript


def _validate_forwarded_values(transcript: Transcript) -> None:
    """The server validates these values, but they must be encodable as JSON to reach it."""
    values = transcript.fields, [turn.person_id for turn in transcript.turns]
    try:
        json.dumps(values, ensure_ascii=False, allow_nan=False).encode()
    except ValueError, RecursionError:
        names = ", ".join([*transcript.fields, "person_id"])
        raise TranscriptParseError(f"one of {names} has a non-finite number or invalid Unicode") from None

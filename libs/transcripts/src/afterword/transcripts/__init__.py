"""Parses exported transcripts: bytes and a file name in, a `Transcript` out. Performs no I/O."""

from afterword.transcripts.decoding import MAX_BYTES, MEDIA_SUFFIXES
from afterword.transcripts.model import DateOrder, ParseOptions, Transcript, TranscriptParseError
from afterword.transcripts.parser import SUFFIXES, parse_transcript

__all__ = [
    "MAX_BYTES",
    "MEDIA_SUFFIXES",
    "SUFFIXES",
    "DateOrder",
    "ParseOptions",
    "Transcript",
    "TranscriptParseError",
    "parse_transcript",
]

"""Otter's text and Word exports: a title, date, keywords and speakers, then `Name 0:03` above each turn."""

from afterword.transcripts.model import Source, Transcript
from afterword.transcripts.readers import plain


def read_document(source: Source) -> Transcript | None:
    """Without keywords there is no title line, and the export is plain text."""
    return plain.read_text(source, has_title_line=True) if "SUMMARY KEYWORDS" in source.lines else None

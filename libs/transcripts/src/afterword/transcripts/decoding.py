"""Converts the bytes of a text file, a Word document or a zipped chat export to text."""

import io
import zipfile
import zlib
from contextlib import suppress
from pathlib import PurePath

import charset_normalizer

from afterword.transcripts.model import TranscriptParseError
from afterword.transcripts.word import extract_word_text

MAX_BYTES = 64 * 2**20
ENCODINGS = ["utf_16", "utf_32", "cp1252"]
MEDIA_SUFFIXES = {".aac", ".aif", ".aiff", ".amr", ".caf", ".flac", ".m4a", ".mp3", ".oga", ".ogg", ".opus", ".wav"}
MEDIA_SUFFIXES |= {".wma", ".3gp", ".avi", ".m4v", ".mkv", ".mov", ".mp4", ".webm"}
WORD_MEMBER = "word/document.xml"
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


def extract_text(content: bytes, file_name: str, encoding: str | None) -> str:
    """Raises TranscriptParseError."""
    if PurePath(file_name).suffix.lower() in MEDIA_SUFFIXES:
        raise TranscriptParseError(
            "it is audio or video, and needs a transcript first; make one with Whisper, for example"
        )
    if len(content) > MAX_BYTES:
        raise TranscriptParseError(f"it is larger than the limit of {MAX_BYTES // 2**20} MiB")
    if content.startswith((b"%PDF-", b"{\\rtf", b"\xd0\xcf\x11\xe0")):
        raise TranscriptParseError("PDF, RTF and .doc files are not supported; export it as .txt or .docx")
    if content.startswith(b"PK\x03\x04"):
        member_name, content = _read_archive_member(content)
        if member_name == WORD_MEMBER:
            return extract_word_text(content)
    return _decode_text(content, encoding)


def _decode_text(content: bytes, encoding: str | None) -> str:
    # Valid UTF-8 is never a guess. ASCII bytes may also be ISO-2022 or UTF-16, so `encoding` decides for them.
    if not _is_binary(content) and not (encoding and content.isascii()):
        with suppress(UnicodeDecodeError):
            return content.decode("utf-8-sig")
    decoded = charset_normalizer.from_bytes(content, cp_isolation=[encoding] if encoding else ENCODINGS).best()
    if decoded is None or _is_binary(str(decoded).encode()):
        raise TranscriptParseError(
            f"it is not text in {encoding or 'Unicode or Windows-1252'}; if it is text, give its --encoding"
        )
    return str(decoded)


def _is_binary(content: bytes) -> bool:
    """Whether NUL bytes are too frequent to be strays, as in UTF-16. Trailing padding is ignored."""
    content = content.rstrip(b"\0")
    return content.count(0) > 1 + len(content) // 50


def _read_archive_member(content: bytes) -> tuple[str, bytes]:
    """The name and content of a Word document's body or a WhatsApp export's chat, expanded to at most `MAX_BYTES`."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            member = next((info for info in archive.infolist() if _is_transcript_member(info)), None)
            if member is None:
                raise TranscriptParseError("it is a ZIP archive, but neither a Word document nor a WhatsApp export")
            with archive.open(member) as file:
                expanded = file.read(MAX_BYTES + 1)
    except _ZIP_ERRORS:
        raise TranscriptParseError("it is a damaged or encrypted ZIP archive or Word document") from None
    if len(expanded) > MAX_BYTES:
        raise TranscriptParseError(f"it expands to more than the limit of {MAX_BYTES // 2**20} MiB")
    return member.filename, expanded


def _is_transcript_member(member: zipfile.ZipInfo) -> bool:
    """`zipfile` bounds the output of a read only for stored and deflated members."""
    name = member.filename
    is_chat = name == "_chat.txt" or ("WhatsApp" in name and name.endswith(".txt"))
    return (is_chat or name == WORD_MEMBER) and member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)

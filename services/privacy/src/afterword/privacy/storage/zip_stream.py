"""Writes a ZIP archive incrementally, so that it is never held in memory as a whole."""

import io
import zipfile
from datetime import datetime
from typing import IO, Any


class _OutputBuffer(io.RawIOBase):
    def __init__(self) -> None:
        self._pending = bytearray()

    def write(self, data: Any) -> int:
        self._pending += data
        return len(data)

    def take_bytes(self) -> bytes:
        """Return and discard everything written since the previous call."""
        content = bytes(self._pending)
        self._pending.clear()
        return content


class ZipStream:
    """Each method returns the bytes that are ready to send. They form a valid archive only after `close_archive`."""

    def __init__(self, now: datetime) -> None:
        self._output = _OutputBuffer()
        self._modified_at = now.timetuple()[:6]
        self._archive = zipfile.ZipFile(self._output, "w")
        self._text_member: IO[bytes] | None = None

    def write_text(self, name: str, chunk: bytes) -> bytes:
        """Append `chunk` to the only compressed member, which must be written before any file."""
        if self._text_member is None:
            info = self._build_member_info(name, zipfile.ZIP_DEFLATED)
            self._text_member = self._archive.open(info, "w", force_zip64=True)
        self._text_member.write(chunk)
        return self._output.take_bytes()

    def add_file(self, name: str, content: bytes) -> bytes:
        """Uncompressed, because photos and audio compress too little to justify the CPU time."""
        self._close_text_member()
        self._archive.writestr(self._build_member_info(name, zipfile.ZIP_STORED), content)
        return self._output.take_bytes()

    def close_archive(self) -> bytes:
        self._close_text_member()
        self._archive.close()
        return self._output.take_bytes()

    def _close_text_member(self) -> None:
        if self._text_member:
            self._text_member.close()

    def _build_member_info(self, name: str, compression: int) -> zipfile.ZipInfo:
        info = zipfile.ZipInfo(name, self._modified_at)
        info.compress_type = compression
        info.external_attr = 0o600 << 16
        return info

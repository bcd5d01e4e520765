"""Reads JSON text in chunks, and finds each chunk's structural characters without parsing it."""

import codecs
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from afterword.common.errors import InvalidArgumentError

CHUNK_BYTES = 2**16
_NON_STRUCTURAL_BYTES = bytes(set(range(256)) - set(b'"{}[],:'))
_INCOMPLETE_ESCAPE_OR_LITERAL = re.compile(rb"\\?-?[A-Za-z]{0,8}\Z")
_MAX_INCOMPLETE_BYTES = len(b"\\-Infinity")
_STRING_OR_NON_FINITE_NUMBER = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|-?Infinity|NaN', re.DOTALL)


@dataclass(frozen=True, slots=True)
class JsonChunk:
    text: bytes
    """UTF-8. It never ends inside `\\\\`, `\\"` or a literal such as `NaN`."""
    structure: bytes
    """The brackets, commas and colons outside strings: about one for each key and value."""
    starts_in_string: bool

    def replace_non_finite_numbers(self) -> bytes:
        """`text` with null for NaN and Infinity, which Python's `json` writes although JSON does not allow them."""
        if b"NaN" not in self.text and b"Infinity" not in self.text:
            return self.text
        quote = b'"' if self.starts_in_string else b""
        replaced = _STRING_OR_NON_FINITE_NUMBER.sub(lambda match: match[1] or b"null", quote + self.text)
        return replaced.removeprefix(quote)


def read_json_chunks(file: IO[bytes]) -> Iterator[JsonChunk]:
    """Raises InvalidArgumentError if `file` is not Unicode text."""
    in_string = False
    remainder = b""
    for block in _read_utf8_blocks(file):
        text = remainder + block
        masked = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        incomplete = _INCOMPLETE_ESCAPE_OR_LITERAL.search(masked, max(0, len(masked) - _MAX_INCOMPLETE_BYTES))
        assert incomplete, "the pattern matches the empty string"
        remainder = text[incomplete.start() :]
        text = text[: incomplete.start()]
        punctuation = (b'"' if in_string else b"") + masked.translate(None, _NON_STRUCTURAL_BYTES)
        # Removing adjacent quotes makes the split cheap, and moves no other character into or out of a string.
        parts = punctuation.replace(b'""', b"").split(b'"')
        yield JsonChunk(text, b"".join(parts[::2]), in_string)
        in_string = len(parts) % 2 == 0
    yield JsonChunk(remainder, b"", in_string)


def _read_utf8_blocks(file: IO[bytes]) -> Iterator[bytes]:
    block = file.read(CHUNK_BYTES)
    decoder = codecs.getincrementaldecoder(json.detect_encoding(block))()
    try:
        while block:
            yield decoder.decode(block).encode()
            block = file.read(CHUNK_BYTES)
        decoder.decode(b"", final=True)
    except UnicodeError:
        raise InvalidArgumentError("The file is neither a ZIP archive nor JSON in UTF-8 or UTF-16") from None

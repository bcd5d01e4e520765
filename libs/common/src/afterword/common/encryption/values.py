"""The stored form of an encrypted field: `MARKER`, then the AES-GCM ciphertext of the value's MessagePack.

The form is self-describing, so reading needs no policy, and plaintext values from Omi or format 1 are read unchanged.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import msgspec

from afterword.common.clock import get_system_time
from afterword.common.crypto import Cipher
from afterword.common.errors import MalformedValueError
from afterword.common.store import Document, Row

MARKER = b"\x00AWenc2\x00"
LOOKUP_DIGEST = "encryption_lookup_digest"
"""The field that holds the keyed digest of a collection's `lookup_field`, for equality queries."""
REWRITE_TIMES = "encryption_rewrite_times"
"""The field in which the migration keeps a row's previous update time. Any other write removes it."""
METADATA_FIELDS = (LOOKUP_DIGEST, REWRITE_TIMES)
MAX_COMMIT_DELAY = timedelta(minutes=1)
"""Bounds clock skew plus commit latency. A later row version is a write by Omi's backend, which keeps the field."""

_encode_msgpack = msgspec.msgpack.Encoder().encode
_decode_msgpack = msgspec.msgpack.Decoder().decode


@dataclass(frozen=True, slots=True)
class _RewrittenRow(Row):
    """A row whose last write changed its encryption but not its content."""

    content_updated_at: datetime

    @property
    def updated_at(self) -> datetime:
        return self.content_updated_at


def is_encrypted(value: object) -> bool:
    return type(value) is bytes and value.startswith(MARKER)


def encrypt_value(value: Any, cipher: Cipher) -> bytes:
    return MARKER + cipher.encrypt(_encode_msgpack(value))


def decrypt_value(value: bytes, cipher: Cipher) -> Any:
    """Returns an undecryptable `value` unchanged: decoders then treat it as malformed, and a rewrite preserves it."""
    try:
        return _decode_msgpack(cipher.decrypt(value[len(MARKER) :]))
    except MalformedValueError:
        return value


def decrypt_row(row: Row, cipher: Cipher) -> Row:
    """Returns `row` with plaintext values and without `METADATA_FIELDS`. Does not modify `row`."""
    # `is_encrypted` is inlined because this runs for every field of every row that is read.
    decrypted = {
        name: decrypt_value(value, cipher)
        for name, value in row.data.items()
        if type(value) is bytes and value.startswith(MARKER)
    }
    if not decrypted and REWRITE_TIMES not in row.data:
        return row
    data = row.data | decrypted
    data.pop(LOOKUP_DIGEST, None)
    times = data.pop(REWRITE_TIMES, None)
    if times and row.updated_at <= times["rewritten_at"] + MAX_COMMIT_DELAY:
        return _RewrittenRow(row.path, data, row.version, times["updated_at"])
    return Row(row.path, data, row.version)


def build_rewrite_times(updated_at: datetime) -> Document:
    """Returns the field that preserves a row's `updated_at` across a write that is about to be committed."""
    # Not the service's clock: the value is compared with a row version, which the store assigns in real time.
    return {REWRITE_TIMES: {"updated_at": updated_at, "rewritten_at": get_system_time()}}


def compute_lookup_digest(text: str, cipher: Cipher) -> str:
    """Returns the `LOOKUP_DIGEST` value for `text`, ignoring case and surrounding whitespace."""
    return cipher.compute_digest("lookup", text.strip().lower())[:32]

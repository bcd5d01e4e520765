"""Signed page cursors."""

import base64
import hmac
from typing import NamedTuple

from afterword.common.crypto import Cipher
from afterword.common.errors import MalformedValueError
from afterword.memory.domain.list_entries import ListPosition


class Cursor(NamedTuple):
    position: ListPosition
    issued_at: int = 0
    """In seconds since the epoch. Zero in a cursor that does not expire."""


def encode_cursor(cipher: Cipher, scope: str, cursor: Cursor) -> str:
    """`scope` names the view in which the cursor is valid. It is signed, but not included in the token."""
    payload = f"{cursor.issued_at}:{cursor.position.negated_updated_at}:{cursor.position.memory_id}"
    body = base64.urlsafe_b64encode(payload.encode()).decode().rstrip("=")
    return f"{body}.{_compute_signature(cipher, scope, body)}"


def decode_cursor(cipher: Cipher, scope: str, token: str) -> Cursor:
    """Raises MalformedValueError unless `token` was encoded with the same `cipher` and `scope`."""
    body, _, signature = token.rpartition(".")
    if not hmac.compare_digest(signature.encode(), _compute_signature(cipher, scope, body).encode()):
        raise MalformedValueError("the cursor signature is invalid")
    issued_at, negated_updated_at, memory_id = base64.urlsafe_b64decode(body + "==").decode().split(":", 2)
    return Cursor(ListPosition(int(negated_updated_at), memory_id), int(issued_at))


def _compute_signature(cipher: Cipher, scope: str, body: str) -> str:
    return cipher.compute_digest("memory cursor", scope, body)[:32]

"""Signed links to audio, for players that cannot send a credential."""

import base64
import hmac
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec

from afterword.common.accounts.transaction import Account
from afterword.common.crypto import get_cipher
from afterword.common.errors import PermissionDeniedError

LINK_TTL = timedelta(hours=1)
INVALID_LINK_MESSAGE = "The link is not valid"
_DIGEST_LABEL = "audio link"


class AudioLink(NamedTuple):
    uid: str
    generation: int
    conversation_id: str
    file_id: str | None
    """None for the mixdown of the whole conversation."""
    expires_at: int


def sign_token(account: Account, conversation_id: str, file_id: str | None) -> str:
    expires_at = int((account.now + LINK_TTL).timestamp())
    link = AudioLink(account.uid, account.generation, conversation_id, file_id, expires_at)
    payload = base64.urlsafe_b64encode(msgspec.json.encode(link)).decode().rstrip("=")
    return f"{payload}.{account.cipher.compute_digest(_DIGEST_LABEL, payload)}"


def verify_token(token: str, encryption_secret: str, now: datetime) -> AudioLink:
    """Raises PermissionDeniedError if `token` is malformed, has a wrong signature, or has expired."""
    payload, _, signature = token.partition(".")
    try:
        link = msgspec.json.decode(base64.urlsafe_b64decode(payload + "=="), type=AudioLink)
    except ValueError, msgspec.DecodeError:
        raise PermissionDeniedError(INVALID_LINK_MESSAGE) from None
    expected_signature = get_cipher(encryption_secret, link.uid).compute_digest(_DIGEST_LABEL, payload)
    if not hmac.compare_digest(expected_signature.encode(), signature.encode()):
        raise PermissionDeniedError(INVALID_LINK_MESSAGE)
    if now.timestamp() > link.expires_at:
        raise PermissionDeniedError("The link has expired")
    return link

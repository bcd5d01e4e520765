"""Omi-compatible encryption: AES-256-GCM under a key derived for each account."""

import base64
import hmac
import os
from functools import lru_cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from afterword.common.errors import MalformedValueError

NONCE_BYTES = 12


class Cipher:
    """Encrypts one account's values. Decryption raises MalformedValueError for anything not encrypted with its key."""

    def __init__(self, secret: str, uid: str) -> None:
        def derive_key(purpose: bytes) -> bytes:
            return HKDF(SHA256(), 32, uid.encode(), purpose).derive(secret.encode())

        self._aead = AESGCM(derive_key(b"user-data-encryption"))
        self._digest_key = derive_key(b"afterword-keyed-digest")

    def encrypt(self, plaintext: bytes) -> bytes:
        nonce = os.urandom(NONCE_BYTES)
        return nonce + self._aead.encrypt(nonce, plaintext, None)

    def decrypt(self, ciphertext: bytes) -> bytes:
        try:
            return self._aead.decrypt(ciphertext[:NONCE_BYTES], ciphertext[NONCE_BYTES:], None)
        except InvalidTag, ValueError:
            raise MalformedValueError("cannot be decrypted") from None

    def encrypt_text(self, text: str) -> str:
        return base64.b64encode(self.encrypt(text.encode())).decode() if text else ""

    def decrypt_text(self, ciphertext: str) -> str:
        try:
            return self.decrypt(base64.b64decode(ciphertext)).decode() if ciphertext else ""
        except ValueError:
            raise MalformedValueError("cannot be decrypted") from None

    def compute_digest(self, *parts: str) -> str:
        """Return the HMAC of `parts` as 64 hex digits. Without the key, it cannot be used to confirm a guess."""
        return hmac.digest(self._digest_key, "\x1f".join(parts).encode(), "sha256").hex()


get_cipher = lru_cache(maxsize=4096)(Cipher)

"""Signed tokens: the credential that gRPC callers send, and local user tokens."""

import hmac
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Literal

import jwt

CLOCK_SKEW_SECONDS = 30


@dataclass(frozen=True, slots=True)
class Claims:
    subject: str
    issued_at: datetime
    expires_at: float


class Signer:
    """Issues and verifies tokens of one audience. Each audience has its own key, so no token is valid for another."""

    def __init__(self, secret: str, audience: Literal["service", "user"]) -> None:
        self._audience = f"afterword:{audience}"
        self._key = jwt.Key.from_secret(hmac.digest(secret.encode(), self._audience.encode(), "sha256"), "HS256")
        self._decode_cached = lru_cache(maxsize=4096)(self._decode_token)

    def issue(self, subject: str, lifetime: timedelta) -> str:
        now = time.time()  # Fractional, to distinguish a token issued just after a wipe from one issued just before.
        claims = {"sub": subject, "aud": self._audience, "iat": now, "exp": int(now + lifetime.total_seconds())}
        return jwt.encode(claims, self._key)

    def verify(self, token: str) -> Claims | None:
        try:
            claims = self._decode_cached(token)
        except jwt.InvalidTokenError:
            return None
        return claims if claims.expires_at + CLOCK_SKEW_SECONDS > time.time() else None

    def _decode_token(self, token: str) -> Claims:
        claims = jwt.decode(
            token,
            self._key,
            options={"require": ["sub", "iat", "exp"]},
            audience=self._audience,
            leeway=CLOCK_SKEW_SECONDS,
        )
        return Claims(claims["sub"], datetime.fromtimestamp(claims["iat"], UTC), claims["exp"])

"""Verifies the tokens of the owner's own apps: locally signed ones, or Firebase ID tokens."""

import asyncio
import time
from datetime import UTC, datetime
from typing import Protocol

import jwt
from cachetools import TLRUCache

from afterword.common.errors import UnauthenticatedError, UnavailableError
from afterword.common.tokens import CLOCK_SKEW_SECONDS, Claims, Signer

MAX_CACHED_TOKENS = 20_000


class ExpiredTokenError(UnauthenticatedError):
    """An authentic token has expired. Apps refresh it on a 401, so this error is never rate-limited."""


class TokenVerifier(Protocol):
    async def verify_token(self, token: str) -> Claims | None:
        """The claims of `token`, or None if it is invalid. May raise ExpiredTokenError or UnavailableError."""


class LocalTokenVerifier:
    def __init__(self, service_secret: str) -> None:
        self._signer = Signer(service_secret, "user")

    async def verify_token(self, token: str) -> Claims | None:
        return self._signer.verify(token)


class FirebaseTokenVerifier:
    def __init__(self, project: str, keys_url: str) -> None:
        self._project = project
        self._key_client = jwt.PyJWKClient(keys_url, lifespan=3600, timeout=5)
        self._claims_by_token: TLRUCache[str, Claims] = TLRUCache(
            MAX_CACHED_TOKENS, ttu=lambda _token, claims, _now: claims.expires_at, timer=time.time
        )

    async def verify_token(self, token: str) -> Claims | None:
        if claims := self._claims_by_token.get(token):
            return claims
        try:
            claims = await asyncio.to_thread(self._decode_token, token)
        except jwt.PyJWKClientConnectionError:
            raise UnavailableError("Sign-in keys are unavailable") from None  # A 401 would sign the user out.
        except jwt.ExpiredSignatureError:  # Raised only after the signature has been verified.
            raise ExpiredTokenError("The token has expired") from None
        except jwt.PyJWTError:
            return None
        self._claims_by_token[token] = claims
        return claims

    def _decode_token(self, token: str) -> Claims:
        payload = jwt.decode(
            token,
            self._key_client.get_signing_key_from_jwt(token),
            ["RS256"],
            options={"require": ["sub", "iat", "exp"]},
            audience=self._project,
            issuer=f"https://securetoken.google.com/{self._project}",
            leeway=CLOCK_SKEW_SECONDS,
        )
        # A refresh advances `iat` but not `auth_time`, and must not reopen an account that was wiped after sign-in.
        signed_in_at = datetime.fromtimestamp(payload.get("auth_time", payload["iat"]), UTC)
        return Claims(payload["sub"], signed_in_at, payload["exp"])

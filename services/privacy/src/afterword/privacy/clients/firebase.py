"""Client for two Firebase REST APIs: Cloud Messaging, and user lookup and deletion in Identity Toolkit."""

import asyncio
import logging
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from afterword.common.errors import UnavailableError

if TYPE_CHECKING:
    import httpx

REQUEST_TIMEOUT_SECONDS = 5
OAUTH_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
CONTACT_FIELD_BY_FIREBASE_KEY = {"displayName": "name", "email": "email", "phoneNumber": "phone_number"}
log = logging.getLogger(__name__)


class DeliveryResult(StrEnum):
    SENT = "sent"
    DEAD_TOKEN = "dead_token"
    REFUSED = "refused"
    """A permanent error: a retry would fail the same way."""
    RETRYABLE = "retryable"


class FirebaseClient:
    def __init__(self, project: str, emulator_url: str) -> None:
        import httpx  # Slow to import, and most local servers never need it.

        self._http = httpx.AsyncClient(timeout=REQUEST_TIMEOUT_SECONDS, trust_env=not emulator_url)
        self._transport_error = httpx.TransportError
        self._project = project
        self._emulator_url = emulator_url.rstrip("/")
        self._credentials: Any = None
        self._credentials_lock = asyncio.Lock()

    async def close(self) -> None:
        await self._http.aclose()

    async def send_message(self, token: str, message: dict[str, Any]) -> DeliveryResult:
        try:
            response = await self._post_request("fcm", "messages:send", {"message": message | {"token": token}})
        except UnavailableError:
            return DeliveryResult.RETRYABLE
        if response.is_success:
            return DeliveryResult.SENT
        # A bare 404 or 400 can be a configuration error, such as a wrong project, and must not delete a token.
        for detail in _parse_error(response).get("details", []):
            invalid_fields = [violation.get("field") for violation in detail.get("fieldViolations", [])]
            if detail.get("errorCode") == "UNREGISTERED" or "message.token" in invalid_fields:
                return DeliveryResult.DEAD_TOKEN
        log.warning("FCM rejected a push", extra={"status": response.status_code})
        is_retryable = response.status_code == 429 or response.is_server_error
        return DeliveryResult.RETRYABLE if is_retryable else DeliveryResult.REFUSED

    async def fetch_contact_fields(self, uid: str) -> dict[str, str]:
        """Those of `name`, `email` and `phone_number` that user `uid` has. Raises UnavailableError."""
        response = await self._post_request("identitytoolkit", "accounts:lookup", {"localId": [uid]})
        if not response.is_success:
            raise UnavailableError(f"Firebase user lookup returned status {response.status_code}")
        user: dict[str, str] = next(iter(response.json().get("users", [])), {})
        return {name: user[key] for key, name in CONTACT_FIELD_BY_FIREBASE_KEY.items() if user.get(key)}

    async def delete_user(self, uid: str) -> None:
        """Succeeds if user `uid` does not exist. Raises UnavailableError."""
        response = await self._post_request("identitytoolkit", "accounts:delete", {"localId": uid})
        if not response.is_success and not _parse_error(response).get("message", "").startswith("USER_NOT_FOUND"):
            log.warning("Firebase did not delete a user", extra={"status": response.status_code})
            raise UnavailableError("Firebase did not delete the user")

    async def _post_request(self, api: str, method: str, body: dict[str, Any]) -> httpx.Response:
        url_prefix = f"{self._emulator_url}/" if self._emulator_url else "https://"
        token = "owner" if self._emulator_url else await self._get_access_token()
        url = f"{url_prefix}{api}.googleapis.com/v1/projects/{self._project}/{method}"
        try:
            return await self._http.post(url, json=body, headers={"Authorization": f"Bearer {token}"})
        except self._transport_error as error:
            raise UnavailableError("Firebase is unavailable") from error

    async def _get_access_token(self) -> str:
        import google.auth
        from google.auth.exceptions import GoogleAuthError
        from google.auth.transport.requests import Request

        async with self._credentials_lock:
            try:
                if self._credentials is None:
                    self._credentials, _ = await asyncio.to_thread(google.auth.default, [OAUTH_SCOPE])
                if not self._credentials.valid:
                    await asyncio.to_thread(self._credentials.refresh, Request())
            except GoogleAuthError as error:
                log.warning("no Google credentials for Firebase", exc_info=error)
                raise UnavailableError("Firebase is unavailable") from error
            return str(self._credentials.token)


def _parse_error(response: httpx.Response) -> Any:
    """Google's error object, or an empty one if the body is not JSON, as in a proxy's error page."""
    is_json = response.headers.get("content-type", "").startswith("application/json")
    return response.json().get("error", {}) if is_json else {}

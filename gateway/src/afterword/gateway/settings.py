"""The gateway's own settings."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from afterword.common.settings import EnvSettings

LimitClass = Literal["read", "write", "heavy", "failed_auth"]
HOURLY_LIMITS: dict[LimitClass, int] = {"read": 200_000, "write": 100_000, "heavy": 5_000, "failed_auth": 300}
Origin = Annotated[str, Field(pattern=r"^[a-z][a-z0-9+.-]*://[^/\s*]+$")]


class GatewaySettings(EnvSettings):
    auth: Literal["local", "firebase"] = "firebase"
    """Whose user tokens are accepted. `afterword up` defaults to `local`."""
    firebase_project: Annotated[str, Field(alias="GOOGLE_CLOUD_PROJECT")] = ""
    """The Firebase project that ID tokens must be for."""
    firebase_keys_url: str = "https://www.googleapis.com/service_accounts/v1/jwk/securetoken@system.gserviceaccount.com"
    """Where the keys that sign ID tokens are published, as a JWK set."""
    rate_limits: dict[LimitClass, PositiveInt] = HOURLY_LIMITS
    """Requests an hour for each user on each replica, as `read=200000,write=100000`; or `off`. `failed_auth` counts
    both the bad credentials from one address and the uses of each."""
    max_body_bytes: PositiveInt = 32 * 2**20
    """Caps every route's limit on a JSON body. A replica holds four times this in all; further large bodies get 503."""
    max_requests: PositiveInt = 256
    """How many requests a replica works on at once, at most half of them for one user. Any more get 503."""
    read_timeout_seconds: PositiveFloat = 20
    """How long a client may take to send a request's headers, or stall while it sends the body."""
    write_timeout_seconds: PositiveFloat = 60
    """How long a client may stall while it reads a response."""
    upstream_max_requests: PositiveInt = 512
    """How many requests and WebSockets a replica forwards at once for identified users, at most half of them for one
    user. Anonymous callers share as many again. Any more get 503."""
    upstream_timeout_seconds: PositiveFloat = 300
    """How long the upstream may stall while it reads a request or sends a response."""
    upstream_max_duration_seconds: PositiveFloat = 86_400
    """The longest that one forwarded request or WebSocket may last."""
    public_url: str = Field("", pattern=r"^https?://[^/\s]+(/\S*)?$")
    """The URL that clients use, for links that we hand out. By default, the one that the request came to."""
    mcp_allowed_origins: tuple[Origin, ...] = ()
    """Browser origins that may call `/v1/mcp` besides our own, as `https://a.example,http://localhost:6274`."""

    @field_validator("mcp_allowed_origins", mode="before")
    @classmethod
    def _parse_origins(cls, text: str) -> list[str]:
        return [origin.strip().rstrip("/").lower() for origin in text.split(",") if origin.strip()]

    @field_validator("rate_limits", mode="before")
    @classmethod
    def _parse_rate_limits(cls, text: str) -> dict[Any, Any]:
        if text == "off":
            return {}
        limits: dict[Any, Any] = dict(HOURLY_LIMITS)
        for entry in text.split(","):
            limit_class, _, limit = entry.strip().partition("=")
            limits[limit_class] = limit
        return limits

    @model_validator(mode="after")
    def _require_firebase_project(self) -> Self:
        if self.auth == "firebase" and not self.firebase_project:
            raise ValueError("AFTERWORD_AUTH=firebase needs GOOGLE_CLOUD_PROJECT; or set AFTERWORD_AUTH=local")
        return self

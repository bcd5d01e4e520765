"""The one origin that the gateway forwards to."""

import ssl
from dataclasses import dataclass, field

import httpx


@dataclass(frozen=True)
class UpstreamOrigin:
    url: str
    """`http://HOST[:PORT]` or `https://HOST[:PORT]`."""
    tls_context: ssl.SSLContext = field(default_factory=httpx.create_ssl_context)
    """Shared, so that HTTP and WebSockets trust the same authorities: certifi's, or those in `SSL_CERT_FILE`."""

    @property
    def websocket_url(self) -> str:
        return "ws" + self.url.removeprefix("http")

    @property
    def uses_tls(self) -> bool:
        return self.url.startswith("https:")

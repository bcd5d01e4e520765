"""The state that all requests to one replica share."""

import asyncio
from dataclasses import dataclass

from afterword.common.locks import KeyedLock
from afterword.common.rpc.client import ChannelPool
from afterword.gateway.auth.authenticator import Authenticator
from afterword.gateway.auth.caller_identifier import CallerIdentifier
from afterword.gateway.auth.rate_limits import RateLimiter
from afterword.gateway.auth.throttle import AuthThrottle
from afterword.gateway.http.capacity import SharedCapacity
from afterword.gateway.http.stubs import StubPool
from afterword.gateway.settings import GatewaySettings


@dataclass(frozen=True)
class GatewayDependencies:
    settings: GatewaySettings
    channels: ChannelPool
    stubs: StubPool
    authenticator: Authenticator
    caller_identifier: CallerIdentifier
    auth_throttle: AuthThrottle
    rate_limiter: RateLimiter
    request_slots: SharedCapacity
    public_request_slots: SharedCapacity
    """For routes that need no credential, so that they cannot take a user's slot."""
    event_stream_slots: SharedCapacity
    body_bytes: SharedCapacity
    large_body_lock: KeyedLock[str]
    """By uid. Limits each user to one thread of the shared pool."""
    stopping: asyncio.Event
    """Set when shutdown begins, so that event streams end instead of delaying it."""

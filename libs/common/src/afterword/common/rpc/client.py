"""Client channels, whose calls carry a credential, a deadline and the trace, and raise our own errors."""

import time
from collections.abc import AsyncIterator, Callable
from datetime import timedelta
from functools import partialmethod
from typing import Any, cast

import grpc

from afterword.common.background.progress import record_progress
from afterword.common.rpc import MESSAGE_OPTIONS, RPC_TIMEOUT_SECONDS, STREAM_TIMEOUT_SECONDS
from afterword.common.rpc.status import from_rpc_error
from afterword.common.rpc.withheld import WITHHELD_TRAILER, is_counting_withheld, record_withheld
from afterword.common.settings import NetworkSettings, ServiceName
from afterword.common.telemetry import get_trace_carrier
from afterword.common.tokens import Signer

CREDENTIAL_LIFETIME = timedelta(minutes=5)
CHANNEL_OPTIONS = [
    *MESSAGE_OPTIONS,
    ("grpc.service_config", '{"loadBalancingConfig": [{"round_robin": {}}], "healthCheckConfig": {"serviceName": ""}}'),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    # A replica on a failed host closes no connection, so only a keepalive ping detects it.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.use_local_subchannel_pool", 1),
]


class ChannelPool:
    """A channel to each service, for any generated stub: `SourceServiceStub(channels.get_channel("conversations"))`."""

    def __init__(self, caller: str, settings: NetworkSettings) -> None:
        self._caller = caller
        self._settings = settings
        self._signer = Signer(settings.service_secret, "service")
        self._channels: dict[ServiceName, grpc.aio.Channel] = {}
        self._credential = ""
        self._renew_at = 0.0

    def get_channel(self, service: ServiceName) -> grpc.aio.Channel:
        if service not in self._channels:
            address = self._settings.get_address(service)
            ca_file = self._settings.tls_ca
            self._channels[service] = (
                grpc.aio.secure_channel(address, grpc.ssl_channel_credentials(ca_file.read_bytes()), CHANNEL_OPTIONS)
                if ca_file
                else grpc.aio.insecure_channel(address, CHANNEL_OPTIONS)
            )
        return cast(grpc.aio.Channel, _InterceptedChannel(self._channels[service], self._build_metadata))

    async def close(self) -> None:
        for channel in self._channels.values():
            await channel.close()

    def _build_metadata(self) -> tuple[tuple[str, str], ...]:
        if time.time() > self._renew_at:
            self._credential = f"Bearer {self._signer.issue(self._caller, CREDENTIAL_LIFETIME)}"
            self._renew_at = time.time() + CREDENTIAL_LIFETIME.total_seconds() / 2
        return (("authorization", self._credential), *get_trace_carrier().items())


async def _record_withheld_trailer(call: grpc.aio.Call) -> None:
    if is_counting_withheld():
        record_withheld(int((await call.trailing_metadata()).get(WITHHELD_TRAILER) or 0))


class _InterceptedChannel:
    """The subset of a channel that a stub uses. gRPC's own client interceptors cost an extra task for every call."""

    def __init__(self, channel: grpc.aio.Channel, build_metadata: Callable[[], tuple[tuple[str, str], ...]]) -> None:
        self._channel = channel
        self._build_metadata = build_metadata

    def _create_method(self, call_type: str, *args: Any, **kwargs: Any) -> Any:
        start_call = getattr(self._channel, call_type)(*args, **kwargs)
        default_timeout = RPC_TIMEOUT_SECONDS if call_type == "unary_unary" else STREAM_TIMEOUT_SECONDS

        async def call_unary(request: Any, timeout: float = default_timeout) -> Any:
            try:
                call = start_call(request, timeout=timeout, metadata=self._build_metadata())
                response = await call
                await _record_withheld_trailer(call)
                record_progress()
                return response
            except grpc.aio.AioRpcError as error:
                raise from_rpc_error(error) from None

        async def call_streaming(request: Any, timeout: float = default_timeout) -> AsyncIterator[Any]:
            call = start_call(request, timeout=timeout, metadata=self._build_metadata())
            try:
                while (response := await call.read()) is not grpc.aio.EOF:
                    record_progress()
                    yield response
                await _record_withheld_trailer(call)
            except grpc.aio.AioRpcError as error:
                raise from_rpc_error(error) from None
            finally:
                call.cancel()

        return call_streaming if call_type.endswith("stream") else call_unary

    unary_unary = partialmethod(_create_method, "unary_unary")
    unary_stream = partialmethod(_create_method, "unary_stream")
    stream_unary = partialmethod(_create_method, "stream_unary")
    stream_stream = partialmethod(_create_method, "stream_stream")

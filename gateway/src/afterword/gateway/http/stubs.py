"""The gRPC stubs through which routes call the services."""

from collections.abc import Callable
from typing import Any, cast

import grpc

from afterword.common.rpc.client import ChannelPool
from afterword.common.settings import ServiceName


class StubPool:
    def __init__(self, channels: ChannelPool) -> None:
        self._channels = channels
        self._stub_by_type: dict[object, Any] = {}

    def get_stub[Stub](self, stub_type: Callable[[grpc.aio.Channel], Stub]) -> Stub:
        """The shared instance of `stub_type`, connected to the service named by its package, `afterword.api.NAME`."""
        if stub_type not in self._stub_by_type:
            service_name = stub_type.__module__.removeprefix("afterword.api.").partition(".")[0]
            self._stub_by_type[stub_type] = stub_type(self._channels.get_channel(cast(ServiceName, service_name)))
        stub: Stub = self._stub_by_type[stub_type]
        return stub

"""The standard gRPC health service. Probes check it, and our channels watch it to avoid an unready replica."""

import asyncio
from collections.abc import AsyncIterator, Collection

import grpc
from grpc_health.v1 import health_pb2_grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from afterword.common.rpc import Context

LIVENESS = "liveness"
"""The service name that reports liveness. The empty name reports readiness."""


class HealthServicer(health_pb2_grpc.HealthServicer):
    """Unlike gRPC's own servicer it can end its watches, which would otherwise block a graceful stop."""

    def __init__(self, service_names: Collection[str]) -> None:
        self._service_names = service_names
        self._is_ready = self._is_closed = False
        self._changed = asyncio.Event()

    def set_ready(self, is_ready: bool) -> None:
        self._is_ready = is_ready
        changed = self._changed
        self._changed = asyncio.Event()
        changed.set()

    def close(self) -> None:
        self._is_closed = True
        self.set_ready(False)

    async def Check(self, request: HealthCheckRequest, context: Context) -> HealthCheckResponse:
        response = self._get_status(request.service)
        if response.status == HealthCheckResponse.SERVICE_UNKNOWN:
            await context.abort(grpc.StatusCode.NOT_FOUND)
        return response

    async def Watch(self, request: HealthCheckRequest, context: Context) -> AsyncIterator[HealthCheckResponse]:
        while not self._is_closed:
            changed = self._changed
            yield self._get_status(request.service)
            await changed.wait()

    def _get_status(self, name: str) -> HealthCheckResponse:
        if name not in ("", LIVENESS, *self._service_names):
            return HealthCheckResponse(status="SERVICE_UNKNOWN")
        return HealthCheckResponse(status="SERVING" if self._is_ready or name == LIVENESS else "NOT_SERVING")

"""Admits a request for forwarding: it takes a slot, and its account, if we can identify one, is not deleted."""

from contextlib import ExitStack

from starlette.requests import HTTPConnection

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, Owner
from afterword.api.privacy.v1.settings_service_pb2 import GetSettingsRequest
from afterword.api.privacy.v1.settings_service_pb2_grpc import SettingsServiceStub
from afterword.common.errors import UnavailableError
from afterword.gateway.http.admission import build_token_attempt
from afterword.gateway.http.capacity import SharedCapacity
from afterword.gateway.http.dependencies import GatewayDependencies
from afterword.gateway.http.statuses import ForwardingLoopError
from afterword.gateway.http.upstream.messages import VIA_VALUE

UPSTREAM_SCHEME = "upstream"


class UpstreamAdmission:
    """Authentication is left to the upstream, so a missing or unrecognized credential is admitted as anonymous."""

    def __init__(self, dependencies: GatewayDependencies) -> None:
        self._dependencies = dependencies
        self._user_slots = SharedCapacity(dependencies.settings.upstream_max_requests)
        self._anonymous_slots = SharedCapacity(dependencies.settings.upstream_max_requests)

    async def admit_connection(self, connection: HTTPConnection, reservations: ExitStack) -> Owner | None:
        """Return the caller, or None if anonymous. Its slot is held until `reservations` closes."""
        if any(VIA_VALUE in value for value in connection.headers.getlist("via")):
            raise ForwardingLoopError("AFTERWORD_UPSTREAM_URL leads back to the gateway")
        words = connection.headers.get("authorization", "").split()  # The upstream may accept any scheme name.
        owner = await self.identify_caller(connection, words[-1]) if words else None
        if owner is None:
            address = connection.client.host if connection.client else ""
            reservations.enter_context(self._anonymous_slots.reserve_unit(address))
        else:
            reservations.enter_context(self._user_slots.reserve_unit(owner.uid))
            await self.require_open_account(owner)
        return owner

    async def identify_caller(self, connection: HTTPConnection, token: str) -> Owner | None:
        """An unrecognized `token` is not recorded as a failed attempt, since it may be valid at the upstream."""
        async with self._dependencies.auth_throttle.queue_check(
            build_token_attempt(connection, UPSTREAM_SCHEME, token)
        ):
            return await self._dependencies.caller_identifier.identify_token(token)

    async def require_open_account(self, owner: Owner) -> None:
        """Raises AccountClosedError if the fence rejects `owner`, and UnavailableError if it cannot be read."""
        request = GetSettingsRequest(owner=owner)
        request.owner.surface = SURFACE_APP  # Only the fence's verdict is used; the settings are discarded.
        try:
            await self._dependencies.stubs.get_stub(SettingsServiceStub).GetSettings(request)
        except UnavailableError:
            raise UnavailableError(
                "The account's deletion state is unavailable",
                detail={"code": "account_deletion_state_unavailable", "retryable": True},
            ) from None

"""Converts a request's credential into the Owner that every RPC carries."""

import re
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import TYPE_CHECKING

from starlette.requests import Request

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, Owner
from afterword.api.privacy.v1 import integration_service_pb2 as integration_pb
from afterword.api.privacy.v1 import key_service_pb2 as key_pb
from afterword.api.privacy.v1.integration_service_pb2_grpc import IntegrationServiceStub
from afterword.api.privacy.v1.key_service_pb2_grpc import KeyServiceStub
from afterword.common.errors import UnauthenticatedError
from afterword.common.rpc.client import ChannelPool
from afterword.gateway.auth.user_tokens import ExpiredTokenError, TokenVerifier
from afterword.gateway.openapi.operation import Operation

if TYPE_CHECKING:
    from afterword.api.privacy.v1.integration_service_pb2_grpc import IntegrationServiceAsyncStub
    from afterword.api.privacy.v1.key_service_pb2_grpc import KeyServiceAsyncStub

INTEGRATION_SCHEME = "integrationBearer"
DEVICE_HEADERS = ("X-App-Platform", "X-Device-Id-Hash")
DEVICE_ID_PATTERN = re.compile(r"(android|ios|linux|macos|web|windows)_[0-9a-f]{8}")
KEY_MANAGEMENT_PATHS = ("/v1/dev/keys", "/v1/mcp/keys")


class Authenticator:
    """Has one method for each security scheme of the OpenAPI document. No scheme accepts another's credential."""

    def __init__(self, token_verifier: TokenVerifier, channels: ChannelPool) -> None:
        self._token_verifier = token_verifier
        self._channels = channels
        self._method_by_scheme: dict[str, Callable[[Request, Operation], Awaitable[Owner]]] = {
            "firebaseBearer": self._authenticate_user_token,
            "developerApiKey": self._authenticate_developer_key,
            "mcpApiKey": self._authenticate_mcp_key,
            "mcpBearer": self._authenticate_mcp_key,
            INTEGRATION_SCHEME: self._authenticate_integration,
        }

    async def authenticate_request(self, request: Request, operation: Operation) -> Owner:
        """Raises UnauthenticatedError for a bad credential, and PermissionDeniedError for a missing scope."""
        assert operation.scheme, f"{operation.name} has no security scheme"
        return await self._method_by_scheme[operation.scheme](request, operation)

    async def _authenticate_user_token(self, request: Request, operation: Operation) -> Owner:
        if "authorization" not in request.headers:
            raise UnauthenticatedError("Authorization header not found")
        token = _get_bearer_token(request)
        is_key_management = operation.path.startswith(KEY_MANAGEMENT_PATHS)
        detail = "Invalid authentication credentials" if is_key_management else "Invalid authorization token"
        try:
            claims = await self._token_verifier.verify_token(token) if token else None
        except ExpiredTokenError:
            raise ExpiredTokenError(detail) from None
        if not claims or not claims.subject:
            raise UnauthenticatedError(detail)
        owner = Owner(uid=claims.subject, surface=SURFACE_APP, device_id=_get_device_id(request))
        owner.credential_issued_at.FromDatetime(claims.issued_at)
        return owner

    async def _authenticate_developer_key(self, request: Request, operation: Operation) -> Owner:
        assert operation.scope, f"{operation.name} has no x-scope"
        return await self._authenticate_key(request, key_pb.KEY_FAMILY_DEVELOPER, operation.scope)

    async def _authenticate_mcp_key(self, request: Request, operation: Operation) -> Owner:
        """A REST route's scope is its `x-scope`, or follows from its resource and method. Tools have their own."""
        resource = operation.path.removeprefix("/v1/mcp/").partition("/")[0].replace("-", "_")
        access = "read" if operation.method == "GET" else "write"
        scope = "" if resource == "sse" else operation.scope or f"{resource}.{access}"
        try:
            return await self._authenticate_key(request, key_pb.KEY_FAMILY_MCP, scope)
        except UnauthenticatedError as error:
            error.headers["WWW-Authenticate"] = "Bearer"
            raise

    async def _authenticate_integration(self, request: Request, operation: Operation) -> Owner:
        key = _require_api_key(request)
        parameters = operation.parse_parameters(path=request.path_params, query=request.query_params, headers={})
        assert operation.scope, f"{operation.name} has no x-scope"
        rpc_request = integration_pb.AuthenticateIntegrationRequest(
            app_id=parameters["app_id"],
            key=key,
            uid=parameters["uid"],
            capability=integration_pb.Capability.Value(f"CAPABILITY_{operation.scope.upper()}"),
        )
        response = await self._integration_stub.AuthenticateIntegration(rpc_request)
        return response.owner

    async def _authenticate_key(self, request: Request, family: key_pb.KeyFamily.ValueType, scope: str) -> Owner:
        """Never cached, so that revoking a key takes effect immediately."""
        rpc_request = key_pb.AuthenticateKeyRequest(family=family, key=_require_api_key(request), required_scope=scope)
        response = await self._key_stub.AuthenticateKey(rpc_request)
        response.owner.device_id = _get_device_id(request)
        request.state.key_permissions = response
        return response.owner

    @cached_property
    def _key_stub(self) -> KeyServiceAsyncStub:
        return KeyServiceStub(self._channels.get_channel("privacy"))

    @cached_property
    def _integration_stub(self) -> IntegrationServiceAsyncStub:
        return IntegrationServiceStub(self._channels.get_channel("privacy"))


def get_key_permissions(request: Request) -> key_pb.AuthenticateKeyResponse:
    """The scopes and grants of the developer or MCP key that authenticated `request`."""
    permissions: key_pb.AuthenticateKeyResponse = request.state.key_permissions
    return permissions


def _get_bearer_token(request: Request) -> str | None:
    match request.headers.get("authorization", "").split():
        case [scheme, token] if scheme.lower() == "bearer":
            return token
        case _:
            return None


def _require_api_key(request: Request) -> str:
    key = _get_bearer_token(request)
    if not key:
        raise UnauthenticatedError("Missing or invalid Authorization header. Must be 'Bearer API_KEY'")
    return key


def _get_device_id(request: Request) -> str:
    """`{platform}_{hash}`, or an empty string unless both `DEVICE_HEADERS` are well formed."""
    device_id = "_".join(request.headers.get(name, "").strip().lower() for name in DEVICE_HEADERS)
    return device_id if DEVICE_ID_PATTERN.fullmatch(device_id) else ""

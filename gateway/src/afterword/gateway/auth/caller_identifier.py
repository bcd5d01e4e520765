"""Identifies the account behind a credential of any type, for requests that the upstream authenticates."""

from afterword.api.common.v1.owner_pb2 import SURFACE_APP, Owner
from afterword.api.privacy.v1 import key_service_pb2 as key_pb
from afterword.api.privacy.v1.key_service_pb2_grpc import KeyServiceStub
from afterword.common.errors import InvalidArgumentError, UnauthenticatedError
from afterword.common.rpc.client import ChannelPool
from afterword.gateway.auth.user_tokens import TokenVerifier

KEY_FAMILY_BY_PREFIX = {"omi_dev_": key_pb.KEY_FAMILY_DEVELOPER, "omi_mcp_": key_pb.KEY_FAMILY_MCP}


class CallerIdentifier:
    """Checks no scope, so its result must never grant access."""

    def __init__(self, token_verifier: TokenVerifier, channels: ChannelPool) -> None:
        self._token_verifier = token_verifier
        self._channels = channels

    async def identify_token(self, token: str) -> Owner | None:
        """The owner of a valid user token, developer key or MCP key; None for any other `token`."""
        try:
            for prefix, family in KEY_FAMILY_BY_PREFIX.items():
                if token.startswith(prefix):
                    return await self._identify_key(family, token)
            claims = await self._token_verifier.verify_token(token)
        except UnauthenticatedError, InvalidArgumentError:
            return None
        if not claims or not claims.subject:
            return None
        owner = Owner(uid=claims.subject, surface=SURFACE_APP)
        owner.credential_issued_at.FromDatetime(claims.issued_at)
        return owner

    async def _identify_key(self, family: key_pb.KeyFamily.ValueType, key: str) -> Owner:
        stub = KeyServiceStub(self._channels.get_channel("privacy"))
        response = await stub.AuthenticateKey(key_pb.AuthenticateKeyRequest(family=family, key=key))
        return response.owner

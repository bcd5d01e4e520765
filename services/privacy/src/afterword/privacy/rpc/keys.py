from afterword.api.privacy.v1 import key_service_pb2 as pb
from afterword.api.privacy.v1.key_service_pb2_grpc import KeyServiceServicer
from afterword.common.rpc import Context
from afterword.privacy.app import keys
from afterword.privacy.app.dependencies import PrivacyDependencies
from afterword.privacy.domain.access import require_app_surface
from afterword.privacy.domain.keys import FAMILIES


class KeyServicer(KeyServiceServicer):
    def __init__(self, dependencies: PrivacyDependencies) -> None:
        self._dependencies = dependencies

    async def ListKeys(self, request: pb.ListKeysRequest, context: Context) -> pb.ListKeysResponse:
        owner = require_app_surface(request.owner)
        return pb.ListKeysResponse(keys=await keys.list_keys(self._dependencies, owner, FAMILIES[request.family]))

    async def CreateKey(self, request: pb.CreateKeyRequest, context: Context) -> pb.CreateKeyResponse:
        owner = require_app_surface(request.owner)
        scopes = request.scopes.names if request.HasField("scopes") else None
        key = await keys.create_key(self._dependencies, owner, FAMILIES[request.family], request.name, scopes)
        return pb.CreateKeyResponse(key=key)

    async def RevokeKey(self, request: pb.RevokeKeyRequest, context: Context) -> pb.RevokeKeyResponse:
        owner = require_app_surface(request.owner)
        await keys.revoke_key(self._dependencies, owner, FAMILIES[request.family], request.key_id)
        return pb.RevokeKeyResponse()

    async def AuthenticateKey(self, request: pb.AuthenticateKeyRequest, context: Context) -> pb.AuthenticateKeyResponse:
        return await keys.authenticate_key(
            self._dependencies, FAMILIES[request.family], request.key, request.required_scope
        )

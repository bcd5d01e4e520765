"""Creation, listing and revocation of developer and MCP keys."""

from collections.abc import Sequence

from google.protobuf.message import Message
from starlette.responses import Response

from afterword.api.privacy.v1 import key_service_pb2 as pb
from afterword.api.privacy.v1.key_service_pb2_grpc import KeyServiceStub
from afterword.common.errors import UnavailableError
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.route_table import RouteTable

routes = RouteTable()


def _register_key_routes(path: str, family: pb.KeyFamily.ValueType) -> None:
    @routes.register_handler(f"GET {path}", pb.ListKeysRequest)
    async def list_keys(context: RequestContext) -> Sequence[Message]:
        request = context.build_message(pb.ListKeysRequest, family=family)
        response = await context.get_stub(KeyServiceStub).ListKeys(request)
        return response.keys

    @routes.register_handler(f"POST {path}", pb.CreateKeyRequest)
    async def create_key(context: RequestContext) -> Message:
        scope_names = context.get_input("scopes")
        scopes = None if scope_names is None else pb.Scopes(names=scope_names)
        request = context.build_message(pb.CreateKeyRequest, family=family, scopes=scopes)
        response = await context.get_stub(KeyServiceStub).CreateKey(request)
        return response.key

    @routes.register_handler(f"DELETE {path}/{{key_id}}", pb.RevokeKeyRequest)
    async def revoke_key(context: RequestContext) -> Response:
        request = context.build_message(pb.RevokeKeyRequest, family=family)
        try:
            await context.get_stub(KeyServiceStub).RevokeKey(request)
        except UnavailableError as error:
            if isinstance(error.detail, dict):  # The account fence's error, which has its own released body.
                raise
            raise UnavailableError("API key revocation temporarily unavailable") from error
        return Response(status_code=204)


_register_key_routes("/v1/dev/keys", pb.KEY_FAMILY_DEVELOPER)
_register_key_routes("/v1/mcp/keys", pb.KEY_FAMILY_MCP)

from afterword.api.privacy.v1 import integration_service_pb2 as pb
from afterword.api.privacy.v1.integration_service_pb2_grpc import IntegrationServiceServicer
from afterword.common.rpc import Context
from afterword.privacy.app import integrations
from afterword.privacy.app.dependencies import PrivacyDependencies
from afterword.privacy.domain.access import require_app_surface


class IntegrationServicer(IntegrationServiceServicer):
    def __init__(self, dependencies: PrivacyDependencies) -> None:
        self._dependencies = dependencies

    async def RegisterIntegration(
        self, request: pb.RegisterIntegrationRequest, context: Context
    ) -> pb.RegisterIntegrationResponse:
        key = await integrations.register_integration(self._dependencies, request.app_id, request.capabilities)
        return pb.RegisterIntegrationResponse(key=key)

    async def RemoveIntegration(
        self, request: pb.RemoveIntegrationRequest, context: Context
    ) -> pb.RemoveIntegrationResponse:
        await integrations.remove_integration(self._dependencies, request.app_id)
        return pb.RemoveIntegrationResponse()

    async def SetIntegrationEnabled(
        self, request: pb.SetIntegrationEnabledRequest, context: Context
    ) -> pb.SetIntegrationEnabledResponse:
        owner = require_app_surface(request.owner)
        await integrations.set_integration_enabled(
            self._dependencies,
            owner,
            request.app_id,
            enabled=request.enabled,
            restricted_access=request.restricted_access,
        )
        return pb.SetIntegrationEnabledResponse()

    async def AuthenticateIntegration(
        self, request: pb.AuthenticateIntegrationRequest, context: Context
    ) -> pb.AuthenticateIntegrationResponse:
        owner = await integrations.authenticate_integration(
            self._dependencies, request.app_id, request.key, request.uid, request.capability
        )
        return pb.AuthenticateIntegrationResponse(owner=owner)

from afterword.api.privacy.v1 import interruption_service_pb2 as pb
from afterword.api.privacy.v1.interruption_service_pb2_grpc import InterruptionServiceServicer
from afterword.common.rpc import Context
from afterword.privacy.app import interruptions
from afterword.privacy.app.dependencies import PrivacyDependencies
from afterword.privacy.domain.access import require_app_surface


class InterruptionServicer(InterruptionServiceServicer):
    def __init__(self, dependencies: PrivacyDependencies) -> None:
        self._dependencies = dependencies

    async def GetInterruptions(
        self, request: pb.GetInterruptionsRequest, context: Context
    ) -> pb.GetInterruptionsResponse:
        owner = require_app_surface(request.owner)
        state = await interruptions.get_interruptions(self._dependencies, owner)
        return pb.GetInterruptionsResponse(interruptions=state)

    async def UpdateInterruptions(
        self, request: pb.UpdateInterruptionsRequest, context: Context
    ) -> pb.UpdateInterruptionsResponse:
        owner = require_app_surface(request.owner)
        state = await interruptions.update_interruptions(
            self._dependencies, owner, request.settings, request.update_mask.paths
        )
        return pb.UpdateInterruptionsResponse(interruptions=state)

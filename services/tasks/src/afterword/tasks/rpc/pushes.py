"""PushSourceService."""

from afterword.api.common.v1 import push_source_service_pb2 as pb
from afterword.api.common.v1.push_source_service_pb2_grpc import PushSourceServiceServicer
from afterword.common.rpc import Context
from afterword.tasks.app import pushes
from afterword.tasks.app.dependencies import TaskDependencies


class PushSourceServicer(PushSourceServiceServicer):
    def __init__(self, dependencies: TaskDependencies) -> None:
        self._dependencies = dependencies

    async def GetPush(self, request: pb.GetPushRequest, context: Context) -> pb.GetPushResponse:
        push = await pushes.get_push(self._dependencies, request.owner, request.kind, request.subject_id)
        return pb.GetPushResponse(push=push)

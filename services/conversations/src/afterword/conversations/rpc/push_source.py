"""PushSourceService, which supplies the content of this service's push notifications."""

from afterword.api.common.v1 import push_source_service_pb2 as pb
from afterword.api.common.v1.push_source_service_pb2_grpc import PushSourceServiceServicer
from afterword.common.rpc import Context
from afterword.conversations.app import notifications
from afterword.conversations.app.dependencies import ConversationDependencies


class PushSourceServicer(PushSourceServiceServicer):
    def __init__(self, dependencies: ConversationDependencies) -> None:
        self._dependencies = dependencies

    async def GetPush(self, request: pb.GetPushRequest, context: Context) -> pb.GetPushResponse:
        push = await notifications.get_merge_notification(
            self._dependencies, request.owner, request.kind, request.subject_id
        )
        return pb.GetPushResponse(push=push)

"""WorkstreamService: work intents, workstreams, and their events, artifacts and checkpoints."""

from afterword.api.tasks.v1 import workstream_service_pb2 as pb
from afterword.api.tasks.v1.workstream_service_pb2_grpc import WorkstreamServiceServicer
from afterword.common.rpc import Context
from afterword.tasks.app.planning import link_import, work_intents, workstream_queries, workstreams
from afterword.tasks.app.planning.dependencies import PlanningDependencies


class WorkstreamServicer(WorkstreamServiceServicer):
    def __init__(self, dependencies: PlanningDependencies) -> None:
        self._dependencies = dependencies

    async def ResolveWorkIntent(
        self, request: pb.ResolveWorkIntentRequest, context: Context
    ) -> pb.ResolveWorkIntentResponse:
        receipt = await work_intents.resolve_work_intent(self._dependencies, request)
        return pb.ResolveWorkIntentResponse(receipt=receipt)

    async def GetWorkstream(self, request: pb.GetWorkstreamRequest, context: Context) -> pb.GetWorkstreamResponse:
        return await workstream_queries.get_workstream_detail(self._dependencies, request.owner, request.workstream_id)

    async def UpdateWorkstream(
        self, request: pb.UpdateWorkstreamRequest, context: Context
    ) -> pb.UpdateWorkstreamResponse:
        workstream = await workstreams.update_workstream(self._dependencies, request)
        return pb.UpdateWorkstreamResponse(workstream=workstream)

    async def AppendWorkstreamEvent(
        self, request: pb.AppendWorkstreamEventRequest, context: Context
    ) -> pb.AppendWorkstreamEventResponse:
        event = await workstreams.append_workstream_event(self._dependencies, request)
        return pb.AppendWorkstreamEventResponse(event=event)

    async def ListWorkstreamEvents(
        self, request: pb.ListWorkstreamEventsRequest, context: Context
    ) -> pb.ListWorkstreamEventsResponse:
        events = await workstream_queries.list_workstream_events(
            self._dependencies, request.owner, request.workstream_id, request.after_sequence, request.limit
        )
        return pb.ListWorkstreamEventsResponse(events=events)

    async def CreateArtifact(self, request: pb.CreateArtifactRequest, context: Context) -> pb.CreateArtifactResponse:
        artifact = await workstreams.create_artifact(self._dependencies, request)
        return pb.CreateArtifactResponse(artifact=artifact)

    async def ListArtifacts(self, request: pb.ListArtifactsRequest, context: Context) -> pb.ListArtifactsResponse:
        artifacts = await workstream_queries.list_artifacts(
            self._dependencies, request.owner, request.workstream_id, request.limit
        )
        return pb.ListArtifactsResponse(artifacts=artifacts)

    async def ChangeArtifactStatus(
        self, request: pb.ChangeArtifactStatusRequest, context: Context
    ) -> pb.ChangeArtifactStatusResponse:
        artifact = await workstreams.change_artifact_status(self._dependencies, request)
        return pb.ChangeArtifactStatusResponse(artifact=artifact)

    async def PutCheckpoint(self, request: pb.PutCheckpointRequest, context: Context) -> pb.PutCheckpointResponse:
        checkpoint = await workstreams.put_checkpoint(self._dependencies, request)
        return pb.PutCheckpointResponse(checkpoint=checkpoint)

    async def ListCheckpoints(self, request: pb.ListCheckpointsRequest, context: Context) -> pb.ListCheckpointsResponse:
        checkpoints = await workstream_queries.list_checkpoints(
            self._dependencies, request.owner, request.workstream_id
        )
        return pb.ListCheckpointsResponse(checkpoints=checkpoints)

    async def ImportTaskGoalLinks(
        self, request: pb.ImportTaskGoalLinksRequest, context: Context
    ) -> pb.ImportTaskGoalLinksResponse:
        return await link_import.import_task_goal_links(self._dependencies, request)

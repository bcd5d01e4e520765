"""CandidateService."""

from afterword.api.tasks.v1 import candidate_service_pb2 as pb
from afterword.api.tasks.v1.candidate_service_pb2_grpc import CandidateServiceServicer
from afterword.common.rpc import Context
from afterword.tasks.app import candidate_queries, candidates
from afterword.tasks.app.dependencies import TaskDependencies


class CandidateServicer(CandidateServiceServicer):
    def __init__(self, dependencies: TaskDependencies) -> None:
        self._dependencies = dependencies

    async def GetTaskControl(self, request: pb.GetTaskControlRequest, context: Context) -> pb.GetTaskControlResponse:
        generation = await candidate_queries.get_account_generation(self._dependencies, request.owner)
        if generation is None:
            return pb.GetTaskControlResponse(workflow_mode="off")
        return pb.GetTaskControlResponse(workflow_mode="read", account_generation=generation, chat_first_ui=True)

    async def ListCandidates(self, request: pb.ListCandidatesRequest, context: Context) -> pb.ListCandidatesResponse:
        page = await candidate_queries.list_candidates(self._dependencies, request.owner, request)
        return pb.ListCandidatesResponse(candidates=page.items, has_more=page.has_more)

    async def GetCandidate(self, request: pb.GetCandidateRequest, context: Context) -> pb.GetCandidateResponse:
        candidate = await candidate_queries.get_candidate(self._dependencies, request.owner, request.candidate_id)
        return pb.GetCandidateResponse(candidate=candidate)

    async def CreateCandidate(self, request: pb.CreateCandidateRequest, context: Context) -> pb.CreateCandidateResponse:
        candidate = await candidates.create_candidate(
            self._dependencies, request.owner, request.proposal, request.request_id, request.account_generation
        )
        return pb.CreateCandidateResponse(candidate=candidate)

    async def AcceptCandidate(self, request: pb.AcceptCandidateRequest, context: Context) -> pb.AcceptCandidateResponse:
        resolution = await candidates.accept_candidate(
            self._dependencies, request.owner, request.candidate_id, request.account_generation
        )
        return pb.AcceptCandidateResponse(resolution=resolution)

    async def RejectCandidate(self, request: pb.RejectCandidateRequest, context: Context) -> pb.RejectCandidateResponse:
        resolution = await candidates.reject_candidate(
            self._dependencies, request.owner, request.candidate_id, request.account_generation, request.reason
        )
        return pb.RejectCandidateResponse(resolution=resolution)

    async def ExpireCandidate(self, request: pb.ExpireCandidateRequest, context: Context) -> pb.ExpireCandidateResponse:
        resolution = await candidates.expire_candidate(
            self._dependencies, request.owner, request.candidate_id, request.account_generation, request.reason
        )
        return pb.ExpireCandidateResponse(resolution=resolution)

    async def DrainIntegrations(
        self, request: pb.DrainIntegrationsRequest, context: Context
    ) -> pb.DrainIntegrationsResponse:
        row_count = await candidates.drain_integrations(
            self._dependencies, request.owner, request.account_generation, request.limit
        )
        return pb.DrainIntegrationsResponse(scheduled=row_count)

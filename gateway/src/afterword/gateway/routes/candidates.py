"""Candidates and task control."""

from typing import Any

from afterword.api.tasks.v1 import candidate_service_pb2 as pb
from afterword.api.tasks.v1.candidate_pb2 import CANDIDATE_ACTION_CREATE, Candidate
from afterword.api.tasks.v1.candidate_service_pb2_grpc import CandidateServiceStub
from afterword.common.codec import rest_codec
from afterword.gateway.http.route_table import RouteTable

CANDIDATE_PATH = "/v1/candidates/{candidate_id}"


def _encode_candidate(candidate: Candidate) -> dict[str, Any]:
    """The released `task_change` has two more keys for a change to an existing task than for a creation."""
    encoded = rest_codec.encode(candidate)
    if candidate.proposed_action != CANDIDATE_ACTION_CREATE:
        encoded["task_change"] = {"status": None, "superseded_by": None} | encoded["task_change"]
    return encoded


def _render_candidate(response: pb.CreateCandidateResponse | pb.GetCandidateResponse) -> dict[str, Any]:
    return _encode_candidate(response.candidate)


def _render_page(response: pb.ListCandidatesResponse) -> dict[str, Any]:
    candidates = [_encode_candidate(candidate) for candidate in response.candidates]
    return {"candidates": candidates, "has_more": response.has_more}


routes = RouteTable()
routes.forward_to("GET /v1/candidates/control", CandidateServiceStub, "GetTaskControl")
routes.forward_to("GET /v1/candidates", CandidateServiceStub, "ListCandidates", render=_render_page)
routes.forward_to(
    "POST /v1/candidates",
    CandidateServiceStub,
    "CreateCandidate",
    body_field="proposal",
    render=_render_candidate,
    requires_time_offset=True,
)
routes.forward_to(f"GET {CANDIDATE_PATH}", CandidateServiceStub, "GetCandidate", render=_render_candidate)
routes.forward_to(f"POST {CANDIDATE_PATH}/accept", CandidateServiceStub, "AcceptCandidate", response_field="resolution")
routes.forward_to(f"POST {CANDIDATE_PATH}/reject", CandidateServiceStub, "RejectCandidate", response_field="resolution")
routes.forward_to(f"POST {CANDIDATE_PATH}/expire", CandidateServiceStub, "ExpireCandidate", response_field="resolution")
routes.forward_to("POST /v1/candidates/integrations/drain", CandidateServiceStub, "DrainIntegrations")

"""The people whom speakers are assigned to."""

from collections.abc import Sequence
from typing import Any

from starlette.responses import Response

from afterword.api.conversations.v1 import directory_service_pb2 as pb
from afterword.api.conversations.v1.directory_service_pb2_grpc import DirectoryServiceStub
from afterword.common.errors import InvalidArgumentError
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.responses import render_no_content
from afterword.gateway.http.route_table import RouteTable
from afterword.gateway.openapi.problems import build_missing_problem

PEOPLE_PATH = "/v1/users/people"
PERSON_PATH = f"{PEOPLE_PATH}/{{person_id}}"
SAMPLE_PATH_PREFIX = "/v1/speech-samples/"


def _render_sample(response: pb.ReadSpeechSampleResponse) -> Response:
    return Response(response.wav, headers={"Cache-Control": "private, max-age=3600"}, media_type="audio/wav")


routes = RouteTable()
routes.forward_to(f"POST {PEOPLE_PATH}", DirectoryServiceStub, "CreatePerson", response_field="person")
routes.forward_to(f"DELETE {PERSON_PATH}", DirectoryServiceStub, "DeletePerson", render=render_no_content)
routes.forward_to(f"GET {SAMPLE_PATH_PREFIX}{{token}}", DirectoryServiceStub, "ReadSpeechSample", render=_render_sample)


@routes.register_handler(f"GET {PEOPLE_PATH}", pb.ListPeopleRequest, handled=["include_speech_samples"])
async def list_people(context: RequestContext) -> Sequence[pb.Person]:
    request = context.build_message(pb.ListPeopleRequest, sample_url_prefix=_build_sample_url_prefix(context))
    response = await context.get_stub(DirectoryServiceStub).ListPeople(request)
    return response.people


@routes.register_handler(f"GET {PERSON_PATH}", pb.GetPersonRequest, handled=["include_speech_samples"])
async def get_person(context: RequestContext) -> pb.Person:
    request = context.build_message(pb.GetPersonRequest, sample_url_prefix=_build_sample_url_prefix(context))
    response = await context.get_stub(DirectoryServiceStub).GetPerson(request)
    return response.person


@routes.register_handler(f"PATCH {PERSON_PATH}/name", pb.RenamePersonRequest, handled=["value"])
async def rename_person(context: RequestContext) -> dict[str, Any]:
    name = context.parameters["value"] if context.parameters["value"] is not None else context.get_input("name")
    if name is None:
        raise InvalidArgumentError.from_problems([build_missing_problem(["query", "value"])])
    request = context.build_message(pb.RenamePersonRequest, name=name)
    await context.get_stub(DirectoryServiceStub).RenamePerson(request)
    return {"status": "ok"}


def _build_sample_url_prefix(context: RequestContext) -> str:
    return context.public_url + SAMPLE_PATH_PREFIX if context.parameters["include_speech_samples"] else ""

"""A misspelt name in a route fails when the route is added, or in mypy. It is never dropped silently."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1.capture_service_pb2 import CreateFromSegmentsRequest
from afterword.api.conversations.v1.conversation_service_pb2_grpc import ConversationServiceStub
from afterword.api.tasks.v1 import goal_service_pb2 as pb
from afterword.api.tasks.v1.goal_service_pb2_grpc import GoalServiceStub
from afterword.common.errors import StartupError
from afterword.gateway.http.context import RequestContext
from afterword.gateway.http.input_mapping import InputMapping, RouteDefinitionError
from afterword.gateway.http.route_table import RouteTable
from afterword.gateway.mcp.tools import Tool
from afterword.gateway.openapi.operation import Operation
from afterword.gateway.openapi.projection import Projection

ROOT = Path(__file__).parents[3]
GET_GOAL = "GET /v1/goals/{goal_id}"
CREATE_GOAL = "POST /v1/goals"
GET_HISTORY = "GET /v1/goals/{goal_id}/history"


def render_goal(response: pb.GetGoalResponse):
    return response.goal


def build_schema(**properties):
    return {"type": "object", "properties": properties}


def build_context(message_type, parameters=None, body=None):
    operation = Operation("POST", "/v1/conversations/from-segments")
    return RequestContext(None, None, operation, InputMapping([message_type]), Owner(uid="ana"), parameters or {}, body)


def test_a_valid_route_takes_one_call():
    routes = RouteTable()
    routes.forward_to(CREATE_GOAL, GoalServiceStub, "CreateGoal", body_field="goal", response_field="goal")
    routes.forward_to(GET_GOAL, GoalServiceStub, "GetGoal", render=render_goal)
    routes.forward_to(GET_HISTORY, GoalServiceStub, "GetGoal", ignored=["days"])
    assert [route.operation.name for route in routes] == [CREATE_GOAL, GET_GOAL, GET_HISTORY]


@pytest.mark.parametrize(
    ("name", "rpc_name", "options", "expected"),
    [
        ("GET /v1/gaols", "GetGoal", {}, "has no such operation"),
        (GET_GOAL, "GetGaol", {}, "GoalService has no unary RPC 'GetGaol'"),
        (GET_GOAL, "GetGoal", {"response_field": "gaol"}, "GetGoalResponse has no field 'gaol'"),
        (GET_GOAL, "GetGoal", {"render": lambda response: response.gaol}, "annotated as GetGoalResponse"),
        (GET_GOAL, "DeleteGoal", {"render": render_goal}, "annotated as DeleteGoalResponse"),
        (GET_GOAL, "GetGoal", {"response_field": "goal", "response_body": {}}, "mutually exclusive"),
        (CREATE_GOAL, "CreateGoal", {"body_field": "gaol"}, "body_field 'gaol' is not a message field"),
        (CREATE_GOAL, "CreateGoal", {"body_field": "request_id"}, "body_field 'request_id' is not a message field"),
        (CREATE_GOAL, "CreateGoal", {}, "'title'"),
        (GET_HISTORY, "GetGoal", {}, "inputs ['days'] match no field of [GetGoalRequest]"),
        (GET_HISTORY, "GetGoal", {"ignored": ["dyas"]}, "['dyas'], which are not inputs"),
        (GET_HISTORY, "ListGoalHistory", {"ignored": ["days"]}, "['days'], which are fields"),
    ],
)
def test_an_invalid_forwarded_route_fails_when_added(name, rpc_name, options, expected):
    with pytest.raises(RouteDefinitionError, match=re.escape(expected)):
        RouteTable().forward_to(name, GoalServiceStub, rpc_name, **options)


def test_a_streaming_rpc_cannot_be_forwarded():
    with pytest.raises(RouteDefinitionError, match="no unary RPC 'ListPhotos'"):
        RouteTable().forward_to("GET /v1/conversations/{conversation_id}/photos", ConversationServiceStub, "ListPhotos")


def test_a_misspelt_option_fails_when_the_route_is_added():
    with pytest.raises(TypeError, match="limit_clas"):
        RouteTable().forward_to(GET_GOAL, GoalServiceStub, "GetGoal", limit_clas="heavy")


def test_a_route_with_a_handler_must_account_for_every_input():
    RouteTable().register_handler(GET_HISTORY, pb.GetGoalRequest, handled=["days"])
    with pytest.raises(RouteDefinitionError, match=re.escape("inputs ['days', 'goal_id'] match no field")):
        RouteTable().register_handler(GET_HISTORY)
    with pytest.raises(RouteDefinitionError, match=re.escape("['dyas'], which are not inputs")):
        RouteTable().register_handler(GET_HISTORY, pb.GetGoalRequest, handled=["dyas"])


@pytest.mark.parametrize(
    ("parameter_names", "body_schema", "path"),
    [
        (["langauge"], {}, "langauge"),
        ([], build_schema(langauge={}), "langauge"),
        ([], {"anyOf": [build_schema(langauge={}), {"type": "null"}]}, "langauge"),
        ([], build_schema(geolocation=build_schema(latitud={})), "geolocation.latitud"),
        ([], build_schema(transcript_segments={"items": build_schema(txet={})}), "transcript_segments.txet"),
        (["language"], build_schema(language={}), "language"),
        ([], build_schema(owner={}), "owner"),
    ],
    ids=["parameter", "property", "in_union", "in_object", "in_array", "shadowed_by_parameter", "gateway_field"],
)
def test_an_input_that_reaches_no_field_fails_unless_it_is_declared(parameter_names, body_schema, path):
    with pytest.raises(RouteDefinitionError, match=re.escape(f"inputs ['{path}'] match no field")):
        InputMapping([CreateFromSegmentsRequest]).check_inputs("route", parameter_names, body_schema)
    InputMapping([CreateFromSegmentsRequest], handled=[path]).check_inputs("route", parameter_names, body_schema)


def test_a_misspelt_tool_argument_fails_when_the_tool_is_defined():
    with pytest.raises(RouteDefinitionError, match=re.escape("get_goal: inputs ['gaol_id']")):

        class GetGoal(Tool, scope="goals.read", mapping=InputMapping([pb.GetGoalRequest])):
            gaol_id: str


def test_a_misspelt_projection_fails_when_it_is_created():
    with pytest.raises(KeyError, match="DeveloperGaol"):
        Projection("developer.DeveloperGaol")
    with pytest.raises(StartupError, match="relevance_scroe"):
        Projection("memory.SearchedMemory", "relevance_scroe")


def test_a_misspelt_explicit_value_fails_in_mypy(tmp_path):
    module_path = tmp_path / "route.py"
    module_path.write_text(
        "from afterword.api.tasks.v1.goal_service_pb2 import ListGoalsRequest\n"
        "from afterword.gateway.http.context import RequestContext\n"
        "def build_requests(context: RequestContext) -> None:\n"
        "    context.build_message(ListGoalsRequest, oldest_first=True)\n"
        "    context.build_message(ListGoalsRequest, oldest_frist=True)\n"
        "    context.build_message(ListGoalsRequest, oldest_first='yes')\n"
    )
    # Skipping the other imports shortens the run from a minute to a few seconds.
    sources = [
        "gateway/src/afterword/gateway/http/context.py",
        "protos/gen/afterword/api/tasks/v1/goal_service_pb2.pyi",
    ]
    command = [sys.executable, "-m", "mypy", "--follow-imports=skip", f"--cache-dir={tmp_path}", module_path, *sources]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    errors = re.findall(r"route\.py:(\d+): error: .*\[([\w-]+)\]", output)
    assert errors == [("5", "call-arg"), ("6", "arg-type")], output


def test_a_handler_that_misspells_a_name_also_fails_at_run_time():
    context = build_context(pb.ListGoalsRequest)
    with pytest.raises(ValueError, match="oldest_frist"):
        context.build_message(pb.ListGoalsRequest, oldest_frist=True)
    with pytest.raises(TypeError, match="GetGoalRequest is not among"):
        context.build_message(pb.GetGoalRequest)
    assert context.get_input("language") is None
    with pytest.raises(KeyError, match="langauge"):
        context.get_input("langauge")


def test_explicit_values_override_parameters_which_override_the_body():
    body = {"owner": {"uid": "ben"}, "time_zone": "UTC", "client_platform": "ios", "restore_deleted": "not a boolean"}
    parameters = {"time_zone": None, "client_device_id": "phone", "client_session_id": "session"}
    context = build_context(CreateFromSegmentsRequest, parameters, body)
    request = context.build_message(CreateFromSegmentsRequest, restore_deleted=False, client_session_id="", language="")
    assert request == CreateFromSegmentsRequest(
        owner=Owner(uid="ana"), client_platform="ios", client_device_id="phone", source=request.source
    )

"""Restricted captured tasks reach only callers with the grant, and secrets reach only the owner's apps."""

import pytest

from afterword.api.common.v1.owner_pb2 import SURFACE_DEVELOPER_KEY, SURFACE_INTEGRATION, SURFACE_MCP
from afterword.api.tasks.v1 import action_item_service_pb2 as pb
from afterword.api.tasks.v1 import candidate_service_pb2 as candidate_pb
from afterword.api.tasks.v1 import goal_coach_service_pb2 as coach_pb
from afterword.api.tasks.v1 import goal_service_pb2 as goal_pb
from afterword.api.tasks.v1.action_item_service_pb2_grpc import ActionItemServiceStub
from afterword.api.tasks.v1.candidate_service_pb2_grpc import CandidateServiceStub
from afterword.api.tasks.v1.conversation_task_service_pb2 import ListConversationTasksRequest
from afterword.api.tasks.v1.conversation_task_service_pb2_grpc import ConversationTaskServiceStub
from afterword.api.tasks.v1.goal_coach_service_pb2_grpc import GoalCoachServiceStub
from afterword.api.tasks.v1.goal_service_pb2_grpc import GoalServiceStub
from afterword.api.tasks.v1.recommendation_service_pb2 import EvaluateRequest
from afterword.api.tasks.v1.recommendation_service_pb2_grpc import RecommendationServiceStub
from afterword.api.tasks.v1.task_share_service_pb2 import ShareTasksRequest
from afterword.api.tasks.v1.task_share_service_pb2_grpc import TaskShareServiceStub
from afterword.api.tasks.v1.workstream_service_pb2 import GetWorkstreamRequest
from afterword.api.tasks.v1.workstream_service_pb2_grpc import WorkstreamServiceStub
from afterword.common.errors import NotFoundError
from afterword.common.rpc.withheld import count_withheld
from afterword.tasks.domain.messages import replace_fields
from services.tasks.tests.factories import (
    TASKS_URL,
    build_legacy_row,
    create_task,
    list_candidates,
    list_descriptions,
    list_tasks,
    seed_rows,
)
from services.tasks.tests.integration.planning import factories as planning

PRESCRIPTION = "Pick up my sertraline prescription"
PASSWORD = "Change the password to hunter22"


def build_key_owner(user, surface=SURFACE_DEVELOPER_KEY, **fields):
    return replace_fields(user.owner, surface=surface, **fields)


async def list_descriptions_over_grpc(cluster, owner, **fields):
    response = await cluster.create_stub(ActionItemServiceStub).ListActionItems(
        pb.ListActionItemsRequest(owner=owner, **fields)
    )
    return [task.description for task in response.action_items]


async def search_descriptions(cluster, owner, query):
    request = pb.SearchActionItemsRequest(owner=owner, query=query)
    return [
        task.description
        for task in (await cluster.create_stub(ActionItemServiceStub).SearchActionItems(request)).action_items
    ]


async def test_no_read_returns_restricted_speech_without_the_grant(cluster, ana):
    sentences = ("I'll pick up my sertraline prescription tomorrow.", "I'll call the divorce lawyer tomorrow.")
    conversation_id = await planning.record_conversation(cluster, ana, *sentences)
    task = next(task for task in await list_tasks(ana) if "sertraline" in task["description"])
    goal = await planning.create_goal(ana, "Get organised")
    await planning.create_goal(ana, f"Remember: {task['description']}")
    await planning.create_goal(ana, "Manage my depression with sertraline", source="ai")
    await ana.json("PATCH", f"{TASKS_URL}/{task['id']}", {"goal_id": goal["id"]})
    receipt = await ana.json(
        "POST", "/v1/work-intents", {"origin": "task", "task_id": task["id"]}, **planning.build_fenced_options()
    )
    url = f"/v1/workstreams/{receipt['workstream_id']}"
    await planning.append_note(ana, url, f"{task['description']} is due.", "task_change")
    calls = [
        (ActionItemServiceStub, "ListActionItems", pb.ListActionItemsRequest()),
        (ActionItemServiceStub, "SearchActionItems", pb.SearchActionItemsRequest(query="sertraline divorce")),
        (CandidateServiceStub, "ListCandidates", candidate_pb.ListCandidatesRequest()),
        (
            ConversationTaskServiceStub,
            "ListConversationTasks",
            ListConversationTasksRequest(conversation_id=conversation_id),
        ),
        (GoalServiceStub, "ListGoals", goal_pb.ListGoalsRequest()),
        (GoalServiceStub, "GetGoalDetail", goal_pb.GetGoalDetailRequest(goal_id=goal["id"])),
        (GoalCoachServiceStub, "GetGoalAdvice", coach_pb.GetGoalAdviceRequest(goal_id=goal["id"])),
        (WorkstreamServiceStub, "GetWorkstream", GetWorkstreamRequest(workstream_id=receipt["workstream_id"])),
        (RecommendationServiceStub, "Evaluate", EvaluateRequest()),
    ]

    async def find_disclosing_methods(owner):
        responses = {
            name: await getattr(cluster.create_stub(stub), name)(replace_fields(body, owner=owner))
            for stub, name, body in calls
        }
        return [
            name for name, response in responses.items() if "sertraline" in str(response) or "divorce" in str(response)
        ]

    for surface in (SURFACE_DEVELOPER_KEY, SURFACE_MCP, SURFACE_INTEGRATION):
        assert await find_disclosing_methods(build_key_owner(ana, surface)) == []
    for owner in (ana.owner, build_key_owner(ana, restricted_access=True)):
        assert await find_disclosing_methods(owner) == [name for _, name, _ in calls]


async def test_withheld_task_cannot_be_addressed_or_guessed(cluster, ana):
    await planning.record_conversation(cluster, ana, "I'll pick up my sertraline prescription.")
    [task] = await list_tasks(ana)
    [candidate] = await list_candidates(ana)
    stub = cluster.create_stub(ActionItemServiceStub)
    owner = build_key_owner(ana)
    target = {"owner": owner, "action_item_id": task["id"]}
    get_candidate = candidate_pb.GetCandidateRequest(owner=owner, candidate_id=candidate["candidate_id"])
    for call, request in (
        (stub.GetActionItem, pb.GetActionItemRequest(**target)),
        (stub.CompleteActionItem, pb.CompleteActionItemRequest(**target, completed=True)),
        (stub.DeleteActionItem, pb.DeleteActionItemRequest(**target)),
        (cluster.create_stub(CandidateServiceStub).GetCandidate, get_candidate),
        (cluster.create_stub(TaskShareServiceStub).ShareTasks, ShareTasksRequest(owner=owner, task_ids=[task["id"]])),
    ):
        with pytest.raises(NotFoundError):
            await call(request)
    await stub.BatchDeleteActionItems(pb.BatchDeleteActionItemsRequest(owner=owner, ids=[task["id"]]))
    assert await list_tasks(ana) == [task]
    guess = pb.CreateActionItemRequest(owner=owner, action_item={"description": task["description"]})
    assert (await stub.CreateActionItem(guess)).action_item.id != task["id"]


async def test_unlabelled_rows_are_withheld_before_pagination_and_edit_keeps_labels(cluster, ana):
    rows = {
        "omi": build_legacy_row(PRESCRIPTION, created=3, conversation_id="c1"),
        "format1": build_legacy_row("Call the divorce lawyer", created=2, source="conversation"),
        "plain": build_legacy_row("Send the invoice", created=1, conversation_id="c1"),
    }
    await seed_rows(cluster, "action_items", rows)
    owner = build_key_owner(ana)
    with count_withheld() as withheld:
        assert await list_descriptions_over_grpc(cluster, owner, limit=1) == ["Send the invoice"]
    assert withheld.count == 2

    await ana.json("PATCH", f"{TASKS_URL}/omi", {"description": "Go to the high street", "source": "manual"})
    await create_task(ana, PRESCRIPTION)
    await planning.create_goal(ana, "Manage my diabetes")

    assert await list_descriptions_over_grpc(cluster, owner) == [PRESCRIPTION, "Send the invoice"]
    assert "Go to the high street" not in await search_descriptions(cluster, owner, "high street")
    goals = await cluster.create_stub(GoalServiceStub).ListGoals(goal_pb.ListGoalsRequest(owner=owner))
    assert [goal.title for goal in goals.goals] == ["Manage my diabetes"]


async def test_secret_is_masked_for_key_with_grant_and_on_share_link(cluster, ana, ben):
    await seed_rows(cluster, "action_items", {"t1": build_legacy_row(PASSWORD, conversation_id="c1")})
    owner = build_key_owner(ana, restricted_access=True)
    masked = "Change the password to [hidden]"
    assert await list_descriptions_over_grpc(cluster, owner) == [masked]
    assert await search_descriptions(cluster, owner, "hunter22") == []
    assert await search_descriptions(cluster, ana.owner, "hunter22") == [PASSWORD]

    link = await ana.json("POST", f"{TASKS_URL}/share", {"task_ids": ["t1"]})
    assert (await cluster.create_client().json("GET", f"{TASKS_URL}/shared/{link['token']}"))["tasks"][0][
        "description"
    ] == masked
    await ben.json("POST", f"{TASKS_URL}/accept", link)
    assert await list_descriptions(ben) == [masked]

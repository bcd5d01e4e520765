import pytest

from afterword.api.tasks.v1 import goal_pb2 as pb
from afterword.api.tasks.v1.goal_service_pb2 import GoalFields
from afterword.common.clock import to_datetime
from afterword.common.errors import ConflictError, FailedPreconditionError, InvalidArgumentError
from afterword.tasks.domain.planning import goals as rules
from services.tasks.tests.factories import BASE_TIME, build_time


def build_goal(goal_id="g", **fields):
    return rules.build_goal(GoalFields(**{"title": "Read"} | fields), goal_id, 0, BASE_TIME)


def build_focused_goals(ranks):
    return [pb.Goal(id=f"f{rank}", status=pb.GOAL_STATUS_FOCUSED, focus_rank=rank, is_active=True) for rank in ranks]


@pytest.mark.parametrize(
    ("fields", "field_name"),
    [
        ({"title": " "}, "title"),
        ({"status": pb.GOAL_STATUS_FOCUSED}, "status"),
        ({"description": "x" * 2001}, "description"),
        ({"target_value": 1, "min_value": 2, "max_value": 1}, "min_value"),
    ],
)
def test_invalid_goal_reports_the_field(fields, field_name):
    with pytest.raises(InvalidArgumentError) as error:
        build_goal(**fields)

    assert error.value.detail[0]["loc"] == ["body", field_name]


def test_edit_without_an_editable_field_is_rejected():
    with pytest.raises(FailedPreconditionError):
        rules.validate_edit(GoalFields(), ["status"], [])


def test_flat_edit_changes_only_the_masked_metric_fields():
    goal = build_goal(target_value=20, unit="books")

    rules.apply_edit(goal, GoalFields(current_value=3, target_value=99), ["current_value"], BASE_TIME)

    assert (goal.metric.current, goal.metric.target, goal.metric.unit) == (3, 20, "books")
    assert (goal.current_value, goal.max_value) == (3, 20)


def test_ended_at_is_kept_for_a_repeated_status_and_cleared_on_reactivation():
    goal = build_goal()
    for day in (1, 2):
        rules.set_status(goal, pb.GOAL_STATUS_ACHIEVED, build_time(day))
    assert (goal.is_active, to_datetime(goal.ended_at)) == (False, build_time(1))

    rules.set_status(goal, pb.GOAL_STATUS_PAUSED, build_time(3))

    assert (goal.is_active, goal.HasField("ended_at")) == (True, False)


def test_focus_takes_the_lowest_free_rank_and_is_idempotent():
    goal = build_goal()

    assert rules.focus_goal(goal, build_focused_goals([0, 2]), "", None, BASE_TIME) == [goal]
    assert goal.focus_rank == 1
    assert rules.focus_goal(goal, [goal], "", None, BASE_TIME) == []


def test_full_focus_set_requires_a_replacement():
    focused_goals = build_focused_goals(range(5))
    with pytest.raises(ConflictError, match="focus set is full"):
        rules.focus_goal(build_goal(), focused_goals, "", None, BASE_TIME)

    replaced_goal, goal = rules.focus_goal(build_goal(), focused_goals, "f3", None, BASE_TIME)

    assert (replaced_goal.id, replaced_goal.status, goal.focus_rank) == ("f3", pb.GOAL_STATUS_BACKGROUND, 3)


def test_current_goal_is_the_lowest_rank_or_else_the_oldest():
    background_goals = [build_goal("oldest"), build_goal("newest")]

    assert rules.select_current_goal(background_goals + build_focused_goals([3, 1])).id == "f1"
    assert rules.select_current_goal(background_goals).id == "oldest"
    assert rules.select_current_goal([]) is None


def test_metric_event_advances_the_sequence_and_updates_the_goal():
    goal = build_goal()

    event = rules.append_event(goal, rules.build_metric_event(goal, 7), "e1", BASE_TIME)

    assert (event.sequence, goal.latest_progress_sequence, goal.current_value, goal.goal_type) == (1, 1, 7, "numeric")

import pytest

from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.goal_pb2 import Goal, GoalMetric
from afterword.tasks.domain.planning.coach import build_advice, suggest_goal
from services.tasks.tests.factories import BASE_TIME, build_time

GARDEN_TASKS = ["Weed the garden", "Buy garden soil", "Fence the garden"]


def test_suggestion_is_the_newest_intention_that_is_not_a_goal():
    memories = ["User does not want to move.", "User wants to read 20 books.", "User hopes to swim 40 laps."]

    suggestion = suggest_goal(memories, [], [Goal(title="Read 20 books")])

    assert (suggestion.suggested_title, suggestion.suggested_target) == ("Swim 40 laps", 40)


@pytest.mark.parametrize(
    ("descriptions", "goals", "expected_title"),
    [
        (GARDEN_TASKS, [], "Finish my garden tasks"),
        (GARDEN_TASKS[:2], [], "Learn something new every day"),
        (GARDEN_TASKS, [Goal(title="A better garden")], "Learn something new every day"),
    ],
)
def test_task_topic_needs_three_tasks_and_no_matching_goal(descriptions, goals, expected_title):
    assert suggest_goal([], descriptions, goals).suggested_title == expected_title


@pytest.mark.parametrize(
    ("goal_fields", "tasks", "expected_prefix"),
    [
        ({"metric": GoalMetric(current=5, target=5)}, [], "You have reached your target."),
        ({}, [ActionItem(description="Swim"), ActionItem(description="Pay", goal_id="g")], 'Start with "Pay"'),
        ({}, [ActionItem(description="Swim laps", due_at=build_time(-1))], 'Catch up on "Swim laps"'),
        ({"success_criteria": ["1 km"]}, [], 'Add a task that gets you closer to "1 km"'),
        ({"updated_at": build_time(-7)}, [], "Nothing has been recorded for 7 days"),
        ({}, [], 'Choose one small step toward "Swim"'),
        (
            {"metric": GoalMetric(current=2, target=10, unit="km"), "horizon_at": build_time(4)},
            [],
            "You have 8 km to go in 4 days, or about 2 a day.",
        ),
    ],
)
def test_advice_states_the_remaining_amount_and_next_step(goal_fields, tasks, expected_prefix):
    goal = Goal(**{"id": "g", "title": "Swim", "updated_at": BASE_TIME} | goal_fields)

    assert build_advice(goal, tasks, BASE_TIME).startswith(expected_prefix)

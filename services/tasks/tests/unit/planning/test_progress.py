import pytest

from afterword.api.tasks.v1.goal_pb2 import GOAL_TYPE_BOOLEAN, GOAL_TYPE_NUMERIC, Goal, GoalMetric
from afterword.tasks.domain.planning.progress import extract_progress

GOALS = [
    Goal(id=goal_id, title=title, metric=GoalMetric(type=goal_type, current=current, target=target))
    for goal_id, title, goal_type, current, target in (
        ("books", "Read 20 books", GOAL_TYPE_NUMERIC, 4, 20),
        ("run", "Run 100 km", GOAL_TYPE_NUMERIC, 40, 100),
        ("save", "Save $5,000 for a trip", GOAL_TYPE_NUMERIC, 100, 5000),
        ("weight", "Get my weight down to 75 kg", GOAL_TYPE_NUMERIC, 82, 75),
        ("steps", "Walk 10,000 steps a day", GOAL_TYPE_NUMERIC, 3000, 10000),
        ("exam", "Pass the driving exam", GOAL_TYPE_BOOLEAN, 0, 1),
    )
]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I have read 12 books so far.", {"books": "12"}),
        ("I'm at twelve books now", {"books": "12"}),
        ("Finished 7 of 20 books", {"books": "7"}),
        ("I read 2 more books", {"books": "+2"}),
        ("I ran 5.5 kilometres today at 6 am", {"run": "+5.5"}),
        ("I ran 5 km this morning in 30 minutes and saved $1,200 in total", {"run": "+5", "save": "1200"}),
        ("We've saved 2k", {"save": "2000"}),
        ("My weight is down to 80 kg today", {"weight": "80"}),
        ("I walked 8,000 steps today", {"steps": "8000"}),
        ("I passed my driving exam!", {"exam": "1"}),
        ("I will run 5 km and read 2 books", {}),
        ("I want to read 30 books", {}),
        ("Did I read 5 books?", {}),
        ("I haven't passed the driving exam", {}),
        ("My sister read 9 books", {}),
        ("Tom read 9 books", {}),
        ("I bought 3 books", {}),
        ("I read 30 pages", {}),
        ("I have 3 books left to read", {}),
        ("I ran at 7:30 on the 3rd", {}),
    ],
)
def test_progress_is_extracted_only_from_factual_first_person_statements(text, expected):
    actual = {
        progress.goal_id: f"{'+' * progress.is_increment}{progress.value:g}"
        for progress in extract_progress(text, GOALS)
    }

    assert actual == expected


def test_clause_that_matches_two_goals_equally_is_ignored():
    metric = GoalMetric(type=GOAL_TYPE_NUMERIC, target=20)
    goals = [Goal(id=goal_id, title="Read 20 books", metric=metric) for goal_id in ("first", "second")]

    assert extract_progress("I have read 12 books", goals) == []


def test_first_person_clause_after_a_plan_is_factual():
    [progress] = extract_progress("I will run 5 km, but I have read 12 books", GOALS)

    assert (progress.goal_id, progress.value) == ("books", 12)

import pytest

from tests.chaos.history import Mutation, Observation, find_violations

MARKER = "zqabcdefghi"
ADDED = Mutation("ana", "add", "tasks", [MARKER], is_acknowledged=True)
CONVERSATION_ADDED = Mutation("ana", "add", "conversations", [MARKER], is_acknowledged=True)
DELETED = Mutation("ana", "delete", "tasks", removed_markers=[MARKER], is_acknowledged=True)
UNACKNOWLEDGED_ADD = Mutation("ana", "add", "tasks", [MARKER])
UNACKNOWLEDGED_DELETE = Mutation("ana", "delete", "tasks", removed_markers=[MARKER])


def observe_tasks(*markers, uid="ana", is_final=False):
    return Observation(uid, "list", "tasks", list(markers), is_final)


@pytest.mark.parametrize(
    ("history", "invariant"),
    [
        ([ADDED, observe_tasks()], "acknowledged write lost"),
        ([CONVERSATION_ADDED, observe_tasks(is_final=True)], "acknowledged write lost"),
        ([ADDED, DELETED, observe_tasks(), observe_tasks(MARKER)], "deleted data seen again"),
        ([ADDED, DELETED, Observation("ana", "search", None, [MARKER])], "deleted data seen again"),
        ([UNACKNOWLEDGED_ADD, observe_tasks(MARKER, MARKER)], "duplicate"),
        ([ADDED, observe_tasks(MARKER, uid="ben")], "data crossed users"),
    ],
)
def test_the_checker_reports_the_violated_invariant(history, invariant):
    assert [line.partition(":")[0] for line in find_violations(history)] == [invariant]


@pytest.mark.parametrize(
    "history",
    [
        [observe_tasks(), ADDED, observe_tasks(MARKER), observe_tasks(uid="ben"), DELETED, observe_tasks()],
        [UNACKNOWLEDGED_ADD, observe_tasks(), observe_tasks(MARKER)],
        [ADDED, UNACKNOWLEDGED_DELETE, observe_tasks(MARKER), observe_tasks()],
        [CONVERSATION_ADDED, observe_tasks(), observe_tasks(MARKER, is_final=True)],
    ],
)
def test_the_checker_allows_either_outcome_of_an_unacknowledged_or_pending_write(history):
    assert find_violations(history) == []

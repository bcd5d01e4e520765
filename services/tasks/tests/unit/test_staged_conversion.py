"""Conversions between staged tasks and Candidates."""

import pytest

from afterword.api.tasks.v1.staged_task_service_pb2 import CreateStagedTaskRequest, StagedTask
from afterword.common.errors import InvalidArgumentError
from afterword.tasks.domain import staged


def compute_row_id(**fields):
    return staged.build_staged_task(CreateStagedTaskRequest(**fields)).id


def test_row_id_depends_on_description_and_priority_but_not_on_score():
    row_id = compute_row_id(description="Buy milk")
    assert compute_row_id(description=" Buy milk ", relevance_score=3) == row_id
    assert compute_row_id(description="Buy milk", priority="high") != row_id


def test_invalid_due_time_is_rejected():
    with pytest.raises(InvalidArgumentError, match="due_at"):
        compute_row_id(description="Buy milk", due_at="soon")


def test_candidate_preserves_the_details_and_id_of_its_row():
    candidate = staged.build_proposal(StagedTask(id="row", description="Buy milk", priority="asap", category="home"))
    task = staged.to_staged_task(candidate)
    assert staged.list_row_ids(candidate) == ["row"]
    assert task.priority == "asap"
    assert task.category == "home"


@pytest.mark.parametrize("row", [StagedTask(id="row", description=" "), StagedTask(id="a b", description="Buy milk")])
def test_row_with_blank_description_or_invalid_id_is_rejected(row):
    with pytest.raises(InvalidArgumentError):
        staged.build_proposal(row)


def test_unscored_tasks_sort_last():
    expected = [StagedTask(id="c", relevance_score=0), StagedTask(id="b", relevance_score=5), StagedTask(id="a")]
    assert sorted(expected[1:] + expected[:1], key=staged.build_staged_sort_key) == expected

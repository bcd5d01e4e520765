import pytest

from afterword.api.tasks.v1 import feedback_pb2 as pb
from afterword.tasks.domain.planning.feedback import SUBJECT_KINDS_BY_OUTCOME, compute_suppression_end
from services.tasks.tests.factories import BASE_TIME, build_time


@pytest.mark.parametrize(
    ("feedback", "expected"),
    [
        (pb.Feedback(action=pb.FEEDBACK_ACTION_LATER), build_time(1)),
        (pb.Feedback(action=pb.FEEDBACK_ACTION_LATER, later_until=build_time(3)), build_time(3)),
        (pb.Feedback(action=pb.FEEDBACK_ACTION_DISMISS), build_time(30)),
        (pb.Feedback(action=pb.FEEDBACK_ACTION_DO_NOW), None),
    ],
)
def test_suppression_end_depends_on_the_action(feedback, expected):
    assert compute_suppression_end(feedback, BASE_TIME) == expected


def test_every_outcome_code_has_a_subject_kind():
    assert SUBJECT_KINDS_BY_OUTCOME.keys() == set(pb.OutcomeCode.values()) - {pb.OUTCOME_CODE_UNSPECIFIED}

from datetime import timedelta

import pytest

from afterword.api.tasks.v1.action_item_pb2 import TASK_STATUS_ACTIVE, ActionItem
from afterword.tasks.domain.planning import cards
from afterword.tasks.domain.planning.shortlist import Assessment
from afterword.tasks.domain.planning.subject_builder import SubjectBuilder
from services.tasks.tests.factories import BASE_TIME


def build_subject(task_id, due_in_hours):
    task = ActionItem(
        id=task_id, description=task_id, status=TASK_STATUS_ACTIVE, due_at=BASE_TIME + timedelta(hours=due_in_hours)
    )
    return SubjectBuilder(BASE_TIME).build_task_subject(task)


def build_evaluation(assessment, selection, now=BASE_TIME):
    return cards.build_evaluation(assessment, selection, "ana", 0, "global", now)


@pytest.mark.parametrize(
    ("due_in_hours", "expected"),
    [
        (-49, "Overdue by 2 days."),
        (-1, "Overdue by less than a day."),
        (1, "Due within the hour."),
        (2, "Due within a day."),
        (25, "Due in 1 day."),
    ],
)
def test_why_now_describes_the_due_time(due_in_hours, expected):
    assert cards.format_why_now(build_subject("t", due_in_hours)) == expected


def test_each_subject_gets_a_decision_reason():
    subjects = [build_subject(f"t{index}", hours) for index, hours in enumerate([1, 2, 3, 4, 5, 1000])]
    assessment = Assessment(subjects, {subjects[0].dedupe_key}, cards.BUILT_IN_MODEL_VERSION)

    evaluation = build_evaluation(assessment, cards.select_by_rank(assessment))

    reason_codes = [decision.reason_codes[0] for decision in evaluation.decisions]
    assert reason_codes == ["suppressed", "selected", "selected", "selected", "not_selected", "no_attention_trigger"]


def test_renewed_projection_keeps_its_ids_and_text():
    subject = build_subject("t", 1)
    assessment = Assessment([subject], set(), cards.LANGUAGE_MODEL_VERSION)
    selection = cards.Selection([cards.CardChoice(subject, "Model text")], cards.LANGUAGE_MODEL_VERSION)
    original = build_evaluation(assessment, selection).projection

    restored_selection = cards.restore_selection(original, assessment)
    renewed = build_evaluation(assessment, restored_selection, BASE_TIME + timedelta(minutes=31)).projection

    assert renewed.recommendations[0].intervention_id == original.recommendations[0].intervention_id
    assert renewed.recommendations[0].why_now == "Model text"

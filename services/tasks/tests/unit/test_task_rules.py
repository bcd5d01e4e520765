"""Creation, modification, locking and sort order of tasks."""

import pytest

from afterword.api.tasks.v1 import action_item_pb2 as pb
from afterword.common.errors import InvalidArgumentError, LockedError, NotFoundError
from afterword.tasks.domain import task as rules
from afterword.tasks.domain.disclosure import is_restricted_task
from services.tasks.tests.factories import build_task_message, build_time

NOW = build_time(1)


def test_completion_updates_status_and_completion_time_without_modifying_the_input():
    task = build_task_message()
    completed = rules.apply_task_changes(task, NOW, completed=True)
    assert completed.status == pb.TASK_STATUS_COMPLETED
    assert completed.completed_at == completed.updated_at
    assert not task.completed


def test_status_overrides_a_previous_completion():
    cancelled = rules.apply_task_changes(build_task_message(completed=True), NOW, status=pb.TASK_STATUS_CANCELLED)
    assert not cancelled.completed
    assert not cancelled.HasField("completed_at")


@pytest.mark.parametrize(("description", "is_edited"), [(" send the LEASE ", False), ("Send the invoice", True)])
def test_owner_edit_records_only_a_change_of_the_normalized_description(description, is_edited):
    assert rules.apply_owner_edit(build_task_message(), NOW, description=description).description_edited is is_edited


def test_creation_requires_a_description():
    with pytest.raises(InvalidArgumentError, match="description: Field required"):
        rules.get_create_fields(pb.ActionItemFields())


def test_update_mask_clears_optional_fields_and_ignores_required_fields():
    fields = rules.get_update_fields(pb.ActionItemFields(sort_order=2), ["due_at", "description"])
    assert fields == {"sort_order": 2, "due_at": None}


def test_update_of_only_create_fields_is_rejected():
    with pytest.raises(InvalidArgumentError):
        rules.get_update_fields(pb.ActionItemFields(is_locked=True), [])


@pytest.mark.parametrize(
    ("fields", "is_duplicate"),
    [
        ({}, True),
        ({"due_at": NOW}, False),
        ({"completed": True}, False),
        ({"is_locked": True}, False),
        ({"account_generation": 3}, False),
    ],
)
def test_duplicate_must_be_open_unlocked_and_have_the_same_due_time_and_generation(fields, is_duplicate):
    assert rules.is_duplicate_task(build_task_message(), build_task_message(**fields)) is is_duplicate


def test_only_an_open_unlocked_dated_task_has_a_reminder():
    assert rules.get_reminder(build_task_message(due_at=NOW)) == rules.Reminder("Send the lease", NOW)
    assert rules.get_reminder(build_task_message()) is None
    assert rules.get_reminder(build_task_message(due_at=NOW, completed=True)) is None
    assert rules.get_reminder(build_task_message(due_at=NOW, is_locked=True)) is None


def test_missing_or_locked_task_raises():
    with pytest.raises(NotFoundError):
        rules.require_unlocked_task(None)
    with pytest.raises(LockedError):
        rules.require_unlocked_task(build_task_message(is_locked=True))


def test_only_a_locked_description_is_truncated():
    assert rules.truncate_if_locked(build_task_message("x" * 71, is_locked=True)).description == "x" * 70 + "..."
    assert rules.truncate_if_locked(build_task_message("x" * 71)).description == "x" * 71


def test_sort_order_is_completion_then_due_time_then_newest_first():
    expected = [
        build_task_message(due_at=build_time(1)),
        build_task_message(due_at=build_time(2)),
        rules.build_task("newer", 0, NOW),
        build_task_message(),
        build_task_message(due_at=build_time(0), completed=True),
    ]
    assert sorted(expected[1:] + expected[:1], key=rules.build_task_sort_key) == expected


@pytest.mark.parametrize(
    ("fields", "is_restricted"),
    [({"source": "conversation"}, True), ({"source": "conversation", "description_edited": True}, False), ({}, False)],
)
def test_only_captured_text_is_classified_as_restricted(fields, is_restricted):
    assert is_restricted_task(build_task_message("Pick up my sertraline prescription", **fields)) is is_restricted

import pytest

from afterword.api.tasks.v1 import workstream_pb2 as pb
from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.workstream_service_pb2 import UpdateWorkstreamRequest
from afterword.common.errors import ConflictError, InvalidArgumentError
from afterword.tasks.domain.planning import workstreams as rules
from services.tasks.tests.factories import BASE_TIME


def build_update(paths, **change):
    return UpdateWorkstreamRequest(update_mask={"paths": paths}, change=change)


@pytest.mark.parametrize(
    ("paths", "message"),
    [([], "at least one"), (["title"], "title cannot be null"), (["goal_id"], "goal_id cannot be changed")],
)
def test_invalid_edit_is_rejected(paths, message):
    with pytest.raises(InvalidArgumentError, match=message):
        rules.validate_edit(build_update(paths))


def test_field_stops_being_borrowed_only_when_its_text_changes():
    workstream = pb.Workstream(title="A", objective="A", borrowed_fields=["title", "objective"])

    result = rules.apply_edit(workstream, build_update(["title", "objective"], title="A", objective="B"), BASE_TIME)

    assert list(result.borrowed_fields) == ["title"]


@pytest.mark.parametrize("is_locked", [False, True])
def test_truncated_copy_is_masked_only_while_its_task_is_locked(is_locked):
    description = "x" * 300
    workstream = rules.build_workstream("w", description, "Owner text", "", 0, BASE_TIME)

    result = rules.mask_locked_text(workstream, [ActionItem(description=description, is_locked=is_locked)])

    assert (result.title, result.objective) == (rules.LOCKED_TEXT if is_locked else workstream.title, "Owner text")


@pytest.mark.parametrize("overrides", [{"version": 3}, {"supersedes_artifact_id": "a0"}, {"evidence_event_ids": []}])
def test_artifact_version_must_follow_the_latest_and_cite_an_event(overrides):
    latest = pb.Artifact(artifact_id="a1", version=1)
    fields = {"version": 2, "supersedes_artifact_id": "a1", "evidence_event_ids": ["e1"]}
    rules.validate_artifact_version(pb.Artifact(**fields), latest)

    with pytest.raises(ConflictError):
        rules.validate_artifact_version(pb.Artifact(**fields | overrides), latest)


def test_artifact_status_cannot_skip_a_step():
    with pytest.raises(ConflictError):
        rules.advance_artifact(pb.Artifact(status=pb.ARTIFACT_STATUS_DRAFT), pb.ARTIFACT_STATUS_APPROVED)


def test_checkpoint_must_advance_within_the_journal_or_repeat():
    workstream = pb.Workstream(latest_event_sequence=3)
    stored = pb.Checkpoint(last_event_sequence=2, updated_at=BASE_TIME)
    advanced = pb.Checkpoint(last_event_sequence=3)

    assert rules.resolve_checkpoint(advanced, stored, workstream) is advanced
    assert rules.resolve_checkpoint(pb.Checkpoint(last_event_sequence=2), stored, workstream) is stored
    for sequence in (1, 4):
        with pytest.raises(ConflictError):
            rules.resolve_checkpoint(pb.Checkpoint(last_event_sequence=sequence), stored, workstream)

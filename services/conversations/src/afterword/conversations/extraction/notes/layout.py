"""Lays out the overview that the built-in path and the model path share."""

from collections.abc import Sequence

from afterword.api.conversations.v1.extraction_pb2 import ExtractedTask, Extraction
from afterword.api.conversations.v1.summary_pb2 import Decision
from afterword.conversations.domain.overview import render_overview
from afterword.conversations.extraction.context import ExtractionContext
from afterword.conversations.extraction.notes.participants import Participants
from afterword.policy.secrets import SECRET_MARKER

MAX_ACTION_ITEMS = 20
MIN_TASK_CONFIDENCE = 0.8
AGREED_CAPTURE_KINDS = ("explicit_command", "clear_commitment")


def list_agreed_tasks(extraction: Extraction) -> list[ExtractedTask]:
    """Return the new tasks that are certain. A labelled task is left out, since prose cannot carry its label."""
    return [
        task
        for task in extraction.tasks
        if task.candidate_action == "create"
        and task.capture_kind in AGREED_CAPTURE_KINDS
        and min(task.capture_confidence, task.ownership_confidence) >= MIN_TASK_CONFIDENCE
        and not task.sensitivity_labels
        and SECRET_MARKER not in task.description
    ][:MAX_ACTION_ITEMS]


def format_overview(
    paragraph: str,
    key_points: Sequence[str],
    decisions: Sequence[Decision],
    tasks: Sequence[ExtractedTask],
    participants: Participants,
    context: ExtractionContext,
) -> str:
    """Return Markdown. All texts are plain, and are escaped here."""
    decision_items = [
        f"{decision.text.rstrip('.')} ({participants.get_segment_speaker(decision.segment_ids[0])})"
        for decision in decisions
    ]
    task_items = [_format_task(task, participants.owner_name, context) for task in tasks]
    return render_overview(
        paragraph, {"Key points": key_points, "Decisions": decision_items, "Action items": task_items}
    )


def _format_task(task: ExtractedTask, owner_name: str, context: ExtractionContext) -> str:
    assignee = owner_name if task.capture_owner == "user" else task.owed_by or "Someone"
    item = f"{assignee}: {task.description}" if assignee else task.description
    if task.owed_to and task.owed_to.split()[0] not in task.description:
        item += f", for {task.owed_to}"
    if not task.HasField("due_at"):
        return item
    due_at = task.due_at.ToDatetime(context.zone)
    return f"{item} (due {due_at:%a} {due_at.day} {due_at:%b})"

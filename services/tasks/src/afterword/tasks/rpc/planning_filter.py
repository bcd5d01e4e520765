"""The response filter for text that planning copies from tasks, conversations and memories."""

from google.protobuf.message import Message

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.common.v1.push_source_service_pb2 import Push
from afterword.api.tasks.v1 import goal_coach_service_pb2 as coach
from afterword.api.tasks.v1.chat_first_pb2 import Deferral, ProactiveIntent
from afterword.api.tasks.v1.goal_pb2 import GoalProgressEvent
from afterword.api.tasks.v1.recommendation_pb2 import Recommendation
from afterword.api.tasks.v1.staged_task_service_pb2 import StagedTask
from afterword.api.tasks.v1.workstream_pb2 import Checkpoint, Workstream, WorkstreamEvent
from afterword.common.rpc.withheld import record_withheld
from afterword.policy.access import can_read_restricted
from afterword.policy.redaction import redact_text
from afterword.policy.responses import transform_strings

_DERIVED_TEXT_TYPES = (
    Workstream,
    WorkstreamEvent,
    Checkpoint,
    GoalProgressEvent,
    Recommendation,
    ProactiveIntent,
    Deferral,
    StagedTask,
    Push,
    coach.SuggestGoalResponse,
    coach.GetGoalAdviceResponse,
    coach.GoalProgressUpdate,
)
"""Messages that can quote speech, and that do not record whether they do."""


def redact_planning_text(owner: Owner, response: Message) -> None:
    """Replace restricted sentences in `response` in place, unless `owner` has the grant."""
    if not can_read_restricted(owner):
        record_withheld(_redact_message(response))


def _redact_message(message: Message) -> int:
    """Return the number of strings changed in `message` and its descendants."""
    if isinstance(message, _DERIVED_TEXT_TYPES):
        return transform_strings(message, lambda text: redact_text(text).text)
    values = (item for field, value in message.ListFields() for item in (value if field.is_repeated else [value]))
    return sum(_redact_message(value) for value in values if isinstance(value, Message))

"""Collects the tasks that either path finds, and applies the rules that hold for both."""

from collections.abc import Sequence

from afterword.api.conversations.v1.extraction_pb2 import ExtractedTask
from afterword.conversations.extraction.context import ExtractionContext
from afterword.conversations.extraction.times.expression import TimeExpression
from afterword.conversations.extraction.turns import Turn
from afterword.policy.labels import SECRET_LABELS
from afterword.policy.restricted import find_labels
from afterword.policy.secrets import SECRET_MARKER, mask_secrets

SURE = 0.9
CONFIDENCE_FLOOR = 0.8
"""The capture policy neither accepts nor suggests a task below this."""
UNSURE = 0.6
MAX_QUOTE_CHARACTERS = 1000
MAX_NAME_CHARACTERS = 200
SUGGESTIONS_PER_PERIOD = 3
SUGGESTION_PERIOD_SECONDS = 1800
_MASKED_LABELS = SECRET_LABELS | {"identity_authentication"}
_SUGGESTED_KINDS = ("direct_request", "inferred_next_step")


class TaskCollector:
    def __init__(self, context: ExtractionContext) -> None:
        self._context = context
        self._tasks: dict[tuple[str, str, str, bool], ExtractedTask] = {}
        self._promising_speakers: set[str] = set()

    def add_task(self, task: ExtractedTask, quote: str, turns: Sequence[Turn], time: TimeExpression | None) -> None:
        """Keep `task`, which `turns` support. A repeated task is merged, with the later due time.

        The owner's task is ignored unless it is a request or the owner speaks in one of `turns`. Another person's
        report on a task is ignored.
        """
        owner_turns = [turn for turn in turns if self._context.speakers.is_owner(turn)]
        if task.capture_owner == "user":
            if not owner_turns and task.capture_kind != "direct_request":
                return
            self._promising_speakers.update(turn.speaker for turn in owner_turns[-1:])
        elif task.candidate_action != "create":
            return
        elif task.capture_kind == "explicit_command":  # The capture policy accepts a command whoever owes it.
            task.capture_kind = "clear_commitment"
        self._set_text(task, quote)
        last_turn = turns[-1]
        if time and (due_at := time.resolve(last_turn.spoken_at, self._context.zone)):
            task.due_at.FromDatetime(due_at)
        task.source_segment_ids[:] = dict.fromkeys(turn.segment_id for turn in turns)
        task.start_seconds, task.end_seconds = turns[0].start, last_turn.end
        task.spoken_at.FromDatetime(last_turn.spoken_at)
        identity = task.description.casefold(), task.capture_owner, task.owed_by
        if task.candidate_action == "complete" and (*identity, True) in self._tasks:
            del self._tasks[*identity, True]  # Promised and completed within the conversation.
            return
        key = *identity, task.candidate_action == "create"
        if previous := self._tasks.get(key):
            _merge_repeat(task, previous)
        self._tasks[key] = task

    def list_tasks(self) -> list[ExtractedTask]:
        tasks = list(self._tasks.values())
        if self._context.speakers.contested and len(self._promising_speakers) > 1:
            for task in tasks:
                task.ownership_confidence = UNSURE
                task.capture_kind = task.capture_kind.replace("explicit_command", "clear_commitment")
        _limit_suggestions(tasks)
        return tasks

    def _set_text(self, task: ExtractedTask, quote: str) -> None:
        secrets = self._context.secrets
        task.description = mask_secrets(task.description, secrets)
        task.quote = mask_secrets(quote, secrets)[:MAX_QUOTE_CHARACTERS]
        task.owed_by = mask_secrets(task.owed_by, secrets)[:MAX_NAME_CHARACTERS]
        task.owed_to = mask_secrets(task.owed_to, secrets)[:MAX_NAME_CHARACTERS]
        labels = {*task.sensitivity_labels, *find_labels(f"{task.description}\n{quote}")}
        # A task whose secret is masked has nothing more to withhold.
        task.sensitivity_labels[:] = sorted(labels - _MASKED_LABELS if SECRET_MARKER in task.description else labels)


def _merge_repeat(task: ExtractedTask, previous: ExtractedTask) -> None:
    if not task.HasField("due_at") and previous.HasField("due_at"):
        task.due_at.CopyFrom(previous.due_at)
    if previous.capture_confidence > task.capture_confidence:
        task.capture_confidence, task.capture_kind = previous.capture_confidence, previous.capture_kind
    task.source_segment_ids[:] = dict.fromkeys([*previous.source_segment_ids, *task.source_segment_ids])
    task.start_seconds = previous.start_seconds
    task.sensitivity_labels[:] = sorted({*task.sensitivity_labels, *previous.sensitivity_labels})


def _limit_suggestions(tasks: Sequence[ExtractedTask]) -> None:
    """Lower the least confident suggestions beyond `SUGGESTIONS_PER_PERIOD` below the floor, so that they are held."""
    suggestions = [
        task
        for task in tasks
        if task.capture_kind in _SUGGESTED_KINDS and task.capture_owner != "other" and task.candidate_action == "create"
        if min(task.capture_confidence, task.ownership_confidence) >= CONFIDENCE_FLOOR
    ]
    duration_seconds = max((task.end_seconds for task in tasks), default=0)
    limit = int(SUGGESTIONS_PER_PERIOD * min(max(1, duration_seconds / SUGGESTION_PERIOD_SECONDS), len(tasks)))
    for task in sorted(suggestions, key=lambda task: -task.capture_confidence)[limit:]:
        task.capture_confidence = UNSURE

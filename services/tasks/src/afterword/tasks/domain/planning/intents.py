"""Chat-first intents: their ids, the blocks of each source, and the receipts that acknowledge them."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from afterword.api.tasks.v1 import chat_first_pb2 as pb
from afterword.api.tasks.v1.chat_first_service_pb2 import ColdStartReceipt
from afterword.api.tasks.v1.goal_pb2 import Goal
from afterword.common.clock import to_timestamp
from afterword.common.codec import get_enum_names
from afterword.common.errors import ConflictError
from afterword.common.hashing import compute_hashed_id
from afterword.tasks.domain.planning.text import truncate_text

type IntentSource = pb.IntentSource.ValueType
COLD_START_SOURCES = (pb.INTENT_SOURCE_COLD_START_RICH, pb.INTENT_SOURCE_COLD_START_SPARSE)
MAX_OPENER_TASKS = 3
MAX_ANSWER_OPTIONS = 3
INVALID_RECEIPT_MESSAGE = "invalid materialization receipt"


class AnswerOption(NamedTuple):
    label: str
    prepared_answer: str


_COLD_START_OPTIONS = {
    "progress": AnswerOption("Make progress on a goal", "I want to make progress on a goal."),
    "organize": AnswerOption("Get organized", "I want to get my tasks organized."),
    "decide": AnswerOption("Make a decision", "I want help with a decision."),
}


def build_intent_id(uid: str, generation: int, source: IntentSource, continuity_key: str) -> str:
    """Both cold-start sources give the same id, so a generation has at most one cold start."""
    source_name = "cold_start" if source in COLD_START_SOURCES else get_enum_names(pb.IntentSource.DESCRIPTOR)[source]
    return compute_hashed_id("cfi", uid, generation, source_name, continuity_key)


def build_intent(
    uid: str,
    generation: int,
    source: IntentSource,
    continuity_key: str,
    subject: pb.ChatSubject,
    blocks: Sequence[pb.ChatBlock],
    now: datetime,
    conversation_id: str | None = None,
) -> pb.ProactiveIntent:
    is_cold_start = source in COLD_START_SOURCES
    return pb.ProactiveIntent(
        intent_id=build_intent_id(uid, generation, source, continuity_key),
        continuity_key=continuity_key,
        account_generation=generation,
        source=source,
        subject=subject,
        blocks=blocks,
        delivery_state=pb.DELIVERY_STATE_PENDING_KERNEL_RECEIPT if is_cold_start else pb.DELIVERY_STATE_READY,
        created_at=to_timestamp(now),
        conversation_id=conversation_id,
    )


def build_cold_start_key(generation: int) -> str:
    return f"cold-start:{generation}"


def build_cold_start_id(uid: str, generation: int) -> str:
    return build_intent_id(uid, generation, pb.INTENT_SOURCE_COLD_START_SPARSE, build_cold_start_key(generation))


def build_opener_blocks(goal: Goal, task_ids: Sequence[str]) -> list[pb.ChatBlock]:
    goal_link = pb.ChatBlock(type="goalLink", goal_id=goal.id, summary=goal.title.strip()[:200] or "Your goal")
    return [goal_link, *(pb.ChatBlock(type="taskCard", task_id=task_id) for task_id in task_ids[:MAX_OPENER_TASKS])]


def build_cold_start_question(sequence_id: str) -> pb.ChatBlock:
    return pb.ChatBlock(
        type="questionCard",
        question_id=f"{sequence_id}:step:1",
        text="What is the main outcome that you want help with?",
        subject=pb.ChatSubject(kind=pb.CHAT_SUBJECT_KIND_COLD_START, id=sequence_id),
        options=[
            pb.QuestionOption(
                option_id=f"{sequence_id}:outcome:{name}", label=option.label, prepared_answer=option.prepared_answer
            )
            for name, option in _COLD_START_OPTIONS.items()
        ],
        cold_start_sequence=pb.ColdStartSequence(sequence_id=sequence_id, step=1),
    )


def build_question_card(
    question_id: str, subject: pb.ChatSubject, text: str, answers: Sequence[AnswerOption]
) -> pb.ChatBlock | None:
    """Build a card with `answers` and a defer option. Returns None if `text` or every answer is blank."""
    valid_answers = [answer for answer in answers if answer.label.strip() and answer.prepared_answer.strip()]
    if not valid_answers or not text.strip():
        return None
    options = [
        pb.QuestionOption(
            option_id=f"option:{number}",
            label=truncate_text(answer.label, 80),
            prepared_answer=truncate_text(answer.prepared_answer, 500),
        )
        for number, answer in enumerate(valid_answers[:MAX_ANSWER_OPTIONS], 1)
    ]
    options.append(
        pb.QuestionOption(option_id="later", label="Ask me later", prepared_answer="Ask me later.", defer=True)
    )
    return pb.ChatBlock(
        type="questionCard", question_id=question_id, text=truncate_text(text, 300), subject=subject, options=options
    )


def build_capture_link(conversation_id: str, summary: str) -> pb.ChatBlock:
    return pb.ChatBlock(type="captureLink", conversation_id=conversation_id, summary=truncate_text(summary, 200))


def is_cold_start_active(cold_start: pb.ProactiveIntent) -> bool:
    """Whether a sparse cold start has no terminal receipt yet. Until then, no opener or proactive question is made."""
    return cold_start.source == pb.INTENT_SOURCE_COLD_START_SPARSE and not cold_start.cold_start_sequence_terminal_state


def mark_delivered(intent: pb.ProactiveIntent, receipt_id: str, now: datetime) -> bool:
    """Returns whether `intent` changed. Raises ConflictError if it was delivered with a different `receipt_id`."""
    if intent.delivery_state == pb.DELIVERY_STATE_DELIVERED:
        if intent.materialization_receipt_id != receipt_id:
            raise ConflictError(INVALID_RECEIPT_MESSAGE)
        return False
    intent.delivery_state = pb.DELIVERY_STATE_DELIVERED
    intent.materialization_receipt_id = receipt_id
    intent.delivered_at.FromDatetime(now)
    return True


def close_cold_start(intent: pb.ProactiveIntent, receipt: ColdStartReceipt) -> None:
    """Raises ConflictError unless `intent` is the delivered sparse cold start of `receipt`, with no other receipt."""
    is_closable = (
        intent.source == pb.INTENT_SOURCE_COLD_START_SPARSE
        and intent.continuity_key == receipt.sequence_id
        and intent.delivery_state == pb.DELIVERY_STATE_DELIVERED
    )
    is_closed = bool(intent.cold_start_sequence_terminal_state)
    is_replay = (
        intent.cold_start_sequence_terminal_state == receipt.terminal_state
        and intent.cold_start_sequence_terminal_receipt_id == receipt.receipt_id
    )
    if not is_closable or (is_closed and not is_replay):
        raise ConflictError("invalid cold-start terminal receipt")
    intent.cold_start_sequence_terminal_state = receipt.terminal_state
    intent.cold_start_sequence_terminal_receipt_id = receipt.receipt_id

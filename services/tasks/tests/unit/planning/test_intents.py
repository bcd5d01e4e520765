import pytest

from afterword.api.tasks.v1 import chat_first_pb2 as pb
from afterword.api.tasks.v1.chat_first_service_pb2 import ColdStartReceipt
from afterword.common.errors import ConflictError
from afterword.tasks.domain.planning import intents
from afterword.tasks.domain.planning.intents import AnswerOption
from services.tasks.tests.factories import BASE_TIME


def build_cold_start(source=pb.INTENT_SOURCE_COLD_START_SPARSE):
    return intents.build_intent("ana", 0, source, intents.build_cold_start_key(0), pb.ChatSubject(), [], BASE_TIME)


def build_terminal_receipt(receipt_id):
    return ColdStartReceipt(
        sequence_id="cold-start:0", receipt_id=receipt_id, terminal_state=pb.COLD_START_ENDING_COMPLETED
    )


def test_rich_and_sparse_cold_starts_share_one_id():
    intent_ids = {build_cold_start(source).intent_id for source in intents.COLD_START_SOURCES}

    assert intent_ids == {intents.build_cold_start_id("ana", 0)}


def test_delivery_is_idempotent_for_the_same_receipt_only():
    intent = build_cold_start()

    assert [intents.mark_delivered(intent, "r1", BASE_TIME) for _ in range(2)] == [True, False]
    with pytest.raises(ConflictError):
        intents.mark_delivered(intent, "r2", BASE_TIME)


def test_cold_start_closes_only_after_delivery_and_with_one_receipt():
    intent = build_cold_start()
    with pytest.raises(ConflictError):
        intents.close_cold_start(intent, build_terminal_receipt("end"))
    intents.mark_delivered(intent, "r1", BASE_TIME)
    assert intents.is_cold_start_active(intent)

    for _ in range(2):
        intents.close_cold_start(intent, build_terminal_receipt("end"))

    assert not intents.is_cold_start_active(intent)
    with pytest.raises(ConflictError):
        intents.close_cold_start(intent, build_terminal_receipt("other"))


def test_question_card_has_at_most_three_answers_and_a_defer_option():
    answers = [AnswerOption(label, "Answer") for label in " ABCD"]

    card = intents.build_question_card("q", pb.ChatSubject(), "Which?", answers)

    assert [option.label for option in card.options] == ["A", "B", "C", "Ask me later"]
    assert intents.build_question_card("q", pb.ChatSubject(), " ", answers) is None
    assert intents.build_question_card("q", pb.ChatSubject(), "Which?", answers[:1]) is None

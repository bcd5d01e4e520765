"""The recurrence inbox: a signal from the memory service may become a workstream Candidate."""

import asyncio
from contextlib import suppress

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1.source_service_pb2 import SOURCE_STATE_RETRACTED
from afterword.api.memory.v1.recurrence_service_pb2 import RecurrenceSignal
from afterword.api.tasks.v1 import recurrence_pb2 as pb
from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.clock import to_timestamp
from afterword.common.codec import rest_codec
from afterword.common.errors import ConflictError, UnavailableError
from afterword.common.hashing import compute_hashed_id
from afterword.tasks.app import proposals
from afterword.tasks.app.control import require_generation
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.domain.evidence import list_citations
from afterword.tasks.domain.messages import replace_fields
from afterword.tasks.domain.planning import recurrence as rules
from afterword.tasks.domain.planning.text import truncate_text
from afterword.tasks.domain.planning.workstreams import MAX_OBJECTIVE_LENGTH, MAX_TITLE_LENGTH
from afterword.tasks.storage.planning import recurrence
from afterword.tasks.storage.planning.source_marks import get_source_marks

PENDING_BATCH_SIZE = 100
MAX_ANCHOR_DESCRIPTION_LENGTH = 4096


async def process_recurrence_signal(dependencies: PlanningDependencies, owner: Owner, signal_id: str) -> None:
    """Evaluate the signal and any pending receipts. A signal below the threshold is evaluated again when it recurs.

    Raises UnavailableError, so that the event is retried, if a cited conversation is deleted or changes meanwhile.
    """
    memory_signal = await dependencies.clients.get_recurrence_signal(owner, signal_id)
    if memory_signal is None:
        return
    signal = _to_recurring_matter(memory_signal)
    conversation_ids = [conversation_id for conversation_id, _ in list_citations(signal.evidence_refs)]
    source_marks = await get_source_marks(await dependencies.accounts.open_account(owner), conversation_ids)
    sources = await asyncio.gather(
        *(dependencies.clients.get_source(owner, conversation_id) for conversation_id in conversation_ids)
    )
    if any(source.state == SOURCE_STATE_RETRACTED for source in sources):
        raise UnavailableError("the signal cites a deleted conversation that the memory service has not yet retracted")

    async def apply_signal(tx: AccountTransaction) -> None:
        if await get_source_marks(tx, conversation_ids) != source_marks:
            raise UnavailableError("a cited conversation changed while the signal was being read")
        generation = await require_generation(tx, None)
        pending_receipts = await recurrence.list_pending_receipts(tx, generation, PENDING_BATCH_SIZE)
        loop_key = rules.build_loop_key(signal)
        receipt_id = compute_hashed_id("recurrence_inbox", tx.uid, generation, loop_key)
        receipt = await recurrence.get_receipt(tx, receipt_id) or pb.RecurrenceReceipt(
            receipt_id=receipt_id, loop_key=loop_key, created_at=to_timestamp(tx.now), account_generation=generation
        )
        if receipt.last_outcome != pb.RECURRENCE_OUTCOME_CANDIDATE_CREATED:
            await _complete_receipt(tx, replace_fields(receipt, signal=signal))
        for pending_receipt in pending_receipts:
            if pending_receipt.receipt_id != receipt_id:
                await _complete_receipt(tx, pending_receipt)

    await dependencies.accounts.run_transaction(owner, apply_signal)


def _to_recurring_matter(memory_signal: RecurrenceSignal) -> pb.RecurringMatter:
    signal = rest_codec.decode(pb.RecurringMatter, rest_codec.encode(memory_signal))
    signal.title = truncate_text(signal.title, MAX_TITLE_LENGTH)
    signal.objective = truncate_text(signal.objective, MAX_OBJECTIVE_LENGTH)
    signal.anchor_task_description = truncate_text(signal.anchor_task_description, MAX_ANCHOR_DESCRIPTION_LENGTH)
    return signal


async def _complete_receipt(tx: AccountTransaction, receipt: pb.RecurrenceReceipt) -> None:
    """Save the receipt's outcome, and create its Candidate if the signal is above the threshold."""
    outcome = pb.RECURRENCE_OUTCOME_BELOW_THRESHOLD
    if rules.is_above_threshold(receipt.signal):
        proposal = rules.build_workstream_candidate(receipt.signal)
        # A conflict means that this loop key already had a Candidate, with other text or since deleted.
        with suppress(ConflictError):
            await proposals.create_candidate(tx, proposal, f"recurrence:{receipt.loop_key}", receipt.account_generation)
        outcome = pb.RECURRENCE_OUTCOME_CANDIDATE_CREATED
    completed = replace_fields(receipt, status=pb.RECURRENCE_STATUS_COMPLETED, last_outcome=outcome, updated_at=tx.now)
    recurrence.save_receipt(tx, completed)

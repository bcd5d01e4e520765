"""Rules that turn a recurrence signal from the memory service into a workstream Candidate."""

from afterword.api.tasks.v1 import candidate_pb2
from afterword.api.tasks.v1.action_item_pb2 import TASK_OWNER_UNKNOWN
from afterword.api.tasks.v1.recurrence_pb2 import RecurringMatter
from afterword.common.hashing import compute_hashed_id
from afterword.tasks.domain.evidence import get_conversation_id

MIN_OCCURRENCES = 2
MIN_DISTINCT_DAYS = 2
MIN_CONFIDENCE = 0.7
OWNERSHIP_CONFIDENCE = 0.5
"""A signal does not identify an owner, so this is below the threshold of the Suggested surface."""


def build_loop_key(signal: RecurringMatter) -> str:
    first_ref = signal.evidence_refs[0]
    return compute_hashed_id("loop", str(first_ref.kind), first_ref.id)


def is_above_threshold(signal: RecurringMatter) -> bool:
    day_count = min(signal.distinct_day_count, signal.occurrence_count)
    is_recurring = signal.occurrence_count >= MIN_OCCURRENCES and day_count >= MIN_DISTINCT_DAYS
    return signal.unresolved and is_recurring and signal.confidence >= MIN_CONFIDENCE


def build_workstream_candidate(signal: RecurringMatter) -> candidate_pb2.Candidate:
    return candidate_pb2.Candidate(
        subject_kind=candidate_pb2.CANDIDATE_SUBJECT_KIND_WORKSTREAM,
        proposed_action=candidate_pb2.CANDIDATE_ACTION_CREATE,
        workstream_proposal=candidate_pb2.WorkstreamProposal(
            title=signal.title,
            objective=signal.objective,
            anchor_task=candidate_pb2.TaskChange(description=signal.anchor_task_description, owner=TASK_OWNER_UNKNOWN),
        ),
        capture_confidence=min(1, signal.confidence),
        ownership_confidence=OWNERSHIP_CONFIDENCE,
        # Conversation refs come first: the text derives from them, so the Candidate is deleted with the last of them.
        evidence_refs=sorted(signal.evidence_refs, key=lambda ref: not get_conversation_id(ref)),
        source_surface="canonical_memory_recurrence",
    )

"""Removes a deleted task's text from the records that remain."""

import re
from collections.abc import Collection

from afterword.api.tasks.v1.candidate_pb2 import Candidate, CandidateDeletion
from afterword.tasks.domain.candidate import get_task_fields
from afterword.tasks.domain.messages import replace_fields

ERASED_TEXT = "[deleted task]"
MIN_FIELD_LIMIT = 256
"""The smallest length limit of any field that is erased. A replacement never makes a text grow past it."""

TASK_DELETE_REASON = "task_deleted"
CONVERSATION_DELETE_REASON = "deleted_from_conversation"
STAGED_DELETE_REASON = "legacy_delete"
STAGED_CLEAR_REASON = "legacy_clear"
DELETE_REASONS = (TASK_DELETE_REASON, CONVERSATION_DELETE_REASON, STAGED_DELETE_REASON, STAGED_CLEAR_REASON)
"""The values of `resolution_reason` that mark a rejection as the owner's deletion of a proposed task."""


def erase_candidate(candidate: Candidate, deletion: CandidateDeletion) -> Candidate:
    """Return `candidate` without text. It keeps its status, evidence and anchors, for replays and for capture."""
    erased = replace_fields(
        candidate, deletion=deletion, staged=None, sensitivity_labels=None, untouched=False, quote=""
    )
    description = get_task_fields(candidate).description
    if description:
        get_task_fields(erased).description = ERASED_TEXT
    if erased.HasField("workstream_proposal"):
        proposal = erased.workstream_proposal
        proposal.title = erase_quotes(proposal.title, [description])
        proposal.objective = erase_quotes(proposal.objective, [description])
    for ref in erased.evidence_refs:
        ref.ClearField("excerpt_hash")
    return erased


def erase_quotes(text: str, descriptions: Collection[str]) -> str:
    """Replace each whole-word occurrence of `descriptions` in `text`, ignoring case."""
    quotes = sorted(filter(None, (description.strip(" \n.") for description in descriptions)), key=len, reverse=True)
    if not quotes:
        return text
    alternatives = "|".join(map(re.escape, [ERASED_TEXT, *quotes]))
    # ASCII boundaries only, since scripts without spaces have no word boundary around a quote.
    pattern = rf"(?<![A-Za-z0-9])(?:{alternatives})(?![A-Za-z0-9])"
    erased = re.sub(pattern, ERASED_TEXT, text, flags=re.IGNORECASE)
    return erased[: max(len(text), MIN_FIELD_LIMIT)]

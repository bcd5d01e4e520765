"""Classifies tasks and Candidates as restricted speech, and decides who may read them."""

from collections.abc import Iterable

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.tasks.v1.action_item_pb2 import ActionItem
from afterword.api.tasks.v1.candidate_pb2 import Candidate
from afterword.policy.access import can_read_restricted
from afterword.policy.labels import has_restricted_label
from afterword.policy.restricted import find_labels
from afterword.tasks.domain import evidence
from afterword.tasks.domain.messages import replace_fields
from afterword.tasks.domain.task import MANUAL_SOURCE

SPEECH_SOURCE_PREFIXES = ("conversation", "transcription", "canonical_memory")
"""Values of `source` and `source_surface` that mean captured speech, even with no link to a conversation."""


def get_task_labels(task: ActionItem) -> list[str]:
    """Return the stored labels plus, for captured text, those detected in it. Omi and format 1 stored none."""
    cites_conversation = bool(task.conversation_id or evidence.list_citations(task.provenance))
    is_captured = task.source.startswith(SPEECH_SOURCE_PREFIXES) or (
        cites_conversation and task.source != MANUAL_SOURCE
    )
    text_labels = find_labels(task.description) if is_captured and not task.description_edited else ()
    return sorted({*task.sensitivity_labels, *text_labels})


def get_candidate_labels(candidate: Candidate) -> list[str]:
    labels = set(candidate.sensitivity_labels)
    sources = (candidate.source_surface, candidate.staged.source)
    has_speech_source = any(source.startswith(SPEECH_SOURCE_PREFIXES) for source in sources)
    if (has_speech_source or evidence.list_citations(candidate.evidence_refs)) and not candidate.description_edited:
        proposal = candidate.workstream_proposal
        texts = (
            candidate.task_change.description,
            proposal.title,
            proposal.objective,
            proposal.anchor_task.description,
        )
        labels.update(label for text in texts if text for label in find_labels(text))
    return sorted(labels)


def is_restricted_task(task: ActionItem) -> bool:
    return has_restricted_label(get_task_labels(task))


def is_restricted_candidate(candidate: Candidate) -> bool:
    return has_restricted_label(get_candidate_labels(candidate))


def can_read_task(owner: Owner, task: ActionItem) -> bool:
    return can_read_restricted(owner) or not is_restricted_task(task)


def can_read_candidate(owner: Owner, candidate: Candidate) -> bool:
    return can_read_restricted(owner) or not is_restricted_candidate(candidate)


def add_labels[M: (ActionItem, Candidate)](record: M, labels: Iterable[str]) -> M:
    return replace_fields(record, sensitivity_labels=sorted({*record.sensitivity_labels, *labels}))

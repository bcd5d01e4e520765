"""Scores the tasks that the tasks service's capture policy accepts or suggests."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from afterword.api.conversations.v1.extraction_pb2 import Extraction
from afterword.api.conversations.v1.source_service_pb2 import Source
from afterword.api.tasks.v1.candidate_pb2 import CANDIDATE_STATUS_PENDING
from afterword.tasks.domain.candidate import is_suggestible
from afterword.tasks.domain.capture_policy import build_proposal
from eval.dialogues.corpus import Dialogue
from eval.dialogues.matching import match_outputs
from eval.dialogues.runner import ExtractionRunner

OUTCOMES_BY_GROUP = {
    "accepted": ("accepted",),
    "shown": ("accepted", "suggested"),
    "kept": ("accepted", "suggested", "held"),
}


@dataclass(frozen=True)
class CapturedTask:
    description: str
    outcome: str
    """`accepted`, `suggested`, or `held` for a pending Candidate outside Suggested."""


def apply_capture_policy(extraction: Extraction) -> list[CapturedTask]:
    """Return the outcome of each task of `extraction` in an account that has no other task."""
    source = Source(conversation_id="evaluation", extraction=extraction)
    captured_tasks = []
    for item in extraction.tasks:
        proposal = build_proposal(item, source)
        proposal.candidate.status = CANDIDATE_STATUS_PENDING
        outcome = "suggested" if is_suggestible(proposal.candidate) else "held"
        captured_tasks.append(CapturedTask(item.description, "accepted" if proposal.is_auto_accepted else outcome))
    return captured_tasks


async def count_tasks(
    runner: ExtractionRunner, dialogues: Sequence[Dialogue], print_detail: Callable[[str, bool], None]
) -> Counter[str]:
    """`print_detail` receives a line for each output and missed label, and whether that line is an error."""
    counts = Counter[str]()
    for dialogue in dialogues:
        for owner in dialogue.labels_by_owner:
            tasks = apply_capture_policy((await runner.extract_dialogue(dialogue, owner)).extraction)
            labels = dialogue.list_labels(owner, "task")
            counts.update(participants=1, required=sum(label.required for label in labels))
            for group, outcomes in OUTCOMES_BY_GROUP.items():
                group_tasks = [task for task in tasks if task.outcome in outcomes]
                matching = match_outputs([task.description for task in group_tasks], labels)
                counts[group] += len(group_tasks)
                counts[f"{group} found"] += len(matching.found_labels)
                counts[f"{group} unmatched"] += len(group_tasks) - len(matching.matched_indexes)
                if group == "shown":
                    for label in matching.missed_labels:
                        print_detail(f"{dialogue.id} {owner}  MISSED  {' & '.join(label.keys)}", True)
            for task in tasks:
                is_match = any(label.matches_text(task.description) for label in labels)
                line = f"{dialogue.id} {owner}  {task.outcome}, {'matched' if is_match else 'UNMATCHED'}"
                print_detail(f"{line}  {task.description}", is_match == (task.outcome == "held"))
    return counts


def format_task_counts(counts: Counter[str]) -> list[str]:
    return [
        f"{counts['participants']} participants, {counts['required']} minuted tasks",
        f"accepted: {counts['accepted found']} found among {counts['accepted']};"
        f" the minutes lack {counts['accepted unmatched']}",
        f"accepted or suggested: {counts['shown found']} found among {counts['shown']}",
        f"accepted or pending: {counts['kept found']} found among {counts['kept']}",
    ]

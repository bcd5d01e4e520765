"""Scores the facts that the memory service would store."""

from collections import Counter
from collections.abc import Callable, Sequence

from afterword.api.conversations.v1.extraction_pb2 import ExtractedFact
from afterword.memory.domain.intake import is_storable_fact
from eval.dialogues.corpus import Dialogue
from eval.dialogues.matching import format_ratio, match_outputs
from eval.dialogues.runner import ExtractionRunner


async def count_memories(
    runner: ExtractionRunner, dialogues: Sequence[Dialogue], print_detail: Callable[[str, bool], None]
) -> Counter[str]:
    """`print_detail` receives a line for each output and missed label, and whether that line is an error."""
    counts = Counter[str]()
    for dialogue in dialogues:
        for owner in dialogue.labels_by_owner:
            result = await runner.extract_dialogue(dialogue, owner)
            facts = list(filter(is_storable_fact, result.extraction.facts))
            matching = match_outputs([fact.content for fact in facts], dialogue.list_labels(owner, "memory"))
            counts.update(
                found=len(matching.found_labels),
                required=len(matching.found_labels) + len(matching.missed_labels),
                matched=len(matching.matched_indexes),
                outputs=len(facts),
            )
            for label in matching.missed_labels:
                print_detail(f"{dialogue.id} {owner}  MISSED     {label.text}", True)
            for index, fact in enumerate(facts):
                is_error = index not in matching.matched_indexes
                verdict = "UNMATCHED" if is_error else "matched  "
                print_detail(f"{dialogue.id} {owner}  {verdict}  {format_fact(fact)}", is_error)
    return counts


def format_memory_counts(counts: Counter[str]) -> str:
    recall = format_ratio(counts["found"], counts["required"])
    return f"recall {recall}; {format_ratio(counts['matched'], counts['outputs'])} match a label"


def format_fact(fact: ExtractedFact) -> str:
    return f'{fact.content}  <- "{fact.quote}"'

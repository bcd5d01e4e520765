"""Scores extraction on the human dialogues in DIRECTORY, and prints the errors.

The language model is used if AFTERWORD_LLM_URL is set. A part whose file is missing is skipped.
"""

import asyncio
import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from eval.dialogues.corpus import Dialogue, load_dialogues
from eval.dialogues.memories import count_memories, format_fact, format_memory_counts
from eval.dialogues.notes import score_notes
from eval.dialogues.runner import ExtractionRunner
from eval.dialogues.tasks import count_tasks, format_task_counts
from eval.extractor import open_extractor

FILE_BY_PART = {
    "switchboard": "switchboard.json",
    "personachat": "personachat.json",
    "tasks": "ami.json",
    "dialogsum": "dialogsum.json",
    "ami-notes": "ami.json",
    "unlabelled": "switchboard-unlabelled.jsonl.gz",
}
DEFAULT_PARTS = [part for part in FILE_BY_PART if part != "unlabelled"]
MEMORY_PARTS = ("switchboard", "personachat")
SECONDS_PER_HOUR = 3600


class Evaluation:
    def __init__(self, runner: ExtractionRunner, print_detail: Callable[[str, bool], None]) -> None:
        self._runner = runner
        self._print_detail = print_detail
        self._memory_counts: list[Counter[str]] = []
        self.summary_lines: list[str] = []

    async def run_part(self, part: str, dialogues: Sequence[Dialogue]) -> None:
        if part in MEMORY_PARTS:
            await self._score_memories(part, dialogues)
        elif part == "tasks":
            counts = await count_tasks(self._runner, dialogues, self._print_detail)
            self.summary_lines += [f"Tasks, {line}" for line in format_task_counts(counts)]
        elif part == "unlabelled":
            await self._print_memories(dialogues)
        else:
            scores = await score_notes(self._runner, dialogues, self._print_detail)
            figures = ", ".join(f"{name} {score:.1f}" for name, score in scores.items())
            self.summary_lines.append(f"ROUGE-1, {part}, {len(dialogues)} dialogues: {figures}")

    async def _score_memories(self, part: str, dialogues: Sequence[Dialogue]) -> None:
        counts = await count_memories(self._runner, dialogues, self._print_detail)
        self._memory_counts.append(counts)
        self.summary_lines.append(f"Memories, {part}: {format_memory_counts(counts)}")
        if len(self._memory_counts) == len(MEMORY_PARTS):
            self.summary_lines.append(f"Memories, both: {format_memory_counts(sum(self._memory_counts, Counter()))}")

    async def _print_memories(self, dialogues: Sequence[Dialogue]) -> None:
        """Print every memory for a reader to judge, since these dialogues have no labels."""
        fact_count = 0
        for dialogue in dialogues:
            for owner in dialogue.labels_by_owner:
                for fact in (await self._runner.extract_dialogue(dialogue, owner)).extraction.facts:
                    fact_count += 1
                    self._print_detail(f"{fact_count}. {dialogue.id} {owner}  {format_fact(fact)}", True)
        self.summary_lines.append(f"Memories, unlabelled: {fact_count} from {len(dialogues)} dialogues")


async def run_evaluation(directory: Path, parts: Sequence[str], sample: slice, show: str) -> list[str]:
    """Print the detail lines that `show` selects, and return the summary lines."""

    def print_detail(line: str, is_error: bool) -> None:
        if show == "all" or (show == "errors" and is_error):
            click.echo(line)

    async with open_extractor(os.environ) as extractor:
        runner = ExtractionRunner(extractor)
        await runner.load_models()
        evaluation = Evaluation(runner, print_detail)
        for part in parts:
            print_detail(f"\n== {part}", True)
            await evaluation.run_part(part, load_dialogues(directory / FILE_BY_PART[part], sample))
    speech_hours = runner.speech_seconds / SECONDS_PER_HOUR
    if not speech_hours:
        raise click.UsageError("--skip is past the last dialogue")
    cpu_line = f"CPU: {runner.cpu_seconds / speech_hours:.1f} s per hour of speech, over {speech_hours:.1f} hours"
    return [*evaluation.summary_lines, cpu_line]


@click.command(help=__doc__)
@click.argument("directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--part",
    "parts",
    type=click.Choice(list(FILE_BY_PART)),
    multiple=True,
    default=DEFAULT_PARTS,
    help="May be repeated. By default, all but `unlabelled`, which prints memories without scoring them.",
)
@click.option("--sample", "sample_size", type=click.IntRange(1), help="Use only this many dialogues of each file.")
@click.option("--skip", "skip_count", type=click.IntRange(0), default=0, help="Skip this many dialogues of each file.")
@click.option("--show", type=click.Choice(["errors", "all", "none"]), default="errors", show_default=True)
def main(directory: Path, parts: Sequence[str], sample_size: int | None, skip_count: int, show: str) -> None:
    available_parts = [part for part in parts if (directory / FILE_BY_PART[part]).is_file()]
    if not available_parts:
        raise click.UsageError(f"{directory} has none of: {', '.join(sorted({FILE_BY_PART[part] for part in parts}))}")
    sample = slice(skip_count, skip_count + sample_size if sample_size else None)
    click.echo("\n".join(["", *asyncio.run(run_evaluation(directory, available_parts, sample, show))]))


if __name__ == "__main__":
    main()

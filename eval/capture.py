"""Measures how well facts and tasks are captured from the model-labelled exchanges in `capture_set/`.

They are a regression test, and overstate accuracy on real speech. The language model is used if AFTERWORD_LLM_URL is
set.
"""

import asyncio
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import click

from afterword.api.conversations.v1.extraction_pb2 import Extraction
from afterword.conversations.extraction import ConversationExtractor, Turn
from eval.extractor import open_extractor

DATA_DIRECTORY = Path(__file__).parent / "capture_set"
TIME_ZONE = ZoneInfo("America/New_York")
SPOKEN_AT = datetime(2026, 3, 4, 10, tzinfo=TIME_ZONE)
"""A Wednesday, four days before daylight saving time starts."""
OWNER = "Me"
MIN_CONFIDENCE = 0.8
NEGATION_PATTERN = re.compile(r"\b(not|never|cannot|no|used to|stopped|quit|gave up|given up)\b|n't")


@dataclass(frozen=True)
class Item:
    kind: str
    """`fact`, `task`, `unsure`, `complete` or `update`; in a label also `may` and `guest`."""
    text: str
    due: str = ""

    def matches_label(self, label: Item) -> bool:
        """Whether `text` contains every word of `label` and, for a fact, has the same polarity."""
        words = [word for word in label.text.split() if word != "NOT"]
        has_all_words = all(re.search(rf"\b(?:{word})", self.text.lower()) for word in words)
        has_same_polarity = bool(NEGATION_PATTERN.search(self.text.lower())) == ("NOT" in label.text)
        return has_all_words and (has_same_polarity or label.kind != "fact")


@dataclass(frozen=True)
class Exchange:
    line: str
    turns: list[Turn]
    labels: list[Item]


def exchanges(name: str) -> Iterator[Exchange]:
    for line in (DATA_DIRECTORY / f"{name}.txt").read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            speech, _, label_text = line.partition(" =>")
            utterances = [turn.split(": ", 1) for turn in speech.split(" // ")]
            turns = [
                Turn(str(index), text, speaker, speaker == OWNER, index, index + 1, SPOKEN_AT)
                for index, (speaker, text) in enumerate(utterances)
            ]
            labels = re.findall(r"(\w+) ([^;@]+)(?:@([^;]+))?", label_text)
            yield Exchange(line, turns, [Item(kind, text.strip(), due) for kind, text, due in labels])


def list_items(extraction: Extraction) -> Iterator[Item]:
    yield from (Item("fact", fact.content) for fact in extraction.facts)
    for task in (task for task in extraction.tasks if task.capture_owner != "other"):
        is_confident = min(task.capture_confidence, task.ownership_confidence) >= MIN_CONFIDENCE
        is_accepted = task.capture_kind == "explicit_command" or (
            task.capture_kind == "clear_commitment" and is_confident
        )
        kind = task.candidate_action
        if kind == "create":
            kind = "task" if is_accepted else "unsure"
        due = f"{task.due_at.ToDatetime(TIME_ZONE):%m-%d %H:%M}" if task.HasField("due_at") else ""
        yield Item(kind, task.description, due)


def score(labels: list[Item], extracted_items: list[Item]) -> Counter[str]:
    counts: Counter[str] = Counter()
    unmatched_items = list(extracted_items)
    for label in (label for label in labels if label.kind not in ("may", "guest")):
        match = next((item for item in unmatched_items if item.kind == label.kind and item.matches_label(label)), None)
        counts[f"{label.kind} expected"] += 1
        counts[f"{label.kind} found" if match else "mistakes"] += 1
        if match:
            unmatched_items.remove(match)
            counts["dates expected"] += bool(label.due)
            counts["dates found"] += bool(label.due) and match.due.startswith(label.due)
            counts["mistakes"] += not match.due.startswith(label.due)
    for item in (item for item in unmatched_items if item.kind in ("fact", "task", "unsure")):
        allowed = {"may", "task"} if item.kind == "unsure" else {"may"}
        if not any(label.kind in allowed and item.matches_label(label) for label in labels):
            counts.update([f"{item.kind} wrong", "mistakes"])
        counts["guests' items"] += any(label.kind == "guest" and item.matches_label(label) for label in labels)
    return counts


async def measure(extractor: ConversationExtractor, name: str, show_mistakes: bool = False) -> Counter[str]:
    total: Counter[str] = Counter()
    for exchange in exchanges(name):
        reading = await extractor.read(exchange.turns, time_zone=TIME_ZONE.key, language="en", owner_name="Sam")
        extracted_items = list(list_items(reading.extraction))
        counts = score(exchange.labels, extracted_items)
        total += counts + Counter(exchanges=1)
        if show_mistakes and counts["mistakes"]:
            click.echo(f"{exchange.line}\n    {[' '.join(vars(item).values()) for item in extracted_items]}")
    return total


def recall(counts: Counter[str], *kinds: str) -> float:
    return sum(counts[f"{kind} found"] for kind in kinds) / sum(counts[f"{kind} expected"] for kind in kinds)


def precision(counts: Counter[str], *kinds: str) -> float:
    correct_count = sum(counts[f"{kind} found"] for kind in kinds)
    return correct_count / max(1, correct_count + sum(counts[f"{kind} wrong"] for kind in kinds))


def print_report(title: str, counts: Counter[str]) -> None:
    click.echo(f"\n{title}: {counts['exchanges']} exchanges")
    for name, kinds in (("facts", ["fact"]), ("tasks", ["task"]), ("both", ["fact", "task"])):
        expected_count = sum(counts[f"{kind} expected"] for kind in kinds)
        recall_text = f"{recall(counts, *kinds):6.1%} of {expected_count:3} captured"
        click.echo(f"  {name:6} {recall_text}, {precision(counts, *kinds):6.1%} right")
    ratios = (
        f"{kind} {counts[f'{kind} found']}/{counts[f'{kind} expected']}"
        for kind in ("dates", "unsure", "complete", "update")
    )
    click.echo(f"  {', '.join(ratios)}; needless suggestions {counts['unsure wrong']}")
    click.echo("  guests' facts or promises attributed to the owner: " + str(counts["guests' items"]))


async def evaluate_sets(names: list[str], show_mistakes: bool) -> None:
    async with open_extractor(os.environ) as extractor:
        for name in names:
            print_report(name, await measure(extractor, name, show_mistakes))


@click.command(help=__doc__)
@click.option(
    "--mistakes", is_flag=True, help="List the mistakes on the development set. Held-out ones are never shown."
)
def main(mistakes: bool) -> None:
    asyncio.run(evaluate_sets(["development"] if mistakes else ["development", "held_out"], mistakes))


if __name__ == "__main__":
    main()

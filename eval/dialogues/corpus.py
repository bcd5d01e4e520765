"""Loads the dialogue files, and converts a dialogue to the turns of a recording."""

import gzip
import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from afterword.conversations.extraction import Turn

STARTED_AT = datetime(2026, 3, 4, 10, tzinfo=UTC)
SECONDS_PER_WORD = 0.4
"""The files have no timestamps, so speech is timed at 150 words a minute."""


@dataclass(frozen=True)
class Label:
    kind: str
    required: bool
    """A label that is not required excuses an output, but is never counted as missed."""
    text: str
    keys: list[str]

    def matches_text(self, text: str) -> bool:
        return all(re.search(key, text, re.IGNORECASE) for key in self.keys)


@dataclass(frozen=True)
class Dialogue:
    id: str
    has_speaker_names: bool
    utterances: list[tuple[str, str]]
    """Pairs of speaker and text."""
    labels_by_owner: dict[str, list[Label]]
    summaries: list[str]
    titles: list[str]

    def list_labels(self, owner: str, kind: str) -> list[Label]:
        return [label for label in self.labels_by_owner[owner] if label.kind == kind]

    def build_turns(self, owner: str) -> list[Turn]:
        speakers = list(dict.fromkeys(speaker for speaker, _ in self.utterances))
        turns = []
        start = 0.0
        for index, (speaker, text) in enumerate(self.utterances):
            end = start + len(text.split()) * SECONDS_PER_WORD
            name = speaker if self.has_speaker_names else f"SPEAKER_{speakers.index(speaker):02}"
            spoken_at = STARTED_AT + timedelta(seconds=start)
            turns.append(Turn(str(index), text, name, speaker == owner, start, end, spoken_at))
            start = end
        return turns


def load_dialogues(path: Path, sample: slice) -> list[Dialogue]:
    """Return the `sample` of a `.json` array or a `.jsonl.gz` file. With no `gold`, every speaker is an owner."""
    if path.suffix == ".gz":
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            records = [json.loads(line) for line in lines]
    else:
        records = json.loads(path.read_text(encoding="utf-8"))
    return [_parse_dialogue(record) for record in records[sample]]


def _parse_dialogue(record: dict) -> Dialogue:
    gold = record.get("gold") or dict.fromkeys(speaker for speaker, _ in record["turns"])
    return Dialogue(
        id=str(record["id"]),
        has_speaker_names=record.get("named", False),
        utterances=[(speaker, text) for speaker, text in record["turns"]],
        labels_by_owner={owner: list(map(_parse_label, labels or ())) for owner, labels in gold.items()},
        summaries=record.get("summaries", []),
        titles=record.get("titles", []),
    )


def _parse_label(record: dict) -> Label:
    return Label(record["kind"], record["required"], record["text"], record["keys"])

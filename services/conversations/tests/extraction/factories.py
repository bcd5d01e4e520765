"""Conversations in one line, read by the built-in path."""

import os
from datetime import UTC, datetime

from afterword.common.ml.embedder import get_embedder
from afterword.conversations.extraction import Turn, parse_text_turns
from afterword.conversations.extraction.classifiers import SentenceClassifier
from afterword.conversations.extraction.context import ExtractionContext
from afterword.conversations.extraction.pipeline import BuiltinExtractor
from afterword.conversations.extraction.speakers import identify_speakers

WEDNESDAY = datetime(2026, 3, 4, 10, tzinfo=UTC)


def turns(speech, owners=("Me",)):
    """Turns are parted by " // ", and are the owner's unless they start with "Name> "."""
    parts = [part.split("> ", 1) if "> " in part else ("Me", part) for part in speech.split(" // ")]
    return [Turn(f"s{at}", text, who, who in owners, at, at + 1, WEDNESDAY) for at, (who, text) in enumerate(parts)]


async def read(said, owner_name="Sam", language="en", embedder=True):
    said = turns(said) if isinstance(said, str) else said
    reader = BuiltinExtractor(SentenceClassifier(get_embedder(os.environ) if embedder else None))
    return await reader.extract(said, ExtractionContext(identify_speakers(said, owner_name), UTC, language, owner_name))


def note(text):
    return parse_text_turns(text, WEDNESDAY)


def facts(reading):
    return [fact.content for fact in reading.extraction.facts]


def tasks(reading):
    return [task.description for task in reading.extraction.tasks if task.capture_owner == "user"]


def sure_tasks(reading):
    found = reading.extraction.tasks
    return [task.description for task in found if min(task.capture_confidence, task.ownership_confidence) >= 0.8]

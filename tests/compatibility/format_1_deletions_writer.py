"""Writes a data directory in which the owner has deleted memories and tasks that the first extractor captured.

`generate_fixtures.py` runs it with the format 1 commit on the import path, so the imported names are that commit's.
"""

import asyncio
import json
import sys
import tarfile
import tempfile
from pathlib import Path

from format_1_writer import remove_owner

from services.conversations.tests import scenes
from tests.harness.world import World

TURNS = [
    ("Tom", "How was the weekend?"),
    ("Dana", "Good. I adopted a greyhound yesterday. And I, uh, I play the, the trombone on Sundays."),
    ("Tom", "Where are you living now?"),
    ("Dana", "I live in Tartu. Sorry, I mean Tallinn."),
    ("Dana", "I have two children and I love liquorice."),
    ("Tom", "Could you send Ingrid the proposal?"),
    ("Dana", "Yes, I'll send Ingrid the proposal."),
    ("Tom", "By when?"),
    ("Dana", "Friday. I'll get the proposal to her on Friday."),
    ("Dana", "I'll, um, I'll renew the, the insurance by the fifteenth. And I will return the kayak tomorrow."),
    ("Tom", "Do you still sail?"),
    ("Dana", "I work at Fernleaf, so there is no time. I will water the ferns tonight."),
]
KEPT_WORDS = ("Fernleaf", "ferns")


async def delete_captured_records(cluster, user, turns, kept_words):
    """Create a conversation, and delete each memory and task without one of `kept_words`. Returns what was deleted."""
    segments = [
        scenes.said(text, 5 * index, speaker=speaker, is_user=speaker == "Dana")
        for index, (speaker, text) in enumerate(turns)
    ]
    conversation_id = await scenes.create(user, transcript_segments=segments)
    await cluster.settle()
    deleted_texts = []
    for url, records, field_name in (
        ("/v3/memories", await scenes.memories_of(user), "content"),
        ("/v1/action-items", await scenes.tasks_of(user), "description"),
    ):
        for record in records:
            if not any(word in record[field_name] for word in kept_words):
                await user.json("DELETE", f"{url}/{record['id']}")
                deleted_texts.append(record[field_name])
    await cluster.settle()
    return {"conversation_id": conversation_id, "deleted_texts": deleted_texts}


async def write_fixture(fixtures_directory):
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        async with World({"AFTERWORD_DATA": str(directory / "data")}) as cluster:
            manifest = await delete_captured_records(cluster, cluster.user("ana"), TURNS, KEPT_WORDS)
            manifest["stopped_at"] = cluster.now().isoformat()
        (directory / "manifest.json").write_text(json.dumps(manifest))
        with tarfile.open(fixtures_directory / "format_1_deletions.tar.xz", "w:xz") as archive:
            for path in sorted(directory.iterdir()):
                archive.add(path, path.name, filter=remove_owner)


if __name__ == "__main__":
    asyncio.run(write_fixture(Path(sys.argv[1])))

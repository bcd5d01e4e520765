"""Synthetic accounts in Omi's stored layouts."""

import json
import random
import uuid
import zlib
from datetime import UTC, datetime, timedelta
from itertools import batched

from afterword.common.background.tasks import gather_with_limit
from afterword.common.crypto import get_cipher
from afterword.common.store import Write
from tests.harness.clients import SECRETS

START_TIME = datetime(2026, 1, 5, 9, tzinfo=UTC)
WORDS = """orchard ledger canoe tuition plumber tram relay rye receipt nephew darts glaze scooter visa basil
seminar oboe quay rent puppy steam fresco squash attic walnut lantern pension tailor glacier
market recipe permit choir kayak""".split()  # noqa: SIM905


class AccountGenerator:
    def __init__(self, uid, seed=0):
        self.uid = uid
        self.rng = random.Random(f"{uid}:{seed}")

    def generate_sentence(self, word_count=9):
        return f"{' '.join(self.rng.choices(WORDS, k=word_count)).capitalize()} {self.rng.randrange(10**6)}"

    def generate_id(self):
        return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))

    def generate_memories(self, count):
        """Yield `(collection, row)`. Every second memory is encrypted, and groups of five share a timestamp."""
        cipher = get_cipher(SECRETS["ENCRYPTION_SECRET"], self.uid)
        for index in range(count):
            created_at = START_TIME + timedelta(minutes=index // 5)
            text = self.generate_sentence()
            is_encrypted = index % 2
            row = {
                "id": self.generate_id(),
                "uid": self.uid,
                "content": cipher.encrypt_text(text) if is_encrypted else text,
                "data_protection_level": "enhanced" if is_encrypted else "standard",
                "created_at": created_at,
                "updated_at": created_at,
                "category": "system",
                "tags": [],
                "visibility": "private",
                "scoring": f"00_999_{int(created_at.timestamp())}",
                **dict.fromkeys(("conversation_id", "memory_id", "user_review", "app_id")),
                **dict.fromkeys(("reviewed", "manually_added", "edited", "is_locked", "kg_extracted"), False),
            }
            yield "memories", row

    def generate_action_items(self, count):
        """Yield `(collection, row)`. One task in five is open, and every second task has a due date."""
        for index in range(count):
            created_at = START_TIME + timedelta(minutes=index)
            is_completed = self.rng.random() > 0.2
            row = {
                "id": self.generate_id(),
                "description": self.generate_sentence(5),
                "created_at": created_at,
                "updated_at": created_at,
                "completed": is_completed,
                "completed_at": created_at if is_completed else None,
                "conversation_id": None,
                "is_locked": False,
                "due_at": created_at + timedelta(days=self.rng.randrange(60)) if index % 2 else None,
            }
            yield "action_items", row

    def generate_segments(self, count):
        """Return `count` five-second segments that alternate between two speakers."""
        return [
            {
                "id": self.generate_id(),
                "text": self.generate_sentence(14),
                "speaker": f"SPEAKER_0{index % 2}",
                "speaker_id": index % 2,
                "is_user": index % 2 == 0,
                "person_id": None,
                "start": index * 5.0,
                "end": index * 5.0 + 4.5,
            }
            for index in range(count)
        ]

    def generate_conversations(self, count, segment_count):
        for index in range(count):
            created_at = START_TIME + timedelta(minutes=10 * index)
            summary = {
                "title": self.generate_sentence(3),
                "overview": self.generate_sentence(30),
                "emoji": "",
                "category": "other",
            }
            row = {
                "id": self.generate_id(),
                "created_at": created_at,
                "started_at": created_at,
                "source": "omi",
                "language": "en",
                "finished_at": created_at + timedelta(seconds=segment_count * 5 + 20),
                "status": "completed",
                "structured": summary | {"action_items": [], "events": []},
                "data_protection_level": "standard",
                "transcript_segments": zlib.compress(json.dumps(self.generate_segments(segment_count)).encode()),
                "visibility": "private",
                "transcript_segments_compressed": True,
                "private_cloud_sync_enabled": True,
                "audio_files": [],
                **dict.fromkeys(("discarded", "starred", "is_locked"), False),
            }
            yield "conversations", row

    async def save_rows(self, backend, rows):
        """Write `(collection, row)` pairs, and return the rows."""
        writes = [Write(f"users/{self.uid}/{collection}/{row['id']}", row) for collection, row in rows]
        for batch in batched(writes, 400):
            await backend.documents.commit(batch)
        return [write.data for write in writes]

    async def save_audio_chunks(self, backend, conversation, chunk_count):
        prefix = f"chunks/{self.uid}/{conversation['id']}"
        start = conversation["started_at"].timestamp()
        names = [f"{prefix}/{start + 5 * index:.3f}.bin" for index in range(chunk_count)]
        await gather_with_limit(4, (backend.blobs.put(name, self.rng.randbytes(3200)) for name in names))
        return names

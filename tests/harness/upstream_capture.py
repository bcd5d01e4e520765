"""Writes conversation rows as Omi's live capture does: directly to the store, and without advancing any head."""

import json
import uuid
import zlib
from datetime import timedelta

from afterword.common.store import Write

SEGMENT_SECONDS = 4
CHUNK_PCM = bytes(3200)


class UpstreamRecording:
    """`cluster` provides `documents`, `blobs`, `now` and `get_cipher`."""

    def __init__(self, cluster, uid="ana", conversation_id=None):
        self._cluster = cluster
        self.uid = uid
        self.id = conversation_id or str(uuid.uuid4())
        self.path = f"users/{uid}/conversations/{self.id}"
        self.segments = []
        self.row = {}

    async def start(self, *lines, age=timedelta(0), **fields):
        """Create the row `in_progress`, with timestamps that are `age` in the past."""
        started_at = self._cluster.now() - age
        self._append_segments(lines)
        self.row = {
            "id": self.id,
            **dict.fromkeys(("created_at", "started_at", "finished_at"), started_at),
            "status": "in_progress",
            "source": "omi",
            "language": "en",
            "structured": {"title": "", "overview": "", "category": "other", "action_items": []},
            "visibility": "private",
            "discarded": False,
            "data_protection_level": "enhanced",
            "transcript_segments_compressed": True,
            **self._encode_transcript(),
            **fields,
        }
        await self.overwrite()
        return self

    async def add_speech(self, *lines):
        self._append_segments(lines)
        await self.update(**self._encode_transcript(), finished_at=self._cluster.now())

    async def add_audio_chunk(self):
        timestamp = self.row["started_at"].timestamp() + SEGMENT_SECONDS * len(self.segments)
        await self._cluster.blobs.put(f"chunks/{self.uid}/{self.id}/{timestamp:.3f}.bin", CHUNK_PCM)

    async def admit(self):
        await self.update(status="processing", processing_admitted_at=self._cluster.now())

    async def complete(self, title="Omi's title", action_items=(), **fields):
        """One write sets `completed` and the summary. It sets no completion time."""
        entries = [{"description": description, "completed": False} for description in action_items]
        structured = {"title": title, "overview": "Omi's overview", "category": "work", "action_items": entries}
        await self.update(**{"status": "completed", "structured": structured, "discarded": False} | fields)

    async def update(self, **fields):
        self.row |= fields
        await self._cluster.documents.commit([Write(self.path, fields, merge=True)])

    async def overwrite(self):
        """Replace the document with the fields that Omi knows, which recreates it if it was deleted."""
        await self._cluster.documents.commit([Write(self.path, self.row)])

    async def delete(self):
        await self._cluster.documents.commit([Write(self.path, None)])

    def _append_segments(self, lines):
        for line in lines:
            start = SEGMENT_SECONDS * len(self.segments)
            segment = {"id": str(uuid.uuid4()), "text": line, "speaker": "SPEAKER_00", "is_user": True}
            self.segments.append(segment | {"start": start, "end": start + SEGMENT_SECONDS})

    def _encode_transcript(self):
        compressed = zlib.compress(json.dumps(self.segments).encode())
        return {"transcript_segments": self._cluster.get_cipher(self.uid).encrypt_text(compressed.hex())}

"""A loopback stand-in for Omi's live capture, with its own extraction switched off.

A client opens `/v4/listen` and sends binary frames. Each is "transcribed" as UTF-8 into one segment, which is stored
and echoed. Closing the socket finalises the recording.
"""

import json
from contextlib import asynccontextmanager

from websockets.asyncio.server import serve

from afterword.common.tokens import Signer
from tests.harness.upstream_capture import UpstreamRecording

LISTEN_PATH = "/v4/listen"


class CaptureServer:
    def __init__(self, store):
        self._store = store
        self.url = None
        self.completed_recordings = []

    async def handle_connection(self, connection):
        assert connection.request.path.startswith(LISTEN_PATH)
        token = connection.request.headers["Authorization"].removeprefix("Bearer ")
        uid = Signer(self._store.env["AFTERWORD_SERVICE_SECRET"], "user").verify(token).subject
        recording = await UpstreamRecording(self._store, uid).start()
        async for frame in connection:
            await recording.add_audio_chunk()
            await recording.add_speech(frame.decode())
            await connection.send(json.dumps(recording.segments[-1:]))
        if not recording.segments:
            await recording.delete()
            return
        await recording.admit()
        await recording.complete(f"Recording {len(self.completed_recordings)}", folder_id="work")
        self.completed_recordings.append(recording)


@asynccontextmanager
async def run_capture_server(store):
    """`store` provides `env` and what `UpstreamRecording` needs."""
    upstream = CaptureServer(store)
    async with serve(upstream.handle_connection, "127.0.0.1", 0) as server:
        upstream.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield upstream

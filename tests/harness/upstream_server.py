"""A loopback stand-in for Omi's remaining backend. It records every request, and echoes what it has no route for."""

import asyncio
import socket
from contextlib import asynccontextmanager, nullcontext

import uvicorn
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse
from starlette.websockets import WebSocket

UPSTREAM_HEADER = "x-served-by-upstream"


class UpstreamServer:
    url: str

    def __init__(self):
        self.requests: list[HTTPConnection] = []
        self.applications = {}
        """ASGI applications by path, which replace the echo."""
        self.disconnects = asyncio.Queue()
        """The `websocket.disconnect` message of each echoed WebSocket."""

    async def __call__(self, scope, receive, send):
        self.requests.append(HTTPConnection(scope))
        echo = self._echo_request if scope["type"] == "http" else self._echo_messages
        await self.applications.get(scope["path"], echo)(scope, receive, send)

    async def _echo_request(self, scope, receive, send):
        body = await Request(scope, receive).body()
        target = scope["raw_path"] + (b"?" + scope["query_string"] if scope["query_string"] else b"")
        echo = {"method": scope["method"], "target": target.decode(), "body": body.decode()}
        await JSONResponse(echo, headers={UPSTREAM_HEADER: "true"})(scope, receive, send)

    async def _echo_messages(self, scope, receive, send):
        websocket = WebSocket(scope, receive, send)
        await websocket.accept(next(iter(scope["subprotocols"]), None))
        while (message := await websocket.receive())["type"] == "websocket.receive":
            await websocket.send(message | {"type": "websocket.send"})
        self.disconnects.put_nowait(message)


@asynccontextmanager
async def run_upstream_server(**tls_options):
    """`tls_options` are uvicorn's `ssl_certfile` and `ssl_keyfile`."""
    upstream = UpstreamServer()
    config = uvicorn.Config(
        upstream,
        lifespan="off",
        log_config=None,
        ws="websockets-sansio",
        proxy_headers=False,
        timeout_graceful_shutdown=1,
        **tls_options,
    )
    server = uvicorn.Server(config)
    server.capture_signals = nullcontext
    listener = socket.create_server(("127.0.0.1", 0))
    upstream.url = f"{'https' if tls_options else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
    server_task = asyncio.create_task(server.serve([listener]))
    try:
        yield upstream
    finally:
        server.should_exit = True
        await server_task

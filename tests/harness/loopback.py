"""A small HTTP server on loopback, for fakes of external services."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class ReceivedRequest:
    method: str
    path: str
    headers: Message
    content: bytes

    @property
    def json(self):
        return json.loads(self.content)


@contextmanager
def run_loopback_server(handle_request):
    """Serve `handle_request(ReceivedRequest) -> (status, JSON value)` on a thread, and yield the server's URL."""

    class Handler(BaseHTTPRequestHandler):
        def send_json_response(self):
            content = self.rfile.read(int(self.headers.get("content-length", 0)))
            status, body = handle_request(ReceivedRequest(self.command, self.path, self.headers, content))
            with suppress(ConnectionError):  # The client may have timed out.
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Retry-After-Ms", "1")
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

        do_GET = do_POST = do_DELETE = send_json_response

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()

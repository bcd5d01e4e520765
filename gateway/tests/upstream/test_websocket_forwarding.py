"""WebSockets, which carry Omi's live capture, are relayed to the upstream."""

import asyncio
import json
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from starlette.responses import RedirectResponse, Response
from starlette.websockets import WebSocket
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from afterword.gateway import main
from afterword.gateway.http.upstream import websocket_relay
from tests.harness.upstream_server import run_upstream_server

DELETION_MARKER = {"account_deletions/ana": {"wipe_status": "pending"}}


class ConnectWithoutRedirects(connect):
    def process_redirect(self, exc):
        return exc


def open_websocket(client, target, **options):
    headers = {name: value for name, value in client.headers.items() if name == "authorization"}
    url = str(client.base_url).rstrip("/").replace("http", "ws", 1) + target
    return ConnectWithoutRedirects(url, additional_headers=headers, proxy=None, **options)


async def get_rejection(client, target):
    with pytest.raises(InvalidStatus) as error:
        await open_websocket(client, target)
    return error.value.response


async def wait_for_close_code(websocket):
    with pytest.raises(ConnectionClosed):
        await websocket.recv()
    return websocket.close_code


def write_self_signed_certificate(path):
    """Write a certificate for 127.0.0.1, followed by its private key."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=upstream")
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
    pem = serialization.Encoding.PEM
    key_bytes = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + key_bytes)


async def test_messages_subprotocols_and_close_codes_pass_both_ways(ana, upstream):
    async with open_websocket(ana, "/v4/listen?language=en&codec=opus", subprotocols=["audio"]) as websocket:
        assert websocket.subprotocol == "audio"
        for message in ("héllo", "", b"", bytes(range(256)) * 2000):
            await websocket.send(message)
            assert await websocket.recv() == message
        await websocket.close(4001, "stopped")
    assert await upstream.disconnects.get() == {"type": "websocket.disconnect", "code": 4001, "reason": "stopped"}
    [request] = upstream.requests
    assert (request.url.path, request.url.query) == ("/v4/listen", "language=en&codec=opus")
    assert request.headers["authorization"] == ana.headers["authorization"]

    async def send_and_close(scope, receive, send):
        websocket = WebSocket(scope, receive, send)
        await websocket.accept()
        for index in range(50):
            await websocket.send_text(str(index))
        await websocket.close(4004, "expired")

    upstream.applications["/closing"] = send_and_close
    async with open_websocket(ana, "/closing") as websocket:
        assert [await websocket.recv() for _ in range(50)] == [str(index) for index in range(50)]
        assert (await wait_for_close_code(websocket), websocket.close_reason) == (4004, "expired")


async def test_audio_sent_just_before_closing_reaches_the_upstream(ana, upstream):
    recording = asyncio.Future()

    async def record_audio(scope, receive, send):
        websocket = WebSocket(scope, receive, send)
        await websocket.accept()
        chunks = []
        async for chunk in websocket.iter_bytes():
            chunks.append(chunk)
            if len(chunks) == 1:
                await websocket.send_text("segment")
        recording.set_result(chunks)

    upstream.applications["/v4/listen"] = record_audio
    expected = [bytes([index]) * 3200 for index in range(200)]
    async with open_websocket(ana, "/v4/listen") as websocket:
        for chunk in expected:
            await websocket.send(chunk)
    assert await recording == expected


async def test_a_rejected_handshake_keeps_its_status(ana, upstream):
    upstream.applications["/denied"] = Response("sign in", 401)
    upstream.applications["/moved"] = RedirectResponse("/v4/listen")
    response = await get_rejection(ana, "/denied")
    assert (response.status_code, response.body) == (401, b"sign in")
    assert (await get_rejection(ana, "/moved")).status_code == 307
    assert (await get_rejection(ana, "/v3/memories")).status_code == 404
    assert [request.url.path for request in upstream.requests] == ["/denied", "/moved"]


async def test_an_https_upstream_must_present_a_trusted_certificate(cluster, ana, tmp_path, monkeypatch):
    certificate_path = tmp_path / "upstream.pem"
    write_self_signed_certificate(certificate_path)
    async with run_upstream_server(ssl_certfile=certificate_path) as upstream:
        env = cluster.env | {"AFTERWORD_UPSTREAM_URL": upstream.url}
        async with main.run_gateway(env, 0) as port:
            ana.base_url = f"http://127.0.0.1:{port}"
            assert (await ana.get("/v2/messages")).status_code == 502
            assert (await get_rejection(ana, "/v4/listen")).status_code == 502
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate_path))
        async with main.run_gateway(env, 0) as port:
            ana.base_url = f"http://127.0.0.1:{port}"
            assert (await ana.get("/v2/messages")).status_code == 200
            async with open_websocket(ana, "/v4/listen") as websocket:
                await websocket.send(b"audio")
                assert await websocket.recv() == b"audio"


@pytest.fixture
def short_keep_alive(monkeypatch):
    monkeypatch.setattr(main, "KEEP_ALIVE_SECONDS", 0.1)


@pytest.mark.settings(AFTERWORD_READ_TIMEOUT_SECONDS="0.5", AFTERWORD_UPSTREAM_MAX_DURATION_SECONDS="1")
async def test_only_the_maximum_duration_ends_an_idle_websocket(short_keep_alive, ana, upstream):
    async with open_websocket(ana, "/v4/listen") as websocket:
        assert await wait_for_close_code(websocket) == 1013
    assert (await upstream.disconnects.get())["code"] == 1013


@pytest.mark.settings(AFTERWORD_UPSTREAM_MAX_REQUESTS="2")
async def test_open_websockets_and_their_messages_are_limited(ana, upstream):
    async with open_websocket(ana, "/v4/listen") as websocket:
        assert (await get_rejection(ana, "/v4/listen")).status_code == 503
        assert (await ana.get("/v3/memories")).status_code == 200
        with pytest.raises(ConnectionClosed):
            await websocket.send(bytes(websocket_relay.MAX_MESSAGE_BYTES + 1))
            await websocket.recv()
    assert (await upstream.disconnects.get())["code"] == 1009


async def test_a_deletion_closes_open_websockets_and_refuses_new_ones(cluster, ana, upstream, monkeypatch):
    monkeypatch.setattr(websocket_relay, "ACCOUNT_CHECK_INTERVAL_SECONDS", 0.05)
    browser = cluster.create_client()
    auth_message = json.dumps({"type": "auth", "token": ana.headers["authorization"].split()[1]})
    async with open_websocket(ana, "/v4/listen") as app_socket, open_websocket(browser, "/v4/web/listen") as web_socket:
        await web_socket.send(auth_message)
        assert await web_socket.recv() == auth_message
        await cluster.seed_documents(DELETION_MARKER)
        assert [await wait_for_close_code(websocket) for websocket in (app_socket, web_socket)] == [1008, 1008]
    assert [(await upstream.disconnects.get())["code"] for _ in range(2)] == [1008, 1008]

    assert (await get_rejection(ana, "/v4/listen")).status_code == 403
    async with open_websocket(browser, "/v4/web/listen") as web_socket:
        await web_socket.send(auth_message)
        assert await wait_for_close_code(web_socket) == 1008

"""HTTP requests that the gateway does not own reach the upstream unchanged."""

import asyncio
import gzip
import logging
import socket
from contextlib import AsyncExitStack

import httpx
import pytest
from starlette.responses import RedirectResponse, Response, StreamingResponse

from afterword.gateway.http.upstream import http_relay
from afterword.gateway.main import run_gateway
from tests.harness.clients import wait_until
from tests.harness.upstream_server import UPSTREAM_HEADER, run_upstream_server


def add_endless_stream(upstream, path):
    """Serve one event at `path` and then stall. Returns a queue that gets an item as each stream is closed."""
    closed_streams = asyncio.Queue()

    async def send_one_event(scope, receive, send):
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"text/event-stream")]})
        await send({"type": "http.response.body", "body": b"data: first\n\n", "more_body": True})
        while (await receive())["type"] != "http.disconnect":
            pass
        closed_streams.put_nowait(path)

    upstream.applications[path] = send_one_event
    return closed_streams


async def test_the_route_table_decides_what_is_forwarded(cluster, ana, upstream):
    for method, target in [
        ("POST", "/v1/conversations"),
        ("PUT", "/v2/a%2Fb/caf%C3%A9?q=a%20b+c&q=&flag"),
        ("OPTIONS", "/v3/memories"),
        ("POST", "/"),
    ]:
        response = await ana.request(method, target, content="héllo")
        assert response.json() == {"method": method, "target": target, "body": "héllo"}
    upstream.requests.clear()

    assert (await ana.get("/v1/conversations/unknown")).status_code == 404
    assert (await ana.get("/v3/memories")).json() == []
    assert (await cluster.create_client().get("/v3/memories")).status_code == 401
    assert (await ana.get("/readyz")).status_code == 200
    for target in (b"/x/../v3/memories", b"//v3/memories", b"/v3/memories/"):
        assert (await ana.get("/x", extensions={"target": target})).status_code in (307, 404)
    assert upstream.requests == []


async def test_end_to_end_headers_pass_and_hop_by_hop_headers_do_not(cluster, ana, ben, upstream):
    response = Response(gzip.compress(b"text"), 418, {"content-encoding": "gzip", "connection": "x-hop", "x-hop": "1"})
    response.set_cookie("first", "1")
    response.set_cookie("second", "2")
    upstream.applications["/teapot"] = response
    dropped_headers = {"connection": "x-hop", "x-hop": "1", "te": "trailers", "proxy-authorization": "Basic eA=="}
    dropped_headers["x-http-method-override"] = "GET"

    response = await ana.get("/teapot", headers=dropped_headers | {"x-app-platform": "ios"})
    await ben.get("/teapot")

    assert (response.status_code, response.text) == (418, "text")
    assert dict(response.cookies) == {"first": "1", "second": "2"}
    assert "x-hop" not in response.headers
    assert len(response.headers.get_list("date")) == 1
    ana_headers, ben_headers = (request.headers for request in upstream.requests)
    assert not set(dropped_headers) & set(ana_headers)
    assert ana_headers["authorization"] == ana.headers["authorization"]
    assert ana_headers["x-app-platform"] == "ios"
    assert f"http://{ana_headers['host']}" == upstream.url
    assert f"http://{ana_headers['x-forwarded-host']}" == cluster.url
    assert ana_headers["x-forwarded-for"] == "127.0.0.1"
    assert "cookie" not in ben_headers

    upstream.applications["/cached"] = Response(status_code=304, headers={"etag": "v1"})
    assert (await ana.get("/cached")).headers["etag"] == "v1"
    assert int((await ana.head("/other")).headers["content-length"]) > 0


async def test_no_path_header_or_redirect_reaches_another_origin(ana, upstream):
    async with run_upstream_server() as other:
        host = other.url.removeprefix("http://")
        for target in (f"//{host}/x", f"/@{host}/x", f"/{other.url}/x", f"{other.url}/x"):
            headers = {"host": host, "x-forwarded-host": host}
            response = await ana.get("/x", headers=headers, extensions={"target": target.encode()})
            assert UPSTREAM_HEADER in response.headers
        for location, expected in [
            (f"{other.url}/x", f"{other.url}/x"),
            (f"{upstream.url}/next?a=1", "/next?a=1"),
            (f"{upstream.url}//{host}", f"{upstream.url}//{host}"),
        ]:
            upstream.applications["/redirect"] = RedirectResponse(location)
            response = await ana.get("/redirect")
            assert (response.status_code, response.headers["location"]) == (307, expected)
        assert other.requests == []
    assert len(upstream.requests) == 7


async def test_bodies_are_streamed_in_both_directions(ana, upstream, monkeypatch):
    received_chunks = asyncio.Queue()

    async def receive_upload(scope, receive, send):
        while (message := await receive()).get("more_body"):
            received_chunks.put_nowait(message["body"])
        await Response()(scope, receive, send)

    async def generate_upload():
        for chunk in (b"first", b"second"):
            yield chunk
            assert await received_chunks.get() == chunk  # A proxy that buffers the body would deadlock here.

    upstream.applications["/upload"] = receive_upload
    assert (await ana.post("/upload", content=generate_upload())).status_code == 200

    closed_streams = add_endless_stream(upstream, "/v2/messages")
    async with ana.stream("POST", "/v2/messages", json={"text": "hi"}) as response:
        assert await anext(response.aiter_raw()) == b"data: first\n\n"
    await closed_streams.get()

    monkeypatch.setattr(http_relay, "MAX_REQUEST_BODY_BYTES", 4)
    assert (await ana.post("/upload", content=b"12345")).status_code == 413


@pytest.mark.settings(AFTERWORD_UPSTREAM_MAX_REQUESTS="4", AFTERWORD_MAX_REQUESTS="2")
async def test_long_streams_starve_neither_owned_routes_nor_other_users(cluster, ana, ben, upstream):
    add_endless_stream(upstream, "/stream")
    async with AsyncExitStack() as streams:
        for client in (cluster.create_client(), ana):
            responses = [await streams.enter_async_context(client.stream("GET", "/stream")) for _ in range(3)]
            assert [response.status_code for response in responses] == [200, 200, 503]
        assert (await ana.get("/v3/memories")).status_code == 200
        assert (await ben.get("/other")).status_code == 200

    async def is_slot_released():
        return (await ana.get("/other")).is_success

    await wait_until(is_slot_released)


@pytest.mark.parametrize("variable", ["AFTERWORD_UPSTREAM_TIMEOUT_SECONDS", "AFTERWORD_UPSTREAM_MAX_DURATION_SECONDS"])
async def test_a_stalled_upstream_is_504_or_a_truncated_body(cluster, upstream, variable):
    async def stall(scope, receive, send):
        while (await receive())["type"] != "http.disconnect":
            pass

    upstream.applications["/stall"] = stall
    add_endless_stream(upstream, "/stream")
    client = cluster.create_client()
    async with run_gateway(cluster.env | {variable: "0.7"}, 0) as port:
        assert (await client.get(f"http://127.0.0.1:{port}/stall")).status_code == 504
        with pytest.raises(httpx.RemoteProtocolError):
            await client.get(f"http://127.0.0.1:{port}/stream")


async def test_a_failed_upstream_is_reported_without_user_text(cluster, ana, upstream, caplog):
    async def generate_failure():
        yield b"partial"
        raise ConnectionError

    upstream.applications["/walnut"] = StreamingResponse(generate_failure())
    with pytest.raises(httpx.RemoteProtocolError):
        await ana.post("/walnut?q=walnut", content="walnut")

    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        unlistening_port = unlistening_socket.getsockname()[1]
        env = cluster.env | {"AFTERWORD_UPSTREAM_URL": f"http://127.0.0.1:{unlistening_port}"}
        async with run_gateway(env, 0) as port:
            response = await ana.post(f"http://127.0.0.1:{port}/walnut?q=walnut", content="walnut")
    assert (response.status_code, response.json()) == (502, {"detail": "The upstream is unavailable"})
    warnings = [vars(record) for record in caplog.records if record.levelno >= logging.WARNING]
    assert [warning["msg"] for warning in warnings].count("forwarding failed") == 2
    assert "walnut" not in repr(warnings)


async def test_a_forwarding_loop_is_508(cluster, ana):
    async with run_gateway(cluster.env | {"AFTERWORD_UPSTREAM_URL": cluster.url}, 0) as port:
        assert (await ana.get(f"http://127.0.0.1:{port}/v2/messages")).status_code == 508


async def test_a_deleted_account_is_refused_and_unknown_credentials_pass(cluster, ana, ben, upstream):
    key = (await ana.json("POST", "/v1/dev/keys", {"name": "test"}))["key"]
    other_scheme = ana.headers["authorization"].replace("Bearer", "Token")
    ana_clients = [ana, cluster.create_client(key), cluster.create_client(Authorization=other_scheme)]
    for client in ana_clients:
        assert (await client.get("/v2/messages")).status_code == 200
    upstream.requests.clear()

    await cluster.seed_documents({"account_deletions/ana": {"wipe_status": "pending"}})
    for client in ana_clients:
        response = await client.get("/v2/messages")
        assert (response.status_code, response.json()["detail"]["code"]) == (403, "account_deletion_in_progress")
    assert upstream.requests == []

    unknown_clients = [cluster.create_client(token) for token in (None, "issued-by-omi", "omi_mcp_" + "0" * 32)]
    for client in (ben, *unknown_clients):
        assert (await client.get("/v2/messages")).status_code == 200

    await cluster.stop("privacy")
    response = await ben.get("/v2/messages")
    assert (response.status_code, response.json()["detail"]["code"]) == (503, "account_deletion_state_unavailable")
    assert (await unknown_clients[0].get("/v1/auth/authorize")).status_code == 200

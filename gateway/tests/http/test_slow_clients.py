"""A client that stalls, sends slowly or fails to authenticate cannot deny service to others."""

import asyncio
import socket
import threading
from contextlib import suppress

import pytest

from afterword.gateway.openapi import operation
from tests.contract import callers
from tests.harness.clients import wait_until

TASKS = "/v1/action-items"
TIMEOUT_SECONDS = 20
SHORT_READ_TIMEOUT = pytest.mark.settings(AFTERWORD_READ_TIMEOUT_SECONDS="0.5")


@pytest.fixture
async def connect(cluster):
    """Opens a raw connection to the gateway, with a small receive buffer, and sends `data`."""
    writers = []

    async def open_connection(data):
        client = socket.socket()
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.connect(("127.0.0.1", int(cluster.url.rpartition(":")[2])))
        reader, writer = await asyncio.open_connection(sock=client)
        writers.append(writer)
        writer.write(data)
        return reader, writer

    yield open_connection
    for writer in writers:
        writer.transport.abort()


def build_head(client, request_line, content_length=0):
    authorization = client.headers.get("authorization", "")
    headers = f"Host: test\r\nAuthorization: {authorization}\r\nContent-Length: {content_length}"
    return f"{request_line} HTTP/1.1\r\n{headers}\r\n\r\n".encode()


async def read_status(reader):
    return int((await asyncio.wait_for(reader.readline(), TIMEOUT_SECONDS)).split()[1])


async def send_until_closed(reader, writer, chunk):
    """Send `chunk` repeatedly, and return what the server sent before it closed the connection."""
    received = b""
    async with asyncio.timeout(TIMEOUT_SECONDS):
        with suppress(ConnectionError):
            while not reader.at_eof():
                writer.write(chunk)
                with suppress(TimeoutError):
                    received += await asyncio.wait_for(reader.read(4096), 0.05)
    return received


async def wait_for_status(client, url, expected):
    async def has_status():
        return (await client.get(url)).status_code == expected

    await wait_until(has_status, TIMEOUT_SECONDS)


@pytest.mark.settings(AFTERWORD_MAX_REQUESTS="8")
async def test_one_users_stalled_bodies_leave_slots_for_others(ana, ben, connect):
    for _ in range(16):
        await connect(build_head(ana, f"POST {TASKS}", 100))
    await wait_for_status(ana, TASKS, 503)
    assert (await ben.post(TASKS, json={"description": "Call"})).status_code == 200


@pytest.mark.settings(AFTERWORD_MAX_BODY_BYTES="200000")
async def test_one_users_large_bodies_leave_memory_for_others(ana, ben, connect):
    readers = [(await connect(build_head(ana, f"POST {TASKS}", 200_000) + b" " * 190_000))[0] for _ in range(4)]
    statuses = [asyncio.create_task(read_status(reader)) for reader in readers]
    assert await next(asyncio.as_completed(statuses)) == 503
    assert (await ben.post(TASKS, json={"description": "Call", "padding": "a" * 150_000})).status_code == 200
    for status in statuses:
        status.cancel()


@pytest.mark.settings(AFTERWORD_MAX_REQUESTS="4")
async def test_requests_without_a_valid_credential_take_no_users_slot(cluster, ana):
    release = asyncio.Event()
    blocked_calls = []

    async def block_lookup(call):
        if call.touches("dev_api_keys") or call.touches("task_shares"):
            blocked_calls.append(call)
            await release.wait()

    async def is_every_lookup_blocked():
        return len(blocked_calls) >= 8

    cluster.spy.before.append(block_lookup)
    requests = [cluster.create_client(f"omi_dev_{index:032x}").get("/v1/dev/user/goals") for index in range(4)]
    requests += [cluster.create_client().get(f"{TASKS}/shared/{index:032x}") for index in range(4)]
    responses = asyncio.gather(*requests)
    try:
        await wait_until(is_every_lookup_blocked, TIMEOUT_SECONDS)
        assert (await ana.get(TASKS)).status_code == 200
    finally:
        release.set()
    assert [response.status_code for response in await responses] == [401] * 4 + [404] * 4


@pytest.mark.settings(AFTERWORD_MAX_REQUESTS="2")
async def test_mcp_event_streams_take_no_request_slot(cluster, ana, connect):
    mcp = await callers.create_mcp_client(cluster, ana)
    for _ in range(3):
        assert await read_status((await connect(build_head(mcp, "GET /v1/mcp/sse")))[0]) == 200
    assert (await ana.get(TASKS)).status_code == 200


@SHORT_READ_TIMEOUT
@pytest.mark.parametrize("chunk", [b"", b" "], ids=["stalled", "slow"])
async def test_a_slow_body_is_408(ana, connect, chunk):
    for url in (TASKS, "/v1/users/import"):
        connection = await connect(build_head(ana, f"POST {url}", 100_000) + b'{"people": [')
        assert (await send_until_closed(*connection, chunk)).startswith(b"HTTP/1.1 408"), url


@SHORT_READ_TIMEOUT
async def test_a_connection_that_never_completes_its_request_is_closed(cluster, ana, connect):
    complete_head = build_head(ana, "GET /readyz")
    unauthenticated_head = build_head(cluster.create_client(), f"POST {TASKS}", 100_000)
    for start, chunk, expected in [
        (b"", b"", b""),
        (b"GET /readyz HTTP/1.1\r\nX-Slow: ", b"a", b""),
        (complete_head, b"\r\n", b"HTTP/1.1 200"),
        (unauthenticated_head, b" ", b"HTTP/1.1 401"),
    ]:
        assert (await send_until_closed(*await connect(start), chunk))[:12] == expected


@pytest.mark.settings(AFTERWORD_READ_TIMEOUT_SECONDS="2")
async def test_a_steady_upload_and_an_idle_connection_are_not_closed_by_the_read_timeout(cluster, ana, connect):
    async def generate_body():
        for _ in range(25):
            yield b" " * 8192
            await asyncio.sleep(0.1)
        yield b'{"description": "Call"}'

    reader, writer = await connect(build_head(cluster.create_client(), f"POST {TASKS}", 2))
    assert await read_status(reader) == 401
    await reader.readuntil(b"}")
    writer.write(b"{}")
    assert (await ana.post(TASKS, content=generate_body())).status_code == 200
    writer.write(build_head(ana, "GET /readyz"))
    assert await read_status(reader) == 200


async def test_an_unterminated_header_or_url_is_rejected(connect):
    for start, status in [(b"GET /readyz HTTP/1.1\r\nX-Long: ", b"431"), (b"GET /", b"414")]:
        assert (await send_until_closed(*await connect(start), b"a" * 40_000))[9:12] == status


@pytest.mark.settings(AFTERWORD_MAX_REQUESTS="2", AFTERWORD_WRITE_TIMEOUT_SECONDS="2")
@pytest.mark.parametrize("url", ["/v1/users/export", "/v3/memories"], ids=["streamed", "buffered"])
async def test_a_response_that_is_never_read_holds_its_slot_only_until_the_write_timeout(cluster, ana, connect, url):
    row = {"uid": "ana", "content": "a" * 400_000, "created_at": cluster.now(), "updated_at": cluster.now()}
    for index in range(20):  # 8 MB, which is more than the socket buffers hold.
        await cluster.seed_documents({f"users/ana/memories/m{index}": row | {"id": f"m{index}"}})
    reader, _ = await connect(build_head(ana, f"GET {url}"))
    assert await read_status(reader) == 200
    assert (await ana.get(TASKS)).status_code == 503
    await wait_for_status(ana, TASKS, 200)


@pytest.mark.settings(AFTERWORD_RATE_LIMITS="failed_auth=3")
@pytest.mark.parametrize(
    ("url", "failure_status"),
    [(TASKS, 401), ("/v1/dev/user/goals", 401), ("/v2/integrations/ana-app/memories?uid=ana", 403)],
)
async def test_guessing_is_rate_limited_but_valid_credentials_from_that_address_still_work(
    cluster, ana, ben, url, failure_status
):
    unused_clients = await callers.create_clients_by_scheme(cluster, ana)
    responses = [await cluster.create_client(f"omi_dev_{index:032x}").get(url) for index in range(5)]
    assert [response.status_code for response in responses] == [failure_status] * 3 + [429] * 2
    assert int(responses[-1].headers["retry-after"]) > 0
    for client, valid_url in [
        (ana, TASKS),
        (ben, TASKS),
        (unused_clients["developerApiKey"], "/v1/dev/user/goals"),
        (unused_clients["integrationBearer"], "/v2/integrations/ana-app/memories"),
    ]:
        assert (await client.get(valid_url)).status_code == 200


@pytest.mark.settings(AFTERWORD_RATE_LIMITS="failed_auth=3")
async def test_one_bad_credential_is_limited_without_exhausting_the_limit_of_its_address(cluster, ana):
    key = await callers.create_developer_client(cluster, ana)
    misconfigured = cluster.create_client(callers.get_api_key(key))
    assert [(await misconfigured.get(TASKS)).status_code for _ in range(5)] == [401] * 3 + [429] * 2
    assert (await cluster.create_client("another").get(TASKS)).status_code == 401
    assert (await key.get("/v1/dev/user/goals")).status_code == 200


@pytest.mark.settings(AFTERWORD_RATE_LIMITS="failed_auth=1")
async def test_an_outage_is_not_counted_as_failed_authentication(cluster, ana):
    key = await callers.create_developer_client(cluster, ana)
    await cluster.stop("privacy")
    assert [(await key.get("/v1/dev/user/goals")).status_code for _ in range(3)] == [503] * 3
    await cluster.start("privacy")
    assert (await key.get("/v1/dev/user/goals")).status_code == 200


@pytest.mark.settings(AFTERWORD_RATE_LIMITS="failed_auth=2")
async def test_guessing_links_is_rate_limited_but_a_valid_link_still_opens(cluster, ana):
    task = await ana.json("POST", TASKS, {"description": "Call"})
    anonymous = cluster.create_client()
    link = await ana.json("POST", f"{TASKS}/share", {"task_ids": [task["id"]]})
    urls = ["/tasks/a", f"{TASKS}/shared/b", "/tasks/c", "/v1/conversations/d/shared", link["url"]]
    assert [(await anonymous.get(url)).status_code for url in urls] == [404, 404, 429, 429, 200]


async def test_one_users_large_bodies_are_parsed_one_at_a_time_off_the_event_loop(ana, ben, monkeypatch):
    parse_json = operation.parse_json
    release = threading.Event()
    blocked_threads = []

    def block_anas_body(content):
        if b"from ana" in content:
            blocked_threads.append(threading.current_thread())
            release.wait(TIMEOUT_SECONDS)
        return parse_json(content)

    async def is_blocked():
        return blocked_threads

    monkeypatch.setattr(operation, "parse_json", block_anas_body)
    padding = {"padding": "a" * 70_000}
    responses = asyncio.gather(*(ana.post(TASKS, json={"description": "from ana"} | padding) for _ in range(3)))
    try:
        await wait_until(is_blocked, TIMEOUT_SECONDS)
        assert (await ben.post(TASKS, json={"description": "from ben"} | padding)).status_code == 200
        assert len(blocked_threads) == 1 and blocked_threads != [threading.current_thread()]
    finally:
        release.set()
    assert [response.status_code for response in await responses] == [200] * 3

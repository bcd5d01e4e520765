"""The request pipeline that all routes share."""

import time
from datetime import timedelta

import pytest

from afterword.common.tokens import Signer

TASKS = "/v1/action-items"


async def test_only_an_unexpired_user_token_of_this_server_is_accepted(cluster):
    secret = cluster.env["AFTERWORD_SERVICE_SECRET"]
    hour = timedelta(hours=1)
    valid_token = Signer(secret, "user").issue("ana", hour)
    response = await cluster.create_client().get(TASKS)
    assert (response.status_code, response.json()) == (401, {"detail": "Authorization header not found"})
    for header in (
        valid_token,
        f"Bearer {valid_token} more",
        f"Bearer {valid_token[:-4]}",
        f"Bearer {Signer(secret, 'user').issue('ana', -hour)}",
        f"Bearer {Signer(secret, 'service').issue('ana', hour)}",
        f"Bearer {Signer(secret + 'x', 'user').issue('ana', hour)}",
    ):
        response = await cluster.create_client(Authorization=header).get(TASKS)
        assert (response.status_code, response.json()) == (401, {"detail": "Invalid authorization token"})
    assert (await cluster.create_client(valid_token).get(TASKS)).status_code == 200


async def test_an_invalid_body_is_422_with_the_error_location(ana):
    for content, location in [
        (b"", ["body"]),
        (b'{"description": ', ["body"]),
        (b'{"description": "\xff"}', ["body"]),
        (b'{"description": "\\ud800"}', ["body"]),
        (b"[" * 100_000, ["body"]),
        (b'{"description": "a", "x": ' + b"[" * 40 + b"]" * 40 + b"}", ["body"]),
        (b"[]", ["body"]),
        (b"{}", ["body", "description"]),
        (b'{"description": 5}', ["body", "description"]),
        (b'{"description": "a", "due_at": "soon"}', ["body", "due_at"]),
        (b'{"description": "a", "sort_order": 100000000000000000000000}', ["body", "sort_order"]),
        (b'{"description": "a", "provenance": [{"kind": "external"}]}', ["body", "provenance", 0, "id"]),
    ]:
        response = await ana.post(TASKS, content=content)
        assert (response.status_code, response.json()["detail"][0]["loc"]) == (422, location), content[:60]
    assert (await ana.json("GET", TASKS))["action_items"] == []


async def test_an_invalid_parameter_is_422_and_a_huge_offset_returns_an_empty_page(ana):
    for name, value in [("limit", "many"), ("limit", "0"), ("completed", "maybe"), ("start_date", "yesterday")]:
        response = await ana.get(TASKS, params={name: value})
        assert (response.status_code, response.json()["detail"][0]["loc"]) == (422, ["query", name])
    assert (await ana.json("GET", TASKS, params={"offset": 10**30}))["action_items"] == []


async def test_a_body_cannot_set_the_owner(ana, ben):
    await ana.json("POST", "/v3/memories", {"content": "Keeps bees", "owner": {"uid": "ben", "surface": "app"}})
    assert [len(await user.json("GET", "/v3/memories")) for user in (ana, ben)] == [1, 0]


@pytest.mark.settings(AFTERWORD_MAX_BODY_BYTES="1000")
async def test_an_oversized_body_is_413_with_or_without_a_length(ana):
    async def generate_chunks():
        for _ in range(3):
            yield b" " * 400

    assert [(await ana.post(TASKS, content=content)).status_code for content in (b" " * 1001, generate_chunks())] == [
        413,
        413,
    ]


@pytest.mark.settings(AFTERWORD_RATE_LIMITS="write=2")
async def test_the_rate_limit_is_per_user_and_per_limit_class(ana, ben):
    responses = [await ana.post(TASKS, json={"description": f"Task {number}"}) for number in range(3)]
    assert [response.status_code for response in responses] == [200, 200, 429]
    rejected = responses[-1]
    assert rejected.json() == {"detail": f"Rate limit exceeded. Try again in {rejected.headers['retry-after']}s."}
    assert (rejected.headers["x-ratelimit-limit"], rejected.headers["x-ratelimit-remaining"]) == ("2", "0")
    assert (await ana.get(TASKS)).is_success and (await ben.post(TASKS, json={"description": "Task"})).is_success


async def test_an_old_request_start_time_is_408(ana):
    async def get_status(start_time):
        return (await ana.get(TASKS, headers={"X-Request-Start-Time": str(start_time)})).status_code

    start_times = (time.time() - 700, time.time() - 500, "nan", "x")
    assert [await get_status(start_time) for start_time in start_times] == [408, 200, 200, 200]


async def test_an_unreadable_fence_fails_closed_with_503(cluster, ana):
    cluster.spy.inject_failure("documents.get_many", "account_deletions/ana")
    response = await ana.get(TASKS)
    assert response.status_code == 503
    assert response.json()["detail"] == {"code": "account_deletion_state_unavailable", "retryable": True}


@pytest.mark.both_backends
async def test_user_ids_that_look_like_paths_are_isolated(cluster):
    users = [cluster.sign_in(uid) for uid in ("ana", "Ana", "ana/action_items/x", "../users/ana", "..", "__ana__")]
    for user in users:
        await user.json("POST", TASKS, {"description": user.uid})
    for user in users:
        assert [task["description"] for task in (await user.json("GET", TASKS))["action_items"]] == [user.uid]

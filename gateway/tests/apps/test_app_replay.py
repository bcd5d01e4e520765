"""Replays what Omi's apps send from launch to their conversation, memory and task screens.

Each YAML file beside this one was transcribed from an app's source, not captured from a running app.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

import pytest
import yaml

from tests.contract.factories import build_segments
from tests.harness.upstream_server import UPSTREAM_HEADER, run_upstream_server


@dataclass(frozen=True)
class Step:
    """In any string, `$name` is an id from `create_records` or from an earlier `save_id`."""

    request: str
    body: Any = None
    status: int = 200
    expected: Any = None
    """Part of the response body: see `contains_value`."""
    save_id: str | None = None
    unowned: bool = False
    anonymous: bool = False


@pytest.fixture(params=[False, True], ids=["alone", "with_upstream"])
async def upstream(request):
    if not request.param:
        yield None
        return
    async with run_upstream_server() as server:
        yield server


@pytest.fixture
def settings(settings, upstream):
    return settings | ({"AFTERWORD_UPSTREAM_URL": upstream.url} if upstream else {})


def contains_value(actual, expected):
    """An object may have more keys than expected, and a non-empty array more elements."""
    if isinstance(expected, dict):
        return all(key in actual and contains_value(actual[key], value) for key, value in expected.items())
    if isinstance(expected, list) and expected:
        return all(any(contains_value(element, value) for element in actual) for value in expected)
    return actual == expected


async def create_records(cluster, user):
    segments = build_segments("I love dark chocolate.", "I will send the invoice to the accountant tomorrow.")
    conversation = await user.json("POST", "/v1/conversations/from-segments", {"transcript_segments": segments})
    memory = await user.json("POST", "/v3/memories", {"content": "Grows figs", "category": "manual"})
    task = await user.json("POST", "/v1/action-items", {"description": "Buy stamps"})
    await cluster.wait_until_idle()
    conversation = await user.json("GET", f"/v1/conversations/{conversation['id']}")
    return {
        "conversation_id": conversation["id"],
        "segment_id": conversation["transcript_segments"][0]["id"],
        "memory_id": memory["id"],
        "task_id": task["id"],
    }


async def replay_step(client, step, has_upstream):
    """Send the request, assert who served it and what it returned, and return the response."""
    method, target = step.request.split()
    # The client validates a response against the contract unless it is streamed, and the upstream's is only an echo.
    response = await client.send(client.build_request(method, target, json=step.body), stream=step.unowned)
    await response.aread()
    label = f"{step.request} -> {response.status_code} {response.text[:2000]}"
    assert (UPSTREAM_HEADER in response.headers) == (step.unowned and has_upstream), label
    if not step.unowned:
        assert response.status_code == step.status, label
        assert step.expected is None or contains_value(response.json(), step.expected), label
    elif has_upstream:
        assert response.json() == {"method": method, "target": target, "body": response.request.content.decode()}, label
    else:
        assert (response.status_code, response.json()) == (404, {"detail": "Not Found"}), label
    return response


@pytest.mark.parametrize("app", ["macos", "flutter", "web"])
async def test_an_app_reaches_its_screens(cluster, upstream, app):
    script = yaml.safe_load(Path(__file__).with_name(f"{app}.yaml").read_bytes())
    user = cluster.sign_in("ana", **script["headers"])
    ids = await create_records(cluster, user)
    for screen in ("launch", "conversations", "memories", "tasks"):
        for template in script["screens"][screen]:
            step = Step(**json.loads(Template(json.dumps(template)).substitute(ids)))
            client = cluster.create_client() if step.anonymous else user
            response = await replay_step(client, step, has_upstream=upstream is not None)
            if step.save_id:
                ids[step.save_id] = response.json()["id"]
    await cluster.wait_until_idle()

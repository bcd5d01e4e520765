"""Task share links, and the page that they open."""

import base64
import hashlib
import re

import pytest

TASKS = "/v1/action-items"


async def share_task(user, fields, **headers):
    task = await user.json("POST", TASKS, fields)
    return task, await user.json("POST", f"{TASKS}/share", {"task_ids": [task["id"]]}, headers=headers)


async def test_a_link_opens_an_escaped_page_on_our_own_host(cluster, ana):
    await cluster.seed_documents({"users/ana": {"name": "<b>Ana</b>"}})
    fields = {"description": "Buy <script>alert(1)</script> & {milk}", "due_at": "2030-05-14T14:00:00Z"}
    task, link = await share_task(ana, fields)
    assert link["url"] == f"{cluster.url}/tasks/{link['token']}"
    page = await cluster.create_client().get(link["url"])
    assert "Buy &lt;script&gt;alert(1)&lt;/script&gt; &amp; {milk}" in page.text
    assert "&lt;b&gt;Ana&lt;/b&gt; shared tasks" in page.text and "Due 14 May 2030, 14:00 UTC" in page.text
    assert "<script" not in page.text and "<b>" not in page.text
    style_hash = base64.b64encode(hashlib.sha256(re.search("<style>(.*)</style>", page.text)[1].encode()).digest())
    expected_policy = f"default-src 'none'; style-src 'sha256-{style_hash.decode()}';"
    assert page.headers["content-security-policy"].startswith(expected_policy)
    assert (page.headers["referrer-policy"], page.headers["cache-control"]) == ("no-referrer", "no-store")

    await ana.json("DELETE", f"{TASKS}/{task['id']}")
    assert "no longer available" in (await cluster.create_client().get(link["url"])).text
    unknown = await cluster.create_client().get("/tasks/%3Cscript%3E")
    assert (unknown.status_code, "expired" in unknown.text, "script" in unknown.text) == (404, True, False)


@pytest.mark.settings(AFTERWORD_PUBLIC_URL="https://notes.example/api/")
async def test_a_configured_public_url_overrides_the_host_header(ana):
    _, link = await share_task(ana, {"description": "Call", "url_prefix": "x"}, Host="other.example")
    assert link["url"] == f"https://notes.example/api/tasks/{link['token']}"

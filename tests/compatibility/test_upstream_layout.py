"""The fields that Omi's backend reads keep its layout exactly while an upstream is configured."""

from afterword.common.encryption.values import is_encrypted
from tests.harness.clients import wait_until

UPSTREAM = {"AFTERWORD_UPSTREAM_URL": "http://127.0.0.1:9"}
"""Only the conversations and tasks services get this setting, and neither connects to it."""


async def test_setting_and_unsetting_the_upstream_migrates_summaries_both_ways(cluster, ana):
    segments = [{"text": "I will order marzipan tomorrow.", "is_user": True, "start": 0, "end": 4}]
    created = await ana.json("POST", "/v1/conversations/from-segments", {"transcript_segments": segments})
    await cluster.wait_until_idle()
    url = f"/v1/conversations/{created['id']}"
    row_path = f"users/ana/conversations/{created['id']}"
    expected = await ana.json("GET", url)

    async def is_summary_encrypted():
        return is_encrypted((await cluster.documents.get(row_path)).data["structured"])

    async def is_summary_plaintext():
        return not await is_summary_encrypted()

    assert await is_summary_encrypted()

    for service in ("conversations", "tasks"):
        await cluster.restart(service, **UPSTREAM)
    await wait_until(is_summary_plaintext)
    stored = (await cluster.documents.get(row_path)).data
    assert stored["structured"]["overview"] == expected["structured"]["overview"]
    assert isinstance(stored["transcript_segments"], str)
    assert await ana.json("GET", url) == expected
    task = await ana.json("POST", "/v1/action-items", {"description": "Buy rosin"})
    assert is_encrypted((await cluster.documents.get(f"users/ana/action_items/{task['id']}")).data["description"])

    await cluster.restart("conversations")
    await wait_until(is_summary_encrypted)
    assert await ana.json("GET", url) == expected

"""People, their speech samples, and their names in transcripts."""

import asyncio

from services.conversations.tests.factories import build_row, build_segment, seed_conversations
from tests.contract import callers

PEOPLE_URL = "/v1/users/people"
SAMPLE_NAME = "ana/people_profiles/p/1.wav"


async def test_creating_a_name_again_returns_the_same_person(cluster, ana):
    people = await asyncio.gather(*(ana.json("POST", PEOPLE_URL, {"name": name}) for name in ("Ines", "Ines", "ines")))
    assert people[0]["id"] == people[1]["id"] != people[2]["id"]
    assert await ana.json("GET", PEOPLE_URL) == people[1:]
    assert "Ines" not in str((await cluster.documents.get(f"users/ana/people/{people[0]['id']}")).data)
    response = await ana.patch(f"{PEOPLE_URL}/none/name?value=Eva")
    assert (response.status_code, response.json()["detail"]) == (404, "Person not found")


async def test_search_follows_a_rename_and_a_deletion_leaves_segments_unchanged(cluster, ana):
    person_id = (await ana.json("POST", PEOPLE_URL, {"name": "Ines"}))["id"]
    await seed_conversations(
        cluster, "ana", build_row("a", segments=[build_segment("The roof leaks", 0, id="s", is_user=False)])
    )
    await ana.json("PATCH", f"/v1/conversations/a/segments/0/assign?assign_type=person_id&value={person_id}")

    async def get_speaker():
        [hit] = (await ana.json("GET", "/v1/transcripts/search?query=roof leaks&limit=1"))["segments"]
        return hit["person_id"], hit["speaker_name"]

    assert await get_speaker() == (person_id, "Ines")
    await ana.json("PATCH", f"{PEOPLE_URL}/{person_id}/name?value=Zofia")
    assert await get_speaker() == (person_id, "Zofia")
    assert len((await ana.json("POST", "/v1/conversations/search", {"query": "Zofia"}))["items"]) == 1
    await ana.json("PATCH", f"{PEOPLE_URL}/{person_id}/name", {"name": "Z"})
    assert await get_speaker() == (person_id, "Z")
    assert (await ana.patch(f"{PEOPLE_URL}/{person_id}/name")).status_code == 422
    for _ in range(2):
        await ana.json("DELETE", f"{PEOPLE_URL}/{person_id}")
    assert await get_speaker() == (person_id, None)


async def test_a_sample_link_serves_only_that_persons_audio_until_it_expires_or_is_deleted(cluster, ana):
    other_names = ["ben/people_profiles/q/1.wav", "ana/people_profiles/p2/1.wav"]
    for name in (SAMPLE_NAME, *other_names):
        await cluster.blobs.put(name, name.encode())
    await cluster.seed_documents(
        {"users/ana/people/p": {"name": "Ines", "speech_samples": [SAMPLE_NAME, *other_names]}}
    )
    anonymous = cluster.create_client()
    [person] = await ana.json("GET", PEOPLE_URL)
    url, *other_urls = person["speech_samples"]
    assert (await anonymous.get(url)).content == SAMPLE_NAME.encode()
    assert [(await anonymous.get(other_url)).status_code for other_url in other_urls] == [404, 404]
    assert (await anonymous.get(f"{url}0")).status_code == 403
    assert (await ana.json("GET", f"{PEOPLE_URL}/p"))["speech_samples"][0] == SAMPLE_NAME

    await ana.json("DELETE", f"{PEOPLE_URL}/p")
    assert (await anonymous.get(url)).status_code == 404
    assert [await cluster.blobs.stat(name) is None for name in (SAMPLE_NAME, *other_names)] == [True, False, False]
    cluster.advance_clock(hours=2)
    assert (await anonymous.get(url)).status_code == 403


async def test_a_key_gets_five_sample_transcripts_without_restricted_sentences_or_secrets(cluster, ana):
    transcripts = ["I have type 2 diabetes.", "The wifi password is Marmalade77.", *["Good morning."] * 5]
    row = {"name": "Ines", "speech_samples": [SAMPLE_NAME], "speech_sample_transcripts": transcripts}
    await cluster.seed_documents({"users/ana/people/p": row})
    response = await (await callers.create_mcp_client(cluster, ana)).get("/v1/mcp/people")
    assert response.json() == [
        {
            "id": "p",
            "name": "Ines",
            "created_at": None,
            "speech_sample_transcripts": ["[withheld]", "The wifi password is [hidden].", *["Good morning."] * 3],
        }
    ]
    assert response.headers["X-Afterword-Withheld"] == "2"

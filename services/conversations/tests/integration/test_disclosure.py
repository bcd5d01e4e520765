"""The conversation content that API keys and share links may read."""

import pytest

from afterword.api.common.v1.owner_pb2 import SURFACE_MCP, Owner
from afterword.api.conversations.v1 import conversation_service_pb2 as pb
from afterword.api.conversations.v1 import search_service_pb2 as search
from afterword.api.conversations.v1.conversation_service_pb2_grpc import ConversationServiceStub
from afterword.api.conversations.v1.search_service_pb2_grpc import SearchServiceStub
from afterword.common.rpc.withheld import count_withheld
from services.conversations.tests.extraction.test_end_to_end import NOTES, fact, notes, task
from services.conversations.tests.factories import build_row, build_segment, create_conversation, seed_conversations
from services.conversations.tests.inspection import get_conversation, get_texts

TRANSCRIPT_LINES = (
    "I have type 2 diabetes. I will send the lease on Monday.",
    "I'll pick up my sertraline prescription tomorrow.",
    "What's the wifi password?",
    "Marmalade77.",
    "I'll text Gareth marmalade seventy seven tonight.",
)


def build_key_owner(user, *, restricted_access=False):
    issued_at = user.owner.credential_issued_at
    return Owner(uid=user.uid, surface=SURFACE_MCP, credential_issued_at=issued_at, restricted_access=restricted_access)


async def get_conversation_as(cluster, owner, conversation_id):
    request = pb.GetConversationRequest(owner=owner, conversation_id=conversation_id)
    return (await cluster.create_stub(ConversationServiceStub).GetConversation(request)).conversation


async def list_conversations_as(cluster, owner):
    request = pb.ListConversationsRequest(owner=owner)
    return (await cluster.create_stub(ConversationServiceStub).ListConversations(request)).conversations


async def search_transcripts(cluster, owner, query):
    request = search.SearchTranscriptsRequest(owner=owner, query=query)
    return (await cluster.create_stub(SearchServiceStub).SearchTranscripts(request)).segments


def get_message_texts(conversation):
    return [segment.text for segment in conversation.transcript_segments]


async def test_a_key_gets_markers_in_place_of_restricted_sentences_and_secrets(cluster, ana):
    conversation_id = await create_conversation(ana, *TRANSCRIPT_LINES)

    with count_withheld() as withheld:
        conversation = await get_conversation_as(cluster, build_key_owner(ana), conversation_id)

    assert get_message_texts(conversation) == [
        "[withheld] I will send the lease on Monday.",
        "[withheld]",
        "What's the wifi password?",
        "[hidden].",
        "I'll text Gareth [hidden] tonight.",
    ]
    assert not any(word in str(conversation).lower() for word in ("diabetes", "sertraline", "marmalade"))
    assert "Send the lease" in [item.description for item in conversation.structured.action_items]
    assert withheld.count >= 4
    assert get_texts(await get_conversation(ana, conversation_id)) == list(TRANSCRIPT_LINES)


async def test_cached_lists_are_separate_for_each_access_level_and_follow_edits(cluster, ana):
    conversation_id = await create_conversation(ana, *TRANSCRIPT_LINES)
    await cluster.wait_until_idle()
    owners = [ana.owner, build_key_owner(ana), build_key_owner(ana, restricted_access=True)]

    for _ in range(2):
        visible = []
        for owner in owners:
            with count_withheld() as withheld:
                page = str(await list_conversations_as(cluster, owner)).lower()
            visible.append(("diabetes" in page, "marmalade" in page, withheld.count > 0))
        assert visible == [(True, True, False), (False, False, True), (True, False, True)]

    await ana.json("PATCH", f"/v1/conversations/{conversation_id}/title?title=Lease")
    assert [(await list_conversations_as(cluster, owner))[0].structured.title for owner in owners] == ["Lease"] * 3


async def test_every_text_field_of_a_historical_row_is_redacted(cluster, ana):
    translations = [{"lang": "fr", "text": "Mon oncologue, le docteur Zabriskie"}]
    segments = [
        build_segment("Dr Zabriskie says the cancer has gone.", 0, translations=translations),
        build_segment("The gate code is 4471. We need paint.", 5),
        build_segment("Sain potkut tänään", 10, translations=[{"lang": "en", "text": "I got fired today"}]),
    ]
    structured = {
        "title": "Zabriskie's good news",
        "overview": "They need paint. Zabriskie gave the all-clear. Entry is by 4471.",
        "action_items": [{"description": "Thank Zabriskie"}, {"description": "Buy paint"}],
        "events": [{"title": "Follow-up", "description": "Chemotherapy review"}],
    }
    fields = {
        "structured": structured,
        "apps_results": [{"app_id": "coach", "content": "Celebrate with Zabriskie. Use 4471."}],
        "external_data": {"note": {"lines": ["The cancer has gone."]}, "door_code": 4471},
        "calendar_event": {"event_id": "e", "title": "Chemotherapy"},
    }
    root = "users/ana/conversations/old"
    await seed_conversations(cluster, "ana", build_row("old", segments=segments, **fields))
    await cluster.seed_documents(
        {
            f"{root}/photos/p": {"id": "p", "base64": "AAAA", "description": "A letter from Zabriskie. A note, 4471."},
            f"{root}/deepgram_streaming/d": build_segment("doctor zabriskie says it has gone", 0),
        }
    )
    stub = cluster.create_stub(ConversationServiceStub)
    target = {"conversation_id": "old"}

    async def read_every_view(owner):
        photos = [reply async for reply in stub.ListPhotos(pb.ListPhotosRequest(owner=owner, **target))]
        providers = await stub.GetProviderTranscripts(pb.GetProviderTranscriptsRequest(owner=owner, **target))
        return [
            await get_conversation_as(cluster, owner, "old"),
            await list_conversations_as(cluster, owner),
            photos,
            providers,
        ]

    assert all("zabriskie" in str(reply).lower() for reply in await read_every_view(ana.owner))
    replies = await read_every_view(build_key_owner(ana))
    hidden_words = ("zabriskie", "cancer", "chemo", "4471", "potkut", "fired")
    assert [word for word in hidden_words if word in str(replies).lower()] == []
    assert replies[0].structured.overview == "They need paint. [withheld] Entry is by [hidden]."
    assert [item.description for item in replies[0].structured.action_items] == ["Buy paint"]


async def test_a_sentence_that_only_the_model_labelled_is_withheld(model_server, cluster, ana):
    lines = (
        "We need paint. My Zorvex levels are up.",
        "Can you collect the Quillon refill?",
        "Sure.",
        "Say swordfish.",
    )
    facts = [
        fact("My Zorvex levels are up", "User's Zorvex levels are up.", sensitivity=["health"]),
        fact("Say swordfish", "User says swordfish to get in.", 3, sensitivity=["credential"]),
    ]
    tasks = [task("Sure", "Collect the Quillon refill", 2, sensitivity=["health"])]
    model_server.script_responses(
        NOTES, notes(facts, tasks, title="Zorvex", overview="Paint is needed. Zorvex has risen.")
    )
    conversation_id = await create_conversation(ana, *lines)
    await cluster.wait_until_idle()

    conversation = await get_conversation_as(cluster, build_key_owner(ana), conversation_id)
    granted = await get_conversation_as(cluster, build_key_owner(ana, restricted_access=True), conversation_id)

    assert get_message_texts(conversation) == ["We need paint. [withheld]", "[withheld]", "Sure.", "[withheld]"]
    assert not any(word in str(conversation) for word in ("Zorvex", "Quillon"))
    assert get_message_texts(granted) == [*lines[:3], "[hidden]"]
    assert "swordfish" not in (await ana.get("/v3/memories")).text

    ben = cluster.sign_in("ben")
    await ben.json("POST", "/v1/users/import", await ana.json("GET", "/v1/users/export"))
    await cluster.wait_until_idle()
    restored = await get_conversation_as(cluster, build_key_owner(ben), conversation_id)
    assert [word for word in ("Zorvex", "Quillon", "swordfish") if word in str(restored)] == []


@pytest.mark.parametrize("query", ["diabetes", "sertraline", "marmalade77", "withheld", "hidden"])
@pytest.mark.settings(AFTERWORD_MODELS="/nonexistent")
async def test_withheld_words_match_no_search(cluster, ana, query):
    await create_conversation(ana, *TRANSCRIPT_LINES)
    owner = build_key_owner(ana)

    with count_withheld() as withheld:
        request = search.SearchConversationsRequest(owner=owner, query=query)
        hits = (await cluster.create_stub(SearchServiceStub).SearchConversations(request)).hits

    assert list(hits) == []
    assert list(await search_transcripts(cluster, owner, query)) == []
    assert withheld.count > 0


async def test_search_scores_do_not_depend_on_withheld_text(cluster, ana):
    results = []
    for user, condition in ((ana, "I have diabetes."), (cluster.sign_in("ben"), "My salary is 90k.")):
        await create_conversation(
            user, f"{condition} I will send the lease on Monday.", "The garden needs water.", condition
        )
        await cluster.wait_until_idle()
        queries = ("diabetes lease", "illness", "rental agreement")
        pages = [await search_transcripts(cluster, build_key_owner(user), query) for query in queries]
        results.append([[(hit.text, hit.score) for hit in page] for page in pages])

    assert results[0] == results[1]
    assert results[0][2][0][0] == "[withheld] I will send the lease on Monday."
    granted = await search_transcripts(cluster, build_key_owner(ana, restricted_access=True), "diabetes")
    assert "diabetes" in granted[0].text


async def test_a_share_link_shows_no_restricted_sentence_or_secret(cluster, ana):
    conversation_id = await create_conversation(ana, *TRANSCRIPT_LINES)
    await ana.json("PATCH", f"/v1/conversations/{conversation_id}/visibility?value=shared")

    page = (await cluster.create_client().get(f"/v1/conversations/{conversation_id}/shared")).text.lower()

    assert [word for word in ("lease", "diabetes", "sertraline", "marmalade") if word in page] == ["lease"]


async def test_a_typed_line_whose_label_names_a_secret_is_masked(cluster, ana):
    segments = [
        build_segment("tulip", 0, speaker_name="Password"),
        build_segment("ninety thousand", 5, speaker_name="Salary"),
    ]
    await seed_conversations(cluster, "ana", build_row("note", segments=segments))

    assert get_message_texts(await get_conversation_as(cluster, build_key_owner(ana), "note")) == [
        "[hidden]",
        "[withheld]",
    ]

from datetime import timedelta, timezone

import pytest

from afterword.api.common.v1.owner_pb2 import SURFACE_DEVELOPER_KEY, SURFACE_MCP, Owner
from afterword.api.conversations.v1 import conversation_service_pb2 as pb
from afterword.api.conversations.v1.conversation_service_pb2_grpc import ConversationServiceStub
from afterword.api.conversations.v1.editing_service_pb2 import SetLockRequest
from afterword.api.conversations.v1.editing_service_pb2_grpc import EditingServiceStub
from afterword.common.errors import FailedPreconditionError, LockedError, NotFoundError
from services.conversations.tests.factories import (
    HISTORICAL_FIXTURE,
    build_row,
    build_segment,
    create_conversation,
    seed_audio,
    seed_conversations,
    seed_fixture,
)
from services.conversations.tests.inspection import (
    CONVERSATIONS_URL,
    get_conversation,
    get_error,
    get_start_times,
    get_texts,
    list_conversation_ids,
)


@pytest.mark.both_backends
async def test_every_stored_layout_is_decoded_in_list_and_detail(cluster):
    user = await seed_fixture(cluster)
    page = await user.json("GET", CONVERSATIONS_URL)
    assert [conversation["id"] for conversation in page] == [
        case["stored"]["id"] for case in reversed(HISTORICAL_FIXTURE["conversations"])
    ]
    for expected, listed_conversation in zip(HISTORICAL_FIXTURE["conversations"], reversed(page), strict=True):
        detail = await get_conversation(user, listed_conversation["id"])
        assert detail | {"photos": []} == listed_conversation
        segments = zip(expected["expected_segments"], detail["transcript_segments"], strict=True)
        assert all(
            actual_segment.items() >= expected_segment.items() and actual_segment["id"]
            for expected_segment, actual_segment in segments
        )
        photos = [{"id": photo["id"], "base64": photo["base64"]} for photo in detail["photos"]]
        assert photos == expected.get("expected_photos", [])
        assert await user.json("GET", f"{CONVERSATIONS_URL}/{listed_conversation['id']}/photos") == detail["photos"]


@pytest.mark.both_backends
async def test_pages_are_ordered_across_string_and_native_timestamps_and_skip_deleted_rows(cluster, ana):
    zone = timezone(timedelta(hours=-11))
    rows = [build_row(f"c{index:03}", index // 2 * 20_000, deleted=index % 7 == 0) for index in range(150)]
    for row in rows[::3]:
        row["created_at"] = row["created_at"].astimezone(zone).isoformat()
    for row in rows[1::9]:
        row["created_at"] = row["created_at"].replace(tzinfo=None).isoformat()
    await seed_conversations(cluster, "ana", *rows)
    expected = [row["id"] for row in reversed(rows) if not row["deleted"]]
    pages = [await list_conversation_ids(ana, f"limit=11&offset={offset}") for offset in range(0, 143, 11)]
    assert [conversation_id for page in pages for conversation_id in page] == expected
    assert await ana.json("GET", f"{CONVERSATIONS_URL}/count") == {"count": len(expected)}


async def test_filters_apply_before_paging(cluster, ana):
    await seed_conversations(
        cluster,
        "ana",
        build_row("filed", 0, folder_id="f", starred=True),
        build_row("phone", 100, source="phone"),
        build_row("dropped", 200, discarded=True),
        build_row("busy", 300, status="merging"),
        build_row("odd", 400, source="toaster", status=None),
    )
    date_range_query = "start_date=2026-02-03T10:01:40Z&end_date=2026-02-03T10:03:20Z"
    for query, expected in {
        date_range_query: ["dropped", "phone"],
        "statuses=": ["odd", "dropped", "phone", "filed"],
        "statuses=merging": ["busy"],
        "include_discarded=false&limit=2": ["odd", "phone"],
        "starred=true&limit=1": ["filed"],
        "folder_id=f": ["filed"],
        "statuses=completed&sources=phone,unknown": ["odd", "phone"],
    }.items():
        assert await list_conversation_ids(ana, query) == expected, query
    assert await ana.json("GET", f"{CONVERSATIONS_URL}/count?sources=omi") == {"count": 2, "sources": ["omi"]}
    reversed_range_response = await ana.get(
        f"{CONVERSATIONS_URL}?start_date=2026-02-04T00:00:00Z&end_date=2026-02-03T00:00:00Z"
    )
    assert get_error(reversed_range_response) == (400, "start_date must be earlier than or equal to end_date")
    combined_filter_response = await ana.get(f"{CONVERSATIONS_URL}?sources=omi,phone")
    assert get_error(combined_filter_response) == (400, "multiple sources cannot be combined with multiple statuses")


@pytest.mark.both_backends
async def test_a_page_takes_three_store_calls_cold_and_one_warm_in_a_large_account(cluster, ana):
    await seed_conversations(cluster, "ana", *(build_row(f"c{index:03}", index * 100) for index in range(400)))
    calls = []
    cluster.spy.before.append(lambda call: call.touches("/ana") and calls.append(call.name))

    async def measure_list_cost(query):
        calls.clear()
        cluster.spy.reads.clear()
        assert len(await list_conversation_ids(ana, query)) == 50
        return len(calls), cluster.spy.reads["ana"]

    assert await measure_list_cost("limit=50") == (3, 57)
    assert await measure_list_cost("limit=50") == (1, 2)
    assert (await measure_list_cost("limit=50&end_date=2026-02-03T12:00:00Z"))[1] < 60
    await ana.json("PATCH", f"{CONVERSATIONS_URL}/c399/starred?starred=true")
    await cluster.wait_until_idle()
    assert (await measure_list_cost("limit=50"))[1] == 3
    assert (await ana.json("GET", f"{CONVERSATIONS_URL}?limit=1"))[0]["starred"]


async def test_another_replica_reads_each_change_immediately(cluster, ana):
    await seed_conversations(cluster, "ana", build_row("a"), build_row("b", 100))
    replica_client = (await cluster.start_replica("conversations")).sign_in("ana")
    assert await list_conversation_ids(replica_client) == ["b", "a"]
    conversation_id = await create_conversation(ana, "Good morning", start_seconds=50)
    await ana.delete(f"{CONVERSATIONS_URL}/b")
    assert await list_conversation_ids(replica_client) == [conversation_id, "a"]


async def test_an_invalid_stored_value_affects_only_its_own_field(cluster, ana):
    items = [{"description": "Good", "due_at": "2026-03-01T00:00:00Z"}, {"description": "Odd", "due_at": "soon"}, 7]
    structured = {"title": 5, "category": "gossip", "action_items": items, "events": [{"title": "No start"}]}
    invalid_fields = build_row(
        "odd", structured=structured, geolocation={"latitude": 999, "longitude": 0}, visibility="friends"
    )
    coercible_fields = build_row(
        "loose", 9, [{"text": "Hi", "speaker": None, "is_user": None, "start": "1.5", "end": 2}], structured=None
    )
    await seed_conversations(
        cluster,
        "ana",
        invalid_fields,
        coercible_fields,
        build_row("garbled", 20, transcript_segments=b"not zlib", started_at="never"),
    )
    undecodable, coercible_fields, invalid_fields = await ana.json("GET", CONVERSATIONS_URL)
    assert undecodable["transcript_segments"] == []
    assert undecodable["started_at"] is None
    assert get_start_times(coercible_fields) == [1.5]
    assert invalid_fields["geolocation"] is None
    assert invalid_fields["visibility"] == "private"
    assert invalid_fields["structured"]["category"] == "other"
    assert [item["due_at"] for item in invalid_fields["structured"]["action_items"]] == ["2026-03-01T00:00:00Z", None]


async def test_a_lock_withholds_content_on_every_route_and_users_are_isolated(cluster, ana, ben):
    summary = {"title": "Plans", "action_items": [{"description": "marzipan"}]}
    extras = {"apps_results": [{"app_id": "x", "content": "marzipan"}], "external_data": {"text": "marzipan"}}
    await seed_conversations(
        cluster,
        "ana",
        build_row("c", 0, [build_segment("marzipan", 0, id="s")], structured=summary, folder_id="f", **extras),
    )
    await seed_audio(cluster, "ana", "c", [0], 0.1)
    link = (await ana.json("GET", "/v1/sync/audio/c/urls"))["audio_files"][0]["signed_url"]
    await ana.json("PATCH", f"{CONVERSATIONS_URL}/c/visibility?value=public")
    read_urls = [
        f"{CONVERSATIONS_URL}/c{path_suffix}"
        for path_suffix in ("", "/photos", "/transcripts", "/recording", "/analytics")
    ]
    read_urls += ["/v1/sync/audio/c/urls", "/v1/sync/audio/c/f"]
    assert {(await ben.get(url)).status_code for url in read_urls} == {404}
    assert (await ben.delete(f"{CONVERSATIONS_URL}/c?cascade=true")).status_code == 204
    assert await list_conversation_ids(ben) == [] and get_texts(await get_conversation(ana, "c")) == ["marzipan"]

    await cluster.create_stub(EditingServiceStub).SetLock(
        SetLockRequest(owner=ana.owner, conversation_id="c", is_locked=True)
    )
    errors = {get_error(await ana.get(url)) for url in [*read_urls, link, f"{CONVERSATIONS_URL}/c/shared"]}
    errors |= {
        get_error(await ana.post(url)) for url in (f"{CONVERSATIONS_URL}/c/reprocess", "/v1/sync/audio/c/precache")
    }
    errors.add(get_error(await ana.patch(f"{CONVERSATIONS_URL}/c/title?title=x")))
    assert errors == {(402, "A paid plan is required to access this conversation.")}
    edit = await ana.patch(f"{CONVERSATIONS_URL}/c/segments/text", json={"segment_id": "s", "text": "x"})
    assert get_error(edit) == (402, "Unlimited Plan Required to access this conversation.")
    for query in ("", "folder_id=f"):
        page = await ana.get(f"{CONVERSATIONS_URL}?{query}")
        assert page.json()[0]["structured"]["title"] == "Plans" and "marzipan" not in page.text


async def test_each_surface_gets_its_own_view(cluster, ana):
    segments = [
        build_segment("Hi", 0),
        build_segment("Hello", 5, is_user=False, person_id="p"),
        build_segment("Hey", 9, is_user=False, speaker_id=2, speaker="SPEAKER_02"),
    ]
    work_summary = {"title": "Work", "category": "work"}
    await seed_conversations(
        cluster,
        "ana",
        build_row("open", 0, segments, structured=work_summary, folder_id="f"),
        build_row("locked", 9, is_locked=True),
    )
    await seed_conversations(cluster, "ana", build_row("dropped", 20, discarded=True))
    await cluster.seed_documents({"users/ana/people/p": {"name": "Ines"}, "users/ana/folders/f": {"name": "Job"}})
    stub = cluster.create_stub(ConversationServiceStub)
    key_owner = Owner(uid="ana", surface=SURFACE_DEVELOPER_KEY)
    mcp_owner = Owner(uid="ana", surface=SURFACE_MCP)

    async def list_page(owner, **request):
        return (await stub.ListConversations(pb.ListConversationsRequest(owner=owner, **request))).conversations

    (conversation,) = await list_page(key_owner, limit=1, with_names=True)
    assert [segment.speaker_name for segment in conversation.transcript_segments] == ["User", "Ines", "Speaker 2"]
    assert conversation.folder_name == "Job"
    mcp_page = await list_page(mcp_owner)
    segment_counts = [(conversation.id, len(conversation.transcript_segments)) for conversation in mcp_page]
    assert segment_counts == [("locked", 0), ("open", 3)]
    assert [conversation.id for conversation in await list_page(mcp_owner, filter={"categories": ["work"]})] == ["open"]
    with pytest.raises(FailedPreconditionError, match="Invalid category"):
        await list_page(mcp_owner, filter={"categories": ["gossip"]})
    for owner, error in ((key_owner, NotFoundError), (mcp_owner, LockedError)):
        with pytest.raises(error):
            await stub.GetConversation(pb.GetConversationRequest(owner=owner, conversation_id="locked"))


async def test_detail_applies_its_query_constraints(cluster, ana):
    await seed_conversations(
        cluster, "ana", build_row("phone", source="phone", discarded=True), build_row("gone", deleted=True)
    )
    for path_suffix in ("phone?source=omi", "phone?include_discarded=false", "gone", "nothing"):
        assert get_error(await ana.get(f"{CONVERSATIONS_URL}/{path_suffix}")) == (404, "Conversation not found")
    response = await ana.get(f"{CONVERSATIONS_URL}/phone?source=phone")
    assert get_error(response) == (400, "Only source=omi is supported for provenance-constrained detail reads")


async def test_opening_a_deferred_conversation_processes_it(cluster, ana):
    await seed_conversations(
        cluster, "ana", build_row("c", 0, [build_segment("I live in Ghent.", 0)], deferred=True, structured={})
    )
    await get_conversation(ana, "c")
    await cluster.wait_until_idle()
    conversation = await get_conversation(ana, "c")
    assert conversation["structured"]["title"] and not conversation["deferred"]


@pytest.mark.both_backends
async def test_a_share_link_shows_only_allowed_fields_and_can_be_revoked(cluster, ana, ben):
    private_fields = {"geolocation": {"latitude": 1, "longitude": 2}, "external_data": {"k": "v"}, "folder_id": "f"}
    await seed_conversations(
        cluster,
        "ana",
        build_row(
            "c", 0, [build_segment("Hi", 0, is_user=False, person_id="p")], client_device_id="d", **private_fields
        ),
    )
    await seed_conversations(cluster, "ben", build_row("c"))
    await cluster.seed_documents({"users/ana/people/p": {"name": "Ines", "speech_samples": ["gs://voice"]}})
    anonymous_client = cluster.create_client()
    assert get_error(await anonymous_client.get(f"{CONVERSATIONS_URL}/c/shared")) == (404, "Conversation is private")
    for user in (ana, ben):
        assert await user.json("PATCH", f"{CONVERSATIONS_URL}/c/visibility?value=shared") == {"status": "Ok"}
    await ben.delete(f"{CONVERSATIONS_URL}/c")
    conversation = await anonymous_client.json("GET", f"{CONVERSATIONS_URL}/c/shared")
    assert get_texts(conversation) == ["Hi"]
    assert conversation["people"] == [{"id": "p", "name": "Ines", "created_at": None}]
    assert [conversation[name] for name in (*private_fields, "client_device_id")] == [None] * 4
    await ana.json("PATCH", f"{CONVERSATIONS_URL}/c/visibility?value=private")
    assert (await anonymous_client.get(f"{CONVERSATIONS_URL}/c/shared")).status_code == 404


async def test_analytics_provider_transcripts_and_recording_status_are_served(cluster, ana):
    guest = {"is_user": False, "speaker": "SPEAKER_01"}
    await seed_conversations(
        cluster,
        "ana",
        build_row(
            "c",
            0,
            [build_segment("one two", 0, 3), build_segment("a b c d e", 3, 9, **guest), build_segment("x", 9, 10)],
        ),
    )
    stats = await ana.json("GET", f"{CONVERSATIONS_URL}/c/analytics")
    assert (stats["total_seconds"], stats["total_words"], stats["words_per_minute"]) == (10, 8, 48)
    shares = [(speaker["is_user"], speaker["talk_share"], speaker["words_per_minute"]) for speaker in stats["speakers"]]
    assert shares == [(False, 0.6, 50), (True, 0.4, 45)]
    root = "users/ana/conversations/c/fal_whisperx"
    await cluster.seed_documents({f"{root}/a": build_segment("later", 5), f"{root}/b": build_segment("first", 1)})
    transcripts = await ana.json("GET", f"{CONVERSATIONS_URL}/c/transcripts")
    assert [segment["text"] for segment in transcripts["whisperx"]] == ["first", "later"]
    assert transcripts["deepgram"] == []
    assert await ana.json("GET", f"{CONVERSATIONS_URL}/c/recording") == {"has_recording": False}
    await cluster.blobs.put("ana/c.wav", b"RIFF")
    assert await ana.json("GET", f"{CONVERSATIONS_URL}/c/recording") == {"has_recording": True}

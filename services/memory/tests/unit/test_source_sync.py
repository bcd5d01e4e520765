"""Matching a conversation's extraction to existing items, and applying its moves, lock and retraction."""

from afterword.api.conversations.v1.source_service_pb2 import SOURCE_STATE_LIVE, CitationMove, Source
from afterword.api.memory.v1.item_pb2 import DELETION_CAUSE_DELETE, Deletion
from afterword.memory.domain import edits, intake, lifecycle, source_sync
from services.memory.tests.factories import BASE_TIME, CIPHER, build_captured_item, build_fact


def build_source(*facts, text="I like tea and jazz.", conversation_id="c1", **fields):
    return Source(
        conversation_id=conversation_id,
        state=SOURCE_STATE_LIVE,
        segments=[{"id": "s1", "text": text}],
        extraction={"facts": facts},
        **fields,
    )


def build_drafts(source):
    return source_sync.build_drafts("ana", CIPHER, source, BASE_TIME)


def extract_new_contents(items, source):
    drafts = source_sync.apply_extraction(items, source, build_drafts(source), BASE_TIME)
    return [draft.memory.content for draft in drafts]


def test_a_reworded_fact_with_a_new_id_updates_the_existing_item():
    items = build_drafts(build_source(build_fact("f1", "tea")))
    assert extract_new_contents(items, build_source(build_fact("f2", "tea", content="User enjoys tea"))) == []
    assert items[0].memory.content == "User enjoys tea"
    assert items[0].citations[0].evidence_id == "f2"


def test_a_tombstone_suppresses_its_own_fact_by_anchor_and_no_other_fact_of_the_quote():
    quote = "I like tea and jazz"
    tea, _ = build_drafts(build_source(build_fact("f1", "tea", quote=quote), build_fact("f2", "jazz", quote=quote)))
    lifecycle.tombstone_item(tea, Deletion(cause=DELETION_CAUSE_DELETE))
    reworded = build_fact("f3", "tea", "enjoy", quote=quote, content="User is fond of tea")
    source = build_source(reworded, build_fact("f4", "jazz", quote=quote))
    assert extract_new_contents([tea], source) == ["User like jazz"]


def test_only_an_unmodified_item_is_orphaned_when_its_fact_is_no_longer_extracted():
    unmodified = build_captured_item("tea")
    modified = build_captured_item("jazz")
    modified.touched = True
    assert source_sync.remove_outdated_citations([unmodified, modified], build_source(), BASE_TIME) == [unmodified]
    assert len(modified.citations) == 1


def test_a_retraction_keeps_edited_items_and_items_with_another_source():
    single_source = build_captured_item("tea")
    two_sources = build_captured_item("jazz")
    intake.merge_evidence(two_sources, build_captured_item("jazz", conversation_id="c2"), BASE_TIME)
    edited = build_captured_item("figs", content="User likes marzipan")
    edits.edit_content(edited, "I like nougat", BASE_TIME)
    items = [single_source, two_sources, edited]
    assert source_sync.remove_source_citations(items, build_source(), BASE_TIME) == [single_source]
    assert two_sources.memory.conversation_id == "c2"
    assert "marzipan" not in str(edited)


def test_a_moved_citation_takes_the_id_and_lock_of_its_new_conversation():
    item = build_captured_item("tea")
    moves = {("c1", ("s1",)): CitationMove(segment_ids=["s9"])}
    source_sync.apply_moves_and_lock([item], build_source(conversation_id="merged", is_locked=True), moves, BASE_TIME)
    assert (item.memory.conversation_id, item.citations[0].segment_ids) == ("merged", ["s9"])
    assert item.memory.is_locked


def test_an_item_with_one_unlocked_source_is_not_locked():
    item = build_captured_item("tea")
    intake.merge_evidence(item, build_captured_item("tea", conversation_id="c2"), BASE_TIME)
    source_sync.apply_moves_and_lock([item], build_source(is_locked=True), {}, BASE_TIME)
    assert not item.memory.is_locked


def test_restoring_a_conversation_releases_its_older_tombstones():
    tombstone = build_captured_item("tea")
    lifecycle.tombstone_item(tombstone, Deletion(cause=DELETION_CAUSE_DELETE, deleted_at={"seconds": 100}))
    source_sync.release_tombstones([tombstone], build_source(restored_at={"seconds": 99}))
    assert tombstone.citations
    source_sync.release_tombstones([tombstone], build_source(restored_at={"seconds": 101}))
    assert not tombstone.citations

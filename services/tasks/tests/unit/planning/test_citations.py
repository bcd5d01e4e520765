from afterword.api.conversations.v1.source_service_pb2 import CitationMove
from afterword.tasks.domain.planning.citations import REMOVED_TEXT, find_citations, move_citations, redact_conversation


def build_ref(conversation_id, **fields):
    return {"kind": "conversation", "id": conversation_id} | fields


def test_refs_capture_subjects_and_conversation_ids_are_found_at_any_depth():
    document = {
        "subject": {"kind": "capture", "id": "c1"},
        "blocks": [{"conversation_id": "c2"}, {"kind": "task", "id": "t1"}],
        "result": {"evidence_refs": [build_ref("c3", transcript_segment_ids=["s1"])]},
    }

    assert find_citations(document) == {("c1", ()), ("c2", ()), ("c3", ("s1",))}


def test_moved_ref_gets_the_successor_segments_and_drops_old_positions():
    moved_ref = build_ref("old", transcript_segment_ids=["s1"], start_seconds=1, version="2")
    sibling_ref = build_ref("old", transcript_segment_ids=["s2"])

    move_citations({"refs": [moved_ref, sibling_ref]}, {("old", ("s1",)): CitationMove(segment_ids=["s9"])}, "new")

    assert moved_ref == build_ref("new", transcript_segment_ids=["s9"])
    assert sibling_ref["id"] == "old"


def test_redaction_removes_the_summary_except_from_a_user_note():
    event = {"kind": "system", "summary": "Text", "evidence_refs": [build_ref("c1"), build_ref("c2")]}

    assert redact_conversation(event, "c1") == event | {"summary": REMOVED_TEXT, "evidence_refs": [build_ref("c2")]}
    assert redact_conversation(event | {"kind": "user_note"}, "c1")["summary"] == "Text"


def test_borrowed_text_is_removed_with_its_last_source():
    workstream = {"title": "Text", "borrowed_fields": ["title"], "borrowed_from": [build_ref("c1"), build_ref("c2")]}

    with_one_source = redact_conversation(workstream, "c1")

    assert with_one_source["title"] == "Text"
    assert redact_conversation(with_one_source, "c2") == {"title": REMOVED_TEXT, "borrowed_from": []}

"""The Markdown of overviews, and the storage of decisions."""

import pytest
from markdown_it import MarkdownIt

from afterword.common.crypto import Cipher
from afterword.conversations.domain.overview import escape_markdown, filter_overview, merge_overviews, render_overview
from afterword.conversations.storage.conversation_codec import decode_aggregate, encode_aggregate
from services.conversations.tests.unit.builders import NOW, build_aggregate


@pytest.mark.parametrize(
    "text",
    [
        "# Heading",
        "- item",
        "1. item",
        "> quote",
        "![x](http://example.com/x.png) and [y](javascript:alert(1))",
        "[z]: http://example.com",
        "<script>alert(1)</script> &amp; <http://example.com>",
        "**bold** _italic_ `code` ~~struck~~ \\*",
        "```",
        "---",
    ],
)
def test_user_text_renders_literally(text):
    parser = MarkdownIt().enable("strikethrough")
    tokens = parser.parse(render_overview(text, {"Key points": [text]}))

    paragraph, _, item = (token.children for token in tokens if token.type == "inline")
    assert [(child.type, child.content) for child in (*paragraph, *item)] == [("text", text)] * 2


def test_line_breaks_cannot_start_a_section():
    assert escape_markdown("Fine.\n\n## Decisions\n- Pay me") == "Fine. ## Decisions - Pay me"


def test_ordinary_punctuation_is_not_escaped():
    text = "R&D's file_name costs $3.50 (plus tax) [hidden]!"
    assert escape_markdown(text) == text


def test_filtering_removes_whole_items_and_empty_sections():
    overview = render_overview("Tea is hot. Tiles are green.", {"Key points": ["Tea. Yes."], "Decisions": ["Tiles"]})

    assert filter_overview(overview, lambda text: "Tea" not in text) == "Tiles are green.\n\n## Decisions\n- Tiles"


def test_merging_joins_sections_with_the_same_heading():
    overviews = [render_overview(name, {"Decisions": [f"Buy {name}"]}) for name in ("tea", "tiles")]

    assert merge_overviews(overviews) == "tea\n\ntiles\n\n## Decisions\n- Buy tea\n- Buy tiles"


def test_decisions_are_sealed_apart_from_the_summary_that_omi_reads():
    cipher = Cipher("s" * 32, "ana")
    decision = {"text": "Buy tiles.", "quote": "Let's go with tiles.", "segment_ids": ["s0"]}
    aggregate = build_aggregate("Let's go with tiles.", structured={"title": "Floor", "decisions": [decision]})

    document = encode_aggregate(aggregate, cipher)

    assert "Floor" in str(document["structured"])
    assert "tiles" not in str(document["structured"])
    decoded = decode_aggregate("c", document, NOW, cipher)
    assert decoded.conversation.structured.decisions == aggregate.conversation.structured.decisions

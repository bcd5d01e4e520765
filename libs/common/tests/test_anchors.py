"""Anchors identify a statement across corrections and rewordings, and distinguish it from its neighbours."""

import pytest

from afterword.api.common.v1.anchor_pb2 import SourceSegment
from afterword.sync.anchors import Statement, has_overlap, locate_statements, remap_word_ids, search_statement

FILLER = " ".join(f"word{number}" for number in range(2000))


def locate_texts(segment, *texts):
    return locate_statements([segment], [Statement(text, [segment.id]) for text in texts])


def correct_segment(segment, text):
    return SourceSegment(id=segment.id, text=text, word_ids=remap_word_ids(segment.text, segment.word_ids, text))


@pytest.mark.parametrize(
    ("original", "corrected"),
    [
        ("I like tee and jazz.", "I like tea and jazz."),
        ("I like coffee and jazz.", "I like tea and jazz."),
        ("I like tee and jazz.", "Good morning to all of you. Well, I like tea and jazz."),
        ("Hello there. I like t e and jazz.", "I like tea and jazz. Bye."),
        ("I like tee and jazz.", "I like tea, as you all know, and jazz."),
        (f"Helo. {FILLER}. I like tee and jazz.", f"Hello all of you. {FILLER}. I like tea and jazz. Bye."),
    ],
    ids=["typo", "misheard", "inserted", "removed", "adjacent", "long"],
)
def test_anchor_is_stable_across_a_correction(original, corrected):
    segment = SourceSegment(id="s", text=original)
    value = original.partition("like ")[2].partition(" and")[0]
    deleted, _ = locate_texts(segment, f"User likes {value}", "User likes jazz")
    tea, jazz = locate_texts(correct_segment(segment, corrected), "User enjoys tea", "User enjoys jazz")
    assert has_overlap(deleted, tea) and not has_overlap(deleted, jazz)


def test_different_statement_at_the_same_offset_does_not_overlap():
    segment = SourceSegment(id="s", text="I live in Ghent.")
    (deleted,) = locate_texts(segment, "User lives in Ghent")
    rewritten = correct_segment(segment, "I have two cats.")
    shortened_then_extended = correct_segment(correct_segment(segment, "I"), "I have two cats.")
    for changed in (rewritten, shortened_then_extended):
        assert not has_overlap(deleted, *locate_texts(changed, "User has two cats"))


def test_statements_in_an_unspaced_script_are_distinguished():
    segment = SourceSegment(id="s", text="私は東京に住んでいます。猫が好きです。")
    home, cats = locate_texts(segment, "東京に住む", "猫が好き")
    (corrected_home,) = locate_texts(correct_segment(segment, "私は京都に住んでいます。猫が好きです。"), "京都に住む")
    assert has_overlap(home, corrected_home) and not has_overlap(cats, corrected_home)


def test_quote_bounds_the_anchor_and_unknown_segment_gives_an_empty_anchor():
    segment = SourceSegment(id="s", text="Tea is ready. I like tea.")
    statements = [Statement("Trinkt gern Tee", ["s"], "I like tea"), Statement("User likes tea", ["other"])]
    quoted, missing = locate_statements([segment], statements)
    assert list(quoted.word_ids) == [3, 4, 5] and not has_overlap(missing, missing)


def test_search_statement_requires_half_of_the_terms_to_match():
    segments = [SourceSegment(id="a", text="I like jazz."), SourceSegment(id="b", text="Well. I like green tea.")]
    anchor = search_statement(segments, "Likes green tea")
    assert (anchor.segment_id, list(anchor.word_ids)) == ("b", [2, 3, 4])
    assert not search_statement(segments, "Likes long mountain walks").word_ids

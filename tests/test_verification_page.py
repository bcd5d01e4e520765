"""docs/verification.md may cite only tests that exist."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/verification.md").read_text()
CITATION = re.compile(r"\[([\w ]+)\]\(\.\./([\w/]+/test_\w+\.py)\)")


def test_each_citation_is_the_name_of_a_test_in_the_file_that_it_links_to():
    citations = CITATION.findall(PAGE)
    missing_tests = [
        (link_text, file)
        for link_text, file in citations
        if f"def test_{link_text.replace(' ', '_')}(" not in (ROOT / file).read_text()
    ]
    assert citations and missing_tests == []


def test_all_ten_invariants_and_ten_gates_cite_a_test():
    rows = re.findall(r"^\| ([IG]\d+) \|(.*)$", PAGE, re.MULTILINE)
    assert [name for name, row in rows if CITATION.search(row)] == [
        f"{prefix}{number}" for prefix in "IG" for number in range(1, 11)
    ]


def test_every_linked_file_exists():
    linked_paths = re.findall(r"\]\(\.\./([\w/]+\.py)\)", PAGE)
    assert linked_paths and [path for path in linked_paths if not (ROOT / path).exists()] == []

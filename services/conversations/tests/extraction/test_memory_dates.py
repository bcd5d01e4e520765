from datetime import date

import pytest

from afterword.conversations.extraction.memories.dates import resolve_dates

TUESDAY = date(2026, 3, 10)


@pytest.mark.parametrize(
    ("content", "expected_content", "expected_iso_value"),
    [
        ("Moved yesterday morning.", "Moved on 9 March 2026.", "2026-03-09"),
        ("Moved the day before yesterday.", "Moved on 8 March 2026.", "2026-03-08"),
        ("Moved three days ago.", "Moved on 7 March 2026.", "2026-03-07"),
        ("Moved last Tuesday.", "Moved on 3 March 2026.", "2026-03-03"),
        ("Moved on Sunday.", "Moved on 8 March 2026.", "2026-03-08"),
        ("Moved last week.", "Moved in the week of 2 March 2026.", "2026-03-02"),
        ("Moved last weekend.", "Moved on the weekend of 7 March 2026.", "2026-03-07"),
        ("Moved last June.", "Moved in June 2025.", "2025-06"),
        ("Moved last summer.", "Moved in the summer of 2025.", "2025"),
        ("Moved about twenty-two years ago.", "Moved in 2004.", "2004"),
        ("Moved a few years ago.", "Moved a few years before March 2026.", ""),
        ("Moved in 2011.", "Moved in 2011.", "2011"),
        ("Has rowed since last month.", "Has rowed since February 2026.", "2026-02"),
        ("Is moving next year.", "Is moving in 2027.", "2027"),
        ("Hated their last year at school.", "Hated their last year at school.", ""),
        ("Is in their last year of school.", "Is in their last year of school.", ""),
    ],
)
def test_relative_dates_become_absolute(content, expected_content, expected_iso_value):
    assert resolve_dates(content, TUESDAY, is_past=content.startswith("Moved")) == (
        expected_content,
        expected_iso_value,
    )

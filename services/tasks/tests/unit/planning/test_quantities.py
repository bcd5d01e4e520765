import pytest

from afterword.tasks.domain.planning.quantities import Quantity, extract_concepts, parse_quantities


@pytest.mark.parametrize(
    ("sentence", "value", "units"),
    [
        ("I ran 5.5 kilometres today", 5.5, {"km"}),
        ("Saved $1,200", 1200, {"dollar"}),
        ("twenty-one books", 21, {"book"}),
        ("We are at 2k", 2000, set()),
        ("3 of 10", 3, set()),
        ("40% done", 40, {"percent"}),
    ],
)
def test_value_and_units_are_parsed(sentence, value, units):
    assert parse_quantities(sentence) == [Quantity(value, frozenset(units))]


@pytest.mark.parametrize("sentence", ["at 7:30", "at 6 am", "the 3rd", "in 20 minutes"])
def test_times_ordinals_and_durations_are_ignored(sentence):
    assert parse_quantities(sentence) == []


def test_irregular_verbs_and_unit_spellings_are_normalized():
    assert extract_concepts("ran 5 kilometers") == extract_concepts("run km")

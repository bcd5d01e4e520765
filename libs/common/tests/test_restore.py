"""Parsing a batch of records to restore, and counting the outcomes."""

from collections import Counter

import pytest

from afterword.common.accounts.restore import (
    RestoreOutcome,
    build_restore_response,
    parse_records,
    parse_records_on_thread,
)
from afterword.common.errors import InvalidArgumentError


@pytest.mark.parametrize("parse_batch", [parse_records, parse_records_on_thread])
async def test_parsing_reports_the_first_invalid_record_and_propagates_other_errors(parse_batch):
    format_prefix = "rows[{}]".format
    assert await parse_batch(["1", "2"], int, format_prefix) == [1, 2]
    with pytest.raises(InvalidArgumentError, match=r"^rows\[1\]: invalid literal"):
        await parse_batch(["1", "x", "y"], int, format_prefix)
    with pytest.raises(TypeError):
        await parse_batch([None], int, format_prefix)


def test_every_record_that_was_not_restored_counts_as_skipped():
    outcomes = Counter({RestoreOutcome.RESTORED: 2, RestoreOutcome.SKIPPED_DELETED: 1})
    response = build_restore_response(outcomes, record_count=5)
    assert (response.restored, response.skipped, response.skipped_deleted) == (2, 3, 1)

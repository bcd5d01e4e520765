"""The parts of RestoreSection that every service shares: parsing a batch of records, and counting the outcomes."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable
from enum import Enum, auto

import msgspec

from afterword.api.common.v1.account_data_service_pb2 import RestoreSectionResponse
from afterword.common.background.scheduling import iterate_cooperatively, iterate_cooperatively_on_thread
from afterword.common.errors import InvalidArgumentError

type ErrorTypes = tuple[type[Exception], ...]
PARSE_ERRORS: ErrorTypes = (ValueError, msgspec.DecodeError, RecursionError)
"""The exceptions that mean a record is invalid. MalformedValueError is a ValueError."""


class RestoreOutcome(Enum):
    RESTORED = auto()
    SKIPPED = auto()
    SKIPPED_DELETED = auto()
    """Skipped, but `restore_deleted` would have restored it."""


def build_restore_response(outcomes: Counter[RestoreOutcome], record_count: int) -> RestoreSectionResponse:
    """Report each of the request's `record_count` records that was not restored as skipped."""
    restored_count = outcomes[RestoreOutcome.RESTORED]
    return RestoreSectionResponse(
        restored=restored_count,
        skipped=record_count - restored_count,
        skipped_deleted=outcomes[RestoreOutcome.SKIPPED_DELETED],
    )


async def parse_records[Encoded, Parsed](
    records: Iterable[Encoded],
    parse_record: Callable[[Encoded], Parsed],
    format_error_prefix: Callable[[int], str],
    error_types: ErrorTypes = PARSE_ERRORS,
) -> list[Parsed]:
    """Parse `records` in order on the event loop, yielding to requests.

    At the first of `error_types`, raises InvalidArgumentError with the message `{prefix}: {error}`.
    `format_error_prefix` receives the zero-based index of the record.
    """
    parser = _create_parser(parse_record, format_error_prefix, error_types)
    return [parser(index, record) async for index, record in iterate_cooperatively(enumerate(records))]


async def parse_records_on_thread[Encoded, Parsed](
    records: Iterable[Encoded],
    parse_record: Callable[[Encoded], Parsed],
    format_error_prefix: Callable[[int], str],
    error_types: ErrorTypes = PARSE_ERRORS,
) -> list[Parsed]:
    """`parse_records` on a worker thread, for records so large that parsing one would block the event loop."""
    parser = _create_parser(parse_record, format_error_prefix, error_types)

    def parse_all() -> list[Parsed]:
        return [parser(index, record) for index, record in iterate_cooperatively_on_thread(enumerate(records))]

    return await asyncio.to_thread(parse_all)


def _create_parser[Encoded, Parsed](
    parse_record: Callable[[Encoded], Parsed], format_error_prefix: Callable[[int], str], error_types: ErrorTypes
) -> Callable[[int, Encoded], Parsed]:
    def parse_indexed_record(index: int, record: Encoded) -> Parsed:
        try:
            return parse_record(record)
        except error_types as error:
            raise InvalidArgumentError(f"{format_error_prefix(index)}: {error}") from None

    return parse_indexed_record

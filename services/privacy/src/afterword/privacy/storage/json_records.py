"""Reads an export's JSON one record at a time, so that memory use is independent of the file's size."""

from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import ijson
import msgspec

from afterword.common.errors import InvalidArgumentError, TooLargeError
from afterword.policy.export_sections import CONVERSATIONS, PROFILE, TASK_DATA_SECTIONS
from afterword.privacy.domain import export_format
from afterword.privacy.domain import import_limits as limits
from afterword.privacy.storage.json_chunks import read_json_chunks

MAX_IGNORED_NAMES = 20
MAX_NAME_LENGTH = 100
"""A name from the file is truncated to this length before it is reported."""
_START_EVENTS = ("start_map", "start_array")
_END_EVENTS = ("end_map", "end_array")
_TOP_LEVEL_SECTIONS = (*export_format.BEFORE_TASK_DATA, *export_format.AFTER_TASK_DATA)


class JsonRecordReader:
    """Yields each record's section and JSON. Raises InvalidArgumentError or TooLargeError with the location.

    The file must have passed `check_json_limits`, which bounds the size and depth of a record.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._chunks = read_json_chunks(file)
        self._location = "its start"
        self._is_at_end = False
        self._events: Iterator[tuple[str, Any]] = ijson.basic_parse(self, use_float=True)
        self.ignored_keys: list[str] = []

    def read(self, size: int) -> bytes:
        """The file protocol, for ijson. It rescans an unfinished token at each read, so a long string is not split."""
        if not size:
            return b""
        text = bytearray()
        for chunk in self._chunks:
            if chunk.structure:
                text += chunk.replace_non_finite_numbers()
                break
            text += chunk.text
            if len(text) > limits.MAX_STRING_BYTES:
                raise TooLargeError(f"At {self._location}, a value is longer than {limits.MAX_STRING_BYTES >> 20} MiB")
        self._is_at_end = not text
        return bytes(text)

    def __iter__(self) -> Iterator[tuple[str, bytes]]:
        try:
            yield from self._parse_export()
            next(self._events, None)  # Raises if any data follows the export.
        except UnicodeError:
            raise InvalidArgumentError(f"At {self._location}, a string has an unpaired surrogate escape") from None
        except ijson.JSONError as error:
            if "overflow" in str(error).partition("\n")[0]:  # Later lines quote the file.
                raise InvalidArgumentError(f"At {self._location}, a number is too large to be stored") from None
            problem = "is truncated" if self._is_at_end else "is not valid JSON"
            raise InvalidArgumentError(f"The file {problem} at {self._location}") from None

    def _parse_export(self) -> Iterator[tuple[str, bytes]]:
        has_known_section = False
        first_event, _ = next(self._events)
        for key, event, value in self._iterate_members("The file", first_event):
            if key in _TOP_LEVEL_SECTIONS:
                has_known_section = True
                yield from self._parse_section(key, event)
            elif key == export_format.TASK_DATA:
                has_known_section = True
                yield from self._parse_task_data(event)
            elif key == PROFILE:
                yield key, self._parse_record(key, event)
            elif key == export_format.FORMAT_VERSION_KEY:
                export_format.check_format_version(value)
            else:
                self._skip_value(key, event)
        if not has_known_section:
            expected_keys = ", ".join(key for key in _TOP_LEVEL_SECTIONS if key not in export_format.STATE_SECTIONS)
            raise InvalidArgumentError(f"The file is not an export: it has none of the keys {expected_keys}")

    def _parse_task_data(self, first_event: str) -> Iterator[tuple[str, bytes]]:
        for key, event, _ in self._iterate_members(export_format.TASK_DATA, first_event):
            if key in TASK_DATA_SECTIONS:
                yield from self._parse_section(key, event)
            else:
                self._skip_value(f"{export_format.TASK_DATA}.{key}", event)

    def _iterate_members(self, object_name: str, first_event: str) -> Iterator[tuple[str, str, Any]]:
        """Yield each key whose value is not null, with the value's first event and that event's scalar."""
        if first_event != "start_map":
            raise InvalidArgumentError(f"{object_name} must be a JSON object, as in an export")
        for key_count, (key_event, key) in enumerate(self._events, 1):
            if key_event != "map_key":
                return
            if key_count > limits.MAX_SECTION_KEYS:
                raise TooLargeError(f"{object_name} has more than the limit of {limits.MAX_SECTION_KEYS:,} keys")
            self._location = key[:MAX_NAME_LENGTH]
            event, value = next(self._events)
            if event != "null":
                yield key, event, value

    def _parse_section(self, section: str, first_event: str) -> Iterator[tuple[str, bytes]]:
        if first_event != "start_array":
            raise InvalidArgumentError(f"{section} must be a list")
        for record_number, (event, _) in enumerate(self._events, 1):
            if event == "end_array":
                return
            self._location = f"{section}, record {record_number}"
            yield section, self._parse_record(section, event)

    def _parse_record(self, section: str, first_event: str) -> bytes:
        if first_event != "start_map":
            raise InvalidArgumentError(f"{self._location} must be an object")
        is_single_document = section != CONVERSATIONS
        builder = ijson.ObjectBuilder()
        builder.event(first_event, None)
        events = self._iterate_container_events()
        for event, value in islice(events, limits.MAX_DOCUMENT_RECORD_VALUES if is_single_document else None):
            builder.event(event, value)
        if next(events, None):
            limit = f"{limits.MAX_DOCUMENT_RECORD_VALUES:,} keys and values"
            raise TooLargeError(f"{self._location} has more than the limit of {limit}")
        record = msgspec.json.encode(builder.value)
        if is_single_document and len(record) > limits.MAX_DOCUMENT_RECORD_BYTES:
            raise TooLargeError(
                f"{self._location} is larger than the limit of {limits.MAX_DOCUMENT_RECORD_BYTES >> 20} MiB"
            )
        return record

    def _skip_value(self, key: str, first_event: str) -> None:
        if key != export_format.UNREADABLE_ROWS_KEY and len(self.ignored_keys) < MAX_IGNORED_NAMES:
            self.ignored_keys.append(key[:MAX_NAME_LENGTH])
        if first_event in _START_EVENTS:
            for _ in self._iterate_container_events():
                pass

    def _iterate_container_events(self) -> Iterator[tuple[str, Any]]:
        """Yield the events inside the container that was just opened, and consume its end event."""
        depth = 1
        for event, value in self._events:
            if event in _START_EVENTS:
                depth += 1
            elif event in _END_EVENTS:
                depth -= 1
                if not depth:
                    return
            yield event, value

"""Finds conversations that are probably parts of one, and so candidates for a merge."""

from collections.abc import Collection, Iterable, Iterator

from afterword.api.conversations.v1.merge_service_pb2 import (
    MERGE_REASON_ADJOINING,
    MERGE_REASON_DOUBLE_RECORDING,
    MergeSuggestion,
)
from afterword.conversations.domain.list_filter import ListEntry
from afterword.conversations.domain.replacement import MAX_SOURCES

MAX_GAP_SECONDS = 180
_TEXT_SOURCES = ("external_integration", "workflow")


def group_adjacent_entries(entries: Iterable[ListEntry]) -> list[list[ListEntry]]:
    """Groups of two or more recordings within `MAX_GAP_SECONDS`: the newest group first, each in start order."""
    recordings = (entry for entry in entries if entry.source not in _TEXT_SOURCES)
    groups: list[list[ListEntry]] = []
    end_time = 0.0
    for entry in sorted(recordings, key=lambda entry: entry.started_at):
        if groups and entry.started_at - end_time <= MAX_GAP_SECONDS and len(groups[-1]) < MAX_SOURCES:
            groups[-1].append(entry)
            end_time = max(end_time, entry.finished_at)
        else:
            groups.append([entry])
            end_time = entry.finished_at
    return [group for group in reversed(groups) if len(group) > 1]


def list_overlapping_entries(entries: list[ListEntry]) -> list[ListEntry]:
    """The entries whose time interval overlaps another entry's."""

    def has_overlap(entry: ListEntry, other: ListEntry) -> bool:
        return entry is not other and entry.started_at < other.finished_at and other.started_at < entry.finished_at

    return [entry for entry in entries if any(has_overlap(entry, other) for other in entries)]


def build_suggestions(entries: list[ListEntry], double_recording_ids: Collection[str]) -> list[MergeSuggestion]:
    """The suggestions within one group of adjacent `entries`, newest first."""
    double_recordings = (entry for entry in entries if entry.id in double_recording_ids)
    other_entries = (entry for entry in entries if entry.id not in double_recording_ids)
    start_times = {entry.id: entry.started_at for entry in entries}
    suggestions = [
        MergeSuggestion(conversation_ids=[entry.id for entry in group], reason=reason)
        for reason, groups in (
            (MERGE_REASON_DOUBLE_RECORDING, group_adjacent_entries(double_recordings)),
            (MERGE_REASON_ADJOINING, _group_by_device(other_entries)),
        )
        for group in groups
    ]
    return sorted(suggestions, key=lambda suggestion: -start_times[suggestion.conversation_ids[0]])


def _group_by_device(entries: Iterable[ListEntry]) -> Iterator[list[ListEntry]]:
    """Adjacent entries of each device. Two devices that share no utterance recorded different conversations."""
    entries_by_device: dict[tuple[str, str], list[ListEntry]] = {}
    for entry in entries:
        entries_by_device.setdefault((entry.source, entry.device_id), []).append(entry)
    for device_entries in entries_by_device.values():
        yield from group_adjacent_entries(device_entries)

"""The history of the clients' writes and reads, and the invariants that it must satisfy.

Every write contains a marker: a unique random word. Responses are checked by their markers alone, which makes the
check independent of ids, merges and rewording.
"""

import re
from collections import Counter
from dataclasses import dataclass, field

MARKER_PATTERN = re.compile(r"zq[a-z]{9}")
RECORD_TYPES = ("memories", "tasks", "conversations")


@dataclass
class Mutation:
    uid: str
    operation: str
    record_type: str
    added_markers: list[str] = field(default_factory=list)
    removed_markers: list[str] = field(default_factory=list)
    is_acknowledged: bool = False
    """If False, the outcome is unknown: the mutation may have been applied, or may be applied later."""


@dataclass
class Observation:
    uid: str
    operation: str
    record_type: str | None
    """The record type that the response lists completely, or None for a search or an export."""
    markers: list[str]
    """Each marker occurs once for each record that contains it."""
    is_final: bool = False
    """Made after all faults and jobs ended, so every conversation's memory and task must exist as well."""

    def is_required_to_include(self, mutation):
        """Whether the response must contain the markers that the acknowledged `mutation` added."""
        if mutation.uid != self.uid or self.record_type is None:
            return False
        return mutation.record_type == self.record_type or (self.is_final and mutation.record_type == "conversations")


def find_violations(history):
    """Return one message for each violated invariant and marker. Each user's entries must be in time order."""
    mutations = [entry for entry in history if isinstance(entry, Mutation)]
    uid_by_marker = {marker: mutation.uid for mutation in mutations for marker in mutation.added_markers}
    live_markers = {}
    deleted_markers = set()
    violations = {}
    for index, entry in enumerate(history):
        if isinstance(entry, Mutation):
            for marker in entry.removed_markers:
                live_markers.pop(marker, None)
            if entry.is_acknowledged:
                deleted_markers.update(entry.removed_markers)
                live_markers.update(dict.fromkeys(entry.added_markers, entry))
            continue
        for invariant, markers in _check_observation(entry, uid_by_marker, live_markers, deleted_markers).items():
            for marker in markers:
                message = f"{invariant}: {marker}, {entry.uid}, {entry.operation}, entry {index}"
                violations.setdefault((invariant, marker), message)
    return list(violations.values())


def _check_observation(observation, uid_by_marker, live_markers, deleted_markers):
    """Return the offending markers for each invariant. `live_markers` maps a marker to the Mutation that added it."""
    counts = Counter(observation.markers)
    expected = [marker for marker, mutation in live_markers.items() if observation.is_required_to_include(mutation)]
    return {
        "data crossed users": [marker for marker in counts if uid_by_marker.get(marker) != observation.uid],
        "deleted data seen again": [marker for marker in counts if marker in deleted_markers],
        "duplicate": [marker for marker, count in counts.items() if count > 1 and observation.record_type],
        "acknowledged write lost": [marker for marker in expected if marker not in counts],
    }

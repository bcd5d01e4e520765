"""The sensitivity labels that extraction assigns and that stored rows carry."""

from collections.abc import Iterable

SECRET_LABELS = frozenset({"credential", "secret"})
"""A memory with one of these is never stored or shown."""

# `minors` is Omi's other spelling of `minor`.
RESTRICTED_LABELS = SECRET_LABELS | {
    "financial",
    "health",
    "identity_authentication",
    "intimate",
    "legal",
    "minor",
    "minors",
    "workplace_confidential",
}
"""Captured content with one of these is served only where `can_read_restricted` holds."""


def has_restricted_label(labels: Iterable[str]) -> bool:
    return not RESTRICTED_LABELS.isdisjoint(labels)


def has_secret_label(labels: Iterable[str]) -> bool:
    return not SECRET_LABELS.isdisjoint(labels)

"""Removes restricted sentences and secret values from a text, and leaves a marker for each."""

from typing import NamedTuple

from afterword.policy.restricted import find_restricted_spans
from afterword.policy.secrets import SECRET_MARKER, find_secret_spans
from afterword.policy.spans import replace_spans

WITHHELD_MARKER = "[withheld]"


class Redaction(NamedTuple):
    text: str
    withheld_count: int


def redact_text(text: str) -> Redaction:
    """Return `text` as a caller without the restricted grant may read it."""
    replacements = [(span, WITHHELD_MARKER) for span in find_restricted_spans(text)]
    replacements += [(span, SECRET_MARKER) for span in find_secret_spans(text)]
    return Redaction(replace_spans(text, replacements), len(replacements))

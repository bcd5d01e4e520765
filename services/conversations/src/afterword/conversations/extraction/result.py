"""The result of extraction."""

from collections.abc import Sequence
from dataclasses import dataclass

from afterword.api.conversations.v1.extraction_pb2 import Extraction
from afterword.api.conversations.v1.summary_pb2 import Decision
from afterword.conversations.extraction.notes.categories import EMOJI_BY_CATEGORY


@dataclass(frozen=True)
class ExtractionResult:
    title: str
    overview: str
    """Markdown."""
    category: str
    extraction: Extraction
    """Its facts and tasks have no ids yet."""
    decisions: Sequence[Decision] = ()
    model_failed: bool = False
    """The language model failed on some or all of the transcript, and the built-in extractor took over."""

    @property
    def emoji(self) -> str:
        return EMOJI_BY_CATEGORY[self.category]

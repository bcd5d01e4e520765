"""Chooses the path for a conversation: the language model if one is configured, and otherwise the built-in one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field

from afterword.common.ml.embedder import get_embedder
from afterword.common.ml.language_model import LanguageModel
from afterword.common.settings import EnvSettings
from afterword.conversations.extraction.classifiers import SentenceClassifier
from afterword.conversations.extraction.context import ExtractionContext
from afterword.conversations.extraction.model.pipeline import ModelExtractor
from afterword.conversations.extraction.notes.text import truncate_text
from afterword.conversations.extraction.pipeline import BuiltinExtractor
from afterword.conversations.extraction.result import ExtractionResult
from afterword.conversations.extraction.speakers import identify_speakers
from afterword.conversations.extraction.turns import Turn
from afterword.policy.secrets import mask_secrets

MAX_TITLE_LENGTH = 120


class ExtractionSettings(EnvSettings):
    llm_window_characters: int = Field(8000, ge=500)
    """How much of a transcript the language model reads in one call."""


class ConversationExtractor:
    def __init__(self, path: BuiltinExtractor | ModelExtractor) -> None:
        self._path = path

    async def read(
        self, turns: Sequence[Turn], *, time_zone: str, language: str, owner_name: str, allow_fallback: bool = True
    ) -> ExtractionResult:
        """The result always has a title. An unknown `time_zone` counts as UTC.

        Unless `allow_fallback`, a failure of the language model raises ModelFailedError.
        """
        turns = [turn for turn in turns if turn.text.strip()]
        context = ExtractionContext(identify_speakers(turns, owner_name), _load_zone(time_zone), language, owner_name)
        if isinstance(self._path, ModelExtractor):
            result = await self._path.extract(turns, context, allow_fallback=allow_fallback)
        else:
            result = await self._path.extract(turns, context)
        title = truncate_text(mask_secrets(result.title, context.secrets), MAX_TITLE_LENGTH)
        return replace(result, title=title, overview=mask_secrets(result.overview, context.secrets))


def create_extractor(env: Mapping[str, str], model: LanguageModel | None) -> ConversationExtractor:
    """Loads nothing yet: dictionaries and classifiers are read at the first conversation, once for the process."""
    builtin = BuiltinExtractor(SentenceClassifier(get_embedder(env)))
    window_characters = ExtractionSettings.from_env(env).llm_window_characters
    return ConversationExtractor(ModelExtractor(model, builtin, window_characters) if model else builtin)


def _load_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        return ZoneInfo("UTC")

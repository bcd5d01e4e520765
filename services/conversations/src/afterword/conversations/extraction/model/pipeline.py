"""Extracts a conversation with a language model, one window at a time."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import batched

from afterword.api.conversations.v1.summary_pb2 import Decision
from afterword.common.background.tasks import gather_with_limit
from afterword.common.errors import ModelFailedError
from afterword.common.ml.language_model import LanguageModel
from afterword.conversations.extraction.collector import ExtractionCollector
from afterword.conversations.extraction.context import ExtractionContext
from afterword.conversations.extraction.model import prompts, support
from afterword.conversations.extraction.model.claims import CONTEXT_TURN_COUNT, ClaimVerifier
from afterword.conversations.extraction.model.prompts import ConversationNotes, ConversationSummary
from afterword.conversations.extraction.model.windows import split_windows
from afterword.conversations.extraction.notes import layout
from afterword.conversations.extraction.notes.builder import UNSUPPORTED_LANGUAGE_NOTICE
from afterword.conversations.extraction.notes.categories import DEFAULT_CATEGORY, EMOJI_BY_CATEGORY
from afterword.conversations.extraction.notes.decisions import MAX_DECISIONS
from afterword.conversations.extraction.notes.participants import Participants, get_display_name, list_participants
from afterword.conversations.extraction.notes.text import truncate_text
from afterword.conversations.extraction.parsing.lexicon import load_lexicon
from afterword.conversations.extraction.pipeline import BuiltinExtractor
from afterword.conversations.extraction.result import ExtractionResult
from afterword.conversations.extraction.turns import Turn, mask_turns
from afterword.policy.secrets import mask_secrets
from afterword.policy.spans import split_sentences

EXTRACTOR = "model.v2"
MAX_CONCURRENT_WINDOWS = 4
MAX_CONSECUTIVE_FAILURES = 3
SUMMARY_BATCH_SIZE = 12
MAX_PARAGRAPH_LENGTH = 2000
MAX_KEY_POINTS = 12
log = logging.getLogger(__name__)


@dataclass
class Window:
    earlier: Sequence[Turn]
    turns: Sequence[Turn]
    notes: ConversationNotes | None = None
    """None until the model has answered."""


class ModelExtractor:
    def __init__(self, model: LanguageModel, builtin: BuiltinExtractor, window_characters: int) -> None:
        self._model = model
        self._builtin = builtin
        self._window_characters = window_characters

    async def extract(
        self, turns: Sequence[Turn], context: ExtractionContext, *, allow_fallback: bool
    ) -> ExtractionResult:
        """The built-in extractor takes each window that the model fails on, and a title or overview that it lacks.

        Unless `allow_fallback`, a failed window raises ModelFailedError.
        """
        parts = await asyncio.to_thread(lambda: list(split_windows(turns, self._window_characters)))
        windows = [
            Window(earlier[-CONTEXT_TURN_COUNT:], part) for earlier, part in zip([[], *parts], parts, strict=False)
        ]
        await self._request_notes(windows, context, MAX_CONSECUTIVE_FAILURES if allow_fallback else 1)
        summaries = [window.notes for window in windows if window.notes]
        model_failed = len(summaries) < len(windows)
        if model_failed and not allow_fallback:
            raise ModelFailedError(f"the language model answered {len(summaries)} of {len(windows)} windows")
        if not summaries:
            return replace(await self._extract_builtin(turns, context), model_failed=model_failed)

        await asyncio.to_thread(mask_turns, turns, context.secrets)  # Collects the values that `collector` masks.
        await asyncio.to_thread(load_lexicon)
        collector = ExtractionCollector(context)
        decisions = [
            decision for window in windows for decision in await self._collect_window(window, context, collector)
        ]
        decisions = list({decision.text.casefold(): decision for decision in decisions}.values())[:MAX_DECISIONS]
        extraction = collector.build_extraction(EXTRACTOR)
        summary = await asyncio.to_thread(_verify_summary, await self._merge_summaries(summaries), turns, context)
        tasks = layout.list_agreed_tasks(extraction)
        participants = await asyncio.to_thread(Participants, turns, context)
        title = summary.title
        overview = layout.format_overview(summary.overview, summary.key_points, decisions, tasks, participants, context)
        if not title or not (summary.overview or summary.key_points):
            builtin = await self._extract_builtin(turns, context)
            title = title or builtin.title
            overview = overview if summary.overview or summary.key_points else builtin.overview
        return ExtractionResult(title, overview, summary.category, extraction, decisions, model_failed)

    async def _extract_builtin(self, turns: Sequence[Turn], context: ExtractionContext) -> ExtractionResult:
        result = await self._builtin.extract(turns, context)
        return replace(result, overview=result.overview.removesuffix(UNSUPPORTED_LANGUAGE_NOTICE).strip())

    async def _collect_window(
        self, window: Window, context: ExtractionContext, collector: ExtractionCollector
    ) -> list[Decision]:
        """Add the window's facts and tasks to `collector`, and return its decisions."""
        if window.notes is None:
            masked_turns = await asyncio.to_thread(mask_turns, [*window.earlier[-1:], *window.turns], context.secrets)
            await self._builtin.collect_items(masked_turns, context, collector)
            return []
        verifier = ClaimVerifier(window.earlier, window.turns, context)
        await asyncio.to_thread(verifier.collect_items, window.notes, collector)
        return await asyncio.to_thread(verifier.list_decisions, window.notes)

    async def _request_notes(self, windows: Sequence[Window], context: ExtractionContext, max_failures: int) -> None:
        """Set each window's `notes`. After `max_failures` in a row, the rest are skipped, to avoid a timeout each."""
        failure_count = 0

        async def request_window(window: Window) -> None:
            nonlocal failure_count
            if failure_count >= max_failures:
                return
            data = _build_request_data(window, context)
            try:
                window.notes = await self._model.request_completion(ConversationNotes, prompts.NOTES_INSTRUCTIONS, data)
                failure_count = 0
            except ModelFailedError:
                log.warning("the language model failed on a transcript window")
                failure_count += 1

        await gather_with_limit(MAX_CONCURRENT_WINDOWS, map(request_window, windows))

    async def _merge_summaries(self, summaries: Sequence[ConversationSummary]) -> ConversationSummary:
        """Reduce `summaries` to one in batches, so that no request outgrows the model's context."""
        if len(summaries) == 1:
            return summaries[0]
        if len(summaries) > SUMMARY_BATCH_SIZE:
            requests = map(self._merge_summaries, batched(summaries, SUMMARY_BATCH_SIZE))
            return await self._merge_summaries(await gather_with_limit(MAX_CONCURRENT_WINDOWS, requests))
        data = [summary.model_dump(include={"title", "overview", "key_points"}) for summary in summaries]
        try:
            return await self._model.request_completion(ConversationSummary, prompts.SUMMARY_INSTRUCTIONS, data)
        except ModelFailedError:
            overview = " ".join(summary.overview for summary in summaries)
            key_points = [point for summary in summaries for point in summary.key_points]
            return summaries[0].model_copy(update={"overview": overview, "key_points": key_points})


def _build_request_data(window: Window, context: ExtractionContext) -> dict[str, object]:
    def encode_turn(turn: Turn) -> dict[str, object]:
        return {"speaker": get_display_name(turn, context), "owner": context.speakers.is_owner(turn), "text": turn.text}

    return {
        "owner_name": context.owner_name,
        "usual_language": context.language,
        "earlier": [encode_turn(turn) for turn in window.earlier],
        "turns": [{"turn": index, **encode_turn(turn)} for index, turn in enumerate(window.turns)],
    }


def _verify_summary(
    summary: ConversationSummary, turns: Sequence[Turn], context: ExtractionContext
) -> ConversationSummary:
    """Return `summary` with a known category, within the length limits, and without its unsupported sentences."""
    spoken_terms = support.collect_spoken_terms([*(turn.text for turn in turns), *list_participants(turns, context)])

    def keep_supported(text: str, max_length: int) -> str:
        text = mask_secrets(truncate_text(text, max_length), context.secrets)  # Escaping could respell a secret.
        sentences = (text[start:end] for start, end in split_sentences(text))
        return " ".join(sentence for sentence in sentences if support.is_summary_supported(sentence, spoken_terms))

    key_points = (keep_supported(point, support.MAX_CLAIM_LENGTH) for point in summary.key_points[:MAX_KEY_POINTS])
    category = summary.category.lower()
    return ConversationSummary(
        title=" ".join(summary.title.split()),
        overview=keep_supported(summary.overview, MAX_PARAGRAPH_LENGTH),
        category=category if category in EMOJI_BY_CATEGORY else DEFAULT_CATEGORY,
        key_points=list(filter(None, key_points)),
    )

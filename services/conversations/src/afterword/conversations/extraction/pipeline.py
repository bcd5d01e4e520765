"""The built-in extractor: mask secrets, repair and parse, then extract memories, tasks and notes."""

import asyncio
from collections.abc import Sequence

from afterword.conversations.extraction.classifiers import SentenceClassifier
from afterword.conversations.extraction.collector import ExtractionCollector
from afterword.conversations.extraction.context import ExtractionContext
from afterword.conversations.extraction.memories.selection import extract_memories
from afterword.conversations.extraction.notes.builder import build_notes
from afterword.conversations.extraction.parsing import dialogue, lexicon
from afterword.conversations.extraction.parsing.dialogue import ParsedDialogue
from afterword.conversations.extraction.parsing.language import select_english_turns
from afterword.conversations.extraction.result import ExtractionResult
from afterword.conversations.extraction.tasks.selection import extract_tasks
from afterword.conversations.extraction.turns import Turn, mask_turns

EXTRACTOR = "builtin.v2"


class BuiltinExtractor:
    def __init__(self, classifier: SentenceClassifier) -> None:
        self._classifier = classifier

    async def extract(self, turns: Sequence[Turn], context: ExtractionContext) -> ExtractionResult:
        turns = await asyncio.to_thread(mask_turns, turns, context.secrets)
        collector = ExtractionCollector(context)
        parsed_dialogue = await self.collect_items(turns, context, collector)
        return await build_notes(
            turns, parsed_dialogue, context, self._classifier, collector.build_extraction(EXTRACTOR)
        )

    async def collect_items(
        self, turns: Sequence[Turn], context: ExtractionContext, collector: ExtractionCollector
    ) -> ParsedDialogue | None:
        """Add the facts and tasks said in English to `collector`. Return the parse, or None if most is not English.

        `turns` must have their secrets masked, since parsing can respell a value.
        """
        parsed_dialogue, is_english = await asyncio.to_thread(parse_dialogue, turns, context)
        await extract_memories(parsed_dialogue, context, self._classifier, collector)
        await extract_tasks(parsed_dialogue, context, self._classifier, collector)
        return parsed_dialogue if is_english else None


def parse_dialogue(turns: Sequence[Turn], context: ExtractionContext) -> tuple[ParsedDialogue, bool]:
    """Parse the English turns, and return whether they are most of the conversation. Call it off the event loop."""
    lexicon.load_lexicon()
    english_turns, is_english = select_english_turns(dialogue.select_turns(turns), context.language)
    speeches = list(dialogue.parse_speeches(english_turns, context.speakers))
    return ParsedDialogue(english_turns, speeches), is_english

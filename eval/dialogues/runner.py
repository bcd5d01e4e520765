"""Runs the extractor as the conversations service builds it, and measures its CPU time."""

import time

from afterword.conversations.extraction import ConversationExtractor, ExtractionResult
from eval.dialogues.corpus import Dialogue


class ExtractionRunner:
    """Extracts each pair of dialogue and owner once."""

    def __init__(self, extractor: ConversationExtractor) -> None:
        self._extractor = extractor
        self._results: dict[tuple[str, str], ExtractionResult] = {}
        self.cpu_seconds = 0.0
        self.speech_seconds = 0.0

    async def load_models(self) -> None:
        """Extract one sentence, so that loading dictionaries and weights is not counted in `cpu_seconds`."""
        dialogue = Dialogue("", False, [("A", "I live in Ghent, and I will send the lease tomorrow.")], {}, [], [])
        await self._extractor.read(dialogue.build_turns("A"), time_zone="UTC", language="en", owner_name="")

    async def extract_dialogue(self, dialogue: Dialogue, owner: str) -> ExtractionResult:
        key = dialogue.id, owner
        if key not in self._results:
            turns = dialogue.build_turns(owner)
            owner_name = owner if dialogue.has_speaker_names else ""
            cpu_start = time.process_time()
            self._results[key] = await self._extractor.read(
                turns, time_zone="UTC", language="en", owner_name=owner_name
            )
            self.cpu_seconds += time.process_time() - cpu_start
            self.speech_seconds += turns[-1].end
        return self._results[key]

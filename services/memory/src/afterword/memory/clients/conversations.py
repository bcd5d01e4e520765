"""Calls the conversations service for extractions and transcripts."""

import re
from collections import defaultdict
from collections.abc import Sequence

import grpc

from afterword.api.common.v1.anchor_pb2 import SourceSegment
from afterword.api.common.v1.owner_pb2 import Owner
from afterword.api.conversations.v1.extraction_pb2 import ExtractedFact, Extraction
from afterword.api.conversations.v1.source_service_pb2 import ExtractTextRequest, GetSourceRequest
from afterword.api.conversations.v1.source_service_pb2_grpc import SourceServiceStub
from afterword.api.memory.v1.item_pb2 import Assertion
from afterword.memory.domain import assertions

MAX_LINE_LENGTH = 600
SEGMENTS_TIMEOUT_SECONDS = 3
_CLAUSE_BOUNDARY_PATTERN = re.compile(r"[.!?]\s+\w|[;。！？]\s*\w|\b(and|but|because|with|while|where|which)\b|,")


class ConversationsClient:
    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._stub = SourceServiceStub(channel)

    async def extract_text(self, owner: Owner, text: str) -> Extraction:
        response = await self._stub.ExtractText(ExtractTextRequest(owner=owner, text=text))
        return response.extraction

    async def fetch_segments(self, owner: Owner, conversation_id: str) -> Sequence[SourceSegment]:
        request = GetSourceRequest(
            owner=owner, conversation_id=conversation_id, without_extraction=True, all_segments=True
        )
        response = await self._stub.GetSource(request, timeout=SEGMENTS_TIMEOUT_SECONDS)
        return response.source.segments

    async def extract_assertions(self, owner: Owner, texts: Sequence[str]) -> list[Assertion | None]:
        """Return the main assertion of each of 1 to 300 `texts`, in one call with one line for each text."""
        lines = [" ".join(text.split())[:MAX_LINE_LENGTH] or "-" for text in texts]
        extraction = await self.extract_text(owner, "\n".join(lines))
        facts_by_line_index: defaultdict[str, list[ExtractedFact]] = defaultdict(list)
        for fact in extraction.facts:
            facts_by_line_index[fact.segment_id].append(fact)
        return [_select_main_assertion(line, facts_by_line_index[str(index)]) for index, line in enumerate(lines)]


def _select_main_assertion(line: str, segment_facts: list[ExtractedFact]) -> Assertion | None:
    """Prefer an assertion that states a change. It is `partial` if `line` contains more than that assertion."""
    facts = [fact for fact in segment_facts if fact.quote in line]
    candidates = list(filter(None, (assertions.build_assertion(fact) for fact in facts if not fact.unresolved)))
    if not candidates:
        return None
    assertion = max(candidates, key=lambda candidate: (candidate.changed and not candidate.negated, candidate.changed))
    remaining_text = line
    for argument in assertion.arguments:
        remaining_text = remaining_text.replace(argument.value, "")
    assertion.partial = len(facts) > 1 or bool(_CLAUSE_BOUNDARY_PATTERN.search(remaining_text))
    return assertion

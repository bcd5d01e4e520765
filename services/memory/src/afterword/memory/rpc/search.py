"""Serves SearchService."""

from afterword.api.memory.v1 import search_service_pb2 as pb
from afterword.api.memory.v1.item_pb2 import Item
from afterword.api.memory.v1.search_service_pb2_grpc import SearchServiceServicer
from afterword.common.rpc import Context
from afterword.memory.app import search
from afterword.memory.app.dependencies import MemoryDependencies


class SearchServicer(SearchServiceServicer):
    def __init__(self, dependencies: MemoryDependencies) -> None:
        self._dependencies = dependencies

    async def SearchMemories(self, request: pb.SearchMemoriesRequest, context: Context) -> pb.SearchMemoriesResponse:
        result = await search.search_memories(self._dependencies, request.owner, request.query, request.limit)
        hits = [_build_hit(hit.item, hit.score) for hit in result.hits]
        return pb.SearchMemoriesResponse(hits=hits, keyword_only=result.is_keyword_only)

    async def MatchMemories(self, request: pb.MatchMemoriesRequest, context: Context) -> pb.MatchMemoriesResponse:
        result = await search.match_memories(self._dependencies, request.owner, request)
        return pb.MatchMemoriesResponse(hits=map(_build_hit, result.items), total_count=result.total_count)


def _build_hit(item: Item, score: float = 0) -> pb.Found:
    return pb.Found(
        memory=item.memory,
        score=score,
        processing_state=item.processing_state,
        confidence=item.confidence if item.HasField("confidence") else None,
        sensitivity_labels=item.sensitivity_labels,
        revision=item.revision,
    )

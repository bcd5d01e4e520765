"""Serves GraphService."""

from afterword.api.memory.v1 import graph_service_pb2 as pb
from afterword.api.memory.v1.graph_service_pb2_grpc import GraphServiceServicer
from afterword.common.rpc import Context
from afterword.memory.app import graph
from afterword.memory.app.dependencies import MemoryDependencies


class GraphServicer(GraphServiceServicer):
    def __init__(self, dependencies: MemoryDependencies) -> None:
        self._dependencies = dependencies

    async def GetGraph(self, request: pb.GetGraphRequest, context: Context) -> pb.GetGraphResponse:
        return await graph.get_graph(self._dependencies, request.owner, request.limit, request.cursor)

    async def ExtractGraph(self, request: pb.ExtractGraphRequest, context: Context) -> pb.ExtractGraphResponse:
        result = await graph.extract_graph(self._dependencies, request.owner, request)
        return pb.ExtractGraphResponse(nodes=result.nodes, edges=result.edges)

"""Serves ReviewService."""

from typing import Any

import msgspec
from google.protobuf import json_format
from google.protobuf.struct_pb2 import Struct

from afterword.api.memory.v1 import review_service_pb2 as pb
from afterword.api.memory.v1.review_service_pb2_grpc import ReviewServiceServicer
from afterword.common.rpc import Context
from afterword.memory.app import reviews
from afterword.memory.app.dependencies import MemoryDependencies


class ReviewServicer(ReviewServiceServicer):
    def __init__(self, dependencies: MemoryDependencies) -> None:
        self._dependencies = dependencies

    async def ListReviews(self, request: pb.ListReviewsRequest, context: Context) -> pb.ListReviewsResponse:
        results = await reviews.list_reviews(self._dependencies, request.owner, request.status, request.limit)
        return pb.ListReviewsResponse(reviews=map(_to_struct, results))

    async def GetReview(self, request: pb.GetReviewRequest, context: Context) -> pb.GetReviewResponse:
        review = await reviews.get_review(self._dependencies, request.owner, request.review_id)
        return pb.GetReviewResponse(review=_to_struct(review))

    async def ResolveReview(self, request: pb.ResolveReviewRequest, context: Context) -> pb.ResolveReviewResponse:
        resolution = await reviews.resolve_review(
            self._dependencies,
            request.owner,
            request.review_id,
            request.decision,
            correction=json_format.MessageToDict(request.correction),
            current_veracity=request.current_veracity if request.HasField("current_veracity") else None,
        )
        return pb.ResolveReviewResponse(
            status=resolution.status,
            decision=resolution.decision,
            commit=_to_struct(resolution.commit) if resolution.commit else None,
            correction=request.correction if resolution.is_correction else None,
            item=_to_struct(resolution.review),
        )


def _to_struct(value: dict[str, Any]) -> Struct:
    return json_format.Parse(msgspec.json.encode(value), Struct())

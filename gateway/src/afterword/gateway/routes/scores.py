"""Task completion scores."""

from typing import Any

from afterword.api.tasks.v1.score_service_pb2 import GetScoresResponse
from afterword.api.tasks.v1.score_service_pb2_grpc import ScoreServiceStub
from afterword.common.codec import rest_codec
from afterword.gateway.http.route_table import RouteTable


def _render_daily_score(response: GetScoresResponse) -> dict[str, Any]:
    """The integer is rounded from the counts, since rounding `daily.score` would round twice."""
    daily = response.daily
    score = round(100 * daily.completed_tasks / daily.total_tasks) if daily.total_tasks else 0
    return rest_codec.encode(daily) | {"date": response.date, "score": score}


routes = RouteTable()
routes.forward_to("GET /v1/scores", ScoreServiceStub, "GetScores")
routes.forward_to("GET /v1/daily-score", ScoreServiceStub, "GetScores", render=_render_daily_score)

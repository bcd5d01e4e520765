"""The account's time zone, in which MCP tools and the routes that we added read bare dates and times."""

from datetime import tzinfo
from zoneinfo import ZoneInfo

from afterword.api.privacy.v1.preferences_service_pb2 import GetPreferencesRequest
from afterword.api.privacy.v1.preferences_service_pb2_grpc import PreferencesServiceStub
from afterword.gateway.http.context import RequestContext


async def fetch_account_zone(context: RequestContext) -> tzinfo:
    """Makes at most one RPC for each HTTP request, which may be a batch of tool calls."""
    state = context.request.state
    if not hasattr(state, "account_zone"):
        request = GetPreferencesRequest(owner=context.owner)
        response = await context.get_stub(PreferencesServiceStub).GetPreferences(request)
        state.account_zone = ZoneInfo(response.preferences.time_zone)
    zone: tzinfo = state.account_zone
    return zone

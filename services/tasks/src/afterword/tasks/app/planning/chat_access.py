"""The owner and generation checks that precede every Chat-first request."""

from afterword.api.tasks.v1.chat_first_service_pb2 import DeferQuestionRequest, MaterializePromptsRequest
from afterword.common.accounts.transaction import Account
from afterword.common.errors import ConflictError, NotFoundError
from afterword.tasks.app.control import get_control
from afterword.tasks.app.planning.fenced_requests import STALE_GENERATION_MESSAGE
from afterword.tasks.clients.service_clients import suppress_failure


async def get_chat_generation(account: Account, owner_fence: str) -> int | None:
    """Returns None if `owner_fence` is not the account's uid, or the control row is unreadable or malformed."""
    control = await suppress_failure(get_control(account))
    if owner_fence != account.uid or control is None or control.is_malformed:
        return None
    return control.generation


async def require_chat_access(account: Account, request: MaterializePromptsRequest | DeferQuestionRequest) -> None:
    """Raises NotFoundError if Chat-first is unavailable, and ConflictError if `control_generation` is stale."""
    generation = await get_chat_generation(account, request.owner_fence)
    if generation is None:
        raise NotFoundError("Not found")
    if request.control_generation != generation:
        raise ConflictError(STALE_GENERATION_MESSAGE)

"""Authenticates a request and charges its caller a concurrency slot and a rate-limit token."""

import hashlib
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from http import HTTPStatus

from starlette.requests import HTTPConnection, Request
from starlette.responses import Response

from afterword.api.common.v1.owner_pb2 import Owner
from afterword.common.errors import AfterwordError, NotFoundError, PermissionDeniedError, UnauthenticatedError
from afterword.gateway.auth.authenticator import INTEGRATION_SCHEME
from afterword.gateway.auth.throttle import AuthAttempt
from afterword.gateway.auth.user_tokens import ExpiredTokenError
from afterword.gateway.http.dependencies import GatewayDependencies
from afterword.gateway.http.responses import build_error_response
from afterword.gateway.http.route_table import Route

LINK_SCHEME = "link"
HEALTH_PATH = "/v1/health"
MAX_ADDRESS_LENGTH = 64


async def admit_request(dependencies: GatewayDependencies, request: Request, route: Route, scheme: str) -> Owner:
    """Return the authenticated caller, whose slot is held until `request.state.reservations` closes."""
    slots = dependencies.event_stream_slots if route.is_event_stream else dependencies.request_slots
    attempt = _build_attempt(request, scheme)
    if recent_uid := dependencies.auth_throttle.get_recent_caller(attempt):
        request.state.reservations.enter_context(slots.reserve_unit(recent_uid))
        owner = await _authenticate_attempt(dependencies, request, route, attempt)
    else:
        async with dependencies.auth_throttle.queue_check(attempt):
            owner = await _authenticate_attempt(dependencies, request, route, attempt)
        request.state.reservations.enter_context(slots.reserve_unit(owner.uid))
    request.state.caller = owner.uid
    dependencies.rate_limiter.consume_token(owner.uid, route.limit_class)
    return owner


async def serve_public_request(
    dependencies: GatewayDependencies, request: Request, route: Route, run_handler: Callable[[], Awaitable[Response]]
) -> Response:
    """Serve a route that has no security scheme. Its path acts as the credential, which only `run_handler` checks."""
    if route.operation.path == HEALTH_PATH:  # Every app polls it, so one shared limit would reject them all.
        return await run_handler()
    attempt = build_token_attempt(request, LINK_SCHEME, request.scope["path"])
    throttle = dependencies.auth_throttle
    caller = attempt.credential_key
    async with nullcontext() if throttle.get_recent_caller(attempt) else throttle.queue_check(attempt):
        request.state.reservations.enter_context(dependencies.public_request_slots.reserve_unit(caller))
        dependencies.rate_limiter.consume_token(caller, route.limit_class)
        try:
            response = await run_handler()
        except (PermissionDeniedError, NotFoundError) as error:
            response = build_error_response(error)
    if response.status_code in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
        throttle.record_failure(attempt)
    else:
        throttle.record_success(attempt, caller)
    return response


async def _authenticate_attempt(
    dependencies: GatewayDependencies, request: Request, route: Route, attempt: AuthAttempt
) -> Owner:
    try:
        owner = await dependencies.authenticator.authenticate_request(request, route.operation)
    except AfterwordError as error:
        if _is_bad_credential(error, attempt.scheme):
            dependencies.auth_throttle.record_failure(attempt)
        raise
    dependencies.auth_throttle.record_success(attempt, owner.uid)
    return owner


def _is_bad_credential(error: AfterwordError, scheme: str) -> bool:
    if scheme == INTEGRATION_SCHEME:  # The released API returns 403 for a bad key, and 404 for an unknown app.
        return isinstance(error, UnauthenticatedError | PermissionDeniedError | NotFoundError)
    return isinstance(error, UnauthenticatedError) and not isinstance(error, ExpiredTokenError)


def _build_attempt(request: Request, scheme: str) -> AuthAttempt:
    parts = [scheme, request.headers.get("authorization", "")]
    if scheme == INTEGRATION_SCHEME:  # One key is valid for some users and capabilities, and not for others.
        parts += [request.method, request.scope["path"], request.query_params.get("uid", "")]
    return AuthAttempt(_get_address(request), scheme, _hash_parts(*parts))


def build_token_attempt(connection: HTTPConnection, scheme: str, token: str) -> AuthAttempt:
    return AuthAttempt(_get_address(connection), scheme, _hash_parts(scheme, token))


def _get_address(request: HTTPConnection) -> str:
    return request.client.host[:MAX_ADDRESS_LENGTH] if request.client else ""


def _hash_parts(*parts: str) -> str:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=16).hexdigest()

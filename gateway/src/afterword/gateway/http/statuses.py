"""The released HTTP status of each error type."""

from afterword.common import errors


class RequestTimeoutError(errors.FailedPreconditionError):
    """The client sent its request too slowly. Only the gateway raises it."""


class BadGatewayError(errors.UnavailableError):
    """The upstream refused the connection, or sent an invalid or incomplete response."""


class ForwardingLoopError(BadGatewayError):
    """A request that the gateway forwarded has come back to it."""


STATUS_BY_ERROR_TYPE: dict[type, int] = {
    errors.FailedPreconditionError: 400,
    errors.UnauthenticatedError: 401,
    errors.LockedError: 402,
    errors.PermissionDeniedError: 403,
    errors.NotFoundError: 404,
    RequestTimeoutError: 408,
    errors.ConflictError: 409,
    errors.GoneError: 410,
    errors.TooLargeError: 413,
    errors.InvalidArgumentError: 422,
    errors.RateLimitedError: 429,
    errors.AfterwordError: 500,
    errors.ModelFailedError: 502,
    BadGatewayError: 502,
    errors.UnavailableError: 503,
    errors.DeadlineExceededError: 504,
    ForwardingLoopError: 508,
}


def get_http_status(error_type: type[errors.AfterwordError]) -> int:
    """The status of `error_type`, or of its nearest base class that has one."""
    return next(STATUS_BY_ERROR_TYPE[base] for base in error_type.__mro__ if base in STATUS_BY_ERROR_TYPE)

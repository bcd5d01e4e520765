"""The error hierarchy. Each error crosses gRPC as a code and a stable reason."""

from dataclasses import dataclass
from typing import Any, ClassVar

ERROR_TYPES_BY_REASON: dict[str, type[AfterwordError]] = {}


class AfterwordError(Exception):
    """A failure that can be reported to the caller.

    `message` is the released `detail` string; `detail` replaces it where clients expect an object or a list.
    Either may quote the request, so neither is ever logged.
    """

    code: ClassVar[str] = "INTERNAL"
    reason: ClassVar[str] = "INTERNAL"

    def __init__(self, message: str, *, detail: Any = None, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.detail = message if detail is None else detail
        self.headers = headers or {}

    @property
    def is_caller_fault(self) -> bool:
        """Whether the request caused the error, rather than the server or one of its dependencies."""
        return self.code not in ("INTERNAL", "UNAVAILABLE") and not isinstance(self, UnavailableError)

    def __init_subclass__(cls) -> None:
        ERROR_TYPES_BY_REASON.setdefault(cls.reason, cls)


@dataclass(frozen=True, slots=True)
class FieldViolation:
    """A request field that breaks a rule. An empty `path` means the request as a whole."""

    description: str
    path: tuple[str | int, ...] = ()
    rule: str = "value_error"

    def to_problem(self) -> dict[str, Any]:
        """The entry that the error's `detail` holds on the wire."""
        return {"loc": ["body", *self.path], "msg": self.description, "type": self.rule}


class InvalidArgumentError(AfterwordError):
    """The request is malformed or violates a constraint."""

    code = "INVALID_ARGUMENT"
    reason = "INVALID"

    @classmethod
    def from_violations(cls, *violations: FieldViolation) -> InvalidArgumentError:
        return cls.from_problems([violation.to_problem() for violation in violations])

    @classmethod
    def from_problems(cls, problems: list[dict[str, Any]]) -> InvalidArgumentError:
        """Build the error from the released list of `{loc, msg, type}`."""
        summary = "; ".join(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in problems)
        return cls(summary, detail=problems)


class FailedPreconditionError(AfterwordError):
    """The request is well formed, but cannot be carried out as asked."""

    code = "FAILED_PRECONDITION"
    reason = "REFUSED"


class UnauthenticatedError(AfterwordError):
    """The user's credential is missing or invalid. Clients sign the user out on this error."""

    code = "UNAUTHENTICATED"
    reason = "UNAUTHENTICATED"


class LockedError(AfterwordError):
    code = "PERMISSION_DENIED"
    reason = "LOCKED"


class PermissionDeniedError(AfterwordError):
    code = "PERMISSION_DENIED"
    reason = "FORBIDDEN"


class AccountClosedError(PermissionDeniedError):
    """The account is being deleted, or the credential or job belongs to a deleted generation."""

    reason = "ACCOUNT_CLOSED"


class NotFoundError(AfterwordError):
    code = "NOT_FOUND"
    reason = "NOT_FOUND"


class GoneError(NotFoundError):
    reason = "GONE"


class ConflictError(AfterwordError):
    code = "ABORTED"
    reason = "CONFLICT"


class TooLargeError(AfterwordError):
    code = "OUT_OF_RANGE"
    reason = "TOO_LARGE"


class RateLimitedError(AfterwordError):
    code = "RESOURCE_EXHAUSTED"
    reason = "RATE_LIMITED"


class ModelFailedError(AfterwordError):
    code = "UNAVAILABLE"
    reason = "MODEL_FAILED"


class UnavailableError(AfterwordError):
    """A dependency is unavailable or writes are paused. Jobs retry this without counting it toward `MAX_FAILURES`."""

    code = "UNAVAILABLE"
    reason = "UNAVAILABLE"


class CallerUnauthenticatedError(UnavailableError):
    """A service credential was rejected. That is a deployment fault, so a user never receives a 401 for it."""

    code = "UNAUTHENTICATED"
    reason = "CALLER_REFUSED"


class DeadlineExceededError(UnavailableError):
    code = "DEADLINE_EXCEEDED"
    reason = "TIMED_OUT"


class MalformedValueError(ValueError):
    """A value cannot be decoded or decrypted. The message names the field, never its content."""

    def __init__(self, problem: str, location: tuple[str | int, ...] = ()) -> None:
        super().__init__(f"{'.'.join(map(str, location))}: {problem}" if location else problem)
        self.problem = problem
        self.location = location


class StartupError(Exception):
    """The process cannot start, and the message tells its operator what to change."""

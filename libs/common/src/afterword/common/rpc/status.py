"""Errors on the wire: a canonical code, and a `google.rpc.ErrorInfo` with our reason and the released detail."""

from typing import Any

import grpc
import msgspec
from google.protobuf.any_pb2 import Any as AnyMessage
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from afterword.common.errors import (
    ERROR_TYPES_BY_REASON,
    AfterwordError,
    DeadlineExceededError,
    TooLargeError,
    UnavailableError,
)

DOMAIN = "afterword"
# A status travels in trailers, which have a small limit, and its message may quote a long input.
MAX_MESSAGE_BYTES = 600
MAX_DETAIL_BYTES = 3000
TRANSIENT_CODES = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.RESOURCE_EXHAUSTED, grpc.StatusCode.CANCELLED)
"""The peer is down, overloaded or stopping. Any other code is a failure that a job counts toward its dead letter."""
BROKEN_STREAM_MARKERS = ("Stream removed", "RST_STREAM", "Internal error from Core")


def to_status(error: AfterwordError) -> Any:
    info = error_details_pb2.ErrorInfo(reason=error.reason, domain=DOMAIN)
    detail = msgspec.json.encode(error.detail)
    if len(detail) <= MAX_DETAIL_BYTES:
        info.metadata["detail"] = detail.decode()
    packed = AnyMessage()
    packed.Pack(info)
    message = error.message.encode()[:MAX_MESSAGE_BYTES].decode(errors="ignore")
    return rpc_status.to_status(
        status_pb2.Status(code=grpc.StatusCode[error.code].value[0], message=message, details=[packed])
    )


def from_rpc_error(error: grpc.aio.AioRpcError) -> AfterwordError:
    """Return the error that the service raised, or one that describes the transport failure."""
    trailers = error.trailing_metadata() or grpc.aio.Metadata()
    if trailer := trailers.get("grpc-status-details-bin"):
        status = status_pb2.Status.FromString(trailer)
        info = error_details_pb2.ErrorInfo()
        if status.details and status.details[0].Unpack(info) and info.domain == DOMAIN:
            detail = msgspec.json.decode(info.metadata.get("detail", "null"))
            return ERROR_TYPES_BY_REASON.get(info.reason, AfterwordError)(status.message, detail=detail)
    if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
        return DeadlineExceededError("The request took too long")
    if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED and "larger than max" in (error.details() or ""):
        return TooLargeError("The message is larger than the limit of 64 MiB")
    if error.code() in TRANSIENT_CODES or _is_broken_stream(error):
        return UnavailableError("Service temporarily unavailable")
    return AfterwordError(f"The RPC failed with status {error.code().name}")


def _is_broken_stream(error: grpc.aio.AioRpcError) -> bool:
    """gRPC reports a connection that drops during a call as INTERNAL or UNKNOWN, with one of these details."""
    details = error.details() or ""
    return any(marker in details for marker in BROKEN_STREAM_MARKERS)

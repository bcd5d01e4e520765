"""Internal gRPC: one server interceptor and one client channel wrapper."""

from typing import Any

import grpc

type Context = grpc.aio.ServicerContext[Any, Any]

MAX_MESSAGE_BYTES = 64 * 2**20
RPC_TIMEOUT_SECONDS = 120
STREAM_TIMEOUT_SECONDS = 6 * 3600
MESSAGE_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
]
